package expression

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/Masterminds/semver/v3"
	"github.com/samber/lo"
	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/json"

	"flowd.dev/flowd/engine/internal/data/kinds/readiness"
	"flowd.dev/flowd/engine/internal/data/object"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/internal/lazyregexp"
)

var objectFunctions = map[string]function{
	"quantity": {params: []param{numberOrText}, effort: 100, derives: true, run: quantity},
	"semver":   {params: []param{aString}, effort: 200, derives: true, run: ofFirst(sortableVersion)},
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

var hugeExponent = lazyregexp.New(`[eE][-+]?[0-9]{3}`)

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
func sortableVersion(text string) (any, error) {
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

var (
	conditionStatuses = map[any]string{true: "True", false: "False", "True": "True", "False": "False", "Unknown": "Unknown"}

	errConditionType   = mistake("each item of argument 2 must be a map with a type")
	errConditionStatus = mistake("the status of a condition must be True, False, Unknown or a boolean")
)

// withConditions does for any list of conditions what the engine does for status.conditions.
func withConditions(e *evaluation, args []any) (any, error) {
	stored, changes := args[0].([]any), args[1].([]any)
	if e.env.Now == nil {
		return nil, errNoClock
	}
	if err := e.spend(4 * itemSteps * len(changes) * (len(stored) + len(changes))); err != nil {
		return nil, err
	}
	e.mayRepeat = true
	merged := slices.Clone(stored)
	for _, change := range changes {
		conditionType := value.String(change, "type")
		if conditionType == "" {
			return nil, errConditionType
		}
		given := change.(map[string]any)
		if _, scalar := isScalar(given["status"]); !scalar || conditionStatuses[given["status"]] == "" {
			return nil, errConditionStatus
		}
		status, ofType := conditionStatuses[given["status"]], func(c any) bool { return value.String(c, "type") == conditionType }
		condition := map[string]any{"reason": conditionType, "message": "", "lastTransitionTime": e.env.Now().UTC().Format(time.RFC3339)}
		if len(args) > 2 {
			condition["observedGeneration"] = args[2]
		}
		if at := slices.IndexFunc(stored, ofType); at >= 0 && value.String(stored[at], "status") == status {
			if since := value.String(stored[at], "lastTransitionTime"); since != "" {
				condition["lastTransitionTime"] = since
			}
		}
		for name, field := range given {
			if !value.IsNil(field) {
				condition[name] = field
			}
		}
		condition["status"] = status
		if err := e.allocate(size(condition)); err != nil {
			return nil, err
		}
		if at := slices.IndexFunc(merged, ofType); at >= 0 {
			merged[at] = condition
		} else {
			merged = append(merged, condition)
		}
	}
	return merged, nil
}

// typedKinds has only the groups that workloads are made of: client-go's whole scheme is slow to build and large.
var typedKinds = sync.OnceValue(func() *runtime.Scheme {
	scheme, groups := runtime.NewScheme(), runtime.NewSchemeBuilder(corev1.AddToScheme, appsv1.AddToScheme, batchv1.AddToScheme)
	_ = groups.AddToScheme(scheme) // These groups always register.
	return scheme
})

// knownFields passes an object through its kind's Go type, as a typed client would, but adds and respells nothing.
func knownFields(_ *evaluation, args []any) (any, error) {
	kind := schema.FromAPIVersionAndKind(value.String(args[0], "apiVersion"), value.String(args[0], "kind"))
	typed, err := typedKinds().New(kind)
	if err != nil {
		return args[0], nil // The kind is not among them.
	}
	text, err := value.ToJSON(args[0])
	if err != nil {
		return nil, err
	}
	if err := json.Unmarshal([]byte(text), typed); err != nil {
		return nil, fmt.Errorf("not a valid %s: %w", kind.Kind, err)
	}
	known, err := runtime.DefaultUnstructuredConverter.ToUnstructured(typed)
	return within(args[0], known), err
}

// within gives the part of v that has a counterpart in known.
func within(v, known any) any {
	if fields, knownFields, ok := both[map[string]any](v, known); ok {
		kept := map[string]any{}
		for name, field := range fields {
			if counterpart := knownFields[name]; counterpart != nil && !value.IsNil(field) {
				kept[name] = within(field, counterpart)
			}
		}
		return kept
	}
	if items, knownItems, ok := both[[]any](v, known); ok && len(items) == len(knownItems) {
		return lo.Map(items, func(item any, i int) any { return within(item, knownItems[i]) })
	}
	return v
}
