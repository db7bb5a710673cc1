package steps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/samber/lo"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"flowd.dev/flowd/engine/step"
)

var scaleStep = step.Definition{
	Name:   "scale",
	Doc:    "Sets the replicas of any kind that has a scale subresource, or starts a Pod whose script does. It waits for a target that is named and does not exist, but not for replicas to come or go.",
	Output: "A list with each target's `name`, `namespace`, `previous` and `replicas`. With `script`, `previous` is nil.",
	New:    func() step.Step { return &scale{} },
}

type scale struct {
	step.Target
	Replicas *int32       `json:"replicas" oneof:"count" doc:"The number of replicas to have."`
	By       *int32       `json:"by" oneof:"count" doc:"Replicas to add, or if negative to take away, down to 0. Only in a tick or under once."`
	Script   *scaleScript `json:"script" doc:"Leave the scaling to a script, which is given name and replicas. Only in a tick or under once."`
}

func (s scale) Validate() error {
	switch {
	case s.Replicas == nil && s.By == nil:
		return errors.New("give a number for replicas or by")
	case s.Replicas != nil && *s.Replicas < 0:
		return fmt.Errorf("replicas is %d, and cannot be negative", *s.Replicas)
	case s.Script == nil:
		return s.Target.Validate()
	case s.Name == "" || s.Replicas == nil:
		return errors.New("script needs name and replicas, which are its arguments")
	case s.APIVersion != "" || s.Kind != "" || s.AllNamespaces || s.All || s.Selector.Given() || s.Where.Given():
		return errors.New("of an address, script takes only name and namespace")
	}
	return nil
}

func (s scale) Unrepeatable() string {
	switch {
	case s.Script != nil:
		return "scaling with a script"
	case s.By != nil:
		return "scaling by a number"
	}
	return ""
}

// A resize is the plan for one target. It holds the absolute count, which a redo can safely set again.
type resize struct {
	reference
	Previous int64 `json:"previous"`
	Replicas int64 `json:"replicas"`
	// Unset means that the target had no count, so it is written even if Replicas equals Previous.
	Unset bool `json:"unset,omitempty"`
	// Refused means that the plan is known not to have been carried out, so a new one may take its place.
	Refused bool `json:"refused,omitempty"`
}

func (scale) Shape() step.Shape {
	return step.Shape{ItemKeys: []string{"name", "namespace", "previous", "replicas"}}
}

func (s scale) Needs(n *step.Needs) {
	if s.Script == nil {
		n.Scale(s.Address)
		return
	}
	n.Read(step.Address{APIVersion: "v1", Kind: "ConfigMap", Namespace: s.Namespace, Name: s.Script.ConfigMap})
	n.Apply(step.Object{"apiVersion": "v1", "kind": "Pod", "metadata": metadata(s.Namespace, step.Unknown, nil)}, step.ApplyOptions{Update: "never"})
}

func (s scale) Run(ctx context.Context, call *step.Call) (any, error) {
	if s.Script != nil {
		return s.Script.start(ctx, call, s.Namespace, s.Name, int64(*s.Replicas))
	}
	redo := true
	resizes, err := step.Remember(call, func() ([]resize, error) {
		redo = false
		return s.plan(ctx, call)
	})
	if err != nil {
		return nil, err
	}
	recallRevisions(call, resizes)
	call.Foresee(outputOf(resizes))

	matches, err := call.List(ctx, s.Address)
	if err != nil {
		return nil, err
	}
	live, err := recall(ctx, call, s.Address, matches, lo.Map(resizes, func(r resize, _ int) reference { return r.reference }))
	if err != nil {
		return nil, err
	}
	errs := make([]error, len(resizes))
	for i, r := range resizes {
		if target := live[r.UID]; target != nil {
			errs[i] = s.carryOut(ctx, call, resizes, i, target, redo)
		} else if isNamed(s.Address) {
			errs[i] = step.Terminal("NotFound", fmt.Errorf("%s was deleted while it was being scaled", s.Address))
		}
	}
	return outputOf(resizes), step.Combine(errs)
}

func outputOf(resizes []resize) []any {
	return lo.Map(resizes, func(r resize, _ int) any {
		return map[string]any{"name": r.Name, "namespace": r.Namespace, "previous": r.Previous, "replicas": r.Replicas}
	})
}

// A revision replaces the plan for one target. Earlier plans are kept, as a step can only add to what it remembers.
type revision struct {
	Index int    `json:"index"`
	To    resize `json:"to"`
}

func revise(call *step.Call, resizes []resize, index int, to resize) error {
	_, err := step.Remember(call, func() (revision, error) { return revision{index, to}, nil })
	if err == nil {
		resizes[index] = to
		call.Foresee(outputOf(resizes))
	}
	return err
}

func recallRevisions(call *step.Call, resizes []resize) {
	for {
		r, err := step.Remember(call, func() (revision, error) { return revision{}, errors.New("there are no more") })
		if err != nil || r.Index >= len(resizes) {
			return
		}
		resizes[r.Index] = r.To
	}
}

func (s scale) plan(ctx context.Context, call *step.Call) ([]resize, error) {
	targets, err := findTargets(ctx, call, s.Target)
	if err != nil {
		return nil, err
	}
	resizes := make([]resize, len(targets))
	for i, target := range targets {
		if resizes[i], err = s.planFor(ctx, call, target); err != nil {
			return nil, err
		}
	}
	return resizes, nil
}

func (s scale) planFor(ctx context.Context, call *step.Call, target step.Object) (r resize, err error) {
	r.reference = referenceTo(target)
	r.Previous, err = call.Replicas(ctx, target)
	if r.Unset = errors.Is(err, step.ErrReplicasUnset); r.Unset {
		// Its controller runs a default number, which is now in Previous. Taking that for 0 would have by, or a return to it, shrink it.
		err = nil
	}
	if s.By != nil {
		r.Replicas = max(0, r.Previous+int64(*s.By))
	} else {
		r.Replicas = int64(*s.Replicas)
	}
	return r, err
}

func (s scale) carryOut(ctx context.Context, call *step.Call, resizes []resize, index int, target step.Object, redo bool) (err error) {
	r := &resizes[index]
	fresh := *r
	if redo {
		fresh, err = s.planFor(ctx, call, target)
	}
	if err == nil && r.Refused {
		err = revise(call, resizes, index, fresh)
	}
	// A count that was computed from an older one would undo whatever has scaled the target since.
	if present := fresh.Previous; err != nil || !fresh.Unset && (present == r.Replicas || s.By != nil && present != r.Previous) {
		return err
	}
	err = call.SetReplicas(ctx, target, r.Replicas)
	if s.By != nil && wasRefused(err) {
		refused := *r
		refused.Refused = true
		return cmp.Or(revise(call, resizes, index, refused), err)
	}
	return err
}

// wasRefused is false for an error after which the write may yet have landed.
func wasRefused(err error) bool {
	var refusal apierrors.APIStatus
	return errors.As(err, &refusal) && refusal.Status().Code < http.StatusInternalServerError
}
