package ownership

import (
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/compare"
	"flowd.dev/flowd/engine/internal/store/mark"
)

// SetStatus implements plugin.Cluster.
func (s *Session) SetStatus(ctx context.Context, target plugin.Object, change plugin.StatusChange) error {
	live, resource, err := s.target(target)
	if err != nil {
		return err
	}
	current := live.Content()
	if live == s.run.Subject {
		current = s.self
	}
	change.Fields, change.Conditions = s.maskMessages(change.Fields).(map[string]any), slices.Clone(change.Conditions)
	status := compare.Patched(statusOf(current), change.Fields)
	for i, condition := range change.Conditions {
		change.Conditions[i] = s.maskMessages(condition).(map[string]any)
		status["conditions"] = s.withCondition(status, change.Conditions[i], live, resource)
	}
	if live == s.run.Subject {
		s.self, s.read.setStatus = maps.Clone(s.self), true
		s.self["status"] = status
		// What the reconcile changed before is owed too: the next run sees the firing's change, and may not make it again.
		if s.unowed = append(s.unowed, change); s.firing != nil {
			s.owed, s.unowed = slices.Concat(s.owed, s.unowed), nil
		}
		return nil
	}
	return s.writeStatus(ctx, resource, live, status, s.BeforeEffect)
}

// Flush writes the changes to the subject's status that have gathered.
func (s *Session) Flush(ctx context.Context) error {
	if s.run.Subject == nil || s.selfDeleted {
		s.owed = nil
		return nil
	}
	// A crash after the write must find the steps that made the changes finished, or they would run on their own result.
	if len(s.owed) > 0 && !s.discarded {
		if err := s.run.StoreOwed(ctx, s.owed); err != nil {
			return err
		}
	}
	err := s.writeStatus(ctx, s.run.Resource, s.run.Subject, statusOf(s.self), nil)
	if _, final := outcome.Traits(err); final && len(s.owed) > 0 {
		// It can never be written, and would fail every step after this one.
		s.DiscardStatus()
		s.owed = nil
	} else if err == nil && !s.discarded {
		s.owed, s.unowed = nil, nil
	}
	return err
}

// DiscardStatus drops the changes to the subject's status that have not been written.
func (s *Session) DiscardStatus() {
	if s.run.Subject != nil {
		s.self, s.unowed, s.discarded = mark.Unstamped(s.run.Subject), nil, true
	}
}

func statusOf(content plugin.Object) map[string]any {
	status, _ := content["status"].(map[string]any)
	return status
}

func (s *Session) writeStatus(ctx context.Context, resource kube.Resource, live *kube.Object, status map[string]any, before func(context.Context) error) error {
	for {
		sent := s.storable(status, resource)
		change := compare.Difference(statusOf(live.Content()), sent)
		if len(change) == 0 {
			return nil
		}
		err := s.sendStatus(ctx, resource, live, map[string]any{"status": change}, before)
		if err == nil {
			return nil
		}
		if !s.learnUnstored(resource, sent, err) {
			return failed("set the status of", resource, live.Key, err)
		}
	}
}

func (s *Session) sendStatus(ctx context.Context, resource kube.Resource, live *kube.Object, change map[string]any, before func(context.Context) error) error {
	patch := s.guarded(resource, live, change)
	patch.Status = resource.HasStatus
	if needed, err := s.needed(ctx, patch, change, live); err != nil || !needed {
		return err
	}
	if before != nil {
		if err := before(ctx); err != nil {
			return err
		}
	}
	written, err := s.writePatch(ctx, live, patch)
	if err == nil && !patch.Status && written.Version == live.Version {
		// A server drops the status in silence if the CRD has just gained the subresource.
		if now, _ := s.config.Cache.Client().ResolveAnew(ctx, resource.GroupVersionKind); now.HasStatus {
			return outcome.Stale(fmt.Errorf("the status of %s has become a subresource", live.Key))
		}
	}
	if err == nil {
		s.see(written)
		if before != nil {
			s.writes++
		}
		s.Log(slog.LevelDebug, "wrote status", "object", live.Key.String())
	}
	return err
}

// maskMessages masks each field called message, at any depth. Other fields are data, which the author chose to publish.
func (s *Session) maskMessages(v any) any {
	if s.run.Secrets.Empty() {
		return v
	}
	switch v := v.(type) {
	case map[string]any:
		masked := make(map[string]any, len(v))
		for key, item := range v {
			if text, ok := item.(string); ok && key == "message" {
				masked[key] = s.run.Secrets.Mask(text)
			} else {
				masked[key] = s.maskMessages(item)
			}
		}
		return masked
	case []any:
		masked := make([]any, len(v))
		for i, item := range v {
			masked[i] = s.maskMessages(item)
		}
		return masked
	}
	return v
}
