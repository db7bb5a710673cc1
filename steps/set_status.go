package steps

import (
	"context"
	"fmt"

	"flowd.dev/flowd/engine/step"
)

var setStatusStep = step.Definition{
	Name: "set-status",
	Doc:  "Changes the status of objects. Changes to self show at once, and are written together before the next write or when the run stops.",
	New:  func() step.Step { return &setStatus{} },
}

type setStatus struct {
	step.Target
	Fields     map[string]any `json:"fields" anyof:"change" doc:"Merged into status. Null removes, and a list is replaced only if the object is unchanged since it was read."`
	Conditions []condition    `json:"conditions" anyof:"change" doc:"Merged by type. The engine keeps lastTransitionTime and observedGeneration."`
}

type condition struct {
	Type               string `json:"type" required:"true" nonempty:"true" doc:"Such as Ready."`
	Status             any    `json:"status" required:"true" doc:"True, False or Unknown, or a boolean."`
	Reason             string `json:"reason" doc:"A CamelCase word. The default is the type."`
	Message            string `json:"message" doc:"A sentence for people."`
	ObservedGeneration *int64 `json:"observedGeneration" doc:"The default is the object's generation."`
}

var conditionStatuses = map[string]string{"true": "True", "false": "False", "True": "True", "False": "False", "Unknown": "Unknown"}

func (s setStatus) Validate() error {
	for _, c := range s.Conditions {
		if conditionStatuses[fmt.Sprint(c.Status)] == "" {
			return fmt.Errorf("the status of condition %s must be True, False, Unknown or a boolean", c.Type)
		}
	}
	return s.Target.Validate()
}

func (setStatus) Shape() step.Shape     { return step.Shape{Status: "fields"} }
func (s setStatus) Needs(n *step.Needs) { n.SetStatus(s.Address) }

func (s setStatus) Run(ctx context.Context, call *step.Call) (any, error) {
	change := step.StatusChange{Fields: s.Fields}
	for _, c := range s.Conditions {
		fields := map[string]any{"type": c.Type, "status": conditionStatuses[fmt.Sprint(c.Status)], "message": c.Message}
		if c.Reason != "" {
			fields["reason"] = c.Reason
		}
		if c.ObservedGeneration != nil {
			fields["observedGeneration"] = *c.ObservedGeneration
		}
		change.Conditions = append(change.Conditions, fields)
	}
	_, err := changeEach(ctx, call, s.Target, func(o step.Object) (step.Object, error) {
		return nil, call.SetStatus(ctx, o, change)
	})
	return nil, err
}
