package steps

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	jsonpatch "github.com/evanphx/json-patch/v5"
	kubejson "k8s.io/apimachinery/pkg/util/json"

	"flowd.dev/flowd/engine/step"
)

var patchObjectStep = step.Definition{
	Name:   "patch-object",
	Doc:    "Changes objects without owning them, and sends nothing that would change nothing. It waits for one that is named and does not exist.",
	Output: "The live object if the address names one, else a list.",
	New:    func() step.Step { return &patchObject{} },
}

type patchObject struct {
	step.Target
	Fields     map[string]any   `json:"fields" oneof:"patch" nulls:"kept" doc:"Fields to set by server-side apply, so that list items merge by key. They are given up when the step no longer sets them, or the subject leaves."`
	MergePatch map[string]any   `json:"mergePatch" oneof:"patch" doc:"A JSON merge patch: maps are merged, lists replaced, and null removes."`
	JSONPatch  []map[string]any `json:"jsonPatch" oneof:"patch" syntax:"path=pointer,from=pointer" doc:"A JSON patch: a list of op, path, and value or from. Removing what is absent does nothing."`
}

func (s patchObject) Unrepeatable() string {
	appends := func(operation map[string]any) bool {
		path, _ := operation["path"].(string)
		return strings.HasSuffix(path, "/-") && operation["op"] != "test"
	}
	if slices.ContainsFunc(s.JSONPatch, appends) {
		return "a JSON patch that appends"
	}
	return ""
}

// Validate looks at a JSON patch's text, since working the patch out would replace bytes that are no UTF-8.
func (s patchObject) Validate() error {
	return cmp.Or(s.Target.Validate(), step.CheckText(map[string]any{"jsonPatch": asList(s.JSONPatch)}))
}

func (patchObject) Shape() step.Shape {
	return step.Shape{Patch: "mergePatch", Fields: "fields", Output: step.OutputAsNamed}
}

func (s patchObject) Needs(n *step.Needs) {
	if s.Fields != nil {
		n.SetFields(s.Address, s.Fields)
	}
	n.Patch(s.Address, s.MergePatch)
	for _, operation := range s.JSONPatch {
		if rest, ok := strings.CutPrefix(textAt(operation, "path"), "/metadata/ownerReferences"); ok {
			owners := operation["value"]
			if rest != "" || owners == nil {
				owners = []any{owners}
			}
			n.Patch(s.Address, map[string]any{"metadata": map[string]any{"ownerReferences": owners}})
		}
	}
}

func (s patchObject) Run(ctx context.Context, call *step.Call) (any, error) {
	if s.Fields != nil {
		objects, err := findTargets(ctx, call, s.Target)
		if err == nil {
			objects, err = call.SetFields(ctx, objects, s.Fields)
		}
		return shaped(s.Address, objects), err
	}
	inFiring := call.Key() != ""
	var planned map[string]string
	if inFiring && s.MergePatch == nil {
		var err error
		if planned, err = s.plan(ctx, call); err != nil {
			return nil, err
		}
	}
	patched, err := changeEach(ctx, call, s.Target, func(o step.Object) (step.Object, error) {
		if s.MergePatch != nil {
			return call.Patch(ctx, o, s.MergePatch)
		}
		if hasLanded(planned[uidOf(o)], o) {
			return o, nil
		}
		text, err := s.asMergePatch(o, inFiring)
		var mergePatch map[string]any
		if err == nil {
			err = kubejson.Unmarshal([]byte(text), &mergePatch)
		}
		if err != nil {
			return nil, step.Terminal("", fmt.Errorf("jsonPatch on %s: %w", step.Describe(o), err))
		}
		return call.Patch(ctx, o, mergePatch)
	})
	return shaped(s.Address, patched), err
}

// plan remembers, by UID, the merge patch that each object is about to get, so that a redo can tell that it has.
// An old plan is never sent to an object that has changed since: it would undo the change. A new one follows it.
func (s patchObject) plan(ctx context.Context, call *step.Call) (map[string]string, error) {
	objects, err := findTargets(ctx, call, s.Target)
	if err != nil {
		return nil, err
	}
	planned := map[string]string{}
	for {
		unplanned := map[string]string{}
		for _, o := range objects {
			earlier := planned[uidOf(o)]
			if patch, err := s.asMergePatch(o, true); err == nil && patch != earlier && !hasLanded(earlier, o) {
				unplanned[uidOf(o)] = patch
			}
		}
		if len(unplanned) == 0 {
			return planned, nil
		}
		more, err := step.Remember(call, func() (map[string]string, error) { return unplanned, nil })
		if err != nil {
			return nil, err
		}
		maps.Copy(planned, more)
	}
}

func hasLanded(mergePatch string, o step.Object) bool {
	if mergePatch == "" {
		return false
	}
	before, _ := json.Marshal(o) // Plain values always marshal.
	after, err := jsonpatch.MergePatch(before, []byte(mergePatch))
	return err == nil && jsonpatch.Equal(before, after)
}

// has reports whether a JSON pointer leads to a value.
func has(document []byte, pointer any) bool {
	probe, _ := json.Marshal([]map[string]any{{"op": "remove", "path": pointer}}) // Plain values always marshal.
	patch, err := jsonpatch.DecodePatch(probe)
	if err == nil {
		_, err = patch.Apply(document)
	}
	return err == nil
}

// asMergePatch works the patch out here, which shows whether it changes anything.
// The engine sends the result only to the version of the object that it was worked out on.
func (s patchObject) asMergePatch(o step.Object, inFiring bool) (string, error) {
	before, _ := json.Marshal(o) // Plain values always marshal.
	operations, _ := json.Marshal(slices.DeleteFunc(slices.Clone(s.JSONPatch), func(operation map[string]any) bool {
		// An earlier run has made this move.
		return operation["op"] == "move" && !has(before, operation["from"]) && has(before, operation["path"])
	}))
	patch, err := jsonpatch.DecodePatch(operations)
	if err != nil {
		return "", err
	}
	options := jsonpatch.NewApplyOptions()
	options.AllowMissingPathOnRemove = true
	after, err := patch.ApplyWithOptions(before, options)
	if err != nil {
		return "", err
	}
	// Inserting at an index or removing at one would go on for ever in a reconcile.
	if again, err := patch.ApplyWithOptions(after, options); err == nil && !inFiring && !jsonpatch.Equal(after, again) {
		return "", fmt.Errorf("it changes the object each time it is applied, which is allowed only in a tick or under once")
	}
	difference, err := jsonpatch.CreateMergePatch(before, after)
	return string(difference), err
}
