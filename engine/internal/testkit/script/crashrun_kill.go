package script

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"slices"
	"strings"

	"k8s.io/client-go/rest"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/runtime/controller"
	"flowd.dev/flowd/engine/internal/runtime/ownership"
	"flowd.dev/flowd/engine/internal/runtime/slowcall"
	"flowd.dev/flowd/engine/internal/store/statesecret"
	"flowd.dev/flowd/engine/internal/testkit/crash"
)

// attend puts the trial between a new life of flowd's and other clusters and services.
func (t *Trial) attend(l *life, options *controller.Options) {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.life = l
	options.WrapRemote = func(config *rest.Config) { config.Wrap(t.wrap(l)) }
	dial := options.Dial
	options.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		if l.over() {
			return nil, errCrashed
		}
		connection, err := dial(ctx, network, address)
		near := ""
		if err == nil {
			near = connection.LocalAddr().String()
		}
		t.mu.Lock()
		defer t.mu.Unlock()
		t.firings[near] = slowcall.IsForFiring(ctx)
		return connection, err
	}
}

// killAt ends a life if the plan has this point. After a write it also counts that. It needs t.mu.
func (t *Trial) killAt(l *life, what string, after bool) (dead bool) {
	alike := crash.Write{Line: t.line, What: t.plan.Words.Mask(what)}
	point := crash.Point{Write: crash.Write{Line: t.line, What: alike.What, Nth: t.count[alike] + 1}, After: after}
	if after {
		t.count[alike]++
		t.record.Writes = append(t.record.Writes, point.Write)
	}
	if !l.over() && slices.Contains(t.plan.Kills, point) && !slices.Contains(t.record.Kills, point) {
		t.record.Kills = append(t.record.Kills, point)
		fmt.Fprintln(l, "killed", point)
		l.dead.Store(true)
		// A command of this package's brings flowd back by itself. This is for the others, such as exec.
		go func() {
			t.world.turn.Lock()
			defer t.world.turn.Unlock()
			t.world.revive()
		}()
	}
	return l.over()
}

func (t *Trial) wrap(l *life) func(http.RoundTripper) http.RoundTripper {
	return func(next http.RoundTripper) http.RoundTripper {
		if t == nil {
			return next
		}
		return roundTripper(func(sent *http.Request) (*http.Response, error) {
			write, isWrite := t.describe(sent)
			if !isWrite {
				if l.over() {
					return nil, errCrashed
				}
				return next.RoundTrip(sent)
			}
			t.writing.Lock()
			defer t.writing.Unlock()
			if t.before(l, write.String()) {
				return nil, errCrashed
			}
			reply, err := next.RoundTrip(sent)
			if err != nil || reply.StatusCode >= http.StatusMultipleChoices || !t.landed(l, write, reply.StatusCode) {
				return reply, err
			}
			reply.Body.Close()
			return nil, errCrashed
		})
	}
}

func (t *Trial) before(l *life, what string) (dead bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.killAt(l, what, false)
}

// A clusterWrite is a request to an API server that is to change something.
type clusterWrite struct {
	request
	key   kube.Key
	place *place
	body  any
	// warning is true of an event of the engine's own.
	warning bool
}

func (w clusterWrite) String() string {
	return strings.TrimSpace(w.verb+" "+w.key.String()+" "+w.subresource) + w.place.suffix
}

func (t *Trial) describe(sent *http.Request) (w clusterWrite, isWrite bool) {
	w.request, w.warning = describeRequest(sent, http.StatusOK), ownership.IsWarning(sent.Context())
	if !w.wrote || isReport(sent) || sent.Context().Value(unrecordedKey{}) != nil {
		return w, false
	}
	if sent.GetBody != nil {
		body, _ := sent.GetBody() // It is in memory.
		text, _ := io.ReadAll(body)
		w.body, _ = value.FromJSON(string(text))
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if w.place = t.places[sent.URL.Scheme+"://"+sent.URL.Host]; w.place == nil {
		return w, false
	}
	name := w.plural + "." + w.group
	resource, known := w.place.kinds[name]
	if !known {
		var err error
		// A review is a question, though it is sent as a create.
		if resource, err = w.place.client.FindKind(sent.Context(), name); err != nil || strings.HasSuffix(w.plural, "reviews") && strings.HasSuffix(w.group, ".k8s.io") {
			return w, false
		}
		w.place.kinds[name] = resource
	}
	w.key = resource.Key(w.namespace, cmp.Or(w.name, value.String(w.body, "metadata", "name")))
	return w, true
}

func (t *Trial) landed(l *life, w clusterWrite, status int) (dead bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	field := func(path ...string) string { return value.String(w.body, path...) }
	switch {
	case w.warning:
		t.record.Warnings = append(t.record.Warnings, field("reason"))
	case status != http.StatusCreated, field("type") == statesecret.SecretType:
	case w.key.GroupKind() == kube.Events.GroupKind():
		t.record.Sent = append(t.record.Sent, fmt.Sprintf("the event %s (%s) on %s %s",
			field("reason"), field("message"), field("involvedObject", "kind"), field("involvedObject", "name")))
	default:
		t.record.Made = append(t.record.Made, w.key.String()+w.place.suffix)
	}
	if !w.warning {
		t.changes = append(t.changes, w.String())
	}
	return t.killAt(l, w.String(), true)
}
