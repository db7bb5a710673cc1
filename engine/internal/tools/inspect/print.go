package inspect

import (
	"fmt"
	"io"
	"strings"
	"time"
	"unicode"

	"k8s.io/apimachinery/pkg/util/duration"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/workflowstatus"
)

var leavingText = map[workflowstatus.Leaving]string{
	workflowstatus.BeingDeleted: ", and is being deleted",
	workflowstatus.Unmatched:    ", and is being torn down as it no longer matches",
}

type printer struct {
	out io.Writer
	now time.Time
}

// Print writes the workflows for people to read.
func Print(out io.Writer, workflows []Workflow, now time.Time) {
	p := printer{out, now}
	for n, w := range workflows {
		if n > 0 {
			fmt.Fprintln(out)
		}
		p.line(0, "Workflow %s/%s (%s): Ready=%s, %s", w.Namespace, w.Name, w.From, w.Ready, w.Reason)
		if w.Message != "" && w.Ready != "True" {
			p.line(1, "%s", w.Message)
		}
		if c := w.Subjects; c.Total > 0 {
			p.line(1, "subjects: %d (%d ready, %d waiting, %d failed, %d paused)", c.Total, c.Ready, c.Waiting, c.Failed, c.Paused)
		}
		p.time(1, "last tick", w.LastTick)
		p.time(1, "next tick", w.NextTick)
		p.held(1, w.Held)
		for _, warning := range w.Warnings {
			if warning.About == "" {
				p.line(1, "the API server warns: %s", warning.Message)
			} else {
				p.line(1, "the API server warns about %s: %s", warning.About, warning.Message)
			}
		}
		for _, s := range w.Runs {
			p.subject(s, w.Reason != notRunningReason)
		}
	}
}

func (p printer) subject(s Subject, running bool) {
	name := "the workflow's own run"
	if s.Key != (kube.Key{}) {
		name = s.Key.String()
	}
	p.line(1, "%s: %s%s", name, s.State, leavingText[s.Leaving])
	for _, stuck := range s.Stuck {
		p.stuck(stuck, running)
	}
	for _, owned := range s.Owns {
		p.line(2, "owns %s", owned)
	}
}

func (p printer) stuck(s workflowstatus.Stuck, running bool) {
	where := "the run"
	if s.Step != "" {
		where = "step " + s.Step
	}
	if s.Timer != "" {
		where += " of the tick of " + s.Timer
	} else if s.Leaving != "" {
		where += " of its teardown"
	}
	verb := map[workflowstatus.State]string{workflowstatus.Failed: "failed", workflowstatus.Waiting: "waits"}[s.State]
	p.line(2, "%s %s (%s): %s", where, verb, s.Reason, s.Message)
	p.time(3, "since", s.Since)
	switch {
	case !running:
		p.line(3, "next try: when a flowd runs it")
	case s.NextTry.IsZero():
		p.line(3, "next try: when something that it read changes")
	default:
		p.time(3, "next try", s.NextTry)
	}
}

func (p printer) time(depth int, what string, t time.Time) {
	if t.IsZero() {
		return
	}
	relative := duration.HumanDuration(p.now.Sub(t).Abs()) + " ago"
	if !t.Before(p.now) {
		relative = "in " + duration.HumanDuration(t.Sub(p.now))
	}
	p.line(depth, "%s: %s (%s)", what, t.Format(time.RFC3339), relative)
}

// line writes one entry. A tenant may have written the message, so control characters are dropped and further lines are
// marked.
func (p printer) line(depth int, format string, args ...any) {
	indent := strings.Repeat("  ", depth)
	text := strings.Map(func(r rune) rune {
		if r != '\n' && unicode.IsControl(r) {
			return ' '
		}
		return r
	}, fmt.Sprintf(format, args...))
	fmt.Fprintln(p.out, indent+strings.ReplaceAll(text, "\n", "\n"+indent+"| "))
}

// PrintHeld writes what waits for an approval.
func PrintHeld(out io.Writer, holds []workflowstatus.Held, now time.Time) {
	printer{out, now}.held(0, workflowstatus.ByCause(holds))
}

func (p printer) held(depth int, holds []workflowstatus.Held) {
	for _, h := range holds {
		p.line(depth, "held for %s: %s", h.Message, h.Summary())
		p.time(depth+1, "since", h.Since)
		p.line(depth+1, "approval: %s", h.Approval)
		for _, name := range h.Objects {
			p.line(depth+1, "%s", name)
		}
		if more := h.Count() - len(h.Objects); more > 0 {
			p.line(depth+1, "and %d more", more)
		}
	}
}
