package expression

import (
	"fmt"
	"slices"
	"unicode/utf8"

	"flowd.dev/flowd/engine/internal/data/value"
)

var (
	index = function{params: []param{anything, anything}, reach: few, run: readIndex}
	slice = function{params: []param{anything, anything, anything}, reach: few, run: readSlice}
)

func (e *evaluation) readPath(v any, path []string) (any, error) {
	for _, field := range path {
		if err := e.spend(itemSteps + len(field)); err != nil {
			return nil, err
		}
		fields, isMap := v.(map[string]any)
		if !isMap {
			converted, err := normal(v)
			if err != nil || value.IsNil(converted) {
				return nil, err
			}
			if fields, isMap = converted.(map[string]any); !isMap {
				return nil, fmt.Errorf("cannot read the field %q of %s", field, value.TypeName(converted))
			}
		}
		v = fields[field]
	}
	return normal(v)
}

func readIndex(e *evaluation, args []any) (any, error) {
	from, key := args[0], args[1]
	if from == nil || key == nil {
		return nil, nil
	}
	switch from := from.(type) {
	case map[string]any:
		name, err := keyText(key)
		return from[name], err
	case []any:
		i, found, err := position("the index", key, len(from))
		if !found {
			return nil, err
		}
		return from[i], nil
	case string:
		i, found, err := position("the index", key, utf8.RuneCountInString(from))
		if !found {
			return nil, err
		}
		return e.substring(from, int(i), int(i)+1)
	}
	return nil, mistake("cannot index " + value.TypeName(from))
}

// position counts a negative index from the end.
func position(what string, key any, length int) (i int64, found bool, err error) {
	n, ok := key.(int64)
	if !ok {
		return 0, false, wrongType(what, aWhole.name, key)
	}
	if n < 0 {
		n += int64(length)
	}
	return n, n >= 0 && n < int64(length), nil
}

func readSlice(e *evaluation, args []any) (any, error) {
	switch whole := args[0].(type) {
	case nil:
		return nil, nil
	case []any:
		from, to, err := bounds(args[1], args[2], len(whole))
		return slices.Clip(whole[from:to]), err
	case string:
		from, to, err := bounds(args[1], args[2], utf8.RuneCountInString(whole))
		if err != nil {
			return nil, err
		}
		return e.substring(whole, from, to)
	}
	return nil, mistake("cannot slice " + value.TypeName(args[0]))
}

func bounds(first, last any, length int) (from, to int, err error) {
	ends := [2]int{0, length}
	for i, bound := range [2]any{first, last} {
		if bound == nil {
			continue
		}
		n, _, err := position("a bound", bound, length)
		if err != nil {
			return 0, 0, err
		}
		ends[i] = int(max(0, min(n, int64(length))))
	}
	return min(ends[0], ends[1]), ends[1], nil
}

// substring counts characters, as len does. Part of a secret is a secret.
func (e *evaluation) substring(text string, from, to int) (any, error) {
	part := text[byteOffset(text, from):byteOffset(text, to)]
	found, err := e.holdsSecret(text)
	if found {
		err = e.rememberSecret(part)
	}
	return part, err
}

func keyText(key any) (string, error) {
	if _, ok := isScalar(key); !ok {
		return "", wrongType("a map's key", aScalar.name, key)
	}
	return value.Text(key)
}

// buildList resolves omit and null in a list. expr has just made the list, so it may be changed in place.
func buildList(e *evaluation, args []any) (any, error) {
	e.mayRepeat = true
	made := args[0].([]any)
	list := made[:0]
	for _, item := range made {
		if item != value.Omit {
			list = append(list, sentinelAsNil(item))
		}
	}
	return list, e.allocate(size(made) + itemBytes)
}

// buildMap takes alternating keys and values. Of two equal keys the last wins.
func buildMap(e *evaluation, args []any) (any, error) {
	e.mayRepeat = true
	fields := make(map[string]any, len(args)/2)
	for pair := range slices.Chunk(args, 2) {
		if err := e.setField(fields, pair[0], pair[1]); err != nil {
			return nil, err
		}
	}
	return fields, e.allocate(size(fields))
}

func (e *evaluation) setField(fields map[string]any, key, item any) error {
	name, err := keyText(key)
	if err != nil {
		return err
	}
	if item != value.Omit {
		fields[name] = sentinelAsNil(item)
	}
	return e.spend(itemSteps + len(name))
}
