package schema

import (
	"fmt"
	"reflect"
	"slices"
)

var (
	workflowType = reflect.TypeFor[Workflow]()
	metadataType = reflect.TypeFor[Metadata]()
	specType     = reflect.TypeFor[Spec]()
	paramType    = reflect.TypeFor[Param]()
	triggerType  = reflect.TypeFor[Trigger]()
	watchType    = reflect.TypeFor[Watch]()
	stepType     = reflect.TypeFor[Step]()
)

// serverFields are what `kubectl get` adds to a workflow. They are passed over.
var serverFields = map[reflect.Type][]string{
	workflowType: {"status"},
	metadataType: {
		"uid", "resourceVersion", "generation", "generateName", "selfLink", "creationTimestamp", "deletionTimestamp",
		"deletionGracePeriodSeconds", "finalizers", "ownerReferences", "managedFields",
	},
}

// shapeHints say how to write a part that was not written as a map.
var shapeHints = map[reflect.Type]string{
	paramType:   "write {default: VALUE}, or {} for a required param",
	triggerType: "write watch: {apiVersion: …, kind: …}",
	watchType:   "write {apiVersion: …, kind: …}",
	stepType:    "write uses: NAME",
}

// synonyms are the words that other workflow languages have for a field.
var synonyms = map[reflect.Type]map[string]string{
	specType:  {"on": "triggers", "parameters": "params", "inputs": "params"},
	paramType: {"value": "default"},
	watchType: {"labelSelector": "selector", "if": "where"},
	stepType:  {"name": "id", "when": "if", "forEach": "for", "foreach": "for", "loop": "for", "inputs": "with", "args": "with"},
}

// inner names the part whose fields end up in this one when they are indented too little.
var inner = map[reflect.Type]struct {
	name string
	part reflect.Type
}{workflowType: {"spec", specType}, triggerType: {"watch", watchType}}

// unknownField reports a key, and returns the field that was likely meant, or "".
func (d decoder) unknownField(key *Node, part reflect.Type, names []string) string {
	problem := d.problems.Add(key.Span(), "unknown field %q", key.written)
	if below, ok := inner[part]; ok {
		if _, its := fieldsOf(below.part); slices.Contains(its, key.written) {
			problem.Hint = fmt.Sprintf("indent it under %q", below.name)
			return ""
		}
	}
	meant := synonyms[part][key.written]
	if meant == "" {
		meant = Nearest(key.written, names)
	}
	switch {
	case meant != "":
		problem.Hint = fmt.Sprintf("did you mean %q?", meant)
	case part == stepType:
		problem.Hint = `a step's inputs go under "with"`
	default:
		problem.Hint = Suggest(key.written, names)
	}
	return meant
}
