package input

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/syntax"
	"flowd.dev/flowd/engine/step"
)

type kind int

const (
	anything kind = iota
	text
	boolean
	integer
	number
	duration
	pointer
	list
	dictionary
	record
	custom
	lazy
	file
	files
	finalizer
	connection
)

// A shape is what the engine knows of a Go type in a step's input.
type shape struct {
	kind kind
	typ  reflect.Type
	// element is that of a pointer, list or dictionary, the result of a lazy, or the settings of a connection.
	element *shape
	fields  []*field
}

type field struct {
	// Field holds what the tags say. Only [Fields] fills in the rest of it.
	Field
	index               []int
	shape               *shape
	nonempty, keepsNull bool
	// written means that no expression around the field may give it.
	written  bool
	syntaxes syntaxes
	// ignoreFile is the tag ignore.
	ignoreFile string
}

// syntaxes are those of a map's values, by key. That of a string has the empty key.
type syntaxes map[string]syntax.Syntax

// shapes holds each shape that is made or being made, so that a type may contain itself.
type shapes map[reflect.Type]*shape

// describe returns the shape of a step's input. It may panic, as New may.
func describe(definition step.Definition) (*shape, error) {
	if definition.New == nil {
		return nil, errors.New("it has no New function")
	}
	made := reflect.ValueOf(definition.New())
	if made.Kind() != reflect.Pointer || made.Elem().Kind() != reflect.Struct {
		return nil, errors.New("its New must return a pointer to a struct")
	}
	described.Lock()
	defer described.Unlock()
	t := made.Type().Elem()
	if root := described.roots[t]; root != nil {
		return root, nil
	}
	root := &shape{kind: record, typ: t}
	if err := described.parts.addFields(root, t, nil); err != nil {
		clear(described.parts) // Some are half made.
		return nil, err
	}
	described.roots[t] = root
	return root, nil
}

// described keeps each shape, which never changes once it is made. Steps share many types, and workflows many steps.
var described = struct {
	sync.Mutex
	roots, parts shapes
}{roots: shapes{}, parts: shapes{}}

func (all shapes) of(t reflect.Type) (*shape, error) {
	if s := all[t]; s != nil {
		return s, nil
	}
	k, ok := kindOf(t)
	if !ok {
		return nil, fmt.Errorf("an input cannot be of type %s", t)
	}
	s := &shape{kind: k, typ: t}
	all[t] = s
	var err error
	switch k {
	case pointer, list, dictionary:
		s.element, err = all.of(t.Elem())
	case lazy:
		eval, _ := t.MethodByName("Eval")
		s.element, err = all.of(eval.Type.Out(0))
	case connection:
		settings, _ := t.FieldByName("Settings")
		if s.element, err = all.of(settings.Type); err == nil && s.element.kind != record {
			err = errors.New("the settings of a connection must be a struct")
		}
	case record:
		err = all.addFields(s, t, nil)
	default:
	}
	return s, err
}

func kindOf(t reflect.Type) (kind, bool) {
	switch zero := reflect.Zero(t); {
	case t == reflect.TypeFor[step.File]():
		return file, true
	case t == reflect.TypeFor[step.Files]():
		return files, true
	case t == reflect.TypeFor[step.Finalizer]():
		return finalizer, true
	case isConnection(t):
		return connection, true
	case t == reflect.TypeFor[time.Duration]():
		return duration, true
	case t.Kind() == reflect.Struct && t.ConvertibleTo(reflect.TypeFor[plugin.Lazy]()) && lo.T2(t.MethodByName("Eval")).B:
		return lazy, true
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()):
		return custom, true
	case zero.CanInt() || zero.CanUint():
		return integer, true
	case zero.CanFloat():
		return number, true
	case t.Kind() == reflect.Interface:
		return anything, t.NumMethod() == 0
	case t.Kind() == reflect.Map:
		return dictionary, t.Key().Kind() == reflect.String
	}
	k, ok := map[reflect.Kind]kind{
		reflect.String: text, reflect.Bool: boolean, reflect.Pointer: pointer, reflect.Slice: list, reflect.Struct: record,
	}[t.Kind()]
	return k, ok
}

func (all shapes) addFields(s *shape, t reflect.Type, index []int) error {
	for declared := range t.Fields() {
		name, _, _ := strings.Cut(declared.Tag.Get("json"), ",")
		at := slices.Concat(index, declared.Index)
		var err error
		switch {
		case name == "" && declared.Anonymous && declared.Type.Kind() == reflect.Struct:
			err = all.addFields(s, declared.Type, at)
		case name == "-" || !declared.IsExported():
		case name == "":
			err = errors.New("it has no json tag")
		case s.field(name) != nil:
			err = fmt.Errorf("another field is named %q too", name)
		default:
			err = all.addField(s, name, declared, at)
		}
		if err != nil {
			return fmt.Errorf("field %s: %w", declared.Name, err)
		}
	}
	return nil
}

func (all shapes) addField(s *shape, name string, declared reflect.StructField, index []int) error {
	its, err := all.of(declared.Type)
	if err != nil {
		return err
	}
	words := func(tag string) []string {
		return slices.Collect(strings.FieldsFuncSeq(declared.Tag.Get(tag), func(r rune) bool { return r == ',' }))
	}
	f := &field{index: index, shape: its, nonempty: declared.Tag.Get("nonempty") == "true", Field: Field{
		Name: name, Doc: declared.Tag.Get("doc"), Required: declared.Tag.Get("required") == "true",
		Enum: words("enum"), Vars: words("vars"), OneOf: declared.Tag.Get("oneof"), AnyOf: declared.Tag.Get("anyof"),
	}}
	f.ignoreFile = declared.Tag.Get("ignore")
	f.keepsNull, f.written = declared.Tag.Get("nulls") == "kept", declared.Tag.Get("written") == "true"
	if f.Shorthand = declared.Tag.Get("shorthand") == "true"; f.Shorthand && its.kind != text {
		return errors.New("only a string can be a shorthand")
	}
	if its.kind != connection && its.pointee().kind == connection {
		return errors.New("a connection cannot be behind a pointer")
	}
	s.fields, f.syntaxes = append(s.fields, f), syntaxes{}
	if its.pointee().typ == selectorType {
		f.syntaxes[""] = syntax.Selector
	}
	for _, word := range words("syntax") {
		key, name, keyed := strings.Cut(word, "=")
		if !keyed {
			key, name = "", word
		}
		if f.syntaxes[key] = syntax.Named(name); f.syntaxes[key] == nil {
			return fmt.Errorf("syntax: %q is none of %s", name, strings.Join(syntax.Names(), ", "))
		}
	}
	for _, variable := range f.Vars {
		if err := expression.CheckName(variable); err != nil {
			return fmt.Errorf("vars: %w", err)
		}
	}
	return nil
}

func (s *shape) field(name string) *field {
	return lo.FindOrElse(s.fields, nil, func(f *field) bool { return f.Name == name })
}

// shorthand returns the field that a string stands for, if it is given in place of the record. That may be nil.
func (s *shape) shorthand() *field {
	return lo.FindOrElse(s.fields, nil, func(f *field) bool { return f.Shorthand })
}

func (s *shape) names() []string {
	return lo.Map(s.fields, func(f *field, _ int) string { return f.Name })
}

// pointee is the shape with its pointers taken off.
func (s *shape) pointee() *shape {
	for s.kind == pointer {
		s = s.element
	}
	return s
}
