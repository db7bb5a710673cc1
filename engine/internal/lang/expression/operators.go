package expression

import (
	"strings"

	"flowd.dev/flowd/engine/internal/data/value"
)

var twoValues = []param{anything, anything}

var comparisons = map[string]function{
	"==": {params: twoValues, reach: few, run: func(e *evaluation, args []any) (any, error) {
		return e.equal(args[0], args[1], 0)
	}},
	"!=": {params: twoValues, reach: few, run: func(e *evaluation, args []any) (any, error) {
		same, err := e.equal(args[0], args[1], 0)
		return !same, err
	}},
	"<":  ordering(func(order int) bool { return order < 0 }),
	"<=": ordering(func(order int) bool { return order <= 0 }),
	">":  ordering(func(order int) bool { return order > 0 }),
	">=": ordering(func(order int) bool { return order >= 0 }),
	"in": {params: twoValues, reach: few, run: isIn},

	"contains":   textTest(plainly(strings.Contains)),
	"startsWith": textTest(plainly(strings.HasPrefix)),
	"endsWith":   textTest(plainly(strings.HasSuffix)),
	"matches":    textTest((*evaluation).matches),
}

var calculations = map[string]function{
	"+":  arithmetic(add),
	"-":  arithmetic(subtract),
	"*":  arithmetic(multiply),
	"/":  arithmetic(divide),
	"%":  arithmetic(remainder),
	"**": arithmetic(power),
	"^":  arithmetic(power),
	"..": {params: []param{aWhole, aWhole}, derives: true, run: wholeRange},
}

var signs = map[string]function{
	"-": {params: []param{anything}, derives: true, run: ofFirst(negate)},
	"+": {params: []param{aNumber}, run: ofFirst(normal)},
}

func ordering(holds func(order int) bool) function {
	return function{params: twoValues, reach: few, run: func(e *evaluation, args []any) (any, error) {
		if args[0] == nil || args[1] == nil {
			return false, nil
		}
		order, err := e.compare(args[0], args[1], 0)
		return holds(order), err
	}}
}

func isIn(e *evaluation, args []any) (any, error) {
	switch within := args[1].(type) {
	case nil:
		return false, nil
	case map[string]any:
		if args[0] == nil {
			return false, nil
		}
		name, err := keyText(args[0])
		_, found := within[name]
		return found, err
	case []any:
		for _, item := range within {
			if same, err := e.equal(args[0], item, 0); same || err != nil {
				return same, err
			}
		}
		return false, nil
	case string:
		return nil, mistake("the right side must be a list or a map, not a string; for text use contains")
	}
	return nil, wrongType("the right side", "a list or a map", args[1])
}

// joinText is + for two strings. Its result does not become a secret as a whole, since a secret in it can still be
// found and masked.
var joinText = function{params: []param{aString, aString}, run: func(e *evaluation, args []any) (any, error) {
	left, right := args[0].(string), args[1].(string)
	if err := e.afford(1, int64(len(left)+len(right))); err != nil {
		return nil, err
	}
	return e.env.Secrets.Join(left, right), nil
}}

func arithmetic(operate func(a, b any) (any, error)) function {
	return function{params: twoValues, effort: parseEffort, derives: true, run: func(_ *evaluation, args []any) (any, error) {
		return operate(args[0], args[1])
	}}
}

func wholeRange(e *evaluation, args []any) (any, error) {
	from, to := args[0].(int64), args[1].(int64)
	if to < from {
		return []any{}, nil
	}
	gaps := to - from
	if gaps < 0 {
		return nil, errMemory
	}
	if err := e.afford(gaps, itemBytes); err != nil {
		return nil, err
	}
	list := make([]any, gaps+1)
	for i := range list {
		list[i] = from + int64(i)
	}
	return list, e.spend(itemSteps * len(list))
}

// textTest makes an operator on two strings, which is false if either is nil.
func textTest(test func(e *evaluation, text, other string) (bool, error)) function {
	return function{params: twoValues, reach: few, run: func(e *evaluation, args []any) (any, error) {
		if args[0] == nil || args[1] == nil {
			return false, nil
		}
		text, other, ok := both[string](args[0], args[1])
		if !ok {
			return nil, mistake("needs two strings, not " + value.TypeName(args[0]) + " and " + value.TypeName(args[1]))
		}
		return test(e, text, other)
	}}
}

func plainly(test func(text, other string) bool) func(*evaluation, string, string) (bool, error) {
	return func(_ *evaluation, text, other string) (bool, error) { return test(text, other), nil }
}
