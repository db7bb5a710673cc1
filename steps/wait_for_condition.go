package steps

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"flowd.dev/flowd/engine/step"
)

var waitForConditionStep = step.Definition{
	Name:   "wait-for-condition",
	Doc:    "Waits until the objects at an address are ready, meet a condition, or are gone. It holds no worker and does not poll. Except with `gone`, or an `until` on `objects`, there must be at least one.",
	Output: "The object if the address names one, else a list.",
	New:    func() step.Step { return &waitForCondition{} },
}

type waitForCondition struct {
	step.Address
	Condition string            `json:"condition" nonempty:"true" doc:"A type of condition that must be True for each object's present generation."`
	Until     step.Lazy[bool]   `json:"until" vars:"object,objects" doc:"A condition on each object, or on the list of them."`
	Gone      bool              `json:"gone" doc:"Wait until nothing matches."`
	Message   step.Lazy[string] `json:"message" vars:"object,objects" doc:"What to say while waiting."`
}

func (s waitForCondition) Validate() error {
	if s.Gone && (s.Condition != "" || s.Until.Given()) || s.Condition != "" && s.Until.Given() {
		return errors.New("give only one of condition, until and gone")
	}
	return s.Address.Validate()
}

// A holdup is why the wait goes on. Its object is nil if none exists.
type holdup struct {
	object          step.Object
	reason, message string
}

func (waitForCondition) Shape() step.Shape     { return step.Shape{Output: step.OutputAsNamed} }
func (s waitForCondition) Needs(n *step.Needs) { n.Read(s.Address) }

func (s waitForCondition) Run(ctx context.Context, call *step.Call) (any, error) {
	objects, err := call.List(ctx, s.Address)
	if err != nil {
		return nil, err
	}
	list := asList(objects)
	held, err := s.firstHoldup(objects, list)
	if err != nil || held == nil {
		return shaped(s.Address, objects), err
	}
	// A message that cannot be computed yet, as for an object that is not there, is no reason to fail.
	message, _ := s.Message.Eval(waitVariables(held.object, list))
	return nil, step.Wait(held.reason, cmp.Or(message, held.message))
}

func waitVariables(o step.Object, list []any) map[string]any {
	return map[string]any{"object": o, "objects": list}
}

func (s waitForCondition) firstHoldup(objects []step.Object, list []any) (*holdup, error) {
	if len(objects) == 0 {
		return s.holdupOfNone(list)
	}
	// A condition on the list alone has one answer, however long the list is.
	if s.Until.Given() && !s.Until.Uses("object") {
		objects = objects[:1]
	}
	for _, o := range objects {
		ok, why, err := s.test(o, list)
		if err != nil {
			return nil, err
		}
		if !ok {
			return &holdup{o, "NotReady", fmt.Sprintf("%s: %s", step.Describe(o), why)}, nil
		}
	}
	return nil, nil
}

func (s waitForCondition) holdupOfNone(list []any) (*holdup, error) {
	if s.Gone {
		return nil, nil
	}
	if s.Until.Uses("objects") && !s.Until.Uses("object") {
		if ok, err := s.Until.Eval(waitVariables(nil, list)); ok || err != nil {
			return nil, err
		}
	}
	return &holdup{nil, "NotFound", fmt.Sprintf("%s does not exist", s.Address)}, nil
}

func (s waitForCondition) test(o step.Object, list []any) (ok bool, why string, err error) {
	switch {
	case s.Gone:
		return false, "it still exists", nil
	case s.Until.Given():
		ok, err = s.Until.Eval(waitVariables(o, list))
		return ok, "the condition in until does not hold yet", err
	case s.Condition != "":
		ok, why = step.ConditionTrue(o, s.Condition)
	default:
		ok, why = step.Ready(o)
	}
	return ok, why, nil
}
