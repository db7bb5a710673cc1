package model

import (
	"log/slog"
	"net/http"
	"path"
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/secret"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
	"flowd.dev/flowd/engine/internal/runtime/hold"
	"flowd.dev/flowd/engine/internal/runtime/ownership"
	"flowd.dev/flowd/engine/internal/runtime/warning"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

// A kind whose watch already runs loads the moment that it is first asked about, which here is in the middle of the
// prune.
func TestKindThatLoadsDuringAPruneKeepsItsPlaceInTheOrder(t *testing.T) {
	t.Parallel()
	w := newScenario(t, 1)
	var deleted []string
	config := w.Config()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if r.Method == http.MethodDelete {
				deleted = append(deleted, path.Base(r.URL.Path))
			}
			return next.RoundTrip(r)
		})
	})
	client, err := kube.NewClient(config)
	w.check(err)
	id, log := mark.Workflow{Namespace: w.name, Name: "parts"}, slog.New(slog.DiscardHandler)
	objects, state := cache.New(client, log), statesecret.NewState(client, w.name, id)
	reader := objects.NewReader(func() {})
	t.Cleanup(reader.Close)

	startAndApply := func(keys ...kube.Key) *ownership.Session {
		keeper := hold.New(hold.Options{
			Bounds: brake.Bounds{Off: true}, Owned: func() (map[schema.GroupKind]int, bool) { return nil, true }, Attend: func() {}, Changed: func() {},
		})
		workflow := ownership.Open(ownership.Config{
			ID: id, Cache: objects, Own: objects, State: state, Keeper: keeper, Log: log, Now: time.Now,
			OwnedChanged: func(mark.Subject, bool) {}, HealthChanged: func() {}, Warnings: warning.NewLedger(objects, log, nil),
		})
		t.Cleanup(workflow.Close)
		var contents []plugin.Object
		for _, key := range keys {
			contents = append(contents, w.parse("{apiVersion: v1, kind: "+key.Kind+", metadata: {namespace: "+key.Namespace+", name: "+key.Name+"}}"))
		}
		var session *ownership.Session
		w.await("the watches", func() bool {
			session = workflow.Begin(ownership.Run{Reader: reader, Memory: &ownership.Memory{}, Secrets: &secret.Set{}, Guard: &ownership.LoopGuard{}})
			_, err = session.ForSteps().Apply(t.Context(), contents, plugin.ApplyOptions{})
			return !outcome.IsPending(err)
		})
		w.check(err)
		return session
	}
	stays := configMaps.Key(w.name, "stays")
	startAndApply(stays, configMaps.Key(w.name, "first"), kube.Secrets.Key(w.name, "last"))
	w.check(startAndApply(stays).Pruner().Prune(t.Context()))

	if want := []string{"last", "first"}; !slices.Equal(deleted, want) {
		t.Errorf("the deletes were %q, want %q", deleted, want)
	}
}
