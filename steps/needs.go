package steps

import (
	"strings"

	"flowd.dev/flowd/engine/step"
)

// What each step may ask of the cluster, for flowd rbac.

func (s getObject) Needs(n *step.Needs)        { n.Read(s.Address) }
func (s listObjects) Needs(n *step.Needs)      { n.Read(s.Address) }
func (s waitForCondition) Needs(n *step.Needs) { n.Read(s.Address) }
func (s deleteObject) Needs(n *step.Needs)     { n.Delete(s.Address) }
func (s setStatus) Needs(n *step.Needs)        { n.SetStatus(s.Address) }
func (setFinalizer) Needs(n *step.Needs)       { n.Patch(step.Address{}, nil) }
func (httpRequest) Needs(*step.Needs)          {}
func (emitEvent) Needs(n *step.Needs)          { n.Emit() }
func (fail) Needs(*step.Needs)                 {}

func (s renderTemplate) Needs(n *step.Needs) {
	if s.Template != nil && (s.As == "" || s.As == "value") {
		n.Output(s.Template)
	}
}

func (s applyObject) Needs(n *step.Needs) {
	options := step.ApplyOptions{Keep: s.Keep, Update: s.Update}
	if s.Object != nil {
		n.Apply(s.Object, options)
	}
	for _, o := range s.Objects {
		n.Apply(o, options)
	}
}

func (s patchObject) Needs(n *step.Needs) {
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

func (s scale) Needs(n *step.Needs) {
	if s.Script == nil {
		n.Scale(s.Address)
		return
	}
	n.Read(step.Address{APIVersion: "v1", Kind: "ConfigMap", Namespace: s.Namespace, Name: s.Script.ConfigMap})
	n.Apply(step.Object{"apiVersion": "v1", "kind": "Pod", "metadata": metadata(s.Namespace, step.Unknown, nil)}, step.ApplyOptions{Update: "never"})
}

func (s snapshotPVCs) Needs(n *step.Needs) {
	n.Read(s.claims())
	n.Read(s.snapshots())
	n.Create(step.Object{"apiVersion": snapshotAPIVersion, "kind": "VolumeSnapshot", "metadata": metadata(s.Namespace, step.Unknown, nil)})
	if s.KeepLast != nil {
		n.Delete(s.snapshots())
	}
}

func (s computeMinFreq) Needs(n *step.Needs) {
	if s.Nodes != nil {
		n.Read(step.Address{APIVersion: "v1", Kind: "Node"})
	}
}
