package interpreter

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"flowd.dev/flowd/engine/internal/data/capacity"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/secret"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube/compare"
	"flowd.dev/flowd/engine/internal/lang/compile"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/source"
	"flowd.dev/flowd/engine/internal/runtime/slowcall"
	"flowd.dev/flowd/engine/internal/store/progress"
	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/steps"
)

// A world is one subject with a cluster, a journal and a clock, all in memory. It is the Session and the Journal.
type world struct {
	plugin.Session
	t       *testing.T
	program *program.Program
	now     time.Time
	calls   *slowcall.Calls
	budget  *expression.Budget
	// self is nil once the subject is gone. draft is self with the run's changes to its status.
	self, draft plugin.Object
	objects     map[string]plugin.Object
	// trouble says, by name, what goes wrong with a test step or an object.
	trouble map[string]string
	// effects are those since the last summary.
	effects []string

	firing  *plugin.Firing
	cluster string
	writes  int
	status  []plugin.StatusChange

	progress *progress.Progress
	stored   []byte
	dirty    bool
	// The process dies at the event numbered dieAt. An event is a save or an effect, and is lost with the process.
	events, dieAt int
}

var (
	epoch   = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	errDead = outcome.Stale(errors.New("the process has died"))
)

func newWorld(t *testing.T, text string) *world {
	w := &world{
		t: t, now: epoch, stored: []byte("{}"), objects: map[string]plugin.Object{}, trouble: map[string]string{},
		calls: &slowcall.Calls{Pool: &slowcall.Pool{}, Wake: func() {}},
	}
	w.self = w.parse("{apiVersion: v1, kind: Widget, metadata: {namespace: shop, name: w, uid: u}, spec: {v: 1, items: [a, b]}}")
	w.load(text)
	return w
}

func (w *world) parse(text string) map[string]any {
	parsed, err := value.FromYAML(text)
	if err != nil {
		w.t.Fatal(err)
	}
	return parsed.(map[string]any)
}

// A test may write `do: NAME` for a testStep of that name, and leave the ${{ }} off a comparison in an if or after.
var (
	shortStep      = regexp.MustCompile(`do: ("[^"]*"|\w+)`)
	shortCondition = regexp.MustCompile(`(if|after): (\S+ == \w+)`)
)

// load compiles fields of a spec, after which "---" may begin the text of inner.yaml.
func (w *world) load(text string) {
	text = shortCondition.ReplaceAllString(text, `$1: "$${{ $2 }}"`)
	text = shortStep.ReplaceAllString(text, "uses: test.dev/do, with: {name: $1}")
	spec, inner, _ := strings.Cut(text, "---")
	triggers := "{watch: {apiVersion: example.com/v1, kind: Widget}}"
	if cron, ok := strings.CutPrefix(spec, "cron:"); ok {
		triggers, spec = triggers+", {id: c, cron:"+cron+"}", "steps: [{let: {a: 1}}]"
	}
	folder := w.t.TempDir()
	for name, text := range map[string]string{"inner.yaml": inner, "w.yaml": fmt.Sprintf(
		"{apiVersion: flowd.dev/v1alpha1, kind: Workflow, metadata: {name: w}, spec: {triggers: [%s], %s}}", triggers, spec,
	)} {
		if err := os.WriteFile(filepath.Join(folder, name), []byte(text), 0o600); err != nil {
			w.t.Fatal(err)
		}
	}
	from, err := source.Open(filepath.Join(folder, "w.yaml"), nil)
	if err != nil {
		w.t.Fatal(err)
	}
	programs, err := compile.Load(from, compile.Options{Steps: append(steps.Builtin(), step.Definition{
		Name: "test.dev/do", Doc: "Has an effect.", Output: "Its name.", New: func() step.Step { return &testStep{w: w} },
	})})
	if err != nil {
		w.t.Fatal(err)
	}
	w.program = programs[0]
}

// A testStep has one effect, unless the world has trouble for it. Its output is its name.
type testStep struct {
	Name string `json:"name" doc:"The effect."`
	Slow bool   `json:"slow" doc:"Have the effect on an outside service."`
	w    *world
}

func (s testStep) Run(ctx context.Context, call *step.Call) (any, error) {
	switch s.w.trouble[s.Name] {
	case "wait":
		return nil, step.Wait("Waits", s.Name+" waits")
	case "retry":
		return nil, errors.New(s.Name + " is down")
	case "fail":
		return nil, step.Terminal("Broken", errors.New(s.Name+" is broken"))
	case "panic":
		panic(s.Name)
	}
	name, err := step.Remember(call, func() (string, error) { return s.Name, nil })
	if err != nil {
		return nil, err
	}
	if call.Foresee(name); s.Slow {
		return step.Outside(ctx, call, step.Work[string]{Request: name, Changes: true, Do: func(context.Context) (string, error) {
			if name == "panic" {
				panic(name)
			}
			return "answer to " + name, nil
		}})
	}
	return name, call.Emit(ctx, step.Event{Type: "Normal", Reason: "Test", Message: name})
}

func (w *world) dies() bool {
	w.events++
	return w.dieAt > 0 && w.events >= w.dieAt
}

func (w *world) effect(ctx context.Context, name string) error {
	if err := w.BeforeEffect(ctx); err != nil {
		return err
	}
	if w.dies() {
		return errDead
	}
	w.effects, w.writes = append(w.effects, name+w.cluster), w.writes+1
	return nil
}

func (w *world) BeforeEffect(ctx context.Context) error {
	if w.firing == nil {
		return nil
	}
	return w.firing.BeforeEffect(ctx)
}

func (w *world) Self() plugin.Object         { return w.draft }
func (w *world) Enter(firing *plugin.Firing) { w.firing = firing }
func (w *world) At(plugin.Reading)           { w.cluster = "" }
func (w *world) Heard(string, any)           {}
func (w *world) Writes() int                 { return w.writes }
func (w *world) Kept(plugin.Object) bool     { return false }

func (w *world) In(_ context.Context, remote plugin.Remote) (plugin.Session, error) {
	w.cluster = "@" + remote.Namespace + "/" + remote.Name
	return w, nil
}

func (w *world) Emit(ctx context.Context, event plugin.Event) error {
	return w.effect(ctx, event.Message)
}

func (w *world) Read(_ context.Context, q plugin.Query) ([]plugin.Object, error) {
	if o := w.objects[q.Name]; o != nil {
		return []plugin.Object{o}, nil
	}
	return nil, nil
}

func (w *world) Apply(ctx context.Context, objects []plugin.Object, how plugin.ApplyOptions) (live []plugin.Object, refusal error) {
	live = make([]plugin.Object, len(objects))
	for i, o := range objects {
		switch name := value.String(o, "metadata", "name"); {
		case w.trouble[name] != "":
			refusal = &outcome.Refusal{Err: errors.New(name + " is refused")}
		case how.NotYet:
			live[i] = w.objects[name]
		default:
			if err := w.effect(ctx, "apply-"+name); err != nil {
				return live, err
			}
			live[i] = compare.Patched(o, map[string]any{"metadata": map[string]any{"namespace": "shop"}})
			w.objects[name] = live[i]
		}
	}
	return live, refusal
}

func (w *world) Delete(ctx context.Context, target plugin.Object) (bool, error) {
	name := value.String(target, "metadata", "name")
	delete(w.objects, name)
	return true, w.effect(ctx, "delete-"+name)
}

func (w *world) Patch(ctx context.Context, _ plugin.Object, patch map[string]any) (plugin.Object, error) {
	if err := w.effect(ctx, "patch"); err != nil {
		return nil, err
	}
	w.self, w.draft = compare.Patched(w.self, patch), compare.Patched(w.draft, patch)
	return w.draft, nil
}

func (w *world) SetStatus(_ context.Context, _ plugin.Object, change plugin.StatusChange) error {
	w.draft, w.status = compare.Patched(w.draft, map[string]any{"status": change.Fields}), append(w.status, change)
	return nil
}

func (w *world) StageStatus() {
	w.progress.Status = nil
	for _, change := range w.status {
		w.progress.Status = append(w.progress.Status, progress.EncodeStatus(change))
	}
}

func (w *world) Progress() *progress.Progress { return w.progress }
func (w *world) Touch()                       { w.dirty = true }
func (w *world) StoredSize() int              { return len(w.stored) }

func (w *world) Size() (stored, expanded int) {
	text, _ := json.Marshal(w.progress)
	return len(text), len(text)
}

func (w *world) Checkpoint(context.Context) (err error) {
	if !w.dirty {
		return nil
	}
	if w.dies() {
		return errDead
	}
	w.stored, err = json.Marshal(w.progress)
	w.dirty = false
	return err
}

// run does around a run what the controller does. Only what was stored is carried over from the last.
func (w *world) run(interpret func(Setting) Result) Result {
	w.progress, w.draft, w.status = &progress.Progress{}, w.self, nil
	if err := json.Unmarshal(w.stored, w.progress); err != nil {
		w.t.Fatal(err)
	}
	for _, stored := range w.progress.Status {
		_ = w.SetStatus(w.t.Context(), nil, progress.DecodeStatus(stored))
	}
	FollowCronEdits(w.progress, w.program.Crons)
	result := interpret(Setting{
		Program: w.program, Crons: w.program.Crons, Session: w, Journal: w, Calls: w.calls,
		Env: &expression.Env{Now: func() time.Time { return w.now }, Secrets: &secret.Set{}, Budget: w.budget},
	})
	for range 2 {
		// The status is stored, then written, and then it is stored that it has been.
		w.StageStatus()
		if w.Touch(); w.Checkpoint(w.t.Context()) == nil {
			w.self, w.status = w.draft, nil
		}
	}
	if w.calls.Pool.Wait(); result.Kind != outcome.Pending {
		w.calls.EndRun()
	}
	return result
}

func (w *world) steps(part Part) Result {
	return w.run(func(s Setting) Result { return Steps(w.t.Context(), s, part) })
}

// tick checks the timers and runs each tick that has begun. It gives the result of the last of those runs.
func (w *world) tick() Result {
	result := w.run(func(s Setting) Result { return Timers(w.t.Context(), s) })
	for _, key := range w.progress.Ticking() {
		result = w.run(func(s Setting) Result { return Tick(w.t.Context(), s, key) })
	}
	result.Proven = false // Only a reconcile prunes.
	return result
}

// summary gives the effects since the last summary, and then how the run ended.
func (w *world) summary(result Result) string {
	parts := []string{[]string{"finished", "waiting", "terminal", "retry", "pending"}[result.Kind]}
	add := func(present bool, text string) {
		if present {
			parts = append(parts, text)
		}
	}
	add(result.Reason != "", result.Reason)
	add(result.Err != nil, fmt.Sprintf("(%v)", result.Err))
	add(result.Proven, "proven")
	add(result.Retry && result.Kind != outcome.Retry, "retried")
	add(result.Passed.Err != nil, fmt.Sprintf("passed(%v)", result.Passed.Err))
	for _, e := range result.Noticed {
		add(true, fmt.Sprintf("noticed(%v)", e.Err))
	}
	add(!result.WakeAt.IsZero(), "wake "+result.WakeAt.Sub(w.now).String())
	text := strings.Join(slices.Concat(w.effects, []string{"=>"}, parts), " ")
	w.effects = nil
	return text
}

// A story is a workflow, perhaps an edit of it, and a script. Each line of the script has commands, a colon, and the
// summary of the run that the last command makes. In a summary, * stands for any text.
type story struct{ name, workflow, edited, script string }

func tell(t *testing.T, stories []story) {
	for _, s := range stories {
		t.Run(s.name, func(t *testing.T) {
			w := newWorld(t, s.workflow)
			for line := range strings.Lines(strings.TrimSpace(s.script)) {
				commands, want, _ := strings.Cut(strings.TrimSpace(line), ": ")
				var result Result
				for command := range strings.SplitSeq(commands, ", ") {
					result = w.do(command, s.edited)
				}
				pattern := "(?s)^" + strings.ReplaceAll(regexp.QuoteMeta(want), `\*`, ".*") + "$"
				if got := w.summary(result); !regexp.MustCompile(pattern).MatchString(got) {
					t.Fatalf("%s:\n got %s\nwant %s", commands, got, want)
				}
			}
		})
	}
}

func (w *world) do(command, edited string) Result {
	switch verb, arg, _ := strings.Cut(command, " "); verb {
	case "run", "paused", "teardown", "gone":
		if verb == "gone" {
			w.self = nil
		}
		return w.steps(map[string]Part{"run": Reconcile, "paused": Paused, "teardown": Teardown, "gone": Gone}[verb])
	case "tick":
		return w.tick()
	case "last-failure":
		return Result{Ending: LastFailure(w.progress)}
	case "trigger":
		w.run(func(Setting) Result { w.progress.Request(arg, progress.Choice{}); return Result{} })
	case "wait", "retry", "fail", "panic", "refuse":
		w.trouble[arg] = verb
	case "mend":
		delete(w.trouble, arg)
	case "spec":
		w.self = compare.Patched(w.self, w.parse("spec: {"+strings.Replace(arg, "=", ": ", 1)+"}"))
	case "create":
		w.objects[arg] = w.parse("{apiVersion: v1, kind: ConfigMap, metadata: {namespace: shop, name: " + arg + "}}")
	case "remove":
		delete(w.objects, arg)
	case "edit":
		w.load(edited)
	case "restart":
		w.calls = &slowcall.Calls{Pool: &slowcall.Pool{}, Wake: func() {}}
	case "downgrade":
		w.stored = asReleased(w.t, w.stored)
	case "crowd":
		ctx, interrupt := context.WithCancel(w.t.Context())
		w.budget = &expression.Budget{Claim: capacity.NewPool(1<<30, 1).Share("tenant", "w").Begin(ctx, 0)}
		interrupt()
	case "cramp":
		// One run may have about 2.6 MiB.
		w.budget = &expression.Budget{Claim: capacity.NewPool(10<<20, 1).Share("tenant", "w").Begin(w.t.Context(), 0)}
	case "calm":
		w.budget = nil
	case "shrink":
		w.budget = &expression.Budget{Shrink: 10_000}
	default:
		passed, err := time.ParseDuration(command)
		if err != nil {
			w.t.Fatalf("unknown command %q", command)
		}
		w.now = w.now.Add(passed)
	}
	return Result{}
}
