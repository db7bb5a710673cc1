package model

import (
	"strings"

	"flowd.dev/flowd/engine/internal/controller"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/mark"
	"flowd.dev/flowd/engine/internal/state"
	"flowd.dev/flowd/engine/internal/status"
)

func (w *world) id(workflow string) mark.Workflow {
	return mark.Workflow{Namespace: w.name, Name: workflow}
}

func (w *world) front(workflow string) kube.Key { return state.FrontKey(w.name, w.id(workflow), false) }

func (w *world) recordOf(workflow string) *state.Record {
	record, err := state.RecordOn(w.get(kube.Secrets, w.front(workflow)))
	w.check(err)
	return record
}

// held is what a workflow's status shows.
func (w *world) held(workflow string) []status.Held {
	front := w.get(kube.Secrets, w.front(workflow))
	if front == nil {
		return nil
	}
	return status.On(front).Held
}

func (w *world) approve(workflow string, holds []status.Held) {
	w.note("approve %v", holds)
	w.check(controller.Approve(w.t.Context(), w.user, w.front(workflow), holds))
}

// namesIn leaves out the remark that may follow a name.
func namesIn(holds []status.Held) (names []string) {
	for _, h := range holds {
		for _, listed := range h.Objects {
			name, _, _ := strings.Cut(listed, ",")
			names = append(names, name)
		}
	}
	return names
}
