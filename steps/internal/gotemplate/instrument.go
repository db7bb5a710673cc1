package gotemplate

import (
	"slices"
	"strings"
	"text/template/parse"
)

// These are the functions that instrument adds to a template.
const (
	// printFunction ends every pipeline that prints. The package's own option for missing keys would
	// also break `.x | default 1`, and misses nil.
	printFunction    = "_print"
	enterFunction    = "_enter"
	comparedFunction = "_compared"
	rangedFunction   = "_ranged"
	keyedFunction    = "_keyed"
)

// withoutInstruments keeps what the author did not write out of an error.
var withoutInstruments = func() *strings.Replacer {
	var pairs []string
	for _, name := range []string{printFunction, enterFunction, comparedFunction, rangedFunction, keyedFunction} {
		pairs = append(pairs, "error calling "+name+": ", "", " at <"+name+" >", "", " at <"+name+">", "", " at <"+name+"  >", "", " | "+name, "")
	}
	return strings.NewReplacer(pairs...)
}()

// comparisons are the template package's own functions that read all of an argument, by the first such argument.
var comparisons = map[string]int{"eq": 1, "ne": 1, "lt": 1, "le": 1, "gt": 1, "ge": 1, "index": 2}

// An instrumenter has a template report to a meter as it runs.
type instrumenter struct {
	// variables is how many the source declares. Each use of one searches them all.
	variables int
	// steps is the cost of the nodes so far in the innermost range or template, and deepest their nesting.
	steps, deepest int
}

func instrument(root *parse.ListNode, variables int) {
	in := &instrumenter{variables: variables}
	in.visit(root, 1)
	root.Nodes = slices.Concat([]parse.Node{enter(root.Pos, in.steps, in.deepest)}, root.Nodes, []parse.Node{enter(root.Pos, 0, -in.deepest)})
}

func (in *instrumenter) visit(node parse.Node, depth int) {
	in.steps, in.deepest = in.steps+nodeSteps, max(in.deepest, depth)
	switch node := node.(type) {
	case *parse.ListNode:
		if node != nil {
			in.visitAll(node.Nodes, depth)
		}
	case *parse.ActionNode:
		written := &parse.StringNode{NodeType: parse.NodeString, Pos: node.Pos, Text: node.String()}
		if in.visit(node.Pipe, depth); len(node.Pipe.Decl) == 0 {
			node.Pipe.Cmds = append(node.Pipe.Cmds, command(node.Pos, printFunction, written))
		}
	case *parse.IfNode:
		in.visitAll([]parse.Node{node.Pipe, node.List, node.ElseList}, depth+1)
	case *parse.WithNode:
		in.visitAll([]parse.Node{node.Pipe, node.List, node.ElseList}, depth+1)
	case *parse.RangeNode:
		in.visitAll([]parse.Node{node.Pipe, node.ElseList}, depth+1)
		node.Pipe.Cmds = append(node.Pipe.Cmds, command(node.Pos, rangedFunction))
		if len(node.Pipe.Decl) == 2 {
			node.Pipe.Cmds = append(node.Pipe.Cmds, command(node.Pos, keyedFunction))
		}
		outer := in.steps
		in.steps = 0
		in.visit(node.List, depth+1)
		node.List.Nodes = slices.Insert(node.List.Nodes, 0, enter(node.Pos, in.steps, 0))
		in.steps = outer
	case *parse.TemplateNode:
		in.steps += len(node.Name)
		in.visit(node.Pipe, depth)
	case *parse.PipeNode:
		if node != nil {
			in.pipe(node, depth+1)
		}
	case *parse.ChainNode:
		in.steps += nodeSteps*len(node.Field) + len(strings.Join(node.Field, ""))
		in.visit(node.Node, depth)
	case *parse.FieldNode:
		in.steps += nodeSteps*len(node.Ident) + len(node.String())
	case *parse.VariableNode:
		in.steps += nodeSteps*len(node.Ident) + in.variables*len(node.String())
	case *parse.StringNode:
		in.steps += len(node.Text)
	}
}

func (in *instrumenter) visitAll(nodes []parse.Node, depth int) {
	for _, node := range nodes {
		in.visit(node, depth)
	}
}

func (in *instrumenter) pipe(pipe *parse.PipeNode, depth int) {
	for _, variable := range pipe.Decl {
		in.visit(variable, depth)
	}
	var commands []*parse.CommandNode
	for i, cmd := range pipe.Cmds {
		in.visitAll(cmd.Args, depth)
		if function, ok := cmd.Args[0].(*parse.IdentifierNode); ok && comparisons[function.Ident] > 0 {
			if i > 0 {
				commands = append(commands, command(cmd.Pos, comparedFunction))
			}
			for at := comparisons[function.Ident]; at < len(cmd.Args); at++ {
				cmd.Args[at] = throughCompared(cmd.Args[at])
			}
		}
		commands = append(commands, cmd)
	}
	pipe.Cmds = commands
}

func throughCompared(arg parse.Node) parse.Node {
	switch arg.(type) {
	case *parse.NilNode, *parse.BoolNode, *parse.NumberNode, *parse.StringNode:
		return arg
	}
	at := arg.Position()
	return pipeOf(at, &parse.CommandNode{NodeType: parse.NodeCommand, Pos: at, Args: []parse.Node{arg}}, command(at, comparedFunction))
}

func command(at parse.Pos, function string, args ...parse.Node) *parse.CommandNode {
	return &parse.CommandNode{NodeType: parse.NodeCommand, Pos: at, Args: append([]parse.Node{parse.NewIdentifier(function).SetPos(at)}, args...)}
}

func pipeOf(at parse.Pos, commands ...*parse.CommandNode) *parse.PipeNode {
	return &parse.PipeNode{NodeType: parse.NodePipe, Pos: at, Cmds: commands}
}

// enter is an action that prints nothing. Its numbers have no text, so an error does not show them.
func enter(at parse.Pos, steps, nesting int) parse.Node {
	number := func(n int) parse.Node {
		return &parse.NumberNode{NodeType: parse.NodeNumber, Pos: at, IsInt: true, Int64: int64(n)}
	}
	return &parse.ActionNode{NodeType: parse.NodeAction, Pos: at, Pipe: pipeOf(at, command(at, enterFunction, number(steps+callSteps/2), number(nesting)))}
}
