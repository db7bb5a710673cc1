package controller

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
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

// storedTriggers are the program's triggers that have subjects, as the state keeps them.
func storedTriggers(p *program.Program) []statesecret.Trigger {
	var stored []statesecret.Trigger
	for _, watch := range p.Watches {
		if watch.Coalesce {
			continue
		}
		t := statesecret.Trigger{Kind: statesecret.Kind{APIVersion: watch.APIVersion, Kind: watch.Kind, Namespace: watch.Namespace}, Selector: watch.Selector.String()}
		if watch.Where != nil {
			t.Where = watch.Where.Source()
			t.Params, _ = value.ToJSON(p.Params) // Params are plain values.
		}
		statesecret.Add(&stored, t)
	}
	return stored
}

func restoreTrigger(id mark.Workflow, stored statesecret.Trigger) (t *trigger, err error) {
	watch := program.Watch{APIVersion: stored.APIVersion, Kind: stored.Kind.Kind, Namespace: stored.Namespace}
	then := &program.Program{Namespace: id.Namespace, Name: id.Name}
	if watch.Selector, err = labels.Parse(stored.Selector); err == nil && stored.Where != "" {
		params, _ := value.FromJSON(stored.Params)
		then.Params, _ = params.(map[string]any)
		watch.Where, err = template.ParseCondition(stored.Where, []string{"self", "params", "workflow"})
	}
	if err != nil {
		return nil, fmt.Errorf("a stored trigger of workflow %s: %w", id, err)
	}
	return newTrigger(watch, then), nil
}

// Matches lists the objects that a stored trigger does not rule out.
func Matches(ctx context.Context, client *kube.Client, id mark.Workflow, stored statesecret.Trigger) (found []*kube.Object, err error) {
	t, err := restoreTrigger(id, stored)
	if err != nil {
		return nil, err
	}
	resource, err := client.Resolve(ctx, t.kind)
	if err != nil {
		return nil, err
	}
	list, err := client.List(ctx, resource, t.Namespace, metav1.ListOptions{LabelSelector: stored.Selector})
	if err != nil {
		return nil, err
	}
	for _, o := range list.Objects {
		if matches, err := t.matches(o, &expression.Env{Now: time.Now, Secrets: &secret.Set{}}); matches || err != nil {
			found = append(found, o)
		}
	}
	return found, nil
}

// fellOutByEdit tells an object that the workflow left from one that left the workflow.
// Where that cannot be told it says yes, since then nothing is deleted.
func (p pass) fellOutByEdit(o *kube.Object) (bool, error) {
	if p.subject.uid == o.UID {
		return false, nil
	}
	if p.amnesiac || !slices.ContainsFunc(p.triggers, func(t *trigger) bool { return t.covers(o.Key) }) {
		return true, nil
	}
	for _, stored := range p.state.Record().Retired {
		t, err := restoreTrigger(p.id, stored)
		if err != nil {
			return false, err
		}
		if !t.covers(o.Key) {
			continue
		}
		if matches, err := t.matches(o, p.env); matches || err != nil || t.Where != nil && t.kind != o.Kind() {
			return true, nil
		}
	}
	return false, nil
}
