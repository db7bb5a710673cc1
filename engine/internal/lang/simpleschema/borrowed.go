package simpleschema

import (
	"cmp"
	"encoding/json"
	"maps"
	"path"
	"reflect"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/internal/spelling"
)

const (
	borrowPrefix    = "k8s:"
	quantityPattern = `^[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$`
)

// written are the types whose JSON does not follow from their fields.
var written = map[reflect.Type]Schema{
	reflect.TypeFor[resource.Quantity]():  {IntOrString: true, Pattern: quantityPattern},
	reflect.TypeFor[intstr.IntOrString](): {IntOrString: true},
	reflect.TypeFor[metav1.Time]():        {Type: "string", Format: "date-time"},
	reflect.TypeFor[metav1.MicroTime]():   {Type: "string", Format: "date-time"},
	reflect.TypeFor[[]byte]():             {Type: "string", Format: "byte"},
}

// lendable holds the types that the built-in kinds are made of, by names such as core/v1.Container.
var lendable = sync.OnceValue(func() map[string]*Schema {
	all := lender{}
	for _, version := range kinds.GoTypes() {
		for _, kind := range version {
			all.describe(kind)
		}
	}
	return all
})

func borrowed(name word) (*Schema, *mistake) {
	wanted := strings.TrimPrefix(name.text, borrowPrefix)
	if s := lendable()[wanted]; s != nil {
		return s, nil
	}
	names := slices.Sorted(maps.Keys(lendable()))
	// The type's own name tells more than its package does.
	short := func(name string) string { return name[strings.LastIndex(name, ".")+1:] }
	meant := spelling.Nearest(wanted, names)
	if i := slices.IndexFunc(names, func(other string) bool { return short(other) == short(wanted) }); i >= 0 {
		meant = names[i]
	}
	hint := "write it as in k8s:core/v1.ResourceRequirements"
	if meant != "" {
		hint = `did you mean "` + borrowPrefix + meant + `"?`
	}
	return nil, wrong(name, hint, "Kubernetes has no type %q", wanted)
}

type lender map[string]*Schema

func (l lender) describe(t reflect.Type) *Schema {
	if t.Kind() == reflect.Pointer {
		return l.describe(t.Elem())
	}
	if t.PkgPath() == "" {
		return l.build(t)
	}
	parent, version := path.Split(t.PkgPath())
	name := path.Base(parent) + "/" + version + "." + t.Name()
	if l[name] == nil {
		// This stands for a type inside itself.
		l[name] = AnyMap()
		l[name] = l.build(t)
	}
	return l[name]
}

func (l lender) build(t reflect.Type) *Schema {
	special, isSpecial := written[t]
	s := &special
	switch zero := reflect.Zero(t); {
	case isSpecial:
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
		s = Any()
	case t.Kind() == reflect.String:
		s.Type = "string"
	case t.Kind() == reflect.Bool:
		s.Type = "boolean"
	case t.Kind() == reflect.Int32:
		s.Type, s.Format = "integer", "int32"
	case zero.CanInt():
		s.Type = "integer"
	case t.Kind() == reflect.Slice:
		s = ListOf(l.describe(t.Elem()))
	case t.Kind() == reflect.Map:
		s = mapOf(l.describe(t.Elem()))
	case t.Kind() == reflect.Struct:
		s = Struct(l.fields(t))
	default:
		s = Any()
	}
	s.borrows = true
	return s
}

func (l lender) fields(t reflect.Type) map[string]*Schema {
	fields := map[string]*Schema{}
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "" && field.Anonymous:
			maps.Copy(fields, l.describe(field.Type).Properties)
		case name != "-" && field.IsExported():
			fields[cmp.Or(name, field.Name)] = l.describe(field.Type)
		}
	}
	return fields
}
