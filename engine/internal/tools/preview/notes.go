package preview

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/compare"
	"flowd.dev/flowd/engine/internal/runtime/controller"
	"flowd.dev/flowd/engine/internal/tools/overlay"
)

// An event is a Kubernetes event that the preview would create, or whose count it would raise.
type event struct {
	about                 kube.Key
	kind, reason, message string
}

func eventOf(c overlay.Change) event {
	about := value.Map(c.After, "involvedObject")
	key := kube.KeyOf(about)
	key.Namespace, key.Name = value.String(about, "namespace"), value.String(about, "name")
	return event{key, value.String(c.After, "type"), value.String(c.After, "reason"), value.String(c.After, "message")}
}

// reports tells whether this is the event that the engine records for a failure. The event may have a shortened
// message.
func (e event) reports(stop controller.Stop) bool {
	start, _, _ := strings.Cut(e.message, " … ")
	return stop.Failed && e.kind == "Warning" && (stop.Subject == e.about || stop.Subject == kube.Key{}) &&
		strings.HasPrefix(stop.Message, start)
}

// Effects says what else would be done besides applying, a line each.
func (r *Result) Effects() (lines []string) {
	for _, c := range r.changes {
		name := c.name()
		if c.After == nil {
			lines = append(lines, "would delete "+name)
			continue
		}
		base := c.Before
		if c.Applied != nil {
			base = c.Applied
		}
		if c.Recreated {
			lines = append(lines, "would recreate "+name)
		}
		patch := compare.Difference(withoutMark(base), withoutMark(c.After))
		status, setsStatus := patch["status"]
		if delete(patch, "status"); len(patch) > 0 {
			lines = append(lines, "would patch "+name+": "+r.maskedJSON(patch))
		}
		if setsStatus {
			lines = append(lines, "would set the status of "+name+": "+r.maskedJSON(status))
		}
	}
	for _, f := range r.things {
		lines = append(lines, r.thingEffect(f))
	}
	return r.masked(lines)
}

func (r *Result) maskedJSON(v any) string {
	text, _ := value.ToJSON(masker{r.secrets}.known(v)) // It was JSON a moment ago.
	return text
}

func (c change) name() string {
	if c.cluster == "" {
		return c.Key.String()
	}
	return c.Key.String() + " in " + c.cluster
}

// Notes says what events would be recorded, which calls were not made, and where runs would wait or fail, a line each.
func (r *Result) Notes() []string {
	var events []string
	for _, e := range r.events {
		if !slices.ContainsFunc(r.stops, e.reports) && e.reason != brake.Reason {
			events = append(events, fmt.Sprintf("would record an event on %s: %s %s: %s", e.about, e.kind, e.reason, e.message))
		}
	}
	// Their own order is that of a hash, which covers the subject's UID.
	slices.Sort(events)
	lines := slices.Concat(r.remarks, events)
	for _, c := range r.calls {
		what := "would call outside, and is taken to succeed"
		switch {
		case c.early != (kube.Key{}):
			what = "would not make " + c.early.String() + " until after is true"
		case c.forgotten:
			what = "is taken not to have run; to give the teardown its output, use --assume " + c.id + "=FILE"
		case c.needed:
			what = "would call outside; to go on, give its output with --assume " + c.id + "=FILE"
		}
		lines = append(lines, r.whose(c.workflow, c.subject)+": step "+c.label+" "+what)
	}
	for _, workflow := range slices.Sorted(maps.Keys(r.held)) {
		for _, h := range r.held[workflow] {
			if h.Cause == brake.Memory {
				continue // Those subjects say that they would wait.
			}
			lines = append(lines, fmt.Sprintf("%s: deletes would be held (%s), for %s: %s; the approval is %s",
				r.whose(workflow, kube.Key{}), brake.Reason, h.Message, h.Summary(), h.Approval))
			for _, name := range h.Objects {
				lines = append(lines, "  would hold "+name)
			}
		}
	}
	for _, stop := range r.stops {
		line := r.whose(stop.Workflow, stop.Subject) + ": would wait"
		if stop.Failed {
			line = r.whose(stop.Workflow, stop.Subject) + ": would fail"
		}
		if stop.Step != "" {
			line += " at step " + stop.Step
		}
		if stop.Reason != "Waiting" && stop.Reason != "Failed" {
			line += " (" + stop.Reason + ")"
		}
		lines = append(lines, line+": "+stop.Message)
	}
	return r.masked(lines)
}

func (r *Result) whose(workflow string, subject kube.Key) string {
	_, name, _ := strings.Cut(workflow, "/")
	switch {
	case subject == kube.Key{}:
		return "workflow " + name
	case r.several:
		return fmt.Sprintf("%s (workflow %s)", subject, name)
	}
	return subject.String()
}

func (r *Result) masked(lines []string) []string {
	return lo.Map(lines, func(line string, _ int) string { return r.secrets.Mask(line) })
}

// Err says why the preview is incomplete, if it is: a run would fail, or needs --assume. A failure for which the
// cluster already has an event is not new, and does not count.
func (r *Result) Err() error {
	failed, blocked := map[kube.Key]bool{}, map[kube.Key]bool{}
	for _, stop := range r.stops {
		if stop.Failed && (r.offline || stop.Unsettled || slices.ContainsFunc(r.events, func(e event) bool { return e.reports(stop) })) {
			failed[stop.Subject] = true
		}
	}
	for _, c := range r.calls {
		if c.needed {
			blocked[c.subject] = true
		}
	}
	return cmp.Or(counted(len(failed), "would fail"), counted(len(blocked), "cannot go on without --assume"))
}

func counted(runs int, what string) error {
	switch runs {
	case 0:
		return nil
	case 1:
		return fmt.Errorf("1 run %s", what)
	}
	return fmt.Errorf("%d runs %s", runs, what)
}
