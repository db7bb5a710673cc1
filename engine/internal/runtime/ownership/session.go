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
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// Memory is what one subject's runs remember of each other. Losing it costs requests, never safety.
type Memory struct {
	// applied is keyed by UID, and events by name. Each run replaces both.
	applied map[string]appliedObject
	events  map[string]bool
	history runHistory
	// probed is the UID of the subject, once its orphan probe is in place.
	probed string
	// recorded is the basis that RecordBasis last dealt with.
	recorded mark.Basis
	// unpatchable means that the workflow turned out to lack the right to patch the subject.
	unpatchable bool
}

// LoopGuard finds the write loops of one subject. Its zero value is ready.
type LoopGuard = loopguard.Guard

// A Journal holds a subject's progress, and stores it when told to.
type Journal interface {
	Progress() *progress.Progress
	statusStore
}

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
	Journal Journal
	Reader  *cache.Reader
	Memory  *Memory
	Secrets *secret.Set
	// Guard is the subject's, and is shared by its reconciles and ticks.
	Guard *LoopGuard
}

// A Session puts the parts together for one run. It is not safe for concurrent use. The parts that are fields cost
// one allocation between them; those that keep no state are made when they are asked for.
type Session struct {
	workflow *Workflow
	memory   *Memory

	home       cluster
	clusters   clusters
	loops      loopguard.Run
	events     events
	status     Status
	elsewhere  Elsewhere
	inputs     inputTracker
	brake      Brake
	causes     Causes
	probe      Probe
	finalizers Finalizers
	stamps     Stamps
	applier    applier
	steps      stepCluster
}

// Begin starts a run. The caller ends it with End.
func (w *Workflow) Begin(run Run) *Session {
	s, config, memory := &Session{workflow: w, memory: run.Memory}, &w.config, run.Memory
	memory.history.begin(run.Subject)
	home, id, inventory, preview := &s.home, &w.id, &w.inventory, config.Preview
	subject := &home.subject
	*subject = subjectOf(run)
	home.open(clusterConfig{
		cache: config.Cache, own: config.Own, reader: run.Reader, manager: id.manager, preview: preview,
		log: logger{config.Log, subject, run.Timer, run.Secrets}, loops: &s.loops, status: &s.status,
		applied: memory.applied, missingFields: &w.missingFields,
	})
	s.loops = loopguard.Begin(run.Guard, config.Now, run.Timer != "", &s.clusters)
	s.events = events{id: id, resource: config.Resource, now: config.Now, home: home, earlier: memory.events}
	s.status = Status{
		view: &home.view, step: &home.step, writer: &home.statusWriter, merger: statusMerger{config.Now, run.Secrets},
	}
	s.elsewhere = Elsewhere{id: id, status: &s.status}
	if run.Journal != nil {
		s.elsewhere.progress = run.Journal.Progress()
		s.status.resume(run.Journal)
	}
	s.inputs = inputTracker{history: &memory.history, subject: subject, secrets: run.Secrets, feedback: config.Feedback}
	s.clusters = clusters{home: home, status: &s.status, dial: config.Dial, wrap: config.WrapRemote}
	s.brake = Brake{keeper: config.Keeper, asker: run.Asker, timer: run.Timer}
	s.causes = Causes{
		home: home, inputs: &s.inputs, brake: &s.brake, inventory: inventory, state: config.State, preview: preview,
		afterEdit: run.AfterEdit, askMisreads: config.Misreads, recorded: &memory.recorded,
	}
	s.probe = Probe{id, subject, &w.rights, &home.log, &memory.probed, preview}
	patchRight := patchRight{&memory.unpatchable, &s.events}
	s.finalizers = Finalizers{id, home, &s.status, &s.probe, patchRight, cleanupNeeds{
		hasTeardown: config.HasTeardown, home: home, inventory: inventory, elsewhere: &s.elsewhere,
	}}
	s.stamps = Stamps{id, home, &s.status, inventory, &s.brake, patchRight, preview}
	effects := effects{&home.step, &s.finalizers, &s.status}
	s.applier = applier{
		id: id, inventory: inventory, inputs: &s.inputs, effects: effects, finalizers: &s.finalizers,
		elsewhere: &s.elsewhere, stamps: &s.stamps, causes: &s.causes, brake: &s.brake, preview: preview,
	}
	s.steps = stepCluster{
		in: home, clusters: &s.clusters, blocking: config.Blocking, reader: objectReader{&s.status, &s.inputs},
		applier: &s.applier, editor: editor{id, effects, &s.status, &s.inputs, &s.events, run.Timer},
		effects: effects, status: &s.status, finalizers: &s.finalizers, events: &s.events, inputs: &s.inputs,
	}
	return s
}

// ForSteps is the cluster as the interpreter and the steps see it.
func (s *Session) ForSteps() plugin.Session { return &s.steps }

// These give the parts that the controller calls, each of which is described at its type.

func (s *Session) Status() *Status         { return &s.status }
func (s *Session) Finalizers() *Finalizers { return &s.finalizers }
func (s *Session) Probe() *Probe           { return &s.probe }
func (s *Session) Stamps() *Stamps         { return &s.stamps }
func (s *Session) Elsewhere() *Elsewhere   { return &s.elsewhere }
func (s *Session) Brake() *Brake           { return &s.brake }
func (s *Session) Causes() *Causes         { return &s.causes }
func (s *Session) Loops() *loopguard.Run   { return &s.loops }
func (s *Session) CRDs() CRDs              { return CRDs{&s.home, &s.brake} }
func (s *Session) Pruner() Pruner          { return Pruner{s.remover(), &s.causes, &s.memory.history} }
func (s *Session) Cleaner() Cleaner        { return Cleaner{s.remover(), &s.probe} }

func (s *Session) Kept() Kept {
	return Kept{&s.home, &s.workflow.inventory, &s.workflow.rights, &s.finalizers, s.workflow.config.Preview}
}

func (s *Session) Restorer() Restorer {
	return Restorer{&s.workflow.id, &s.home, &s.workflow.inventory, &s.finalizers, s.elsewhere.progress}
}

func (s *Session) remover() remover {
	return remover{&s.clusters, &s.workflow.inventory, &s.elsewhere, &s.brake, &s.events, s.workflow.config.Preview}
}

// Log writes a line about this run, with secrets masked. The details are pairs of name and text.
func (s *Session) Log(level slog.Level, message string, details ...string) {
	s.home.log.print(level, message, details...)
}

// Mask hides the text that the run has seen in Secrets.
func (s *Session) Mask(text string) string { return s.home.view.secrets.Mask(text) }

// Warn records a Warning event. With news, an event of the same text that the server has is counted up.
func (s *Session) Warn(ctx context.Context, reason, message string, news bool) {
	s.events.warn(ctx, reason, message, news)
}

// Subject is the subject as last read or written.
func (s *Session) Subject() *kube.Object { return s.home.subject.object }

// ChangedSubject reports whether the run has written to the subject.
func (s *Session) ChangedSubject() bool { return s.home.subject.changed() }

// Writes counts the writes that servers have accepted.
func (s *Session) Writes() int { return s.clusters.writes() }

// StepsEnded is to be called between a reconcile's steps and the engine's own writes.
func (s *Session) StepsEnded() { s.inputs.stepsEnded(s.status.changedBySteps()) }

// Provisional reports whether the run has changed the subject so that the next run may apply other objects.
func (s *Session) Provisional() bool { return s.inputs.provisional() }

// End leaves what the run learnt for the next one. A run that was cut short only adds to what was known.
func (s *Session) End(ending outcome.Kind) {
	memory, inventory, key := s.memory, &s.workflow.inventory, s.home.subject.key
	applied, events := s.clusters.applied(), s.events.recorded
	if !s.brake.complete {
		applied = overlay(memory.applied, applied)
	}
	if ending == outcome.Pending {
		events = overlay(memory.events, events)
	}
	memory.applied, memory.events = applied, events
	s.inputs.end(ending)
	s.brake.withdraw(ending,
		func(uid string) bool { return applied[uid].run == memory.history.run },
		func(request hold.Request) bool { return inventory.has(key, request.Object, request.ID) })
	if s.elsewhere.progress != nil {
		inventory.setElsewhere(key, s.elsewhere.census())
	}
}

func overlay[V any](base, top map[string]V) map[string]V {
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
