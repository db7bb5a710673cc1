package template

import (
	"fmt"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/schema"
)

type list struct {
	items []listItem
	node  *schema.Node
}

// A listItem is repeated if it has a loop.
type listItem struct {
	loop *Loop
	body part
	// weight is charged for each repeat.
	weight int
}

func (c compiler) list(n *schema.Node, path string) part {
	if c.guide != nil {
		c.guide = c.guide.Item()
	}
	items, fixed := make([]listItem, len(n.Items)), true
	for i, item := range n.Items {
		items[i] = c.listItem(item, fmt.Sprintf("%s[%d]", path, i))
		fixed = fixed && items[i].loop == nil && isConstant(items[i].body)
	}
	return c.foldIf(fixed, list{items, n})
}

func (c compiler) listItem(n *schema.Node, path string) listItem {
	head := n.Get(forDirective)
	if head == nil {
		return listItem{body: c.value(n, path)}
	}
	if len(n.Entries) == 1 || len(n.Entries) == 2 && n.Get(ifDirective) != nil {
		c.Problems.Add(keyOf(n, forDirective).Span(), "$for has nothing to repeat").Hint =
			"put the item's keys or $merge beside it; for a list of scalars, write ${{ map(list, …) }}"
	}
	loop := c.Loop(head, Child(path, forDirective))
	c.Context = c.Within(loop)
	c = c.weighing()
	body := c.conditional(n, path)
	return listItem{loop, body, valueBytes + *c.weight}
}

func (l list) eval(scope *expression.Scope) (any, error) {
	out := make([]any, 0, len(l.items))
	for _, item := range l.items {
		add := func(_, _ any, scope *expression.Scope) error {
			result, err := item.body.eval(scope)
			if result != value.Omit {
				out = append(out, nullAsNil(result))
			}
			if item.loop != nil && result != value.Omit && err == nil {
				err = item.loop.over.place.wrap(scope.Env().Budget.Keep(item.weight))
			}
			return err
		}
		var err error
		if item.loop == nil {
			err = add(nil, nil, scope)
		} else {
			err = item.loop.each(scope, add)
		}
		if err != nil {
			return nil, err
		}
	}
	return out, nil
}
