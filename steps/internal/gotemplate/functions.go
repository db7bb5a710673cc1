package gotemplate

import (
	"encoding/base64"
	"fmt"
	"maps"
	"reflect"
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
		"keys": sortedKeys, "values": sortedValues, "b64dec": decodeBase64, "toYaml": toYAML,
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
			picked[name] = observed(function, derived)
		}
	}
	return picked
}

func observed(function any, derived func(result, source any)) any {
	original := reflect.ValueOf(function)
	call := original.Call
	if original.Type().IsVariadic() {
		call = original.CallSlice
	}
	return reflect.MakeFunc(original.Type(), func(args []reflect.Value) []reflect.Value {
		results := call(args)
		sources := make([]any, len(args))
		for i, arg := range args {
			sources[i] = arg.Interface()
		}
		derived(results[0].Interface(), sources)
		return results
	}).Interface()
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

// decodeBase64 fails where Sprig's would render its error as the text.
func decodeBase64(text string) (string, error) {
	decoded, err := base64.StdEncoding.DecodeString(text)
	return string(decoded), err
}

// toYAML is what users of Helm expect, without the last newline.
func toYAML(v any) (string, error) {
	text, err := step.ToYAML(v)
	return strings.TrimSuffix(text, "\n"), err
}
