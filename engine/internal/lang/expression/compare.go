package expression

import (
	"cmp"
	"strings"
	"time"

	"flowd.dev/flowd/engine/internal/data/value"
)

const compareSteps = 25

// equal is value.Equal, charged to the budget. It also takes a time or a duration to equal its text.
func (e *evaluation) equal(a, b any, depth int) (bool, error) {
	if err := e.spendOnPair(a, depth); err != nil {
		return false, err
	}
	if a, b, ok := both[[]any](a, b); ok && len(a) == len(b) {
		for i := range a {
			if same, err := e.equal(a[i], b[i], depth+1); !same {
				return false, err
			}
		}
		return true, nil
	}
	if a, b, ok := both[map[string]any](a, b); ok && len(a) == len(b) {
		for key, item := range a {
			e.steps += int64(2*itemSteps + len(key))
			other, found := b[key]
			if same, err := e.equal(item, other, depth+1); !same || !found {
				return false, err
			}
		}
		return true, nil
	}
	if order, ok := e.compareTimes(a, b); ok {
		return order == 0, nil
	}
	return value.Equal(a, b), nil
}

// compare orders two values of one type. Nil comes first, and lists go item by item.
func (e *evaluation) compare(a, b any, depth int) (int, error) {
	if err := e.spendOnPair(a, depth); err != nil {
		return 0, err
	}
	if order, ok := value.CompareNumbers(a, b); ok {
		return order, nil
	}
	if value.IsNil(a) || value.IsNil(b) {
		return compareBools(!value.IsNil(a), !value.IsNil(b)), nil
	}
	if a, b, ok := both[string](a, b); ok {
		return strings.Compare(a, b), nil
	}
	if a, b, ok := both[bool](a, b); ok {
		return compareBools(a, b), nil
	}
	if a, b, ok := both[[]any](a, b); ok {
		for i := range min(len(a), len(b)) {
			if order, err := e.compare(a[i], b[i], depth+1); order != 0 || err != nil {
				return order, err
			}
		}
		return cmp.Compare(len(a), len(b)), nil
	}
	if order, ok := e.compareTimes(a, b); ok {
		return order, nil
	}
	return 0, mistake("cannot order " + value.TypeName(a) + " and " + value.TypeName(b))
}

func (e *evaluation) spendOnPair(a any, depth int) error {
	if depth > value.MaxDepth {
		return value.ErrTooDeep
	}
	text, _ := a.(string)
	return e.spend(compareSteps + len(text)/8)
}

// compareTimes orders a time or a duration and another, or its text.
func (e *evaluation) compareTimes(a, b any) (order int, ok bool) {
	if text, isText := a.(string); isText {
		if _, bothText := b.(string); bothText {
			return 0, false
		}
		order, ok = e.compareTimes(b, text)
		return -order, ok
	}
	text, _ := b.(string)
	switch a := a.(type) {
	case time.Time:
		e.steps += int64(3 * parseEffort * len(text))
		b, ok := toTime(b)
		return a.Compare(b), ok
	case time.Duration:
		e.steps += int64(3 * parseEffort * len(text))
		b, ok := toDuration(b)
		return cmp.Compare(a, b), ok
	}
	return 0, false
}

func compareBools(a, b bool) int {
	switch {
	case a == b:
		return 0
	case b:
		return -1
	}
	return 1
}
