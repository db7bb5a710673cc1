package expression

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"flowd.dev/flowd/engine/internal/data/value"
)

// functions is the closed list of what an author may call, apart from loops.
var functions = union(listFunctions, mapFunctions, textFunctions, numberFunctions, encodingFunctions,
	timeFunctions, objectFunctions, networkFunctions)

// Functions returns the name of every function, sorted.
func Functions() []string {
	names := slices.AppendSeq(slices.Clone(loops), maps.Keys(functions))
	slices.Sort(names)
	return names
}

func union(tables ...map[string]function) map[string]function {
	all := map[string]function{}
	for _, table := range tables {
		maps.Copy(all, table)
	}
	return all
}

// A body computes a result. It finds the run's Env in e.env, and must not keep args.
type body func(e *evaluation, args []any) (any, error)

// function describes a function, method or operator. A site does the checking and charging that all calls share.
type function struct {
	// params are checked and converted before run, which may assert their types.
	params   []param
	optional int  // How many of the last params may be left out.
	variadic bool // The last param may be repeated.
	reach    reach
	// effort is the steps for each byte of the arguments, if more than one.
	effort int
	// derives says that the result is new text or numbers, and so secret if an argument is.
	derives bool
	run     body
}

// reach is how much of a list or map a function reads, and so what a call is charged.
type reach int

const (
	items      reach = iota // Each item, but nothing inside it.
	few                     // A few items, or it charges for itself. The result is not charged.
	everything              // All the way down.
)

func (f function) takes(n int) bool {
	return n >= len(f.params)-f.optional && (f.variadic || n <= len(f.params))
}

// arity says how many arguments the function takes, for a message. The first hidden params are not counted.
func (f function) arity(hidden int) string {
	most := len(f.params) - hidden
	least := most - f.optional
	noun := "arguments"
	if most == 1 {
		noun = "argument"
	}
	switch {
	case f.variadic:
		return fmt.Sprintf("at least %d %s", least, noun)
	case most == 0:
		return "no arguments"
	case least < most:
		return fmt.Sprintf("%d to %d arguments", least, most)
	}
	return fmt.Sprintf("%d %s", most, noun)
}

// param is a kind of argument.
type param struct {
	name    string
	convert func(v any) (any, bool)
}

var (
	// anything is any value, with a sentinel as nil. written keeps a sentinel, and refuses nil.
	anything = param{"a value", func(v any) (any, bool) { return sentinelAsNil(v), true }}
	written  = param{"a value", func(v any) (any, bool) { return v, v != nil && v != value.Omit }}

	aString   = param{"a string", is[string]}
	aWhole    = param{"a whole number", is[int64]}
	aNumber   = param{"a number", func(v any) (any, bool) { return v, isNumber(v) }}
	aList     = param{"a list", emptyIfNil([]any{})}
	aMap      = param{"a map", emptyIfNil(map[string]any{})}
	aScalar   = param{"a string, number or boolean", isScalar}
	aTime     = param{"a time", func(v any) (any, bool) { return toTime(v) }}
	aDuration = param{"a duration", func(v any) (any, bool) { return toDuration(v) }}
)

func sentinelAsNil(v any) any {
	if value.IsNil(v) {
		return nil
	}
	return v
}

func is[T any](v any) (any, bool) {
	_, ok := v.(T)
	return v, ok
}

func emptyIfNil[T any](empty T) func(any) (any, bool) {
	return func(v any) (any, bool) {
		if value.IsNil(v) {
			return empty, true
		}
		return is[T](v)
	}
}

func isScalar(v any) (any, bool) {
	switch v.(type) {
	case string, int64, float64, bool, time.Time, time.Duration:
		return v, true
	}
	return v, false
}

// ofFirst makes a body of a Go function that needs only the first argument.
func ofFirst[A, R any](compute func(A) (R, error)) body {
	return func(_ *evaluation, args []any) (any, error) {
		arg, _ := args[0].(A) // It is nil if this fails.
		return compute(arg)
	}
}

// conversion makes a function of one argument that cannot fail.
func conversion[A, R any](from param, effort int, convert func(A) R) function {
	run := func(_ *evaluation, args []any) (any, error) { return convert(args[0].(A)), nil }
	return function{params: []param{from}, effort: effort, derives: true, run: run}
}

// optionalArg returns argument i, or fallback if it was left out.
func optionalArg[T any](args []any, i int, fallback T) T {
	if i < len(args) {
		return args[i].(T)
	}
	return fallback
}
