package model

import (
	"strings"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/statesecret"
	"flowd.dev/flowd/engine/internal/store/workflowstatus"
	"flowd.dev/flowd/engine/internal/tools/operate"
)

func (w *scenario) id(workflow string) mark.Workflow {
	return mark.Workflow{Namespace: w.name, Name: workflow}
}

func (w *scenario) statusObject(workflow string) kube.Key {
	return statesecret.StatusObjectKey(w.name, w.id(workflow), false)
}

func (w *scenario) recordOf(workflow string) *statesecret.Record {
	record, err := statesecret.RecordOn(w.get(kube.Secrets, w.statusObject(workflow)))
	w.check(err)
	return record
}

// held is what a workflow's status shows.
func (w *scenario) held(workflow string) []workflowstatus.Held {
	statusObject := w.get(kube.Secrets, w.statusObject(workflow))
	if statusObject == nil {
		return nil
	}
	return workflowstatus.On(statusObject).Held
}

func (w *scenario) approve(workflow string, holds []workflowstatus.Held) {
	w.note("approve %v", holds)
	w.check(operate.Approve(w.t.Context(), w.user, w.statusObject(workflow), holds))
}

// namesIn leaves out the remark that may follow a name.
func namesIn(holds []workflowstatus.Held) (names []string) {
	for _, h := range holds {
		for _, listed := range h.Objects {
			name, _, _ := strings.Cut(listed, ",")
			names = append(names, name)
		}
	}
	return names
}
