package typecheck

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/expr-lang/expr/parser"

	"flowd.dev/flowd/schema"
)

// A memo holds what would otherwise be worked out many times.
type memo struct {
	// calls holds the results of each function's body by its arguments, which numbers and likeTypes identify.
	calls     map[*schema.Node]map[string]*Type
	calling   map[*schema.Node]bool
	numbers   map[*Type]int
	likeTypes map[likeType]int
	// trees holds the parsed form of each expression's source.
	trees map[string]*parser.Tree
	kept  map[schema.Span]any
}

func newMemo() memo {
	return memo{
		calls: map[*schema.Node]map[string]*Type{}, calling: map[*schema.Node]bool{}, numbers: map[*Type]int{},
		likeTypes: map[likeType]int{}, trees: map[string]*parser.Tree{}, kept: map[schema.Span]any{},
	}
}

// callWork is the work of following a function's body, apart from its expressions, for each of its nodes.
const callWork = 200

// Call returns the type of what a function gives, which follow works out from its body. That is done once for
// arguments of the same shapes, and with unknown ones if the work has run out, so that their places are cleared.
func (c *Checker) Call(body *schema.Node, arguments []*Type, follow func([]*Type) *Type) *Type {
	if c.exhausted() {
		arguments = make([]*Type, len(arguments))
	}
	shapes := fmt.Sprint(c.identities(arguments))
	if c.calls[body] == nil {
		c.calls[body] = map[string]*Type{}
	}
	if _, begun := c.calls[body][shapes]; !begun && !c.calling[body] {
		c.spend(callWork * size(body))
		c.calling[body] = true
		c.calls[body][shapes] = follow(arguments)
		c.calling[body] = false
	}
	return c.calls[body][shapes]
}

// Called reports whether Call has been given a body.
func (c *Checker) Called(body *schema.Node) bool { return c.calls[body] != nil }

func size(n *schema.Node) int {
	nodes := 1 + len(n.Written())/16
	for _, item := range n.Items {
		nodes += size(item)
	}
	for _, entry := range n.Entries {
		nodes += size(entry.Key) + size(entry.Value)
	}
	return nodes
}

func (c *Checker) identities(types []*Type) (numbers []int) {
	for _, t := range types {
		numbers = append(numbers, c.identity(t))
	}
	return numbers
}

// A likeType is what two types with one identity have in common.
type likeType struct {
	named *Type
	at    schema.Span
	parts string
}

// identity gives the same number to types that were worked out alike, as those of one expression are each time.
func (c *Checker) identity(t *Type) int {
	if number, known := c.numbers[t]; known || t == nil {
		return number
	}
	like := likeType{named: t}
	if t.Name == "" && t.guess == nil && t != anything && c.spend(fitWork*(1+len(t.Fields))+len(t.either)) {
		var parts strings.Builder
		like = likeType{}
		fmt.Fprint(&parts, t.Sort, t.Open, c.identities(t.either), c.identities(t.merged), c.identities([]*Type{t.Item, t.pairOf}))
		for _, name := range slices.Sorted(maps.Keys(t.Fields)) {
			fmt.Fprintf(&parts, "%q%p%d", name, c.key(name, t.writtenKeys()[name]), c.identity(t.Fields[name]))
		}
		if t.Literal != nil {
			like.at = t.Literal.At
			fmt.Fprint(&parts, t.Literal.Steady, c.identities(t.Literal.Items))
		}
		like.parts = parts.String()
	}
	if c.likeTypes[like] == 0 {
		c.likeTypes[like] = len(c.likeTypes) + 1
	}
	c.numbers[t] = c.likeTypes[like]
	return c.numbers[t]
}

// Kept returns what compute gave when it was first called for a place.
func Kept[T any](c *Checker, at schema.Span, compute func() T) T {
	kept, known := c.kept[at].(T)
	if !known {
		kept = compute()
		c.kept[at] = kept
	}
	return kept
}
