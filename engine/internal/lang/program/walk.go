package program

import "github.com/samber/lo"

// A Node is a part of a program that holds steps, or that a step does.
//
//	*Program   holds the Steps of a reconcile, each *Cron, and the Steps of the teardown
//	*Step      holds one *Plugin, *Let, *Group or *File
//	*Group     holds each of its steps, and then its *Finally if it has one
//	Steps, *Cron, *File and *Finally hold each of their steps
type Node interface{ children() []Node }

// Steps is a top-level list of steps.
type Steps []*Step

// A Visitor makes a result of type R from each node.
type Visitor[R any] interface {
	// Visit is called for a node before any that it holds. Each call of inside walks those in order, with the visitor
	// that it is given, and returns the result for the last one. So Visit may skip them, or repeat them for a loop.
	Visit(node Node, inside Inside[R]) R
}

// Inside walks the nodes that a node holds.
type Inside[R any] func(Visitor[R]) R

// Walk visits a node, and returns the visitor's result.
func Walk[R any](v Visitor[R], node Node) R {
	return v.Visit(node, func(v Visitor[R]) (last R) {
		for _, child := range node.children() {
			last = Walk(v, child)
		}
		return last
	})
}

// AllSteps returns the steps at and under a node.
func AllSteps(node Node) (all []*Step) {
	if s, isStep := node.(*Step); isStep {
		all = append(all, s)
	}
	for _, child := range node.children() {
		all = append(all, AllSteps(child)...)
	}
	return all
}

func (p *Program) children() []Node {
	nodes := []Node{Steps(p.Steps)}
	for _, cron := range p.Crons {
		nodes = append(nodes, cron)
	}
	return append(nodes, Steps(p.Teardown))
}

func (steps Steps) children() []Node {
	return lo.Map(steps, func(s *Step, _ int) Node { return s })
}

func (s *Step) children() []Node {
	switch {
	case s.Plugin != nil:
		return []Node{s.Plugin}
	case s.Let != nil:
		return []Node{s.Let}
	case s.Group != nil:
		return []Node{s.Group}
	case s.File != nil:
		return []Node{s.File}
	}
	return nil // The step did not compile.
}

func (g *Group) children() []Node {
	if g.Finally == nil {
		return Steps(g.Steps).children()
	}
	return append(Steps(g.Steps).children(), g.Finally)
}

func (c *Cron) children() []Node    { return Steps(c.Steps).children() }
func (f *File) children() []Node    { return Steps(f.Steps).children() }
func (f *Finally) children() []Node { return Steps(f.Steps).children() }
func (*Plugin) children() []Node    { return nil }
func (*Let) children() []Node       { return nil }
