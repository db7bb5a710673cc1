package steps

import (
	"reflect"
	"regexp"
	"slices"
	"strings"
	"testing"

	"flowd.dev/flowd/engine/step"
)

// A shape that fell behind its step would have flowd validate refuse a correct workflow, or check nothing.
func TestShapesMatchTheirSteps(t *testing.T) {
	for _, definition := range Builtin() {
		shaped, ok := definition.New().(step.Shaped)
		if !ok {
			continue
		}
		shape := shaped.Shape()
		for _, input := range append(shape.Applies, shape.Patch, shape.Status, shape.Template.Text, shape.Template.File, shape.Template.Data) {
			named := func(field reflect.StructField) bool { return field.Tag.Get("json") == input }
			if input != "" && !slices.ContainsFunc(reflect.VisibleFields(reflect.TypeOf(shaped).Elem()), named) {
				t.Errorf("%s has no input %q", definition.Name, input)
			}
		}
		var documented []string
		for _, match := range regexp.MustCompile("`(\\w+)`").FindAllStringSubmatch(definition.Output, -1) {
			if !strings.Contains(definition.Output, "With "+match[0]) && !slices.Contains(documented, match[1]) {
				documented = append(documented, match[1])
			}
		}
		if keys := slices.Concat(shape.Keys, shape.ItemKeys); keys != nil && !slices.Equal(keys, documented) {
			t.Errorf("%s gives %v by its shape, and %v by its reference", definition.Name, keys, documented)
		}
	}
}
