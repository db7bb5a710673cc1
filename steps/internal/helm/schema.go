package helm

import (
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
	chart "helm.sh/helm/v4/pkg/chart/v2"

	"flowd.dev/flowd/steps/internal/gotemplate"
)

// A schemaChecker holds values to each values.schema.json. Helm's own would follow a $ref to any host, or to the disk.
type schemaChecker struct {
	guard *gotemplate.Guard
	// fetch gets the text at an http or https URL.
	fetch func(url string) (string, error)
}

func (s schemaChecker) check(c *chart.Chart, values map[string]any) error {
	if c.Schema != nil {
		if err := s.checkOne(string(c.Schema), values); err != nil {
			return fmt.Errorf("%s/values.schema.json: %w", c.ChartFullPath(), err)
		}
	}
	for _, sub := range c.Dependencies() {
		// Merging has refused anything but a map.
		if its, given := values[sub.Name()].(map[string]any); given {
			if err := s.check(sub, its); err != nil {
				return err
			}
		}
	}
	return nil
}

func (s schemaChecker) checkOne(text string, values map[string]any) error {
	const url, mostFaults = "file:///values.schema.json", 10
	document, err := s.parse(text)
	if err != nil {
		return err
	}
	compiler := jsonschema.NewCompiler()
	compiler.UseLoader(s)
	compiler.UseRegexpEngine(func(pattern string) (jsonschema.Regexp, error) { return s.guard.Regexp(pattern) })
	if err := compiler.AddResource(url, document); err != nil {
		return err
	}
	schema, err := compiler.Compile(url)
	if err != nil {
		return err
	}
	s.meter(reflect.ValueOf(schema), map[*jsonschema.Schema]bool{})
	err = schema.Validate(values)
	invalid, refused := errors.AsType[*jsonschema.ValidationError](err)
	if !refused {
		return err
	}
	// The library's order is that of a map, and a message that differs from the last is news.
	faults := slices.Sorted(maps.Keys(faultsIn(invalid, map[string]bool{})))
	return fmt.Errorf("the values do not fit: %s", strings.Join(faults[:min(len(faults), mostFaults)], "; "))
}

func faultsIn(invalid *jsonschema.ValidationError, faults map[string]bool) map[string]bool {
	if len(invalid.Causes) == 0 {
		faults[invalid.Error()] = true
	}
	for _, cause := range invalid.Causes {
		faultsIn(cause, faults)
	}
	return faults
}

func (s schemaChecker) parse(text string) (any, error) {
	const schemaSteps, schemaBytes = 30_000, 2000
	s.guard.ChargeParsing(text)
	// The compiler searches the schemas that it has for each new one.
	schemas := float64(strings.Count(text, "{") + strings.Count(text, "true") + strings.Count(text, "false"))
	s.guard.Charge(schemas*(schemaSteps+2*schemas), schemas*schemaBytes)
	return jsonschema.UnmarshalJSON(strings.NewReader(strings.TrimPrefix(text, "\ufeff")))
}

// Load implements jsonschema.URLLoader.
func (s schemaChecker) Load(url string) (any, error) {
	switch scheme, _, _ := strings.Cut(url, ":"); scheme {
	case "urn":
		return true, nil // As in Helm, it allows anything.
	case "http", "https":
		text, err := s.fetch(url)
		s.guard.Stop(err)
		return s.parse(text)
	}
	return nil, errors.New("a $ref may lead within the schema or to an http or https URL, and never to a file")
}

// meter has each use of a schema counted, since references can multiply them without end. The check of a format is the
// one place where the library calls out before it descends.
func (s schemaChecker) meter(v reflect.Value, seen map[*jsonschema.Schema]bool) {
	const useSteps, useBytes, choiceSteps = 1000, 300, 100
	switch v.Kind() {
	case reflect.Interface:
		s.meter(v.Elem(), seen)
	case reflect.Pointer:
		if schema, isSchema := v.Interface().(*jsonschema.Schema); isSchema {
			if schema == nil || seen[schema] {
				return
			}
			seen[schema] = true
			own := *formatOrAny(schema.Format)
			width := float64(len(schema.AllOf) + len(schema.AnyOf) + len(schema.OneOf) + len(schema.Required) + len(schema.PatternProperties))
			schema.Format = &jsonschema.Format{Name: own.Name, Validate: func(value any) error {
				// Each of its parts may compare the whole value, and may fail before it gets to its own format.
				s.guard.Charge((1+width)*useSteps+choiceSteps*float64(choicesIn(schema)), (1+width)*useBytes)
				s.guard.Weigh(value)
				return own.Validate(value)
			}}
		}
		s.meter(v.Elem(), seen)
	case reflect.Struct:
		for field, part := range v.Fields() {
			if field.IsExported() {
				s.meter(part, seen)
			}
		}
	case reflect.Slice, reflect.Map:
		for _, item := range v.Seq2() {
			s.meter(item, seen)
		}
	default:
	}
}

func formatOrAny(format *jsonschema.Format) *jsonschema.Format {
	if format == nil {
		return &jsonschema.Format{Validate: func(any) error { return nil }}
	}
	return format
}

// choicesIn counts the values of the enums that a schema tries directly.
func choicesIn(schema *jsonschema.Schema) (choices int) {
	for _, part := range slices.Concat(schema.AllOf, schema.AnyOf, schema.OneOf, []*jsonschema.Schema{schema, schema.Ref}) {
		if part != nil && part.Enum != nil {
			choices += len(part.Enum.Values)
		}
	}
	return choices
}
