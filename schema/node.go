package schema

import (
	"strings"

	"github.com/samber/lo"
)

// A Kind is the shape of a [Node].
type Kind int

const (
	// Invalid stands for something whose fault has been reported. Nothing more should be said about it.
	Invalid Kind = iota
	// Null is an empty value, null or ~.
	Null
	// Scalar is a string, a number or a boolean.
	Scalar
	// List has Items.
	List
	// Map has Entries.
	Map
)

// A Node is a YAML value and its place. Aliases and `<<` are expanded, so a node may be shared.
type Node struct {
	Kind Kind
	// Value is a Scalar's string, bool, int64 or float64.
	Value   any
	Items   []*Node
	Entries []Entry

	file    *sourceFile
	start   int
	style   scalarStyle
	written string
	// milestones let Within begin near its goal in a long text.
	milestones []milestone
	// faults make the node unreadable for kubectl too. traps are what kubectl takes, but likely not as it was meant.
	faults, traps []*Diagnostic
}

// An Entry is one key of a map, with its value. The key is a Scalar that holds a string, or is Invalid.
type Entry struct {
	Key, Value *Node

	// read is the key as kubectl reads it. In a workflow that has no problems, it is the key as written.
	read string
}

// NewText makes a string node of text that is no YAML, such as an argument of a command. Its places are in a file of
// that name.
func NewText(name, text string) *Node {
	text = strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(strings.TrimPrefix(text, "\ufeff"))
	n := &Node{Kind: Scalar, Value: text, written: text, file: newSourceFile(name, text)}
	n.placeMilestones()
	return n
}

// Text returns the string that the node holds, and whether it holds one. The node may be nil.
func (n *Node) Text() (string, bool) {
	if n == nil || n.Kind != Scalar {
		return "", false
	}
	text, ok := n.Value.(string)
	return text, ok
}

// Written returns a scalar's text before it was given a type, such as 1.10 for the number 1.1.
func (n *Node) Written() string { return n.written }

// IsBlock reports whether the node is a string that is written under | or >. JSON has no blocks, and is what
// becomes of them in a resource or in stored progress, so there any string that ends a line counts.
func (n *Node) IsBlock() bool {
	return n.style == block || n.style == doubleQuoted && n.file.isJSON && strings.HasSuffix(n.written, "\n")
}

// Get returns the value of a map's key, or nil. The node may be nil.
func (n *Node) Get(key string) *Node {
	if n != nil {
		for _, entry := range n.Entries {
			if entry.Key.written == key {
				return entry.Value
			}
		}
	}
	return nil
}

// Plain returns the node as kubectl would send it: maps, []any, strings, int64, float64, booleans and nil.
func (n *Node) Plain() any {
	switch n.Kind {
	case List:
		return lo.Map(n.Items, func(item *Node, _ int) any { return item.Plain() })
	case Map:
		return lo.SliceToMap(n.Entries, func(entry Entry) (string, any) { return entry.read, entry.Value.Plain() })
	case Scalar:
		return n.Value
	case Null, Invalid:
	}
	return nil
}

// walk visits the node and all in it, keys included.
func (n *Node) walk(visit func(*Node)) {
	visit(n)
	for _, item := range n.Items {
		item.walk(visit)
	}
	for _, entry := range n.Entries {
		visit(entry.Key)
		entry.Value.walk(visit)
	}
}

// describe names the node's type for a message.
func (n *Node) describe() string {
	switch n.Kind {
	case List:
		return "a list"
	case Map:
		return "a map"
	case Null, Invalid:
		return "nothing"
	case Scalar:
	}
	switch n.Value.(type) {
	case string:
		return "a string"
	case bool:
		return "a boolean"
	}
	return "a number"
}
