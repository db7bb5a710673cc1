package gotemplate

import (
	"encoding/base32"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"math"
	"reflect"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"
	"text/template"

	"github.com/Masterminds/sprig/v3"
	"github.com/samber/lo"
	kubejson "k8s.io/apimachinery/pkg/util/json"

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
		"keys": sortedKeys, "values": sortedValues, "toYaml": toYAML, "verbatim": func(v any) any { return v },
		"b64dec": decoder(base64.StdEncoding.DecodeString), "b32dec": decoder(base32.StdEncoding.DecodeString),
		"fromJson": fromJSON, "mustFromJson": fromJSON, "int": toInt, "atoi": toInt, "int64": toInt64, "float64": toFloat64,
		// These are the template package's own, named here so that their cost, and what they make of a secret, is seen.
		"print": fmt.Sprint, "println": fmt.Sprintln, "printf": fmt.Sprintf,
		"html": template.HTMLEscaper, "js": template.JSEscaper, "urlquery": template.URLQueryEscaper,
	})
	return all
})

// functionsFor picks the functions that the source may mention, since adding all would cost more than rendering.
func functionsFor(source string, m *meter) template.FuncMap {
	picked := template.FuncMap{}
	for name, function := range functions() {
		if strings.Contains(source, name) {
			picked[name] = observed(plainName(name), function, m)
		}
	}
	return picked
}

// observed wraps a function. The template package turns a panic in it into the template's error.
func observed(name string, function any, m *meter) any {
	original := reflect.ValueOf(function)
	call := original.Call
	if original.Type().IsVariadic() {
		call = original.CallSlice
	}
	picks := slices.Contains(pickers, name)
	moves, merges := picks || slices.Contains(collectors, name), strings.HasPrefix(name, "merge")
	return reflect.MakeFunc(original.Type(), func(args []reflect.Value) []reflect.Value {
		c := invocation{meter: m, args: make([]any, len(args))}
		for i, arg := range args {
			if c.args[i] = arg.Interface(); !moves {
				c.weight += m.weigh(c.args[i])
			} else if arg.Kind() == reflect.String {
				m.spend(float64(arg.Len()))
			}
		}
		m.spend(callSteps)
		m.afford(escapeGrowth * c.weight)
		if strings.HasPrefix(name, "to") {
			m.stopIf(m.reserve(bufferCopies * escapeGrowth * c.weight))
		}
		c.foresee(name)
		if strings.HasPrefix(name, "to") && strings.HasSuffix(name, "Json") && !m.asSprig {
			m.stopIf(step.CheckText(c.args[0]))
		}
		if merges && (!m.asSprig || sharesMaps(c.args, map[uintptr]bool{})) {
			args[1] = reflect.ValueOf(copies(c.args[1].([]map[string]any)))
		}
		defer explainNil(c.args)
		results := call(args)
		result := results[0].Interface()
		// Only these can make a value that holds itself, which would overflow the stack of whatever walks it.
		if name == "set" {
			// Charts do put their context into itself. It is weighed, and refused, wherever it would be walked.
			if !m.asSprig {
				m.weigh(c.args[2])
			}
			m.allocate(entryBytes)
		} else if merges {
			m.weigh(result)
		}
		if name == "printf" {
			m.formatted = c.args
		}
		if !picks {
			m.allocate(size(result))
		}
		if !moves && !printsApart(name, c.args) {
			m.run.Conceal(result, c.args)
		}
		return results
	}).Interface()
}

// printsApart reports whether a call only sets its arguments side by side, with space between. A secret among them
// is then masked as it stands. Run into its neighbour, a very short one would not be.
func printsApart(name string, args []any) bool {
	if name != "print" {
		return name == "println"
	}
	printed := args[0].([]any)
	return len(strings.Fields(fmt.Sprint(printed...))) == len(strings.Fields(fmt.Sprintln(printed...)))
}

// copies share nothing with the map that they are merged into, so the merge cannot run in a circle.
func copies(dicts []map[string]any) []map[string]any {
	copied := make([]map[string]any, len(dicts))
	for i, dict := range dicts {
		copied[i], _ = copyMaps(dict).(map[string]any)
	}
	return copied
}

var plainMap = reflect.TypeFor[map[string]any]()

// entriesOf also takes a map whose type has a name of its own.
func entriesOf(v any) (_ map[string]any, isMap bool) {
	if of := reflect.ValueOf(v); of.Kind() == reflect.Map && of.CanConvert(plainMap) {
		return of.Convert(plainMap).Interface().(map[string]any), true
	}
	return nil, false
}

func copyMaps(v any) any {
	entries, isMap := entriesOf(v)
	if !isMap || entries == nil {
		return step.Copy(v)
	}
	copied := lo.MapValues(entries, func(item any, _ string) any { return copyMaps(item) })
	return reflect.ValueOf(copied).Convert(reflect.TypeOf(v)).Interface()
}

// sharesMaps reports whether a merge of its arguments may come to one map twice.
func sharesMaps(args []any, seen map[uintptr]bool) bool {
	return slices.ContainsFunc(args, func(arg any) bool {
		if dicts, isList := arg.([]map[string]any); isList {
			return sharesMaps(lo.ToAnySlice(dicts), seen)
		}
		entries, _ := entriesOf(arg)
		if entries == nil {
			return false
		}
		at := reflect.ValueOf(entries).Pointer()
		again := seen[at]
		seen[at] = true
		return again || sharesMaps(lo.Values(entries), seen)
	})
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
	return lo.Map(sortedKeys(dict), func(key string, _ int) any { return dict[key] })
}

// toYAML is what users of Helm expect, without the last newline.
func toYAML(v any) (string, error) {
	text, err := step.ToYAML(v)
	return strings.TrimSuffix(text, "\n"), err
}

// These replace conversions of Sprig's that meet bad input with 0, nil or the error's text, and go on.

func decoder(decode func(string) ([]byte, error)) func(string) (string, error) {
	return func(text string) (string, error) {
		decoded, err := decode(text)
		return string(decoded), err
	}
}

// fromJSON also keeps whole numbers exact.
func fromJSON(text string) (v any, err error) {
	err = kubejson.Unmarshal([]byte(text), &v)
	return v, err
}

// toFloat64 takes an absent value for 0, as Kubernetes leaves out many fields that are.
func toFloat64(v any) (float64, error) {
	if v == nil {
		return 0, nil
	}
	number, err := strconv.ParseFloat(fmt.Sprint(v), 64)
	if err != nil || math.IsNaN(number) {
		return 0, fmt.Errorf("%q is not a number", fmt.Sprint(v))
	}
	return number, nil
}

func toInt64(v any) (int64, error) {
	if exact, err := strconv.ParseInt(fmt.Sprint(v), 10, 64); err == nil {
		return exact, nil
	}
	number, err := toFloat64(v)
	if math.Abs(number) >= math.MaxInt64 {
		return 0, fmt.Errorf("%v is too large for a whole number", v)
	}
	return int64(number), err
}

func toInt(v any) (int, error) {
	number, err := toInt64(v)
	return int(number), err
}
