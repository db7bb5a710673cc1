package model

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"flowd.dev/flowd/engine/internal/data/value"
)

func TestObjectReplacedJustBeforeItsPruneSurvives(t *testing.T) {
	t.Parallel()
	replaced := make(chan struct{})
	var struck atomic.Bool
	w, s := calmScenario(t, func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if sends(r, http.MethodDelete, "/configmaps/w0-x") && !struck.Swap(true) {
			<-replaced
		}
		return next.RoundTrip(r)
	})
	part := configMaps.Key(s.home, "w0-x")
	func() {
		defer close(replaced)
		w.setSpec(s, "parts: []")
		w.await("the prune", struck.Load)
		w.remove(configMaps, part)
		w.addBystander(configMaps, part, "{}")
	}()
	w.require(w.settle(collectorGrace))
	if log := w.history.String(); w.get(configMaps, part) == nil || strings.Contains(log, "msg=failed") {
		t.Errorf("the newcomer was deleted, or the run failed:\n%s", log)
	}
}

func TestRunSeesItsOwnStatusWhileTheWatchLags(t *testing.T) {
	t.Parallel()
	var lagging atomic.Bool
	var statusWrites atomic.Int64
	w, s := calmScenario(t, func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if sends(r, http.MethodPatch, "/widgets/w0/status") && sends(r, http.MethodPatch, `"observedGeneration":3`) {
			lagging.Store(true)
			statusWrites.Add(1)
		}
		reply, err := next.RoundTrip(r)
		if err == nil && r.URL.Query().Has("watch") && strings.HasSuffix(r.URL.Path, "/widgets") {
			reply.Body = heldBody{reply.Body, r, &lagging}
		}
		return reply, err
	})
	defer lagging.Store(false)
	w.setSpec(s, "text: after")
	w.await("the status write", lagging.Load)

	// A subject's runs never overlap, so by the second repair one has ended that began after the write.
	part := configMaps.Key(s.home, "w0-x")
	for range 2 {
		w.patch(configMaps, part, "{data: {text: drift}}")
		w.await("the repair", func() bool { return value.String(w.get(configMaps, part).Content(), "data", "text") == "after" })
	}
	if got := statusWrites.Load(); got != 1 {
		t.Errorf("the status was sent %d times, want once", got)
	}
}
