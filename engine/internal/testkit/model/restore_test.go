package model

import (
	"maps"
	"slices"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"flowd.dev/flowd/engine/internal/kube"
)

type backedUp struct {
	resource kube.Resource
	*kube.Object
}

// backUp takes the Widgets, their objects and flowd's state.
func (w *scenario) backUp() (all []backedUp) {
	for _, resource := range scenarioKinds {
		for _, o := range w.list(resource, append([]string{w.name}, w.homes...)...) {
			if _, bystander := w.bystanders[o.Key]; !bystander && o.Key.Name != "settings" && o.Key.Name != "default" {
				all = append(all, backedUp{resource, o})
			}
		}
	}
	return all
}

// restore loses all of that, and brings it back in any order. flowd starts before, among or after the creates.
func (w *scenario) restore() {
	w.note("kill flowd, and lose the cluster")
	w.flowd.kill()
	backup := w.backUp()
	for _, o := range backup {
		w.remove(o.resource, o.Key)
		w.patch(o.resource, o.Key, "{metadata: {finalizers: null}}")
	}
	w.await("an empty cluster", func() bool { return len(w.backUp()) == 0 })
	clear(w.vault.stock)

	// How many objects there are depends on the timing, so they get dice of their own.
	dice := newDice(w.dice.Uint64())
	dice.Shuffle(len(backup), func(i, j int) { backup[i], backup[j] = backup[j], backup[i] })
	startAt := []int{0, 0, len(backup) / 2, len(backup)}[dice.IntN(4)]
	for i, o := range backup {
		if i == startAt {
			w.note("start flowd")
			w.flowd.start()
			w.await("flowd to start", func() bool { return w.get(kube.Secrets, w.statusObject("vault")) != nil })
		}
		if w.bringBack(o); i >= startAt {
			w.pauseFor(dice.Int64N(12))
		}
	}
	w.flowd.start()
}

// bringBack does as Velero does. That passes over an object which exists.
func (w *scenario) bringBack(o backedUp) {
	w.note("restore %s", o.Key)
	content := maps.Clone(o.Content())
	metadata := maps.Clone(content["metadata"].(map[string]any))
	maps.DeleteFunc(metadata, func(field string, _ any) bool {
		return !slices.Contains([]string{"name", "namespace", "labels", "annotations", "finalizers"}, field)
	})
	content["metadata"] = metadata
	delete(content, "status")
	if err := w.user.Create(w.t.Context(), o.resource, "velero", content); apierrors.IsAlreadyExists(err) {
		w.note("  it exists")
	} else if w.check(err); o.resource.Kind == kube.Claims.Kind {
		if claim := w.get(kube.Claims, o.Key); claim != nil {
			w.vault.stock[claim.UID] = o.Key
		}
	} else if o.resource.Kind == widgets.Kind {
		w.vault.restored[w.get(widgets, o.Key).UID] = true
	}
}

// approveRestoredTeardowns ends a hold that a restore may leave. After a restart, a restored Widget that does not
// match, and has no object that was applied for it since, looks like one that has just arrived and may yet match.
func (w *scenario) approveRestoredTeardowns() {
	if w.vault == nil {
		return
	}
	var left, barred []string
	for _, o := range w.list(widgets, w.homes...) {
		name := "the teardown of " + o.Key.String()
		if !w.vault.restored[o.UID] {
			continue
		}
		if !o.Labels().Has("scenario") {
			left = append(left, name)
		} else if w.vault.trigger != nil {
			barred = append(barred, name)
		}
	}
	holds := w.held("parts")
	if holds != nil && !slices.ContainsFunc(namesIn(holds), func(name string) bool { return !slices.Contains(left, name) }) {
		w.approve("parts", holds)
	}
	if slices.ContainsFunc(namesIn(w.held("vault")), func(name string) bool { return slices.Contains(left, name) || slices.Contains(barred, name) }) {
		w.approveHeld(nil)
	}
}

// unknownToFlowd is true of a restored claim whose kind flowd does not watch: the state that named the kind was
// passed over, as flowd had begun its own, and no run has applied a claim since.
func (w *scenario) unknownToFlowd(claim *kube.Object) bool {
	return !claim.Firsthand() && !w.recordOf("vault").Owns(kube.Claims.GroupKind())
}

func TestRestoredObjectLosesAFieldThatTheWorkflowDrops(t *testing.T) {
	t.Parallel()
	w, s := calmScenario(t, nil)
	w.flowd.kill()
	part := backedUp{configMaps, w.get(configMaps, configMaps.Key(s.home, "w0-x"))}
	w.remove(configMaps, part.Key)
	w.bringBack(part)
	w.flowd.start()
	w.require(w.settle(collectorGrace))
	w.flowd.edit()
	w.require(w.settle(collectorGrace))
}
