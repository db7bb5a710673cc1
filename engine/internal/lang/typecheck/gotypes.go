package typecheck

import (
	"cmp"
	"encoding/json"
	"reflect"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// objectMeta is the metadata of every kind.
var objectMeta = sync.OnceValue(func() *Type { return fromGo(reflect.TypeFor[metav1.ObjectMeta](), "metadata", nil) })

// fromGo describes the JSON form of a type of the API. Inside a type that contains itself, nothing more is known.
func fromGo(t reflect.Type, name string, enclosing []reflect.Type) *Type {
	made := &Type{Name: name}
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.Pointer:
		return fromGo(t.Elem(), name, enclosing)
	case t == reflect.TypeFor[resource.Quantity]():
		made.Sort, made.isQuantity = String|Number, true
	case t == reflect.TypeFor[intstr.IntOrString]():
		made.Sort = String | Whole
	case t == reflect.TypeFor[metav1.Time](), t == reflect.TypeFor[metav1.MicroTime]():
		made.Sort = String
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()), slices.Contains(enclosing, t):
		return nil
	case t.Kind() == reflect.String:
		made.Sort = String
	case t.Kind() == reflect.Bool:
		made.Sort = Boolean
	case zero.CanInt() || zero.CanUint():
		made.Sort = Whole
	case t == reflect.TypeFor[[]byte]():
		made.Sort, made.isBase64 = String, true
	case t.Kind() == reflect.Slice:
		made.Sort, made.Item = List, fromGo(t.Elem(), name+"[]", enclosing)
	case t.Kind() == reflect.Map:
		made.Sort, made.Open, made.Item = Map, true, fromGo(t.Elem(), name+".*", enclosing)
	case t.Kind() == reflect.Struct:
		made.Sort, made.Fields = Map, map[string]*Type{}
		addGoFields(made, t, append(enclosing, t))
	default:
		return nil
	}
	return made
}

func addGoFields(to *Type, t reflect.Type, enclosing []reflect.Type) {
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "" && field.Anonymous:
			addGoFields(to, field.Type, enclosing)
		case name != "-" && field.IsExported():
			to.Fields[cmp.Or(name, field.Name)] = fromGo(field.Type, to.below(cmp.Or(name, field.Name)), enclosing)
		}
	}
}

// below names a field of the type, as in "Pod spec.containers".
func (t *Type) below(field string) string {
	if t.isObject {
		return t.Name + " " + field
	}
	return t.Name + "." + field
}
