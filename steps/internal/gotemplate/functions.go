package gotemplate

import (
	"encoding/base32"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"runtime"
	"slices"
	"strings"
	"sync"
	"text/template"

	"github.com/Masterminds/sprig/v3"

	"flowd.dev/flowd/engine/step"
)

// unrepeatable are those of Sprig's hermetic functions that use chance, the clock or the local time zone.
var unrepeatable = []string{"randInt", "shuffle", "bcrypt", "htpasswd", "encryptAES", "ago", "durationRound", "toDate", "mustToDate"}

var functions = sync.OnceValue(func() template.FuncMap {
	all := sprig.HermeticTxtFuncMap()
	maps.DeleteFunc(all, func(name string, _ any) bool {
		return slices.Contains(unrepeatable, name) || strings.HasPrefix(name, "gen")
	})
	maps.Copy(all, template.FuncMap{
		"keys": sortedKeys, "values": sortedValues, "toYaml": toYAML,
		"b64dec": decoder(base64.StdEncoding.DecodeString), "b32dec": decoder(base32.StdEncoding.DecodeString),
		"fromJson": fromJSON, "mustFromJson": fromJSON, "int": toInt, "atoi": toInt, "int64": toInt64, "float64": toFloat64,
		// These are the template package's own, named here so that what they make of a secret is seen.
		"printf": fmt.Sprintf, "html": template.HTMLEscaper, "js": template.JSEscaper, "urlquery": template.URLQueryEscaper,
	})
	return all
})

// functionsFor picks the functions that the source may mention, since adding all would cost more than rendering.
func functionsFor(source string, derived func(result, source any)) template.FuncMap {
	picked := template.FuncMap{}
	for name, function := range functions() {
		if strings.Contains(source, name) {
			picked[name] = observed(name, function, derived)
		}
	}
	return picked
}

// mutators are the only way to make a value that holds itself. Each has the argument that would then lead to it.
var mutators = map[string]int{"set": 2, "merge": 0, "mergeOverwrite": 0, "mustMerge": 0, "mustMergeOverwrite": 0}

// observed wraps a function. The template package turns a panic in it into the template's error.
func observed(name string, function any, derived func(result, source any)) any {
	original := reflect.ValueOf(function)
	call := original.Call
	if original.Type().IsVariadic() {
		call = original.CallSlice
	}
	return reflect.MakeFunc(original.Type(), func(args []reflect.Value) []reflect.Value {
		sources := make([]any, len(args))
		for i, arg := range args {
			sources[i] = arg.Interface()
		}
		defer explainNil(sources)
		results := call(args)
		// Printing or copying such a value would overflow the stack, which nothing can recover from.
		if at, mutates := mutators[name]; mutates {
			if _, err := json.Marshal(sources[at]); err != nil {
				panic(fmt.Errorf("the result holds itself or is not data: %w", err))
			}
		}
		derived(results[0].Interface(), sources)
		return results
	}).Interface()
}

// explainNil rewords the nil dereference with which Sprig's list functions meet an absent value.
func explainNil(args []any) {
	cause := recover()
	if _, crashed := cause.(runtime.Error); crashed && slices.Contains(args, nil) {
		cause = errors.New("an argument has no value; give it a default")
	}
	if cause != nil {
		panic(cause)
	}
}

func sortedKeys(dicts ...map[string]any) []string {
	var keys []string
	for _, dict := range dicts {
		keys = slices.AppendSeq(keys, maps.Keys(dict))
	}
	slices.Sort(keys)
	return keys
}

func sortedValues(dict map[string]any) []any {
	values := make([]any, 0, len(dict))
	for _, key := range sortedKeys(dict) {
		values = append(values, dict[key])
	}
	return values
}

// toYAML is what users of Helm expect, without the last newline.
func toYAML(v any) (string, error) {
	text, err := step.ToYAML(v)
	return strings.TrimSuffix(text, "\n"), err
}
