package ownership

import (
	"context"
	"log/slog"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/secret"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
	"flowd.dev/flowd/engine/internal/runtime/hold"
	"flowd.dev/flowd/engine/internal/runtime/ownership/loopguard"
	"flowd.dev/flowd/engine/internal/runtime/warning"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

// Memory is what one subject's runs remember of each other. Losing it costs requests, never safety.
type Memory struct {
	// applied is keyed by UID, and events by name. Each run replaces both.
	applied map[string]appliedObject
	events  map[string]bool
	sequel  map[sequelKey]bool
	history runHistory
	// fields are those of other people's objects that are known to need no write.
	fields map[setterOf]settledFields
	// probed is the UID of the subject, once its orphan probe is in place.
	probed string
	// recorded is the basis that RecordBasis last dealt with.
	recorded mark.Basis
	// unpatchable means that the workflow turned out to lack the right to patch the subject.
	unpatchable bool
}

// LoopGuard finds the write loops of one subject. Its zero value is ready.
type LoopGuard = loopguard.Guard

// A Run says what a Session is for.
type Run struct {
	// Key is zero for a run with no subject.
	Key kube.Key
	// Subject is nil if there is none, or it is gone.
	Subject  *kube.Object
	Resource kube.Resource
	// Leaving means that the subject is being deleted or no longer matches.
	Leaving bool
	// Timer is the key of the timer, if the run is a tick. AfterEdit means that it is the first since an edit.
	Timer     string
	AfterEdit bool
	// Asker tells the brake whose requests these are, and how to wake the run.
	Asker hold.Asker
	// Journal is nil if nothing is stored for the subject.
	Journal *statesecret.Journal
	// Dispose goes with Journal. It takes a listed thing closer to being gone, and returns nil once it is.
	Dispose func(ctx context.Context, name string) error
	Reader  *cache.Reader
	Memory  *Memory
	Secrets *secret.Set
	// Guard is the subject's, and is shared by its reconciles and ticks.
	Guard *LoopGuard
}

// A Session puts the parts together for one run. It is not safe for concurrent use. The parts that are fields cost
// one allocation between them, and point at each other, so none may be copied.
type Session struct {
	Status     Status
	Finalizers Finalizers
	Probe      Probe
	Stamps     Stamps
	Elsewhere  Elsewhere
	Things     Things
	Brake      Brake
	Causes     Causes
	Loops      loopguard.Run

	workflow *Workflow
	memory   *Memory
	writes   int
	home     cluster
	clusters clusters
	events   events
	inputs   inputTracker
	applier  applier
	shares   shares
	sequel   sequel
	steps    stepCluster
}

// Begin starts a run. The caller ends it with End.
func (w *Workflow) Begin(run Run) *Session {
	s, config, memory := &Session{workflow: w, memory: run.Memory}, &w.config, run.Memory
	memory.history.begin(run.Subject)
	home, inventory, status := &s.home, &w.inventory, &s.Status
	s.home = cluster{
		view: viewOf(run, &w.api), id: &w.identity, cache: config.Cache, own: config.Own, preview: config.Preview,
		logger: config.Log, timer: run.Timer, loops: &s.Loops, status: status, inventory: inventory, missingFields: &w.missingFields,
		blocking: config.Blocking, writes: &s.writes, applied: appliedSet{earlier: memory.applied},
		listener: listener{config.Warnings, warning.Task{Subject: run.Asker.Subject, Timer: run.Timer}},
	}
	s.clusters = clusters{home: home, config: config}
	s.Loops = loopguard.Begin(run.Guard, &w.echoes, config.Now, run.Timer != "", &s.clusters)
	s.events = events{now: config.Now, home: home, earlier: memory.events}
	s.Status = Status{view: &home.view, writer: statusWriter{home}, merger: statusMerger{config.Now, run.Secrets}}
	s.Elsewhere = Elsewhere{status: status}
	var formerTimers []string
	if run.Journal != nil {
		s.Elsewhere.progress, formerTimers = run.Journal.Progress(), run.Journal.Progress().FormerKeys(run.Timer)
		status.resume(run.Journal)
	}
	s.inputs = inputTracker{history: &memory.history, view: &home.view, feedback: config.Feedback}
	s.Brake = Brake{keeper: config.Keeper, asker: run.Asker}
	s.Causes = Causes{
		home: home, inputs: &s.inputs, brake: &s.Brake, inventory: inventory,
		afterEdit: run.AfterEdit, askMisreads: config.Misreads, recorded: &memory.recorded,
	}
	s.Probe = Probe{home, &w.rights, &memory.probed}
	needs := cleanupNeeds{hasTeardown: config.HasTeardown, home: home, inventory: inventory, elsewhere: &s.Elsewhere, shares: &s.shares, things: &s.Things}
	patchRight := patchRight{&memory.unpatchable, &s.events}
	s.Finalizers = Finalizers{needs, status, &s.Probe, patchRight}
	s.Stamps = Stamps{home, status, inventory, &s.Brake, patchRight, s.Elsewhere.progress}
	effects := effects{&home.view, &s.Finalizers, status}
	s.applier = applier{home.id, inventory, &s.inputs, effects, &s.Elsewhere, &s.Stamps, &s.Causes, &s.Brake}
	s.shares = shares{
		progress: s.Elsewhere.progress, clusters: &s.clusters, events: &s.events, effects: effects, inputs: &s.inputs,
		settled: &memory.fields,
	}
	s.Things = Things{
		journal: run.Journal, home: home, history: &memory.history, effects: effects, events: &s.events, brake: &s.Brake,
		office: config.Office, dispose: run.Dispose,
	}
	s.steps = stepCluster{editor{effects, &s.inputs, &s.events, &s.shares, formerTimers}, &s.applier, home, &s.clusters, &s.sequel}
	s.sequel.earlier = memory.sequel
	return s
}

// ForSteps is the cluster as the interpreter and the steps see it.
func (s *Session) ForSteps() plugin.Session { return &s.steps }

// These give the parts that keep no state. Each is described at its type.

func (s *Session) CRDs() CRDs       { return CRDs{&s.home, &s.Brake, &s.workflow.api} }
func (s *Session) Pruner() Pruner   { return Pruner{s.remover(), &s.Causes, &s.memory.history} }
func (s *Session) Cleaner() Cleaner { return Cleaner{s.remover(), &s.Probe} }

func (s *Session) Kept() Kept {
	return Kept{&s.home, &s.workflow.inventory, &s.workflow.rights, &s.Finalizers}
}

func (s *Session) Restorer() Restorer {
	return Restorer{&s.home, &s.workflow.inventory, &s.Finalizers, &s.shares, s.Elsewhere.progress}
}

func (s *Session) remover() remover {
	return remover{&s.clusters, &s.workflow.inventory, &s.Elsewhere, &s.shares, &s.Things, &s.Brake, &s.events}
}

// Log writes a line about this run, with secrets masked. The details are pairs of name and text.
func (s *Session) Log(level slog.Level, message string, details ...string) {
	s.home.log(level, message, details...)
}

// Mask hides the text that the run has seen in Secrets.
func (s *Session) Mask(text string) string { return s.home.secrets.Mask(text) }

// Warn records a Warning event. With news, an event of the same text that the server has is counted up.
func (s *Session) Warn(ctx context.Context, reason, message string, news bool) {
	s.events.warn(ctx, reason, message, news)
}

// Subject is the subject as last read or written.
func (s *Session) Subject() *kube.Object { return s.home.subject.object }

// ChangedSubject reports whether the run has written to the subject.
func (s *Session) ChangedSubject() bool { return s.home.subject.changed() }

// Edited reports whether someone else has changed the subject since the last run.
func (s *Session) Edited() bool { return s.memory.history.subjectChanged == s.memory.history.run }

// Writes counts the writes that servers have accepted.
func (s *Session) Writes() int { return s.writes }

// ReadUnwatched reports whether the run has read something whose changes cannot wake it.
func (s *Session) ReadUnwatched() bool {
	for _, c := range s.clusters.remote {
		if c.readUnwatched {
			return true
		}
	}
	return s.home.readUnwatched
}

// StepsEnded is to be called between a reconcile's steps and the engine's own writes.
func (s *Session) StepsEnded() { s.inputs.stepsEnded(s.Status.changedBySteps()) }

// Provisional reports whether the run has changed the subject so that the next run may apply other objects.
func (s *Session) Provisional() bool { return s.inputs.provisional() }

// End leaves what the run learnt for the next one. A run that was cut short only adds to what was known.
func (s *Session) End(ending outcome.Kind) {
	memory, inventory, key := s.memory, &s.workflow.inventory, s.home.subject.key
	s.Things.noteWanted()
	applied, events := s.clusters.applied(), s.events.recorded
	if !s.Brake.complete {
		applied = overlay(memory.applied, applied)
	}
	if ending == outcome.Pending {
		events = overlay(memory.events, events)
	}
	memory.applied, memory.events = applied, events
	var again bool
	if memory.sequel, again = s.sequel.end(ending, s.Brake.complete); again {
		s.home.reader.Wake()
	}
	s.inputs.end(ending)
	s.Brake.withdraw(ending,
		func(uid string) bool { return applied[uid].run == memory.history.run },
		func(request hold.Request) bool { return inventory.has(key, request.Object, request.ID) })
	if s.Elsewhere.progress != nil {
		inventory.setElsewhere(key, s.Things.census(s.Elsewhere.census()))
	}
}

func overlay[K comparable, V any](base, top map[K]V) map[K]V {
	for key, v := range top {
		put(&base, key, v)
	}
	return base
}

// put sets a key of a map that may be nil.
func put[K comparable, V any](m *map[K]V, key K, v V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = v
}
