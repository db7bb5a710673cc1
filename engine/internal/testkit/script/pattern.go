package script

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/internal/spelling"
	"flowd.dev/flowd/internal/textdiff"
)

// The matchers, each the only key of its map.
const (
	exactly   = "$exactly"
	matches   = "$matches"
	holdsJSON = "$json"
	holdsYAML = "$yaml"
	encoded   = "$base64"
)

var matchers = []string{exactly, matches, holdsJSON, holdsYAML, encoded}

// mismatch is empty if live fits the pattern, and else is the difference between them.
func mismatch(pattern, live any) string {
	seen := project(pattern, live)
	if value.Equal(pattern, seen) {
		return ""
	}
	return difference(asYAML(pattern), asYAML(seen))
}

func difference(want, have string) string {
	return textdiff.Unified("expected", want, "live", have)
}

func asYAML(v any) string {
	text, _ := value.ToYAML(v) // Plain values always marshal.
	return text
}

func matcherOf(pattern any) (name string, argument any) {
	fields := value.Map(pattern)
	for _, name := range matchers {
		if argument, ok := fields[name]; ok && len(fields) == 1 {
			return name, argument
		}
	}
	return "", nil
}

// project keeps only the parts of live that the pattern names, in the pattern's form, so the two are equal if it fits.
func project(pattern, live any) any {
	if name, argument := matcherOf(pattern); name != "" {
		return projectMatcher(name, argument, live)
	}
	switch want := pattern.(type) {
	case map[string]any:
		have, isMap := live.(map[string]any)
		if !isMap && (live != nil || len(want) == 0) {
			return live
		}
		seen := map[string]any{}
		for key, inner := range want {
			its := have[key]
			if key == "conditions" {
				its = conditionsNamedIn(inner, its)
			}
			seen[key] = project(inner, its)
		}
		return seen
	case []any:
		have, isList := live.([]any)
		if !isList && (live != nil || len(want) > 0) {
			return live
		}
		seen := append([]any{}, have...)
		for i := range min(len(want), len(have)) {
			seen[i] = project(want[i], have[i])
		}
		return seen
	}
	return live
}

// conditionsNamedIn picks conditions by type, since their order means nothing and other controllers add theirs.
func conditionsNamedIn(pattern, live any) any {
	have := value.List(live)
	var picked []any
	for _, condition := range value.List(pattern) {
		at := slices.IndexFunc(have, func(c any) bool { return value.String(c, "type") == value.String(condition, "type") })
		if at < 0 {
			return live
		}
		picked = append(picked, have[at])
	}
	if picked == nil {
		return live
	}
	return picked
}

func projectMatcher(name string, argument, live any) any {
	text, err := value.Text(live)
	seen := live
	switch {
	case name == exactly:
	case err != nil:
		return live
	case name == matches && regexp.MustCompile(value.String(argument)).MatchString(text):
		seen = argument
	case name == holdsJSON:
		seen, err = value.FromJSON(text)
	case name == holdsYAML:
		seen, err = value.FromYAML(text)
		seen = project(argument, seen)
	case name == encoded:
		var decoded []byte
		decoded, err = base64.StdEncoding.DecodeString(text)
		seen = project(argument, string(decoded))
	default:
		return live
	}
	if err != nil && name != exactly {
		return live
	}
	return map[string]any{name: seen}
}

// checkPattern refuses a matcher that nothing could fit, since a line with "!" would then always pass.
func checkPattern(pattern any) error { return checkWithin("", pattern) }

// checkWithin checks a part of a pattern. If that lies inside a matcher that compares exactly, literal is its name.
func checkWithin(literal string, pattern any) error {
	fields := value.Map(pattern)
	var problems []error
	for _, item := range value.List(pattern) {
		problems = append(problems, checkWithin(literal, item))
	}
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		problems = append(problems, checkEntry(literal, key, fields))
	}
	return cmp.Or(problems...)
}

func checkEntry(literal, key string, fields map[string]any) error {
	argument := fields[key]
	switch {
	case !slices.Contains(matchers, key):
		if meant := spelling.Nearest(key, matchers); meant != "" && literal == "" && strings.HasPrefix(key, "$") {
			return fmt.Errorf("%s is no matcher; did you mean %s?", key, meant)
		}
	case literal != "":
		return fmt.Errorf("%s compares exactly, so it cannot hold %s", literal, key)
	case len(fields) > 1:
		return fmt.Errorf("%s must be the only key of its map", key)
	case key == matches:
		text, isText := argument.(string)
		if !isText {
			return fmt.Errorf("%s takes a string, not %s", matches, value.TypeName(argument))
		}
		_, err := regexp.Compile(text)
		return err
	case key != encoded && key != holdsYAML:
		literal = key
	}
	return checkWithin(literal, argument)
}
