package ownership

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"
	"time"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/compare"
)

func objectFrom(t *testing.T, text string) *kube.Object {
	t.Helper()
	content, err := value.FromYAML(text)
	if err != nil {
		t.Fatal(err)
	}
	return kube.NewObject(content.(map[string]any))
}

// A statusRig is the store and the server of a Status. It logs what they are asked to do.
type statusRig struct {
	*Status
	staged, stored []plugin.StatusChange
	// saveError is the answer to every save, and refusals are the answers to the next writes.
	saveError error
	refusals  []error
	log       []string
}

func (r *statusRig) UnwrittenStatus() []plugin.StatusChange           { return r.staged }
func (r *statusRig) SetUnwrittenStatus(changes []plugin.StatusChange) { r.staged = changes }

func (r *statusRig) Save(context.Context) error {
	if r.saveError == nil && len(r.staged) != len(r.stored) {
		r.stored, r.log = r.staged, append(r.log, fmt.Sprint("store ", len(r.staged)))
	}
	return r.saveError
}

func (r *statusRig) write(_ context.Context, _ kube.Resource, live *kube.Object, status map[string]any, _ hook) (err error) {
	fields := strings.Join(slices.Sorted(maps.Keys(compare.Difference(statusOf(live.Content()), status))), "+")
	switch {
	case fields == "":
	case len(r.refusals) > 0:
		err, r.refusals, r.log = r.refusals[0], r.refusals[1:], append(r.log, "refuse "+fields)
	default:
		r.log = append(r.log, "write "+fields)
		r.view.see(kube.NewObject(compare.Patched(live.Content(), map[string]any{"status": status})))
	}
	return err
}

func fieldChange(name string) plugin.StatusChange {
	return plugin.StatusChange{Fields: map[string]any{name: true}}
}

func TestStatus(t *testing.T) {
	outage, invalid := errors.New("outage"), outcome.Terminalf("invalid")
	for _, c := range []struct {
		name string
		rig  statusRig
		// do has a command for each word. A word that is none sets that field, in a firing if it ends in "!".
		do, want string
	}{
		{name: "a reconcile's changes are written together, and never stored", do: "a b finish", want: "write a+b+conditions"},
		{name: "a firing's change is stored until it is written", do: "a! tick", want: "store 1, write a, store 0"},
		{name: "and so is what came before it", do: "a b! c flush", want: "store 2, write a+b+c"},
		{name: "nothing is written that could not be stored", rig: statusRig{saveError: outage}, do: "a! flush", want: "outage"},
		{
			name: "a stored change is taken up", rig: statusRig{stored: []plugin.StatusChange{fieldChange("a")}},
			do: "finish", want: "write a+conditions, store 0",
		},
		{
			name: "after a refusal the condition goes alone, and the change stays stored", rig: statusRig{refusals: []error{outage}},
			do: "a! finish", want: "store 1, refuse a+conditions, write conditions, outage",
		},
		{
			name: "a conflict leaves all to the next run", rig: statusRig{refusals: []error{outcome.Stale(outage)}},
			do: "a! finish", want: "store 1, refuse a+conditions, outage",
		},
		{
			name: "a change that can never be written is dropped", rig: statusRig{refusals: []error{invalid}},
			do: "a! tick flush", want: "store 1, refuse a, store 0, invalid",
		},
		{name: "a write of the engine's keeps the changes", do: "a rebase flush", want: "write a"},
		{
			name: "so does a step's, in a finally that could not write them", rig: statusRig{refusals: []error{outage}},
			do: "a! finally patch tick", want: "store 1, refuse a, write a, store 0",
		},
		{
			name: "a finally goes on from a change that can never be written, and reports it", rig: statusRig{refusals: []error{invalid}},
			do: "a! finally dropped dropped", want: "store 1, refuse a, invalid",
		},
		{name: "a deleted subject gets no write", do: "a! delete tick", want: ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			const text = "{apiVersion: example.com/v1, kind: Widget, metadata: {name: w, uid: u}}"
			object, r, ctx := objectFrom(t, text), &c.rig, t.Context()
			view := viewOf(Run{Key: object.Key, Subject: object}, &ownAPI{})
			r.Status = &Status{view: &view, writer: r, merger: statusMerger{now: time.Now}}
			r.staged = r.stored
			r.resume(r)
			for word := range strings.FieldsSeq(c.do) {
				var writing, saving error
				switch field, fired := strings.CutSuffix(word, "!"); word {
				case "flush":
					writing = r.Flush(ctx)
				case "tick":
					writing, saving = r.FinishFiring(ctx)
				case "finish":
					writing, saving = r.Finish(ctx, func(error) map[string]any { return map[string]any{"type": "Ready"} })
				case "rebase":
					r.rebase(objectFrom(t, text))
				case "patch":
					r.view.see(objectFrom(t, text))
				case "finally":
					r.flushInFinally(ctx)
				case "dropped":
					writing = r.Dropped()
				case "delete":
					r.view.subject.deleted = true
				default:
					if fired {
						r.view.firing = &plugin.Firing{}
					}
					r.set(fieldChange(field))
					if r.view.firing = nil; statusOf(r.self())[field] != true {
						t.Errorf("steps do not see %s", field)
					}
				}
				if err := cmp.Or(writing, saving); err != nil {
					r.log = append(r.log, err.Error())
				}
			}
			if got := strings.Join(r.log, ", "); got != c.want {
				t.Errorf("got %q, want %q", got, c.want)
			}
		})
	}
}
