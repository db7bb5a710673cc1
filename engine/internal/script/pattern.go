package script

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"flowd.dev/flowd/engine/internal/value"
)

// The matchers, each the only key of its map.
const (
	exactly   = "$exactly"
	matches   = "$matches"
	holdsJSON = "$json"
	encoded   = "$base64"
)

// mismatch is empty if live fits the pattern, and else is the difference between them.
func mismatch(pattern, live any) string {
	seen := project(pattern, live)
	if value.Equal(pattern, seen) {
		return ""
	}
	return difference(asYAML(pattern), asYAML(seen))
}

func difference(want, have string) string {
	_, text, _ := strings.Cut(string(diff.Diff("expected", []byte(want), "live", []byte(have))), "\n")
	return text
}

func asYAML(v any) string {
	text, _ := value.ToYAML(v) // Plain values always marshal.
	return text
}

func matcherOf(pattern any) (name string, argument any) {
	if fields, ok := pattern.(map[string]any); ok && len(fields) == 1 {
		for _, name := range []string{exactly, matches, holdsJSON, encoded} {
			if argument, ok := fields[name]; ok {
				return name, argument
			}
		}
	}
	return "", nil
}

// project cuts live down to what the pattern speaks of, in the pattern's form, so that the two are equal if it fits.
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
			if key == "conditions" {
				seen[key] = project(inner, conditionsNamedIn(inner, have[key]))
			} else {
				seen[key] = project(inner, have[key])
			}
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
	want, _ := pattern.([]any)
	have, _ := live.([]any)
	var picked []any
	for _, condition := range want {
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

// checkPattern refuses a regular expression that is none.
func checkPattern(pattern any) error {
	if name, argument := matcherOf(pattern); name == matches {
		if _, isText := argument.(string); !isText {
			return fmt.Errorf("%s takes a string, not %s", matches, value.TypeName(argument))
		}
		_, err := regexp.Compile(value.String(argument))
		return err
	}
	parts, _ := pattern.([]any)
	if fields, ok := pattern.(map[string]any); ok {
		for _, part := range fields {
			parts = append(parts, part)
		}
	}
	for _, part := range parts {
		if err := checkPattern(part); err != nil {
			return err
		}
	}
	return nil
}
