package schema

import (
	"fmt"
	"reflect"
	"slices"
	"strings"

	"flowd.dev/flowd/internal/spelling"
)

var (
	workflowType = reflect.TypeFor[Workflow]()
	metadataType = reflect.TypeFor[Metadata]()
	specType     = reflect.TypeFor[Spec]()
	paramType    = reflect.TypeFor[Param]()
	triggerType  = reflect.TypeFor[Trigger]()
	watchType    = reflect.TypeFor[Watch]()
	cronType     = reflect.TypeFor[Cron]()
	inputType    = reflect.TypeFor[Input]()
	fileType     = reflect.TypeFor[StepFile]()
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
	inputType:   "write {default: VALUE}, or {} for a required input",
	triggerType: "write watch: {apiVersion: …, kind: …}",
	watchType:   "write {apiVersion: …, kind: …}",
	stepType:    "write uses: NAME",
	cronType:    `write {schedule: "0 2 * * *"} or {every: 1h}`,
}

// synonyms are the words that other workflow languages have for a field.
var synonyms = map[reflect.Type]map[string]string{
	specType:  {"on": "triggers", "parameters": "params", "inputs": "params"},
	paramType: {"value": "default"},
	inputType: {"value": "default"},
	fileType:  {"params": "inputs", "parameters": "inputs", "with": "inputs", "returns": "outputs"},
	watchType: {"labelSelector": "selector", "if": "where"},
	stepType:  {"name": "id", "when": "if", "forEach": "for", "foreach": "for", "loop": "for", "inputs": "with", "args": "with"},
}

// advice is for the fields of other tools that have no field to match: their names, and what to do in their place.
var advice = map[reflect.Type]map[string]string{
	specType: {
		"jobs rules tasks templates": `a workflow has one list of "steps"; for another trigger's, write another workflow`,
		"resources":                  `apply each object from one of the "steps"`,
		"schema":                     "put a CustomResourceDefinition in this file, and watch its kind",
		"match watch cron schedule":  `it goes in an item of "triggers"`,
		"env vars values":            `settings are "params"`,
	},
	paramType:   {"required": "a param with no default is required"},
	inputType:   {"required": "an input is required unless it has a default, or optional: true"},
	triggerType: {"schedule every": `indent it under "cron"`},
	watchType:   {"kinds resources": `a watch has one "kind"; add a trigger for each`, "labels matchLabels": `it goes under "selector"`},
	stepType: {
		"run script shell":           `flowd runs no commands itself; apply a Job, or name a step in "uses"`,
		"needs dependsOn depends-on": "steps run in the order in which they are written",
		"env vars context":           `name values in an earlier step with "let"`,
		"continue-on-error":          "write onError: continue",
		"timeout-minutes":            "write it as in timeout: 5m",
		"includeWhen preconditions":  `write one condition, as in if: ${{ a && b }}`,
		"readyWhen":                  "wait for it in a step of its own",
		"template":                   `name a step in "uses", and put its inputs under "with"`,
		"strategy matrix withItems":  `write "for: item in LIST"`,
		"else":                       `give another step the opposite "if"`,
	},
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
	for words, hint := range advice[part] {
		if slices.Contains(strings.Fields(words), key.written) {
			problem.Hint = hint
			return ""
		}
	}
	meant := synonyms[part][key.written]
	if meant == "" {
		meant = spelling.Nearest(key.written, names)
	}
	switch {
	case meant != "":
		problem.Hint = fmt.Sprintf("did you mean %q?", meant)
	case part == stepType:
		problem.Hint = `a step's inputs go under "with"`
	default:
		problem.Hint = spelling.Suggest(key.written, names)
	}
	return meant
}
