package model

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"testing"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/shard"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

// refuseRecords fails each write of a workflow's record that pick chooses. It takes effect at the next start.
func (w *scenario) refuseRecords(workflow string, pick func(*statesecret.Record) bool) {
	w.flowd.between = func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		var content map[string]any
		if writesState(r) && json.Unmarshal(bodyOf(r), &content) == nil && kube.KeyOf(content) == w.statusObject(workflow) {
			if record, err := statesecret.RecordOn(kube.NewObject(content)); err == nil && pick(record) {
				return nil, errKilled
			}
		}
		return next.RoundTrip(r)
	}
}

// shardedWidget does not start flowd.
func shardedWidget(t *testing.T, shards int) (*scenario, *slot) {
	w := newScenario(t, 1)
	w.flowd.divide(1, shards)
	w.flowd.deliver()
	s := w.addSlot(false)
	w.createWidget(s)
	w.setSpec(s, "parts: [x], mirrored: true")
	return w, s
}

// expectTeardownAfterAKill has the Widget stop matching while flowd is down.
func (w *scenario) expectTeardownAfterAKill(s *slot) {
	w.flowd.kill()
	w.unlabel(s)
	w.flowd.between = nil
	w.flowd.start()
	w.require(w.settle(collectorGrace))
}

func TestFirstStartOfShardsIsNoLossOfState(t *testing.T) {
	t.Parallel()
	w, s := shardedWidget(t, 2)
	w.refuseRecords("parts", func(r *statesecret.Record) bool { return len(r.Swept) > 0 })
	w.flowd.start()
	w.await("the part", func() bool { return w.get(configMaps, configMaps.Key(s.home, "w0-x")) != nil })
	w.expectTeardownAfterAKill(s)
}

func TestShardThatHasSweptDoesNotWaitForTheOthers(t *testing.T) {
	t.Parallel()
	w, s := shardedWidget(t, 2)
	w.flowd.start()
	w.require(w.settle(collectorGrace))
	w.flowd.kill()
	w.remove(kube.Secrets, w.statusObject("parts"))
	isOther := func(other shard.Shard) bool { return !other.Has(w.id("parts"), s.key()) }
	w.refuseRecords("parts", func(r *statesecret.Record) bool { return !r.StateLost || slices.ContainsFunc(r.Swept, isOther) })
	w.flowd.start()
	w.await("its sweep", func() bool {
		return w.get(kube.Secrets, w.statusObject("parts")) != nil && len(w.recordOf("parts").Swept) > 0
	})
	w.expectTeardownAfterAKill(s)
}

// The state is lost together with an edit that shuts one Widget out, and flowd is killed before it has let that go.
func TestLossOfStateOutlastsAKill(t *testing.T) {
	t.Parallel()
	for _, shards := range []int{0, 2} {
		t.Run(fmt.Sprint(shards, " shards"), func(t *testing.T) {
			t.Parallel()
			w, s := shardedWidget(t, shards)
			// Only the apply for this one leads mirror, which has no finalizer, to its objects.
			other := w.addSlot(false)
			w.createWidget(other)
			w.setSpec(other, "mirrored: true")
			w.patch(widgets, other.key(), "{metadata: {labels: {stays: here}}}")
			w.flowd.start()
			w.require(w.settle(collectorGrace))
			w.flowd.kill()
			for _, p := range w.flowd.programs {
				w.remove(kube.Secrets, w.statusObject(p.Name))
			}
			w.flowd.slips = []string{"selector: scenario=SCENARIO", "selector: 'stays,scenario=" + w.name + "'"}
			w.flowd.use(w.flowd.files...)

			var blind atomic.Bool
			blind.Store(true)
			w.flowd.between = func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
				if blind.Load() && sends(r, http.MethodGet, "/widgets/w0") {
					return nil, errKilled
				}
				return next.RoundTrip(r)
			}
			w.flowd.start()
			w.await("the new records", func() bool {
				return !slices.ContainsFunc([]string{"parts", "mirror"}, func(name string) bool {
					return w.get(kube.Secrets, w.statusObject(name)) == nil || !w.recordOf(name).Owns(configMaps.GroupKind())
				})
			})
			w.flowd.kill()
			blind.Store(false)
			w.flowd.start()
			w.await("the release", func() bool { return len(w.get(widgets, s.key()).Finalizers()) == 0 && w.flowd.quiet() })
			var wrong findings
			w.inspectTeardowns(&wrong)
			for _, name := range []string{"w0-x", "w0-mirror"} {
				if w.get(configMaps, configMaps.Key(s.home, name)) == nil {
					wrong.add("%s was deleted", name)
				}
			}
			w.require(wrong)
		})
	}
}
