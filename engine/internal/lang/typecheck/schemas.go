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

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/data/value"
)

// Object returns the type of a kind's objects. Without a schema, only their metadata is known.
func (c *Checker) Object(id kinds.ID) *Type {
	if c.objects[id] == nil {
		c.objects[id] = objectOf(kinds.Schema{}, "an object")
		if described, found := c.Kinds.Schema(id); found {
			c.objects[id] = objectOf(described, id.Kind)
		}
		c.objects[id].id = id
	}
	return c.objects[id]
}

// knownObject is Object for a kind that has a schema, and else nil.
func (c *Checker) knownObject(id kinds.ID) *Type {
	if _, found := c.Kinds.Schema(id); !found {
		return nil
	}
	return c.Object(id)
}

// Unchecked lists the kinds that were met and have no schema, each as "apiVersion kind".
func (c *Checker) Unchecked() (names []string) {
	for id := range c.objects {
		if _, found := c.Kinds.Schema(id); !found && c.Kinds.Misnamed(id) == nil {
			names = append(names, id.String())
		}
	}
	slices.Sort(names)
	return names
}

func objectOf(described kinds.Schema, kind string) *Type {
	made := &Type{Sort: Map, Name: kind, Fields: map[string]*Type{}, isObject: true}
	if described.Go != nil {
		addGoFields(made, described.Go, nil)
	} else {
		addProperties(made, described.OpenAPI, false)
	}
	addIdentity(made)
	// A cluster may be newer than flowd, so its own schema of metadata is the better one.
	metadata := value.Map(described.OpenAPI, "properties", "metadata")
	if _, hasFields := metadata["properties"]; hasFields && described.Published {
		made.Fields["metadata"] = fromOpenAPI(metadata, "metadata", false)
	}
	return made
}

var openAPISorts = map[string]Sort{
	"string": String, "integer": Whole, "number": Number, "boolean": Boolean, "array": List, "object": Map,
}

// fromOpenAPI describes a structural schema. The items of a list that keeps unknown fields keep theirs.
func fromOpenAPI(openAPI any, name string, keepsUnknown bool) *Type {
	made := &Type{Name: name, Sort: openAPISorts[value.String(openAPI, "type")]}
	switch {
	case value.At(openAPI, "x-kubernetes-int-or-string") == true:
		made.Sort = String | Whole
	case made.Sort == 0:
		return nil
	case made.Sort == List:
		made.Item = fromOpenAPI(value.At(openAPI, "items"), name+"[]", keepsUnknown || value.At(openAPI, preserveUnknown) == true)
	case made.Sort == Map:
		addProperties(made, openAPI, keepsUnknown)
		if value.At(openAPI, "x-kubernetes-embedded-resource") == true {
			addIdentity(made)
		}
	case made.Sort == String:
		for _, choice := range value.List(openAPI, "enum") {
			if text, isText := choice.(string); isText {
				made.Enum = append(made.Enum, text)
			}
		}
	}
	return made
}

const preserveUnknown = "x-kubernetes-preserve-unknown-fields"

func addProperties(to *Type, openAPI any, keepsUnknown bool) {
	properties := value.Map(openAPI, "properties")
	to.Fields = make(map[string]*Type, len(properties))
	for name, property := range properties {
		to.Fields[name] = fromOpenAPI(property, to.below(name), false)
	}
	// The server accepts any key in a map that declares none.
	others := value.At(openAPI, "additionalProperties")
	keepsUnknown = keepsUnknown || value.At(openAPI, preserveUnknown) == true
	to.Open = keepsUnknown || len(properties) == 0 || others != nil && others != false
	to.Item = fromOpenAPI(others, to.Name+".*", false)
}

// addIdentity adds what every object has, whatever its schema says.
func addIdentity(to *Type) {
	to.Fields["apiVersion"] = &Type{Sort: String, Name: to.below("apiVersion"), isIdentity: true}
	to.Fields["kind"] = &Type{Sort: String, Name: to.below("kind"), isIdentity: true}
	to.Fields["metadata"] = objectMeta()
}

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
