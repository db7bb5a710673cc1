package model

import (
	"fmt"
	"io"
	"maps"
	"net/http"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
)

var pods = kube.Resource{GroupVersionKind: schema.GroupVersionKind{Version: "v1", Kind: "Pod"}, Plural: "pods", Namespaced: true}

// TestEffects counts what ticks and onces did, which render cannot foresee.
func TestEffects(t *testing.T) {
	t.Parallel()
	const subjects, victims = 6, 3
	eachSeed(t, func(w *scenario) findings {
		w.flowd.use("testdata/effects.yaml")
		for _, home := range w.homes {
			w.patch(configMaps, configMaps.Key(home, "settings"), "{data: {scale.sh: exit}}")
			w.await("a ServiceAccount", func() bool { return w.get(kube.ServiceAccounts, kube.ServiceAccounts.Key(home, "default")) != nil })
		}
		for range subjects {
			s := w.addSlot(false)
			for n := range victims {
				w.create(configMaps, configMaps.Key(s.home, fmt.Sprint(s.name, "-", n)), "{metadata: {labels: {role: victim, of: "+s.name+"}}}")
			}
			w.createWidget(s)
		}
		w.faults.Set(w.randomRates())
		// There are so few events that random faults might miss them all.
		var struck atomic.Bool
		w.flowd.between = func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
			if sends(r, http.MethodPost, `"reason":"Fired"`) && !struck.Swap(true) {
				return nil, io.ErrUnexpectedEOF
			}
			return next.RoundTrip(r)
		}
		w.flowd.start()
		crash := func(*slot) {
			w.note("kill flowd, and start it")
			w.flowd.kill()
			w.flowd.start()
		}
		all := mix{}.with(25, w.editWidget).with(1, crash).with(1, w.editWorkflow)
		for range 70 {
			pick(w, all)(pick(w, w.slots))
			w.pause()
		}
		w.note("end the faults")
		w.faults.Set(nil)
		eventually(func() bool {
			ticked := 0
			for _, o := range w.list(widgets, w.homes...) {
				if number(o, "status", "ticks") >= 2 {
					ticked++
				}
			}
			return ticked == subjects && w.flowd.quiet()
		})

		var wrong findings
		for _, s := range w.slots {
			// A cache that lags may let a third tick begin.
			ticks := max(2, number(w.get(widgets, s.key()), "status", "lastTick"))
			want := map[string]int64{
				"fired": 1, "ticks": ticks, "replicas": 13 + 100*ticks,
				"random": 1, "victim": victims - 1, "events": 1, "pods": 1, "idempotency keys": 1,
			}
			if got := w.traces(s); !maps.Equal(got, want) {
				wrong.add("%s has %v, and should have %v", s.key(), got, want)
			}
		}
		return wrong
	})
}

func (w *scenario) traces(s *slot) map[string]int64 {
	self := w.get(widgets, s.key())
	counts := map[string]int64{
		"fired": number(self, "status", "fired"), "ticks": number(self, "status", "ticks"),
		"replicas": number(w.get(deployments, deployments.Key(s.home, s.name)), "spec", "replicas"),
	}
	for _, o := range w.list(configMaps, s.home) {
		if o.Labels().Get("of") == s.name {
			counts[o.Labels().Get("role")]++
		}
	}
	for _, o := range w.list(pods, s.home) {
		if o.Labels().Get("of") == s.name {
			counts["pods"]++
		}
	}
	for _, o := range w.list(kube.Events, s.home) {
		if value.String(o.Content(), "reason") == "Fired" && value.String(o.Content(), "involvedObject", "uid") == self.UID {
			counts["events"] += number(o, "count")
		}
	}
	for _, uid := range w.keys.Range {
		if uid == self.UID {
			counts["idempotency keys"]++
		}
	}
	return counts
}

// number gives 0 for an absent field or object.
func number(o *kube.Object, path ...string) int64 {
	if o == nil {
		return 0
	}
	found, _ := value.Field(o.Content(), path...)
	n, _ := found.(int64)
	return n
}
