package reference

import (
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/lang/input"
	"flowd.dev/flowd/schema"
)

// definitions are the named rules of the JSON Schema. A type of the document has its Go name.
type definitions map[string]*rule

// valueFields narrows the fields of type *schema.Node, which the compiler checks. One that is not here takes any value.
var valueFields = map[string]input.Field{
	"Spec.suspend":          {Type: "boolean"},
	"ReadyCondition.type":   {Type: "string"},
	"ReadyCondition.reason": {Type: "string"},
	"Trigger.if":            {Type: "condition"},
	"Trigger.for":           {Type: "loop"},
	"Cron.schedule":         {Type: "string"},
	"Cron.timeZone":         {Type: "string"},
	"Cron.every":            {Type: "duration"},
	"Cron.missed":           {Type: "string", Enum: []string{"latest", "skip"}},
	"Cron.jitter":           {Type: "duration"},
	"Cron.timeout":          {Type: "duration"},
	"Watch.apiVersion":      {Type: "string"},
	"Watch.kind":            {Type: "string"},
	"Watch.namespace":       {Type: "string"},
	"Watch.selector":        {Type: "selector"},
	"Watch.where":           {Type: "condition"},
	"Watch.resync":          {Type: "duration"},
	"Watch.debounce":        {Type: "duration"},
	"Watch.coalesce":        {Type: "boolean"},
	"Watch.events":          {Type: "list of strings", Enum: []string{"create", "update", "delete"}},
	"Step.let":              {Type: "map"},
	"Step.if":               {Type: "condition"},
	"Step.after":            {Type: "condition"},
	"Step.prune":            {Type: "boolean"},
	"Step.for":              {Type: "loop"},
	"Step.reason":           {Type: "string"},
	"Step.timeout":          {Type: "duration"},
	"Spec.brake": {Type: "map", Fields: []input.Field{
		{Name: "objects", Type: "integer", Default: brake.Default.Objects, Doc: "How many objects one cause may delete unasked."},
		{Name: "percent", Type: "integer", Default: brake.Default.Percent,
			Doc: "The share of a kind, from 0 to 100, that a change to what runs read may delete beyond that."},
		{Name: "kinds", Type: "list of strings", Doc: "Further kinds that hold data, each as Kind or Kind.group."},
	}},
	"Step.cluster": {Type: "map", Fields: []input.Field{{Name: "secret", Type: "map", Required: true,
		Doc: "The Secret that holds the kubeconfig.", Fields: []input.Field{
			{Name: "namespace", Type: "string", Doc: "Namespace of the Secret."},
			{Name: "name", Type: "string", Required: true, Doc: "Name of the Secret."},
			{Name: "key", Type: "string", Doc: "Key of the kubeconfig in the Secret."},
		}}}},
}

// of describes a type of the document. A list or a map may be left empty.
func (d definitions) of(t reflect.Type) *rule {
	switch t.Kind() {
	case reflect.Pointer:
		return d.of(t.Elem())
	case reflect.Slice:
		return &rule{Type: []string{"array", "null"}, Items: d.of(t.Elem())}
	case reflect.Map:
		return &rule{Type: []string{"object", "null"}, Others: d.of(t.Elem())}
	case reflect.Struct:
		if d[t.Name()] == nil {
			d[t.Name()] = &rule{Type: []string{"object"}, Properties: map[string]*rule{}, Others: false}
			d.addFields(d[t.Name()], t)
		}
		return ref(t.Name())
	default:
		return ofType("string")
	}
}

func (d definitions) addFields(part *rule, t reflect.Type) {
	for field := range t.Fields() {
		name := field.Tag.Get("json")
		if name == "" {
			continue
		}
		var its *rule
		if field.Type == reflect.TypeFor[*schema.Node]() {
			its = valueOf(valueFields[t.Name()+"."+name])
		} else {
			its = d.of(field.Type)
		}
		if enum := field.Tag.Get("enum"); enum != "" {
			its.Enum = strings.Split(enum, ",")
		}
		if name == "description" {
			its.Type = append(its.Type, "null")
		}
		part.Properties[name] = its.described(field.Tag.Get("doc"))
		if field.Tag.Get("required") != "" {
			part.Required = append(part.Required, name)
		}
		if field.Tag.Get("shorthand") != "" {
			part.Type = append(part.Type, "string")
		}
	}
	addConstraints(part, t)
}

// addConstraints adds what a type's tags do not say.
func addConstraints(part *rule, t reflect.Type) {
	switch t {
	case reflect.TypeFor[schema.Workflow]():
		part.Properties["status"] = &rule{DoNotSuggest: true}
	case reflect.TypeFor[schema.Metadata]():
		// The output of kubectl get may be run as a workflow, so all of ObjectMeta is allowed.
		for field := range reflect.TypeFor[metav1.ObjectMeta]().Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); part.Properties[name] == nil {
				part.Properties[name] = &rule{DoNotSuggest: true}
			}
		}
	case reflect.TypeFor[schema.Spec]():
		part.Required = append(part.Required, "triggers")
		bounds := part.Properties["brake"]
		bounds.Type, bounds.PatternError = append(bounds.Type, "boolean"), "Write true, false, a map, or a ${{ }}."
	case reflect.TypeFor[schema.Trigger]():
		part.AllOf = exactlyOne("watch", "cron")
		part.Dependencies = map[string][]string{"id": {"cron"}, "if": {"cron"}, "for": {"cron"}, "steps": {"cron"}}
	case reflect.TypeFor[schema.Cron]():
		part.AllOf = []*rule{atLeastOne("schedule", "every")}
	case reflect.TypeFor[schema.Step]():
		part.AllOf = exactlyOne("uses", "steps", "let")
		part.Dependencies = map[string][]string{"with": {"uses"}, "finally": {"steps"}}
	}
}

func atLeastOne(names ...string) *rule {
	choice := &rule{}
	for _, name := range names {
		choice.AnyOf = append(choice.AnyOf, &rule{Required: []string{name}})
	}
	return choice
}

func exactlyOne(names ...string) []*rule {
	rules := []*rule{atLeastOne(names...)}
	for i, name := range names {
		for _, other := range names[:i] {
			rules = append(rules, &rule{Not: &rule{Type: []string{"object"}, Required: []string{other, name}}})
		}
	}
	return rules
}
