package template

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/internal/lazyregexp"
	"flowd.dev/flowd/schema"
)

// A Loop is one or more heads, each `x in EXPR` or `k, v in EXPR`.
type Loop struct {
	names []string
	over  *embedded
	// inner holds the further heads, which are gone through for each item of this one.
	inner *Loop
}

// heads gives each head, the outermost first. The loop may be nil.
func (l *Loop) heads(yield func(*Loop) bool) {
	for ; l != nil && yield(l); l = l.inner {
	}
}

// An Item is one repeat of a loop.
type Item struct {
	// Key is the item's identity: short, unique in the loop, and the same wherever the item moves in a list.
	Key string
	// Scope holds the loop's variables too.
	Scope *expression.Scope
}

var loopHead = lazyregexp.New(`^\s*([^\s,]+)(?:\s*,\s*([^\s,]+))?\s+in(?:\s+|$)`)

// parseLoop returns a loop's variables and its expression.
func parseLoop(text string) (names []piece, source piece, ok bool) {
	match := loopHead.FindStringSubmatchIndex(text)
	if match == nil {
		return nil, piece{}, false
	}
	for bounds := range slices.Chunk(match[2:], 2) {
		if bounds[0] >= 0 {
			names = append(names, piece{text: text[bounds[0]:bounds[1]], offset: bounds[0]})
		}
	}
	source = piece{text: text[match[1]:], isExpression: true, offset: match[1]}
	pieces, _ := split(source.text)
	if wrapped, isWrapped := only(pieces); isWrapped {
		wrapped.offset += source.offset
		source = wrapped
	}
	return names, source, true
}

// maxHeads bounds the work of compiling a loop, and the length of its items' keys.
const maxHeads = 8

// Loop compiles the field called path, which is one head or a list of them.
func (c Context) Loop(n *schema.Node, path string) *Loop {
	c.Checker.Decides(n)
	if !slices.ContainsFunc(n.Items, func(item *schema.Node) bool { return loopHead.MatchString(item.Written()) }) {
		return c.head(n, path)
	}
	if !c.checkHeads(n, path) {
		return &Loop{over: &embedded{}}
	}
	var first *Loop
	next := &first
	for i, item := range n.Items {
		head := c.head(item, fmt.Sprintf("%s[%d]", path, i))
		c, *next, next = c.Within(head), head, &head.inner
	}
	return first
}

// checkHeads reports a list that is too long, or that has a head which YAML has cut at a comma.
func (c Context) checkHeads(n *schema.Node, path string) bool {
	for i, item := range n.Items[1:] {
		before := n.Items[i]
		_, source, isHead := parseLoop(before.Written())
		names, _, nextIsHead := parseLoop(item.Written())
		// A bracket or quote that is still open hides the closing braces.
		_, closed := expression.End(source.text + "\n" + closing)
		cutNames := !isHead && nextIsHead && len(names) == 1 && expression.CheckName(before.Written()) == nil
		if (cutNames || isHead && !closed) && before.Span().Start().Line == item.Span().Start().Line {
			c.Problems.Add(before.Span(), "YAML ends this head of %s at the comma", path).Hint =
				`quote the whole head, or give each head a line that begins with "- "`
			return false
		}
	}
	if len(n.Items) > maxHeads {
		c.Problems.Add(n.Items[maxHeads].Span(), "%s has %d heads, and a loop may have %d", path, len(n.Items), maxHeads)
	}
	return len(n.Items) <= maxHeads
}

func (c Context) head(n *schema.Node, path string) *Loop {
	text, _ := n.Text()
	names, source, ok := parseLoop(text)
	if !ok {
		if n.Kind != schema.Invalid {
			problem := c.Problems.Add(n.Span(), `%s must read "x in EXPR" or "k, v in EXPR"`, path)
			if strings.HasPrefix(text, opening) {
				problem.Hint = "name the item first, outside ${{ }}"
			}
		}
		return &Loop{over: &embedded{}}
	}
	loop := &Loop{over: c.embed(n, source, path)}
	c.needItems(loop.over)
	for _, name := range names {
		at := n.Within(name.offset, name.offset+len(name.text))
		if err := expression.CheckName(name.text); err != nil {
			c.Problems.Add(at, "%v", err)
			return &Loop{over: &embedded{}}
		} else if slices.Contains(loop.names, name.text) {
			c.Problems.Add(at, "the two variables of a loop need different names")
		}
		loop.names = append(loop.names, name.text)
	}
	if loop.over.fixed && !c.Guarded {
		_, err := loop.Items(c.Fixed)
		Report(c.Problems, err)
	}
	return loop
}

// Items evaluates the list or map. Nil has no items. The error is Terminal.
func (l *Loop) Items(scope *expression.Scope) ([]Item, error) {
	var items []Item
	keys := uniqueKeys{}
	err := l.walk(scope, new(int), new(""), func(key string, inner *expression.Scope) error {
		items = append(items, Item{Key: keys.take(key), Scope: inner})
		return nil
	})
	if err != nil {
		return nil, err
	}
	return items, nil
}

// each visits the items in order, unless there are too many.
func (l *Loop) each(scope *expression.Scope, visit func(_, _ any, inner *expression.Scope) error) error {
	if l.inner == nil {
		return l.ownItems(scope, visit)
	}
	return l.walk(scope, new(int), nil, func(_ string, inner *expression.Scope) error { return visit(nil, nil, inner) })
}

// walk visits the items of the last head, and counts them. Their keys begin with prefix, and are left out if it is nil.
func (l *Loop) walk(scope *expression.Scope, count *int, prefix *string, visit func(string, *expression.Scope) error) error {
	budget := scope.Env().Budget
	return l.ownItems(scope, func(position, element any, inner *expression.Scope) error {
		key := ""
		if prefix != nil {
			own, err := identity(position, element, l.innerPath(), budget)
			if key = *prefix + own; err == nil && *prefix != "" {
				err = budget.Keep(len(key))
			}
			if err != nil {
				return l.over.place.wrap(err)
			}
		}
		switch {
		case l.inner != nil && prefix != nil:
			return l.inner.walk(inner, count, new(key+","), visit)
		case l.inner != nil:
			return l.inner.walk(inner, count, nil, visit)
		case *count == maxItems:
			return l.over.place.Errorf("the heads give more than %d items together, which is all that a loop may have", maxItems)
		}
		*count++
		return visit(key, inner)
	})
}

// innerPath returns the field of this head's item that the next head goes over, if it reads nothing else.
func (l *Loop) innerPath() []string {
	if l.inner == nil || l.inner.over.compiled == nil {
		return nil
	}
	over := l.inner.over.compiled
	if uses := over.References(); len(uses) == 1 && uses[0].Name == l.names[len(l.names)-1] {
		return uses[0].Path
	}
	return nil
}

// NoneMeets reports whether a condition in the loop's body is false for every possible item, which is so if it is found
// false before any of the loop's variables is read.
func (l *Loop) NoneMeets(condition *Condition, scope *expression.Scope) bool {
	reached := false
	for head := range l.heads {
		for _, name := range head.names {
			scope = scope.WithFunc(name, func() any {
				reached = true
				return nil
			})
		}
	}
	// A condition that fails is not true either.
	truth, _ := condition.Eval(scope)
	return !truth && !reached
}

// ownItems visits the items of one head. A position is a list's index or a map's key.
func (l *Loop) ownItems(scope *expression.Scope, visit func(position, element any, inner *expression.Scope) error) error {
	over, err := l.over.eval(scope)
	if err != nil {
		return err
	}
	list, isList := over.([]any)
	entries, isMap := over.(map[string]any)
	count := len(list) + len(entries)
	if count > maxItems {
		return l.over.place.Errorf("%s has %d items, and a loop may have %d", l.over, count, maxItems)
	}
	if err := scope.Env().Budget.Loop(count); err != nil || value.IsNil(over) {
		return l.over.place.wrap(err)
	}
	if !isList && !isMap {
		return l.over.place.Errorf("%s is %s, and a loop needs a list or a map", l.over, value.TypeName(over))
	}
	for i, element := range list {
		if err := visit(int64(i), element, l.bind(scope, int64(i), element)); err != nil {
			return err
		}
	}
	// Even with one variable, a key names its item in messages.
	scope.Env().Secrets.TakeKeys(entries)
	for _, key := range slices.Sorted(maps.Keys(entries)) {
		if err := visit(key, entries[key], l.bind(scope, key, entries[key])); err != nil {
			return err
		}
	}
	return nil
}

// bind adds the loop's variables for one item to a scope.
func (l *Loop) bind(scope *expression.Scope, position, element any) *expression.Scope {
	if len(l.names) == 2 {
		scope = scope.With(l.names[0], position)
	}
	return scope.With(l.names[len(l.names)-1], element)
}

const (
	// These are the longest value, and the longest kind/namespace/name, that a key spells out.
	longestValue  = 63
	longestObject = 400
	hashDigits    = 16
	// encodeSteps is the work for each byte of JSON.
	encodeSteps = 20
)

// identity gives an item a name that does not depend on its position: its map key, else its kind, namespace and name if
// it is an object, else its field "name", else its value. The list or map at the path inner is no part of that value,
// so that what is added to it gives the rest no new names.
func identity(position, element any, inner []string, budget *expression.Budget) (string, error) {
	if key, inMap := position.(string); inMap {
		return readable(key, longestValue), budget.Spend(len(key))
	}
	if name := value.String(element, "metadata", "name"); name != "" {
		parts := []string{value.String(element, "kind"), value.String(element, "metadata", "namespace"), name}
		parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" })
		return readable(strings.Join(parts, "/"), longestObject), budget.Spend(len(name))
	}
	for _, candidate := range []any{value.At(element, "name"), element} {
		if text, err := value.Text(candidate); err == nil {
			return readable(text, longestValue), budget.Spend(len(text))
		}
	}
	if _, err := budget.Weigh(element); err != nil {
		return "", err
	}
	encoded, _ := value.ToJSON(hollow(element, inner)) // What an expression gives always encodes.
	return value.Hash(encoded)[:hashDigits], budget.Spend(encodeSteps * len(encoded))
}

// hollow returns a copy of a map without the list or map at a path.
func hollow(v any, path []string) any {
	fields, isMap := v.(map[string]any)
	if !isMap || len(path) == 0 {
		return v
	}
	fields = maps.Clone(fields)
	switch inside := fields[path[0]].(type) {
	case []any:
		delete(fields, path[0])
	case map[string]any:
		if fields[path[0]] = hollow(inside, path[1:]); len(path) == 1 {
			delete(fields, path[0])
		}
	}
	return fields
}

// readable gives the text, or its hash if it is too long or cannot be printed. It never cuts the text, since a part of
// a secret would not be masked.
func readable(text string, longest int) string {
	if text == "" || len(text) > longest || !printable(text) {
		return value.Hash(text)[:hashDigits]
	}
	return text
}

// uniqueKeys counts the uses of each key.
type uniqueKeys map[string]int

// take returns key the first time, then key#2 and so on.
func (u uniqueKeys) take(key string) string {
	if u[key]++; u[key] == 1 {
		return key
	}
	return u.take(fmt.Sprintf("%s#%d", key, u[key]))
}
