package model

import (
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/testkit/fault"
)

// calmScenario has flowd at rest on one Widget, whose Secret is in another namespace. Between may be nil.
func calmScenario(t *testing.T, between func(*http.Request, http.RoundTripper) (*http.Response, error)) (*scenario, *slot) {
	w := newScenario(t, 1)
	w.flowd.between = between
	s := w.addSlot(false)
	s.home = w.homes[0]
	w.createWidget(s)
	w.setSpec(s, "parts: [x], mirrored: false, text: before, target: "+w.homes[1])
	w.flowd.start()
	w.require(w.settle(collectorGrace))
	return w, s
}

func (w *scenario) await(what string, holds func() bool) {
	w.t.Helper()
	reached := eventually(func() bool {
		w.flowd.clock.endBackOffs()
		return holds()
	})
	if !reached {
		w.require(findings{"waited in vain for " + what})
	}
}

// traffic is what flowd's client has seen of the requests for Widgets and their parts.
type traffic struct {
	lists, watches atomic.Int64
	// unanswered counts the watches that a busy server did not accept in time, each of which costs a list.
	unanswered atomic.Int64
	statuses   [600]atomic.Int64
	// hasty counts the writes of a part that came too soon after a 429.
	hasty       atomic.Int64
	throttledAt atomic.Int64
}

func (c *traffic) observe(r *http.Request, next http.RoundTripper) (*http.Response, error) {
	isPart := strings.HasSuffix(r.URL.Path, "/configmaps/w0-x")
	switch ofWidgets := strings.HasSuffix(r.URL.Path, "/widgets"); {
	case ofWidgets && r.URL.Query().Has("watch"):
		c.watches.Add(1)
	case ofWidgets && r.URL.Query().Has("limit"): // The lists of Settled have none.
		c.lists.Add(1)
	case isPart && time.Since(time.Unix(0, c.throttledAt.Load())) < fault.RetryAfter:
		c.hasty.Add(1)
	}
	reply, err := next.RoundTrip(r)
	if err != nil && r.URL.Query().Has("watch") {
		c.unanswered.Add(1)
	}
	if err == nil && isPart {
		if c.statuses[reply.StatusCode].Add(1); reply.StatusCode == http.StatusTooManyRequests {
			c.throttledAt.Store(time.Now().UnixNano())
		}
	}
	return reply, err
}

func (w *scenario) restartWithSilence(limit time.Duration) {
	w.flowd.stop()
	w.flowd.silence = limit
	w.flowd.start()
	w.require(w.settle(collectorGrace))
}

// TestEachFault turns on one fault at a time, sees what it does, and has flowd heal with no further change.
func TestEachFault(t *testing.T) {
	t.Parallel()
	var seen traffic
	w, s := calmScenario(t, seen.observe)
	// A watch that is given up and opened again would meet the fault in place of the write that is meant to.
	brief := w.flowd.silence
	w.restartWithSilence(time.Hour)
	partHas := func(text string) bool {
		return value.String(w.get(configMaps, configMaps.Key(s.home, "w0-x")).Content(), "data", "text") == text
	}
	for _, c := range []struct {
		kind fault.Kind
		// status is what a write of the part gets, if it is refused.
		status int
		// lands means that the part changes in spite of the fault, and relists that healing takes a list.
		lands, relists bool
	}{
		{kind: fault.Conflict, status: http.StatusConflict},
		{kind: fault.Throttle, status: http.StatusTooManyRequests},
		{kind: fault.ServerError, status: http.StatusInternalServerError},
		{kind: fault.LostReply, lands: true},
		{kind: fault.Lag, lands: true},
		{kind: fault.Cut},
		{kind: fault.Expiry, lands: true, relists: true},
		{kind: fault.Silence},
	} {
		if c.kind == fault.Silence {
			w.restartWithSilence(brief)
		}
		text, lists, began := string(c.kind)+" strikes", seen.lists.Load(), time.Now()
		w.note("turn on %s", c.kind)
		w.faults.Set(fault.Rates{c.kind: 1})
		w.setSpec(s, "text: "+text)
		w.await("the fault "+string(c.kind), func() bool { return w.faults.Fired()[c.kind] > 0 })
		switch {
		case c.status != 0:
			w.await("a second try", func() bool { return seen.statuses[c.status].Load() > 1 })
			fallthrough
		case c.kind == fault.Silence:
			if partHas(text) {
				t.Errorf("%s: the change got through", c.kind)
			}
		case c.lands:
			w.await("the change to land", func() bool { return partHas(text) })
		case c.kind == fault.Cut:
			watches := seen.watches.Load()
			w.await("a new watch", func() bool { return seen.watches.Load() > watches })
		}
		if c.kind == fault.Lag && time.Since(began) < fault.MaxLag/2 {
			t.Error("the cache did not lag")
		}
		w.require(w.settle(collectorGrace))
		if relisted := seen.lists.Load() > lists; c.relists && !relisted || c.kind == fault.Silence && relisted && seen.unanswered.Load() == 0 {
			t.Errorf("%s: listed again: %v", c.kind, relisted)
		}
	}
	if seen.hasty.Load() > 0 {
		t.Error("flowd did not wait out a Retry-After")
	}
}

const (
	lostServer  = "lost the API server"
	foundServer = "the API server is back"
)

func (w *scenario) logged(text string) bool { return strings.Contains(w.history.String(), text) }

// TestServerRestart is not parallel, since it takes the shared API server away.
func TestServerRestart(t *testing.T) {
	w, s := calmScenario(t, nil)
	w.faults.Set(heavyFaults)
	for range 4 {
		w.createWidget(w.addSlot(true))
	}
	// client-go's own retries can hide a short outage, so this one lasts until flowd has met it.
	w.StopAPIServer()
	if !eventually(func() bool { return w.logged(lostServer) }) {
		t.Errorf("flowd never missed the server:\n%s", &w.history)
	}
	w.restartServer()
	w.unlabel(s)
	w.move(w.slots[1])
	w.remove(kube.Secrets, kube.Secrets.Key(w.homes[1], "w0-export"))
	w.require(w.settle(collectorGrace))
	if !w.logged(foundServer) {
		t.Errorf("flowd never said that the server is back:\n%s", &w.history)
	}
}

func TestOutageIsLoggedWhenOnlyAListMeetsIt(t *testing.T) {
	t.Parallel()
	var down atomic.Bool
	w, s := calmScenario(t, func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if down.Load() && r.URL.Query().Has("limit") {
			return nil, &net.OpError{Op: "dial", Net: "tcp", Err: syscall.ECONNREFUSED}
		}
		return next.RoundTrip(r)
	})
	down.Store(true)
	w.faults.Set(fault.Rates{fault.Expiry: 1})
	w.setSpec(s, "text: after")
	w.await("the outage to be logged", func() bool { return w.logged(lostServer) })
	down.Store(false)
	w.require(w.settle(collectorGrace))
	if !w.logged(foundServer) {
		t.Errorf("flowd never said that the server is back:\n%s", &w.history)
	}
}
