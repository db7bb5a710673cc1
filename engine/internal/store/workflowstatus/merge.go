package workflowstatus

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/shard"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

// These keep a status well within what an annotation may hold.
const (
	mostStuck      = 50
	longestMessage = 1000
	longestProblem = 4000
)

// ConditionType is the type of a workflow's one condition.
const ConditionType = "Ready"

// SuspendedReason is the condition's reason while the workflow is suspended. The condition is then True.
const SuspendedReason = "Suspended"

// Count adds a subject.
func (c *Counts) Count(s State) {
	c.Total++
	switch s {
	case Ready:
		c.Ready++
	case Waiting:
		c.Waiting++
	case Failed:
		c.Failed++
	case Paused:
		c.Paused++
	case Running:
	}
}

func (t *Tally) Add(other Tally) {
	a, b := t.Subjects, other.Subjects
	t.Subjects = Counts{a.Total + b.Total, a.Ready + b.Ready, a.Waiting + b.Waiting, a.Failed + b.Failed, a.Paused + b.Paused}
	if other.LastTick.After(t.LastTick) {
		t.LastTick = other.LastTick
	}
	if t.NextTick.IsZero() || !other.NextTick.IsZero() && other.NextTick.Before(t.NextTick) {
		t.NextTick = other.NextTick
	}
}

// With returns the status with one shard's report merged in. If nothing has changed the result is equal to s, even
// after a restart, so that nothing is written.
func (s Status) With(id mark.Workflow, from shard.Shard, report Report, now time.Time) Status {
	report.Shard, report.Of, report.Problem.Message = from.Index, from.Count, clip(report.Problem.Message, longestProblem)
	report.Warnings = report.Warnings[:min(len(report.Warnings), max(mostWarnings/from.Total(), 2))]
	parts := []Part{report.Part}
	for _, part := range s.Shards {
		if part.Shard != from.Index && part.Of == from.Count {
			parts = append(parts, part)
		}
	}
	slices.SortFunc(parts, func(a, b Part) int { return cmp.Compare(a.Shard, b.Shard) })
	next := Status{ObservedGeneration: report.Generation, Stuck: s.stuckWith(id, from, report.Stuck), Watches: report.Watches, Owns: report.Owns}
	next.Held, next.LeaseNamespace = s.heldWith(from, report.Held, now), report.LeaseNamespace
	if from.Whole() {
		next.Evidence = report.Evidence
	} else {
		// Shards must not undo each other's writes. Each knows the kinds that it has applied.
		next.Shards, next.Owns = parts, slices.Clone(s.Owns)
		if statesecret.Add(&next.Owns, report.Owns...); !from.Leads(id) {
			next.Watches = s.Watches
		}
	}
	for _, part := range parts {
		next.Add(part.Tally)
		next.ObservedGeneration = min(next.ObservedGeneration, part.Generation)
		next.Warnings = Distinct(slices.Concat(next.Warnings, part.Warnings))
	}
	condition := next.readyCondition(parts, from.Total())
	condition.Type, condition.ObservedGeneration, condition.LastTransitionTime = ConditionType, next.ObservedGeneration, metav1.NewTime(now)
	next.Conditions = slices.Clone(s.Conditions)
	meta.SetStatusCondition(&next.Conditions, condition)
	return next
}

func (s Status) stuckWith(id mark.Workflow, from shard.Shard, reported []Stuck) []Stuck {
	order := func(a, b Stuck) int {
		return cmp.Or(cmp.Compare(a.State, b.State), a.Subject.Compare(b.Subject), cmp.Compare(a.Timer, b.Timer), cmp.Compare(a.Step, b.Step))
	}
	all := slices.SortedFunc(slices.Values(reported), order)
	all = all[:min(len(all), max(mostStuck/from.Total(), 1))]
	for i, stuck := range all {
		all[i].Message = clip(stuck.Message, longestMessage)
		for _, earlier := range s.Stuck {
			if order(earlier, stuck) == 0 && earlier.Reason == stuck.Reason {
				all[i].Since = earlier.Since
			}
		}
	}
	for _, others := range s.Stuck {
		if !from.Has(id, others.Subject) {
			all = append(all, others)
		}
	}
	slices.SortFunc(all, order)
	return all
}

// readyCondition says whether the workflow as a whole works. A subject that fails is only mentioned in the message.
func (s Status) readyCondition(parts []Part, shards int) metav1.Condition {
	for _, part := range parts {
		if part.Problem != (Problem{}) {
			return metav1.Condition{Status: metav1.ConditionFalse, Reason: part.Problem.Reason, Message: part.Problem.Message}
		}
	}
	if HeldDeletes(s.Held) > 0 {
		return metav1.Condition{Status: metav1.ConditionFalse, Reason: brake.Reason, Message: s.heldMessage()}
	}
	if at := slices.IndexFunc(s.Stuck, func(run Stuck) bool { return run.State == Failed && run.Subject == kube.Key{} }); at >= 0 {
		return metav1.Condition{Status: metav1.ConditionFalse, Reason: s.Stuck[at].Reason, Message: s.Stuck[at].Message}
	}
	condition := metav1.Condition{Status: metav1.ConditionTrue, Reason: "Running"}
	switch {
	case len(parts) < shards:
		return metav1.Condition{Status: metav1.ConditionUnknown, Reason: "Starting", Message: fmt.Sprintf("%d of %d shards have reported", len(parts), shards)}
	case parts[0].Suspended:
		condition.Reason = SuspendedReason
	case len(s.Stuck) > 0 && s.Stuck[0].State == Failed:
		condition.Message = fmt.Sprintf("%d of %d subjects fail; %s: %s", s.Subjects.Failed, s.Subjects.Total, s.Stuck[0].Subject, s.Stuck[0].Message)
	}
	return condition
}

// ClipProblem drops the part of a message that no status would show.
func ClipProblem(message string) string {
	return strings.Clone(message[:min(len(message), longestProblem+1)])
}

func clip(text string, limit int) string {
	if len(text) > limit {
		text = text[:limit] + "…"
	}
	return strings.ToValidUTF8(text, "")
}
