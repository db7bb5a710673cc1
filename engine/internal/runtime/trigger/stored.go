package trigger

import (
	"context"
	"fmt"
	"slices"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"flowd.dev/flowd/engine/internal/data/secret"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/lang/compile"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

// Stored returns the program's triggers that have subjects, in the form that the state Secret keeps.
func Stored(p *program.Program) (stored []statesecret.Trigger) {
	for _, watch := range p.Watches {
		if watch.Coalesce {
			continue
		}
		t := statesecret.Trigger{Kind: KindOf(watch), Selector: watch.Selector.String()}
		if watch.Where != nil {
			t.Where, t.Functions = watch.Where.Source(), p.WatchFunctions
			t.Params, _ = value.ToJSON(p.Params) // Params are plain values.
		}
		statesecret.Add(&stored, t)
	}
	return stored
}

// KindOf returns what a watch covers, in the form that the state Secret keeps.
func KindOf(watch program.Watch) statesecret.Kind {
	return statesecret.Kind{APIVersion: watch.APIVersion, Kind: watch.Kind, Namespace: watch.Namespace}
}

func restore(id mark.Workflow, stored statesecret.Trigger) (t *Trigger, err error) {
	watch := program.Watch{APIVersion: stored.APIVersion, Kind: stored.Kind.Kind, Namespace: stored.Namespace}
	t = newTrigger(watch, &program.Program{Namespace: id.Namespace, Name: id.Name})
	if t.Selector, err = labels.Parse(stored.Selector); err == nil && stored.Where != "" {
		params, _ := value.FromJSON(stored.Params)
		t.program.Params, _ = params.(map[string]any)
		t.Where, err = compile.Where(stored.Where, stored.Functions)
	}
	if err != nil {
		return nil, fmt.Errorf("a stored trigger of workflow %s: %w", id, err)
	}
	return t, nil
}

// Matches lists the objects that a stored trigger does not rule out.
func Matches(ctx context.Context, client *kube.Client, id mark.Workflow, stored statesecret.Trigger) ([]*kube.Object, error) {
	t, err := restore(id, stored)
	if err != nil {
		return nil, err
	}
	resource, err := client.Resolve(ctx, t.Watched)
	if err != nil {
		return nil, err
	}
	list, err := client.List(ctx, resource, t.Namespace, metav1.ListOptions{LabelSelector: stored.Selector})
	return slices.DeleteFunc(list.Objects, func(o *kube.Object) bool {
		return !t.mayMatch(o, &expression.Env{Now: time.Now, Secrets: &secret.Set{}})
	}), err
}

// MatchedBefore reports whether one of the triggers that were edited away would match an object. Where that cannot be
// told it says yes, since the object is then released and nothing is deleted.
func MatchedBefore(id mark.Workflow, retired []statesecret.Trigger, o *kube.Object, env *expression.Env) (bool, error) {
	for _, stored := range retired {
		t, err := restore(id, stored)
		if err != nil {
			return false, err
		}
		// A `where` that was written for another version of the kind may read other fields.
		if t.covers(o.Key) && (t.mayMatch(o, env) || t.Where != nil && t.Watched != o.Kind()) {
			return true, nil
		}
	}
	return false, nil
}
