package ownership

import (
	"context"
	"crypto/sha256"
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

// Emit implements plugin.Cluster.
func (s *Session) Emit(ctx context.Context, event plugin.Event) error {
	// No later run makes up for a firing's event. But an outage of events must not keep a finally from undoing something.
	insist := s.firing != nil && !s.firing.InFinally
	return s.emit(ctx, s.config.Cache.Client(), event, emission{before: s.BeforeEffect, insist: insist})
}

type warningKey struct{}

// IsWarning reports whether a request's context is Warn's. Crash tests let those events differ.
func IsWarning(ctx context.Context) bool { return ctx.Value(warningKey{}) != nil }

// Warn records a failure of the run. If it is news, an event of the same text that the server holds is counted up.
func (s *Session) Warn(ctx context.Context, reason, message string, news bool) {
	client := s.config.Cache.Client()
	if s.run.Owner == (mark.Subject{}) {
		// What is wrong with the workflow itself may be its identity.
		client = s.config.Own.Client()
	}
	ctx = context.WithValue(ctx, warningKey{}, true)
	_ = s.emit(ctx, client, plugin.Event{Type: "Warning", Reason: reason, Message: message}, emission{countUp: news})
}

type emission struct {
	// before, if set, comes before the write.
	before func(context.Context) error
	// countUp repeats an event that the server holds, and insist makes an outage an error.
	countUp, insist bool
}

// emit takes a refusal for no error, or a namespace that refuses events because it is terminating could never finish.
func (s *Session) emit(ctx context.Context, client *kube.Client, event plugin.Event, how emission) error {
	event.Reason, event.Message = s.run.Secrets.Mask(event.Reason), clip(s.run.Secrets.Mask(event.Message))
	about := s.run.Owner
	if about == (mark.Subject{}) {
		about = mark.Subject{APIVersion: "flowd.dev/v1alpha1", Kind: "Workflow", Namespace: s.config.ID.Namespace, Name: s.config.ID.Name, UID: s.config.Resource}
	}
	// The name derives from the content, so the server itself remembers what has been said.
	identity := []any{s.config.ID.String(), about, event}
	if s.firing != nil {
		identity = append(identity, s.firing.Key)
	}
	sum := sha256.Sum256(fmt.Appendf(nil, "%q", identity))
	key := kube.Events.Key(about.Namespace, fmt.Sprintf("%s.%x", value.DNSName(about.Name), sum[:8]))
	if key.Namespace == "" {
		key.Namespace = metav1.NamespaceDefault
	}
	if !how.countUp && (s.run.Memory.events[key.Name] || s.remembered.events[key.Name]) {
		put(&s.remembered.events, key.Name, true)
		return nil
	}
	// An identity that may only create events finds out by the conflict.
	held, _ := client.Get(ctx, kube.Events, key)
	var err error
	if held == nil || how.countUp {
		if how.before != nil {
			if err := how.before(ctx); err != nil {
				return err
			}
		}
		err = s.sendEvent(ctx, client, key, held, about, event)
	}
	switch {
	case err == nil, apierrors.IsAlreadyExists(err), kube.IsNamespaceUnusable(err):
		put(&s.remembered.events, key.Name, true)
	case how.insist && (kube.MayHaveLanded(err) || apierrors.IsTooManyRequests(err) || apierrors.IsConflict(err)):
		return failed("record", kube.Events, key, err)
	case ctx.Err() == nil:
		s.Log(slog.LevelWarn, "could not record an event", "reason", event.Reason, "error", err.Error())
	}
	return nil
}

func (s *Session) sendEvent(ctx context.Context, client *kube.Client, key kube.Key, held *kube.Object, about mark.Subject, event plugin.Event) error {
	now := s.config.Now().UTC().Format(time.RFC3339)
	if held != nil {
		count, _ := held.Content()["count"].(int64)
		_, err := client.Patch(ctx, s.guarded(kube.Events, held, map[string]any{"count": count + 1, "lastTimestamp": now}))
		return err
	}
	return client.Create(ctx, kube.Events, s.manager, map[string]any{
		"apiVersion": "v1", "kind": "Event",
		"metadata":       map[string]any{"namespace": key.Namespace, "name": key.Name},
		"involvedObject": about,
		"type":           event.Type, "reason": event.Reason, "message": event.Message,
		"source":             map[string]any{"component": "flowd"},
		"reportingComponent": s.manager,
		"firstTimestamp":     now, "lastTimestamp": now, "count": 1,
	})
}
