package expression

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/Masterminds/semver/v3"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"

	"flowd.dev/flowd/engine/internal/data/kinds/readiness"
	"flowd.dev/flowd/engine/internal/data/object"
	"flowd.dev/flowd/engine/internal/data/value"
)

var objectFunctions = map[string]function{
	"quantity": {params: []param{numberOrText}, effort: 100, derives: true, run: quantity},
	"semver":   {params: []param{aString}, effort: 200, derives: true, run: sortableVersion},
	"dnsName":  {params: []param{aScalar}, variadic: true, effort: 100, derives: true, run: dnsName},
	"selects":  {params: []param{anything, aMap}, reach: few, run: selects},
	"ready": {params: []param{aMap}, run: func(e *evaluation, args []any) (any, error) {
		ready, _ := readiness.Of(args[0].(map[string]any))
		return ready, e.spendOnConditions(args[0])
	}},
	"withConditions": {params: []param{aList, aList, aWhole}, optional: 1, run: withConditions},
	"knownFields":    {params: []param{aMap}, reach: everything, effort: 100, run: knownFields},
	"condition": {params: []param{aMap, aString}, reach: few, run: func(e *evaluation, args []any) (any, error) {
		return object.Condition(args[0].(map[string]any), args[1].(string)), e.spendOnConditions(args[0])
	}},
}

func (e *evaluation) spendOnConditions(obj any) error {
	return e.spend(4 * size(value.At(obj, "status", "conditions")))
}

// These bound a quantity's text, since the library computes every digit however large the exponent is.
const maxQuantityText = 64

var hugeExponent = regexp.MustCompile(`[eE][-+]?[0-9]{3}`)

func quantity(_ *evaluation, args []any) (any, error) {
	text, isText := args[0].(string)
	if !isText {
		return args[0], nil
	}
	invalid := unreadable{text: text, want: "a quantity such as 500m or 2Gi"}
	if len(text) > maxQuantityText || hugeExponent.MatchString(text) {
		return nil, invalid
	}
	parsed, err := resource.ParseQuantity(strings.TrimSpace(text))
	if err != nil {
		return nil, invalid
	}
	decimal := parsed.AsDec().String()
	if whole, fraction, _ := strings.Cut(decimal, "."); strings.Trim(fraction, "0") == "" {
		if n, err := strconv.ParseInt(whole, 10, 64); err == nil {
			return n, nil
		}
	}
	return strconv.ParseFloat(decimal, 64)
}

// sortableVersion pads numbers, and picks marks whose byte order is that of semantic versioning:
// a pre-release (-) before its release (~), and a numeric identifier (#) before any other.
func sortableVersion(_ *evaluation, args []any) (any, error) {
	text := args[0].(string)
	version, err := semver.NewVersion(strings.TrimSpace(text))
	if err != nil {
		return nil, unreadable{text: text, want: "a version such as 1.2.3"}
	}
	release := fmt.Sprintf("%020d.%020d.%020d", version.Major(), version.Minor(), version.Patch())
	if version.Prerelease() == "" {
		return release + "~", nil
	}
	identifiers := strings.Split(version.Prerelease(), ".")
	for i, identifier := range identifiers {
		if n, err := strconv.ParseUint(identifier, 10, 64); err == nil {
			identifiers[i] = fmt.Sprintf("#%020d", n)
		}
	}
	return release + "-" + strings.Join(identifiers, ","), nil
}

func dnsName(_ *evaluation, args []any) (any, error) {
	parts := make([]string, len(args))
	for i, arg := range args {
		parts[i], _ = value.Text(arg) // Every scalar has a text.
	}
	return value.DNSName(parts...), nil
}

func selects(e *evaluation, args []any) (any, error) {
	const selectorEffort = 150
	fields := args[1].(map[string]any)
	weight, err := e.weigh(args[0], 0)
	if err == nil {
		err = e.spend(weight*selectorEffort + size(fields))
	}
	if err != nil {
		return nil, err
	}
	selector, err := object.Selector(args[0])
	if err != nil {
		return nil, err
	}
	set := make(labels.Set, len(fields))
	for key, label := range fields {
		text, ok := label.(string)
		if !ok {
			return nil, mistake("argument 2 must be a map of strings, such as metadata.labels")
		}
		set[key] = text
	}
	return selector.Matches(set), nil
}
