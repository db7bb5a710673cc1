package model

import (
	"io"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/statesecret"
	"flowd.dev/flowd/engine/internal/testkit/fault"
)

// These tests force coincidences that a seed meets only now and then.

// sends reports whether a request has this method, and this text in its path or body.
func sends(r *http.Request, method, text string) bool {
	return r.Method == method && strings.Contains(r.URL.Path+string(bodyOf(r)), text)
}

func loseReply(r *http.Request, next http.RoundTripper) (*http.Response, error) {
	if reply, err := next.RoundTrip(r); err == nil {
		reply.Body.Close()
	}
	return nil, io.ErrUnexpectedEOF
}

func TestFinalizerThatFlowdNeverSawIsReleased(t *testing.T) {
	t.Parallel()
	w := newScenario(t, 1)
	s := w.addSlot(false)
	var relist sync.Mutex
	var struck atomic.Bool
	w.flowd.between = func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if sends(r, http.MethodGet, "/widgets") {
			relist.Lock()
			defer relist.Unlock()
		} else if sends(r, http.MethodPatch, `"finalizers":["`) && !struck.Load() {
			relist.Lock()
			defer relist.Unlock()
			defer struck.Store(true)
			defer w.unlabel(s)
			w.faults.Set(fault.Rates{fault.Expiry: 1})
			return loseReply(r, next)
		}
		return next.RoundTrip(r)
	}
	w.createWidget(s)
	w.flowd.start()
	w.await("the lost reply", struck.Load)
	w.await("the 410", func() bool { return w.faults.Fired()[fault.Expiry] > 0 })
	w.require(w.settle(collectorGrace))
}

func TestChildThatFlowdNeverSawGoesBeforeTheFinalizer(t *testing.T) {
	t.Parallel()
	var lagging atomic.Bool
	w, s := calmScenario(t, func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if sends(r, http.MethodPatch, "-c/secrets/w0-export") {
			lagging.Store(true)
			return loseReply(r, next)
		}
		reply, err := next.RoundTrip(r)
		if err == nil && r.URL.Query().Has("watch") && r.URL.Path == "/api/v1/secrets" {
			reply.Body = heldBody{reply.Body, r, &lagging}
		}
		return reply, err
	})
	defer lagging.Store(false)
	child := kube.Secrets.Key(w.homes[2], "w0-export")
	w.setSpec(s, "target: "+child.Namespace)
	w.await("the child", func() bool { return w.get(kube.Secrets, child) != nil })
	w.unlabel(s)
	w.await("the finalizer to go", func() bool { return len(w.get(widgets, s.key()).Finalizers()) == 0 })
	if w.get(kube.Secrets, child) != nil {
		t.Error("the finalizer went before the child")
	}
	lagging.Store(false)
	w.require(w.settle(collectorGrace))
}

func TestChildThatGoesBeforeFlowdSeesItIsMadeAgain(t *testing.T) {
	t.Parallel()
	var (
		w             *scenario
		child         kube.Key
		relist        sync.Mutex
		armed, struck atomic.Bool
		watches       atomic.Int64
	)
	w, _ = calmScenario(t, func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		switch {
		case r.URL.Path == "/api/v1/secrets" && r.URL.Query().Has("watch"):
			watches.Add(1)
		case r.URL.Path == "/api/v1/secrets":
			relist.Lock()
			defer relist.Unlock()
		case sends(r, http.MethodPatch, "/secrets/w0-export") && armed.Swap(false):
			// The watch ends in place of the create, and the reply comes only after a list that lacks the child.
			defer struck.Store(true)
			relist.Lock()
			before := watches.Load()
			w.faults.Set(fault.Rates{fault.Expiry: 1})
			reply, err := next.RoundTrip(r)
			eventually(func() bool { return w.faults.Fired()[fault.Expiry] > 0 })
			w.remove(kube.Secrets, child)
			w.faults.Set(nil)
			relist.Unlock()
			eventually(func() bool { return watches.Load() > before })
			return reply, err
		}
		return next.RoundTrip(r)
	})
	child = kube.Secrets.Key(w.homes[1], "w0-export")
	armed.Store(true)
	w.remove(kube.Secrets, child)
	w.await("the second delete", struck.Load)
	w.await("the child", func() bool { return w.get(kube.Secrets, child) != nil })
	w.require(w.settle(collectorGrace))
}

func TestProgressThatFlowdNeverSawIsDeleted(t *testing.T) {
	t.Parallel()
	w := newScenario(t, 1)
	var struck atomic.Bool
	w.flowd.between = func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if sends(r, http.MethodPatch, "flowd.dev/progress-of") && sends(r, http.MethodPatch, `"resourceVersion":"`+kube.CreateOnly+`"`) {
			defer struck.Store(true)
			return loseReply(r, next)
		}
		return next.RoundTrip(r)
	}
	s := w.addSlot(true)
	w.createWidget(s)
	w.flowd.start()
	w.await("the lost reply", struck.Load)
	w.deleteWidget(s)
	w.require(w.settle(collectorGrace))
}

func TestSubjectThatReturnsHalfClearedStartsAfresh(t *testing.T) {
	t.Parallel()
	for name, refused := range map[string]string{"before its progress goes": ".parts.", "among the deletes": "w0-counter"} {
		t.Run(name, func(t *testing.T) {
			w := newScenario(t, 1)
			var refusing, struck atomic.Bool
			w.flowd.between = func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
				if refusing.Load() && sends(r, http.MethodDelete, refused) {
					struck.Store(true)
					return nil, io.ErrUnexpectedEOF
				}
				return next.RoundTrip(r)
			}
			s := w.addSlot(true)
			w.createWidget(s)
			w.flowd.start()
			w.require(w.settle(collectorGrace))
			refusing.Store(true)
			w.unlabel(s)
			w.await("the refusal", struck.Load)
			w.flowd.kill()
			w.label(s)
			refusing.Store(false)
			w.flowd.start()
			w.require(w.settle(collectorGrace))
		})
	}
}

func TestKindThatWasForgottenUnseenIsRecordedAgain(t *testing.T) {
	t.Parallel()
	w := newScenario(t, 1)
	config := w.Config()
	config.Wrap(w.faults.Wrap)
	client, err := kube.NewClient(config)
	w.check(err)
	id, kind := mark.Workflow{Namespace: w.name, Name: "parts"}, statesecret.Kind{APIVersion: "v1", Kind: "ConfigMap"}
	state := statesecret.NewState(client, w.name, id)
	record := func(r *statesecret.Record) { statesecret.Add(&r.Kinds, kind) }
	w.check(state.Update(t.Context(), record))

	w.faults.Set(fault.Rates{fault.LostReply: 1})
	if err := state.Update(t.Context(), func(r *statesecret.Record) { r.Kinds = nil }); err == nil || state.Sure() {
		t.Fatalf("after a lost reply the error is %v, and the state is sure: %v", err, state.Sure())
	}
	w.faults.Set(nil)
	w.check(state.Update(t.Context(), record))

	restarted := statesecret.NewState(w.user, w.name, id)
	w.check(restarted.Load(t.Context()))
	if kinds := restarted.Record().Kinds; len(kinds) != 1 || !state.Sure() {
		t.Errorf("the stored kinds are %v, and the state is sure: %v", kinds, state.Sure())
	}
}
