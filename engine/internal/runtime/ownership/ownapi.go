package ownership

import (
	"strings"
	"sync/atomic"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/data/kinds/crdedit"
	"flowd.dev/flowd/engine/internal/data/kinds/structural"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
)

// An ownAPI is the kind that a workflow's api declares. The steps are written for that, but the server has the
// earlier schema for as long as an edit is held, and a cached object may have been read under it.
type ownAPI struct {
	// crd is nil if the workflow has no api.
	crd  map[string]any
	kind kinds.ID
	// spec is the schema of a whole object, but describes only its spec.
	spec map[string]any
	// behind means that the server may not have the CRD yet.
	behind atomic.Bool
}

func (a *ownAPI) open(crd map[string]any) {
	if a.crd = crd; crd == nil {
		return
	}
	read := kinds.ReadCRD(crd)
	version := read.Versions[0]
	a.kind = kinds.ID{APIVersion: read.Group + "/" + version.Name, Kind: read.Kind}
	a.spec = map[string]any{"properties": map[string]any{"spec": value.At(version.Schema, "properties", "spec")}}
}

func (a *ownAPI) has(o *kube.Object) bool {
	return o != nil && a.kind == kinds.ID{APIVersion: o.APIVersion, Kind: o.Key.Kind}
}

// defaulted gives the content of an object of the kind the defaults that the steps count on.
func (a *ownAPI) defaulted(content plugin.Object) plugin.Object {
	filled, _ := structural.Defaulted(content, a.spec)
	return value.Map(filled)
}

// CheckHeldEdit looks at a subject, which may be nil, while the server lacks an edit of the api. The read is tracked,
// so the subject runs again when the edit is installed.
//
// It gives the status schema that the server has. Its error is a wait if the spec does not fit the edit: after a
// rename, say, the steps would put the new field's default in place of what is stored.
func (w *Workflow) CheckHeldEdit(subject *kube.Object, reader *cache.Reader) (status map[string]any, _ error) {
	a := &w.api
	if !a.behind.Load() || !a.has(subject) {
		return nil, nil
	}
	live, err := reader.Get(kube.CRDs, kube.CRDs.Key("", value.String(a.crd, "metadata", "name")))
	if live == nil {
		return nil, err
	}
	for _, loss := range crdedit.Losses(live.Content(), a.crd, []*kube.Object{subject}) {
		if !loss.Unchecked && strings.HasPrefix(loss.Field, "spec") {
			return nil, outcome.Waitf("EditHeld", "the edit of %s is held, as %s %s", live.Key, loss.Field, loss.Problem)
		}
	}
	return value.Map(kinds.ReadCRD(live.Content()).Version(subject.Kind().Version).Schema, "properties", "status"), nil
}
