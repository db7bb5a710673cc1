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
	"k8s.io/client-go/transport"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/runtime/controller"
	"flowd.dev/flowd/engine/internal/runtime/ownership"
	"flowd.dev/flowd/engine/internal/store/statesecret"
	"flowd.dev/flowd/engine/internal/testkit/crash"
)

// attach lets a kill cut a new instance off from other clusters and from outside services.
func (run *CrashRun) attach(i *instance, options *controller.Options) {
	run.mu.Lock()
	defer run.mu.Unlock()
	run.current = i
	options.WrapRemote = func(config *rest.Config) { config.Wrap(run.wrap(i)) }
	dial := options.Dial
	options.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
		if i.killed.Load() {
			return nil, errCrashed
		}
		return dial(ctx, network, address)
	}
}

// killAt kills the instance if the plan has this point. If the write has landed, it also counts it.
func (run *CrashRun) killAt(i *instance, what string, after bool) (dead bool) {
	run.mu.Lock()
	defer run.mu.Unlock()
	alike := crash.Write{Line: run.line, What: run.plan.Words.Mask(what)}
	point := crash.Point{Write: crash.Write{Line: run.line, What: alike.What, Nth: run.count[alike] + 1}, After: after}
	if after {
		run.count[alike]++
		run.record.Writes = append(run.record.Writes, point.Write)
	}
	if !i.killed.Load() && slices.Contains(run.plan.Kills, point) && !slices.Contains(run.record.Kills, point) {
		run.record.Kills = append(run.record.Kills, point)
		i.kill("killed", point)
		// This package's commands revive flowd themselves, but others, such as exec, do not.
		go func() {
			run.session.flowd.inUse.Lock()
			defer run.session.flowd.inUse.Unlock()
			run.session.flowd.revive()
		}()
	}
	return i.killed.Load()
}

// wrap puts the planned kills around an instance's writes to a cluster.
func (run *CrashRun) wrap(i *instance) transport.WrapperFunc {
	return func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(sent *http.Request) (*http.Response, error) {
			write, isWrite := run.describe(sent)
			if !isWrite {
				return i.send(next, sent, func(int) (dead bool) { return false })
			}
			run.writing.Lock()
			defer run.writing.Unlock()
			run.killAt(i, write.String(), false)
			return i.send(next, sent, func(status int) (dead bool) {
				run.noteEffect(write, status)
				return run.killAt(i, write.String(), true)
			})
		})
	}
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

func (run *CrashRun) describe(sent *http.Request) (w clusterWrite, isWrite bool) {
	w.request, w.warning = describeRequest(sent, http.StatusOK), ownership.IsWarning(sent.Context())
	if !w.wrote || !isRecorded(sent) {
		return w, false
	}
	w.body, _ = value.FromJSON(bodyOf(sent))
	run.mu.Lock()
	defer run.mu.Unlock()
	if w.cluster = run.clusterAt(sent.URL.Scheme + "://" + sent.URL.Host); w.cluster == nil {
		return w, false
	}
	name := w.plural + "." + w.group
	resource, known := w.cluster.written[name]
	if !known {
		var err error
		// A review changes nothing, though it is sent as a create.
		isReview := w.group == "authentication.k8s.io" || w.group == "authorization.k8s.io"
		if resource, err = w.cluster.client.FindKind(sent.Context(), name); err != nil || isReview {
			return w, false
		}
		w.cluster.written[name] = resource
	}
	w.key = resource.Key(w.namespace, cmp.Or(w.name, value.String(w.body, "metadata", "name")))
	return w, true
}

// noteEffect records what an accepted write has made, for comparing runs.
func (run *CrashRun) noteEffect(w clusterWrite, status int) {
	run.mu.Lock()
	defer run.mu.Unlock()
	field := func(path ...string) string { return value.String(w.body, path...) }
	switch {
	case w.warning:
		run.record.Warnings = append(run.record.Warnings, field("reason"))
	case status != http.StatusCreated, field("type") == statesecret.SecretType:
	case w.key.GroupKind() == kube.Events.GroupKind():
		run.record.Sent = append(run.record.Sent, fmt.Sprintf("the event %s (%s) on %s %s",
			field("reason"), field("message"), field("involvedObject", "kind"), field("involvedObject", "name")))
	default:
		run.record.Made = append(run.record.Made, w.key.String()+w.cluster.suffix)
	}
	if !w.warning {
		run.changes = append(run.changes, w.String())
	}
}
