package script

import (
	"cmp"
	"context"
	"fmt"
	"net"
	"net/http"
	"slices"
	"strings"

	"k8s.io/client-go/rest"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/runtime/controller"
	"flowd.dev/flowd/engine/internal/runtime/ownership"
	"flowd.dev/flowd/engine/internal/store/statesecret"
	"flowd.dev/flowd/engine/internal/testkit/crash"
)

// attach lets a kill cut a new instance off from other clusters and from outside services.
func (t *CrashRun) attach(i *instance, options *controller.Options) {
	if t == nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	t.current = i
	options.WrapRemote = func(config *rest.Config) { config.Wrap(t.wrap(i)) }
	dial := options.Dial
	options.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		if i.killed.Load() {
			return nil, errCrashed
		}
		return dial(ctx, network, address)
	}
}

// killAt kills the instance if the plan has this point. If the write has landed, it also counts it. It needs t.mu.
func (t *CrashRun) killAt(i *instance, what string, after bool) (dead bool) {
	alike := crash.Write{Line: t.line, What: t.plan.Words.Mask(what)}
	point := crash.Point{Write: crash.Write{Line: t.line, What: alike.What, Nth: t.count[alike] + 1}, After: after}
	if after {
		t.count[alike]++
		t.record.Writes = append(t.record.Writes, point.Write)
	}
	if !i.killed.Load() && slices.Contains(t.plan.Kills, point) && !slices.Contains(t.record.Kills, point) {
		t.record.Kills = append(t.record.Kills, point)
		fmt.Fprintln(i, "killed", point)
		i.killed.Store(true)
		// This package's commands revive flowd themselves, but others, such as exec, do not.
		go func() {
			t.flowd.inUse.Lock()
			defer t.flowd.inUse.Unlock()
			t.flowd.revive()
		}()
	}
	return i.killed.Load()
}

func (t *CrashRun) wrap(i *instance) func(http.RoundTripper) http.RoundTripper {
	return func(next http.RoundTripper) http.RoundTripper {
		if t == nil {
			return next
		}
		return roundTripper(func(sent *http.Request) (*http.Response, error) {
			write, isWrite := t.describe(sent)
			if !isWrite {
				if i.killed.Load() {
					return nil, errCrashed
				}
				return next.RoundTrip(sent)
			}
			t.writing.Lock()
			defer t.writing.Unlock()
			if t.before(i, write.String()) {
				return nil, errCrashed
			}
			reply, err := next.RoundTrip(sent)
			if err != nil || reply.StatusCode >= http.StatusMultipleChoices || !t.landed(i, write, reply.StatusCode) {
				return reply, err
			}
			reply.Body.Close()
			return nil, errCrashed
		})
	}
}

func (t *CrashRun) before(i *instance, what string) (dead bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.killAt(i, what, false)
}

// A clusterWrite is a request to an API server that is to change something.
type clusterWrite struct {
	request
	key     kube.Key
	cluster *trackedCluster
	body    any
	// warning is true of an event of the engine's own.
	warning bool
}

func (w clusterWrite) String() string {
	return strings.TrimSpace(w.verb+" "+w.key.String()+" "+w.subresource) + w.cluster.suffix
}

func (t *CrashRun) describe(sent *http.Request) (w clusterWrite, isWrite bool) {
	w.request, w.warning = describeRequest(sent, http.StatusOK), ownership.IsWarning(sent.Context())
	if !w.wrote || !isRecorded(sent) {
		return w, false
	}
	w.body, _ = value.FromJSON(bodyOf(sent))
	t.mu.Lock()
	defer t.mu.Unlock()
	if w.cluster = t.clusters[sent.URL.Scheme+"://"+sent.URL.Host]; w.cluster == nil {
		return w, false
	}
	name := w.plural + "." + w.group
	resource, known := w.cluster.kinds[name]
	if !known {
		var err error
		// A review changes nothing, though it is sent as a create.
		isReview := strings.HasSuffix(w.plural, "reviews") && strings.HasSuffix(w.group, ".k8s.io")
		if resource, err = w.cluster.client.FindKind(sent.Context(), name); err != nil || isReview {
			return w, false
		}
		w.cluster.kinds[name] = resource
	}
	w.key = resource.Key(w.namespace, cmp.Or(w.name, value.String(w.body, "metadata", "name")))
	return w, true
}

func (t *CrashRun) landed(i *instance, w clusterWrite, status int) (dead bool) {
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
		t.record.Made = append(t.record.Made, w.key.String()+w.cluster.suffix)
	}
	if !w.warning {
		t.changes = append(t.changes, w.String())
	}
	return t.killAt(i, w.String(), true)
}
