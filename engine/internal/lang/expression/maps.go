package expression

import (
	"maps"
	"math/bits"
	"slices"

	"flowd.dev/flowd/engine/internal/data/value"
)

var mapFunctions = map[string]function{
	"keys":      inKeyOrder(func(key string, _ any) any { return key }),
	"values":    inKeyOrder(func(_ string, item any) any { return item }),
	"toPairs":   inKeyOrder(func(key string, item any) any { return []any{key, item} }),
	"fromPairs": {params: []param{aList}, effort: 4, run: fromPairs},
	"merge":     {params: []param{aMap}, variadic: true, reach: few, run: merge},
}

func inKeyOrder(pick func(key string, item any) any) function {
	return function{params: []param{aMap}, run: func(e *evaluation, args []any) (any, error) {
		fields := args[0].(map[string]any)
		list := make([]any, 0, len(fields))
		for _, key := range slices.Sorted(maps.Keys(fields)) {
			list = append(list, pick(key, fields[key]))
			if err := e.spend((itemSteps + len(key)/8) * bits.Len(uint(len(fields)))); err != nil {
				return nil, err
			}
		}
		return list, e.allocate(entryBytes * len(list))
	}}
}

func fromPairs(e *evaluation, args []any) (any, error) {
	fields := map[string]any{}
	for _, item := range args[0].([]any) {
		pair, _ := item.([]any)
		if len(pair) != 2 {
			return nil, mistake("each item must be a list of a key and a value")
		}
		if err := e.setField(fields, pair[0], pair[1]); err != nil {
			return nil, err
		}
	}
	return fields, nil
}

func merge(e *evaluation, args []any) (any, error) {
	e.mayRepeat = true
	merged := args[0].(map[string]any)
	for _, arg := range args[1:] {
		over := arg.(map[string]any)
		if err := e.chargeMerge(merged, over, 0); err != nil {
			return nil, err
		}
		merged = value.Merge(merged, over)
	}
	return merged, nil
}

// chargeMerge charges for the maps that value.Merge will copy: those on both sides.
func (e *evaluation) chargeMerge(under, over map[string]any, depth int) error {
	if depth > value.MaxDepth {
		return value.ErrTooDeep
	}
	if err := e.allocate(size(under) + entryBytes*len(over)); err != nil {
		return err
	}
	for key, item := range over {
		if a, b, ok := both[map[string]any](under[key], item); ok {
			if err := e.chargeMerge(a, b, depth+1); err != nil {
				return err
			}
		}
	}
	return nil
}
