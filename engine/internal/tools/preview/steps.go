package preview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/secret"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/internal/spelling"
)

// An interceptor is the program.Preview of one workflow. A preview has one run at a time, so it needs no lock.
type interceptor struct {
	*preview
	workflow string
}

// A call is an outside call that the preview did not make, an object that `after` kept from being made, or an output
// that a teardown lacked.
type call struct {
	workflow string
	subject  kube.Key
	ordinal  int
	// id is empty if the step has none, and label never is.
	id, label string
	// needed means that the run cannot go on without the output.
	needed bool
	// early is the object, if after kept it from being made.
	early kube.Key
	// forgotten means that a teardown reads the step's output, and the files hold no memory of it.
	forgotten bool
}

func (c call) compare(other call) int {
	return cmp.Or(cmp.Compare(c.workflow, other.workflow), c.subject.CompareByKind(other.subject), cmp.Compare(c.ordinal, other.ordinal),
		c.early.CompareByKind(other.early))
}

func (i interceptor) Ticks(*program.Cron) bool { return i.Options.Ticks }

func (i interceptor) Recall(s *program.Step) any {
	inner, isGroup := s.Nested()
	if !isGroup {
		output, assumed := i.Assumed[s.ID]
		if !assumed && i.offline && s.Let == nil {
			i.calls[call{workflow: i.workflow, ordinal: s.Ordinal, id: s.ID, label: s.Label, forgotten: true}] = true
		}
		return output
	}
	outputs := map[string]any{}
	for _, child := range inner {
		if !child.TeardownReads {
			continue
		}
		if output := i.Recall(child); output != nil && child.For != nil {
			outputs[child.ID] = []any{output}
		} else if output != nil {
			outputs[child.ID] = output
		}
	}
	if len(outputs) == 0 {
		return nil
	}
	return outputs
}

func (i interceptor) Step(
	s *program.Step, host plugin.Host, cluster plugin.Remote, secrets *secret.Set, run func(plugin.Host) (any, error),
) (any, error) {
	// A run may come upon a secret, or make text from one, after its last step.
	i.secrets[secrets] = true
	remote := cluster != plugin.Remote{}
	if remote {
		// A run connects to a step's cluster just before the step runs, so the last connection is this cluster's.
		i.lastRemote.name = cmp.Or(i.lastRemote.name, cluster.String())
	}
	given, assumed := i.Assumed[s.ID]
	// A step that owns a thing is run all the same, or the thing would seem to be pruned.
	if assumed && s.Plugin.Definition.NewThing == nil {
		return given, nil
	}
	w := &recordingHost{Host: host, interceptor: i, step: s, remote: remote}
	output, err := run(w)
	switch {
	case assumed && !outcome.IsPending(err):
		return given, nil
	case w.unmade && !s.OutputRead:
		return nil, nil
	case !w.called && !w.unmade:
		return output, err
	}
	i.calls[call{i.workflow, kube.KeyOf(host.Self()), s.Ordinal, s.ID, s.Label, s.OutputRead, kube.Key{}, false}] = true
	if s.OutputRead {
		// Unlike a wait or a failure, this leaves the subject's status as it is.
		return nil, outcome.ErrCalling
	}
	return nil, nil
}

// A recordingHost wraps a step's host. It notes what the step applies, and keeps it from changing anything outside.
type recordingHost struct {
	plugin.Host
	interceptor    interceptor
	step           *program.Step
	remote, called bool
	// unmade means that the step would make a thing outside the cluster.
	unmade bool
}

var errNotCalled = errors.New("a preview does not make this call")

func (w *recordingHost) Outside(ctx context.Context, work plugin.Work) (any, error) {
	if w.interceptor.offline && !work.Lasting || work.Changes {
		w.called = true
		return nil, errNotCalled
	}
	return w.Host.Outside(ctx, work)
}

func (w *recordingHost) Apply(ctx context.Context, objects []plugin.Object, options plugin.ApplyOptions) ([]plugin.Object, error) {
	w.note(options.Initial, objects...)
	live, err := w.Host.Apply(ctx, objects, options)
	for n, o := range live {
		early := call{workflow: w.interceptor.workflow, subject: kube.KeyOf(w.Self()), ordinal: w.step.Ordinal}
		early.label, early.early = w.step.Label, kube.KeyOf(objects[n])
		// A later run may make it after all.
		if delete(w.interceptor.calls, early); o == nil {
			w.interceptor.calls[early] = true
		}
	}
	return live, err
}

func (w *recordingHost) Create(ctx context.Context, o plugin.Object) (plugin.Object, error) {
	w.note(nil, o)
	return w.Host.Create(ctx, o)
}

// CheckAssumed refuses an id that no step with `uses` has.
func CheckAssumed(programs []*program.Program, assumed map[string]any) error {
	var ids []string
	for _, p := range programs {
		for _, s := range program.AllSteps(p) {
			if s.Plugin != nil && s.ID != "" {
				ids = append(ids, s.ID)
			}
		}
	}
	slices.Sort(ids)
	for _, id := range slices.Sorted(maps.Keys(assumed)) {
		if slices.Contains(ids, id) {
			continue
		}
		err := fmt.Errorf("--assume: no step that uses a plugin has the id %q", id)
		if hint := spelling.Suggest(id, slices.Compact(ids)); hint != "" {
			err = fmt.Errorf("%w; %s", err, hint)
		}
		return err
	}
	return nil
}
