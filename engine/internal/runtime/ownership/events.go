package ownership

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/mark"
)

// events records Kubernetes events about the subject, or about the workflow if there is none. An event's name is a
// hash of its content, so the server itself remembers what has been said.
type events struct {
	now  func() time.Time
	home *cluster
	// earlier and recorded are the names of the events that the last run and this one know the server to have.
	earlier, recorded map[string]bool
}

type recording struct {
	client *kube.Client
	before hook
	// countUp repeats an event that the server has, and insist makes an outage an error.
	countUp, insist bool
}

// emit records a step's event.
func (e *events) emit(ctx context.Context, event plugin.Event, before hook) error {
	if err := checkText(kube.Key{Kind: "Event", Name: event.Reason}, map[string]any{"reason": event.Reason, "message": event.Message}); err != nil {
		return err
	}
	// No later run makes up for a firing's event. But an outage must not keep a finally from undoing something.
	firing := e.home.firing
	insist := firing != nil && !firing.InFinally
	return e.record(ctx, event, recording{client: e.home.client(), before: before, insist: insist})
}

type warningKey struct{}

// IsWarning reports whether a request's context is that of a warning by the engine. Crash tests let those differ.
func IsWarning(ctx context.Context) bool { return ctx.Value(warningKey{}) != nil }

func (e *events) warn(ctx context.Context, reason, message string, news bool) {
	how := recording{client: e.home.client(), countUp: news}
	if e.home.subject.owner == (mark.Subject{}) {
		// This goes out as flowd, since the workflow's identity may be the very thing that is wrong.
		how.client = e.home.own.Client()
	}
	ctx = context.WithValue(ctx, warningKey{}, true)
	_ = e.record(ctx, plugin.Event{Type: "Warning", Reason: reason, Message: message}, how)
}

func (e *events) warnKeptInside(ctx context.Context, spared, inside kube.Key) {
	message := fmt.Sprintf("%s is not deleted, since that would take %s with it, which is kept", spared, inside)
	e.home.log(slog.LevelWarn, "not deleted", "object", spared.String(), "for", message)
	e.warn(ctx, "KeptInside", message, false)
}

// record treats a refusal as no error. Otherwise a terminating namespace, which refuses events, could never finish.
func (e *events) record(ctx context.Context, event plugin.Event, how recording) error {
	id, secrets, about := e.home.id, e.home.secrets, cmp.Or(e.home.subject.owner, e.home.id.self)
	event.Reason, event.Message = secrets.Mask(event.Reason), clip(secrets.Mask(event.Message))
	content := []any{id.String(), about, event}
	if firing := e.home.firing; firing != nil {
		content = append(content, firing.Key)
	}
	name := value.DNSName(about.Name) + "." + value.Hash(fmt.Sprintf("%q", content))[:16]
	if !how.countUp && (e.earlier[name] || e.recorded[name]) {
		put(&e.recorded, name, true)
		return nil
	}
	key := kube.Events.Key(cmp.Or(about.Namespace, metav1.NamespaceDefault), name)
	// An identity that may not read events learns from the create that this one exists.
	existing, _ := how.client.Get(ctx, kube.Events, key)
	var err error
	if existing == nil || how.countUp {
		if how.before != nil {
			if err := how.before(ctx); err != nil {
				return err
			}
		}
		err = e.send(ctx, how.client, key, existing, about, event)
	}
	switch {
	case err == nil, apierrors.IsAlreadyExists(err), kube.IsNamespaceUnusable(err):
		put(&e.recorded, name, true)
	case how.insist && (kube.MayHaveLanded(err) || apierrors.IsTooManyRequests(err) || apierrors.IsConflict(err)):
		return failed("record", kube.Events, key, err)
	case ctx.Err() == nil:
		e.home.log(slog.LevelWarn, "could not record an event", "reason", event.Reason, "error", err.Error())
	}
	return nil
}

func (e *events) send(
	ctx context.Context, client *kube.Client, key kube.Key, existing *kube.Object, about mark.Subject, event plugin.Event,
) error {
	now := e.now().UTC().Format(time.RFC3339)
	if existing != nil {
		count, _ := existing.Content()["count"].(int64)
		change := map[string]any{"count": count + 1, "lastTimestamp": now}
		_, err := client.Patch(ctx, guardedPatch(e.home.id.manager, kube.Events, existing, change))
		return err
	}
	return client.Create(ctx, kube.Events, e.home.id.manager, map[string]any{
		"apiVersion": "v1", "kind": "Event",
		"metadata":       map[string]any{"namespace": key.Namespace, "name": key.Name},
		"involvedObject": about,
		"type":           event.Type, "reason": event.Reason, "message": event.Message,
		"source":             map[string]any{"component": "flowd"},
		"reportingComponent": e.home.id.manager,
		"firstTimestamp":     now, "lastTimestamp": now, "count": 1,
	})
}
