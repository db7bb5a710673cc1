package expression

import (
	"cmp"
	"maps"
	"math/bits"
	"slices"
	"unicode/utf8"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/data/value"
)

var listFunctions = map[string]function{
	"len":     {params: []param{anything}, reach: few, run: length},
	"isEmpty": {params: []param{anything}, reach: few, run: isEmpty},
	"get":     index,
	"first":   itemAt(0),
	"last":    itemAt(-1),
	"take":    {params: []param{aList, aWhole}, reach: few, run: take},
	"concat":  {params: []param{aList}, variadic: true, run: concat},
	"flatten": {params: []param{aList}, run: flatten},
	"uniq":    {params: []param{aList}, reach: everything, effort: 30, run: uniq},
	"reverse": {params: []param{aList}, run: func(_ *evaluation, args []any) (any, error) {
		list := slices.Clone(args[0].([]any))
		slices.Reverse(list)
		return list, nil
	}},
	"sort": {params: []param{aList, aString}, optional: 1, run: func(e *evaluation, args []any) (any, error) {
		return e.sortByKeys(args[0].([]any), args[0].([]any), optionalArg(args, 1, "asc"))
	}},
}

// byKey holds the loops that take a list and the key of each item.
var byKey = map[string]function{
	"groupBy": {params: []param{aList, aList}, run: groupBy},
	"sortBy": {params: []param{aList, aList, aString}, optional: 1, run: func(e *evaluation, args []any) (any, error) {
		return e.sortByKeys(args[0].([]any), args[1].([]any), optionalArg(args, 2, "asc"))
	}},
}

// loopInput checks the list that a loop goes over.
func loopInput(needsAnItem bool) function {
	return function{params: []param{anything}, reach: few, run: func(_ *evaluation, args []any) (any, error) {
		if _, isMap := args[0].(map[string]any); isMap {
			return nil, mistake("argument 1 must be a list, not a map; use keys(), values() or toPairs()")
		}
		list, ok := aList.convert(args[0])
		if !ok {
			return nil, wrongType("argument 1", aList.name, args[0])
		}
		if needsAnItem && len(list.([]any)) == 0 {
			return nil, mistake("the list is empty; give a first value as argument 3")
		}
		return list, nil
	}}
}

func length(_ *evaluation, args []any) (any, error) {
	switch v := args[0].(type) {
	case nil:
		return 0, nil
	case string:
		return utf8.RuneCountInString(v), nil
	case []any:
		return len(v), nil
	case map[string]any:
		return len(v), nil
	}
	return nil, wrongType("the argument", "a list, a map or a string", args[0])
}

func isEmpty(e *evaluation, args []any) (any, error) {
	if text, isText := args[0].(string); isText {
		return text == "", nil
	}
	count, err := length(e, args)
	return count == 0, err
}

func itemAt(i int64) function {
	return function{params: []param{aList}, reach: few, run: func(e *evaluation, args []any) (any, error) {
		return readIndex(e, []any{args[0], i})
	}}
}

func take(_ *evaluation, args []any) (any, error) {
	list, n := args[0].([]any), args[1].(int64)
	if n < 0 {
		return nil, errNegativeCount
	}
	return slices.Clip(list[:min(n, int64(len(list)))]), nil
}

func concat(e *evaluation, args []any) (any, error) {
	e.mayRepeat = true
	count := lo.SumBy(args, func(list any) int { return len(list.([]any)) })
	if err := e.afford(int64(count), itemBytes); err != nil {
		return nil, err
	}
	all := make([]any, 0, count)
	for _, list := range args {
		all = append(all, list.([]any)...)
	}
	return all, nil
}

func flatten(e *evaluation, args []any) (any, error) {
	return e.appendFlat([]any{}, args[0].([]any), 0)
}

func (e *evaluation) appendFlat(flat, list []any, depth int) (_ []any, err error) {
	if depth > value.MaxDepth {
		return nil, value.ErrTooDeep
	}
	// A growing list takes up to twice its length.
	if err := cmp.Or(e.spend(itemSteps*len(list)), e.afford(int64(len(flat)+len(list)), 2*itemBytes)); err != nil {
		return nil, err
	}
	for _, item := range list {
		if inner, isList := item.([]any); !isList {
			flat = append(flat, item)
		} else if flat, err = e.appendFlat(flat, inner, depth+1); err != nil {
			return nil, err
		}
	}
	return flat, nil
}

// uniq tells items apart by their JSON, which takes linear time where comparing pairs would be quadratic.
func uniq(_ *evaluation, args []any) (any, error) {
	seen := map[string]bool{}
	distinct := []any{}
	for _, item := range args[0].([]any) {
		key, err := value.ToJSON(item)
		if err != nil {
			return nil, err
		}
		if !seen[key] {
			seen[key] = true
			distinct = append(distinct, item)
		}
	}
	return distinct, nil
}

var directions = map[string]int{"asc": 1, "desc": -1}

// sortByKeys is stable in both directions.
func (e *evaluation) sortByKeys(list, keys []any, order string) ([]any, error) {
	direction, known := directions[order]
	if !known {
		return nil, mistake(`the order must be "asc" or "desc"`)
	}
	err := e.spend(itemSteps * len(list) * bits.Len(uint(len(list))))
	if err != nil {
		return nil, err
	}
	positions := lo.Range(len(list))
	slices.SortFunc(positions, func(i, j int) (order int) {
		if err == nil {
			order, err = e.compare(keys[i], keys[j], 0)
		}
		return cmp.Or(order*direction, i-j)
	})
	return lo.Map(positions, func(from, _ int) any { return list[from] }), err
}

func groupBy(e *evaluation, args []any) (any, error) {
	list, keys := args[0].([]any), args[1].([]any)
	groups := map[string]any{}
	for i, item := range list {
		if keys[i] == value.Omit {
			continue
		}
		name, err := keyText(keys[i])
		if err != nil {
			return nil, err
		}
		if err := cmp.Or(e.spend(4*itemSteps+len(name)), e.allocate(2*itemBytes)); err != nil {
			return nil, err
		}
		group, _ := groups[name].([]any)
		groups[name] = append(group, item)
	}
	return groups, nil
}

var mapFunctions = map[string]function{
	"keys":      takingKeys(inKeyOrder(func(key string, _ any) any { return key })),
	"values":    inKeyOrder(func(_ string, item any) any { return item }),
	"toPairs":   takingKeys(inKeyOrder(func(key string, item any) any { return []any{key, item} })),
	"fromPairs": {params: []param{aList}, effort: 4, run: fromPairs},
	"merge":     {params: []param{aMap}, variadic: true, reach: few, run: merge},
	"dropKeys":  {params: []param{aMap, anything}, variadic: true, effort: 4, run: dropKeys},

	"unlistedFields": {params: []param{anything, aMap}, reach: few, run: unlistedFields},
}

// takingKeys is for a function that makes values of a map's keys.
func takingKeys(f function) function {
	run := f.run
	f.run = func(e *evaluation, args []any) (any, error) {
		e.env.Secrets.TakeKeys(args[0].(map[string]any))
		return run(e, args)
	}
	return f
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

// dropKeys takes keys and lists of keys. Nil names none.
func dropKeys(e *evaluation, args []any) (any, error) {
	kept := maps.Clone(args[0].(map[string]any))
	for _, arg := range args[1:] {
		keys, isList := arg.([]any)
		if !isList && arg != nil {
			keys = []any{arg}
		}
		for _, key := range keys {
			name, err := keyText(key)
			if err = cmp.Or(err, e.spend(itemSteps+len(name))); err != nil {
				return nil, err
			}
			delete(kept, name)
		}
	}
	// The copy is as large as the map was.
	return kept, e.allocate(size(args[0]) - size(kept))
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
