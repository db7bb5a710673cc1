package expression

import (
	"reflect"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/data/value"
)

const errNegativeCount = mistake("the count must not be negative")

var twoStrings = []param{aString, aString}

var textFunctions = map[string]function{
	"string": {params: []param{aScalar}, run: ofFirst(value.Text)},
	"type":   {params: []param{anything}, reach: few, run: ofFirst(typeOf)},

	"upper":       conversion(aString, 10, strings.ToUpper),
	"lower":       conversion(aString, 10, strings.ToLower),
	"trim":        {params: twoStrings, optional: 1, derives: true, run: trim},
	"trimPrefix":  trimming(strings.TrimPrefix),
	"trimSuffix":  trimming(strings.TrimSuffix),
	"hasPrefix":   comparisons["startsWith"],
	"hasSuffix":   comparisons["endsWith"],
	"indexOf":     finding(strings.Index),
	"lastIndexOf": finding(strings.LastIndex),
	"split":       splitting(strings.SplitN),
	"splitAfter":  splitting(strings.SplitAfterN),
	"replace":     {params: []param{aString, aString, aString, aWhole}, optional: 1, effort: 4, derives: true, run: replace},
	"repeat":      {params: []param{aString, aWhole}, derives: true, run: repeat},
	"shorten":     {params: []param{aString, aWhole, aString}, optional: 1, effort: 4, derives: true, run: shorten},
	"join":        {params: []param{aList, aString}, optional: 1, effort: 4, derives: true, run: join},

	"replacePattern": replacingPattern,
	"randomString":   {params: []param{aWhole}, run: randomString},
}

// typeNames are expr's words, which its own documentation uses.
var typeNames = map[reflect.Type]string{
	nil:                               "nil",
	reflect.TypeFor[bool]():           "bool",
	reflect.TypeFor[int64]():          "int",
	reflect.TypeFor[float64]():        "float",
	reflect.TypeFor[string]():         "string",
	reflect.TypeFor[[]any]():          "array",
	reflect.TypeFor[map[string]any](): "map",
	reflect.TypeFor[time.Time]():      "time",
	reflect.TypeFor[time.Duration]():  "duration",
}

func typeOf(v any) (string, error) { return typeNames[reflect.TypeOf(v)], nil }

func trim(e *evaluation, args []any) (any, error) {
	text := args[0].(string)
	if len(args) == 1 {
		return strings.TrimSpace(text), nil
	}
	characters := args[1].(string)
	if err := e.spend(len(text) * len(characters)); err != nil {
		return nil, err
	}
	return strings.Trim(text, characters), nil
}

func trimming(cut func(text, affix string) string) function {
	return function{params: twoStrings, derives: true, run: func(_ *evaluation, args []any) (any, error) {
		return cut(args[0].(string), args[1].(string)), nil
	}}
}

// finding counts characters, so that its result suits a slice.
func finding(find func(text, part string) int) function {
	return function{params: twoStrings, effort: 4, derives: true, run: func(_ *evaluation, args []any) (any, error) {
		text := args[0].(string)
		offset := find(text, args[1].(string))
		if offset < 0 {
			return -1, nil
		}
		return utf8.RuneCountInString(text[:offset]), nil
	}}
}

func splitting(split func(text, separator string, n int) []string) function {
	run := func(e *evaluation, args []any) (any, error) {
		text, separator := args[0].(string), args[1].(string)
		if err := e.afford(int64(strings.Count(text, separator)), entryBytes); err != nil {
			return nil, err
		}
		parts := split(text, separator, int(optionalArg[int64](args, 2, -1)))
		return lo.ToAnySlice(parts), e.allocate(itemBytes * len(parts))
	}
	return function{params: []param{aString, aString, aWhole}, optional: 1, effort: 4, derives: true, run: run}
}

func replace(e *evaluation, args []any) (any, error) {
	text, old, replacement := args[0].(string), args[1].(string), args[2].(string)
	count := int64(strings.Count(text, old))
	if limit := optionalArg[int64](args, 3, -1); limit >= 0 {
		count = min(count, limit)
	}
	if err := e.afford(count, int64(len(replacement))); err != nil {
		return nil, err
	}
	return strings.Replace(text, old, replacement, int(count)), e.spend(itemSteps * int(count))
}

func repeat(e *evaluation, args []any) (any, error) {
	text, count := args[0].(string), args[1].(int64)
	if count < 0 {
		return nil, errNegativeCount
	}
	if err := e.afford(count, int64(len(text))); err != nil {
		return nil, err
	}
	return strings.Repeat(text, int(count)), nil
}

// shorten names things in other systems: its result for given arguments must never change.
func shorten(_ *evaluation, args []any) (any, error) {
	const digits = 8
	text, limit, separator := args[0].(string), args[1].(int64), optionalArg(args, 2, "-")
	suffix := int64(digits + utf8.RuneCountInString(separator))
	if limit <= suffix {
		return nil, mistake("the length must leave room for the separator and 8 digits")
	}
	if int64(utf8.RuneCountInString(text)) <= limit {
		return text, nil
	}
	return text[:byteOffset(text, int(limit-suffix))] + separator + value.Hash(text)[:digits], nil
}

func join(e *evaluation, args []any) (any, error) {
	list, separator := args[0].([]any), optionalArg(args, 1, "")
	texts := make([]string, len(list))
	var bytes int64
	for i, item := range list {
		var err error
		if texts[i], err = value.Text(item); err != nil {
			return nil, wrongType("each item", aScalar.name, item)
		}
		bytes += int64(len(texts[i]) + len(separator))
	}
	if err := e.afford(1, bytes); err != nil {
		return nil, err
	}
	return strings.Join(texts, separator), nil
}

// randomAlphabet suits names and passwords alike. It has 32 characters, so each takes five bits with no bias.
const randomAlphabet = "abcdefghijkmnpqrstuvwxyz23456789"

const longestRandomString = 4096

func randomString(e *evaluation, args []any) (any, error) {
	n := args[0].(int64)
	switch {
	case e.env.Random == nil:
		return nil, mistake("it is allowed only in a tick or under once")
	case n < 1 || n > longestRandomString:
		return nil, mistake("the length must be from 1 to 4096")
	}
	text := e.env.Random(int(n))
	for i, b := range text {
		text[i] = randomAlphabet[int(b)%len(randomAlphabet)]
	}
	if e.hidesRandom {
		e.env.Secrets.Add(string(text))
	}
	return string(text), nil
}
