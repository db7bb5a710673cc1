package ownership

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/secret"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
	"flowd.dev/flowd/engine/internal/runtime/hold"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// Memory is what one subject's runs remember of each other. Losing it costs requests, never safety.
type Memory struct {
	learnt
	trail trail
	// probed is the UID of the subject, once its orphan probe is in place, and recorded the basis that is stored.
	probed   string
	recorded mark.Basis
	// unpatchable means that the workflow turned out to lack the right to patch the subject.
	unpatchable bool
}

// learnt is what each run states afresh.
type learnt struct {
	// applied is keyed by UID.
	applied map[string]appliedObject
	events  map[string]bool
}

type appliedObject struct {
	// run is the last to apply it, and step and position its place there.
	run            uint32
	step, position int
	// created means that one of these runs made it.
	created bool
	// version is one that was seen to be free of drift.
	version string
	// values is the hash of a Secret's values, as they were applied to give that version.
	values string
}

// A Run says what a Session is for.
type Run struct {
	// Key is zero for a run with no subject.
	Key kube.Key
	// Subject is nil if there is none, or it is gone.
	Subject  *kube.Object
	Resource kube.Resource
	// Owner is whose the applied objects are. It defaults to Subject.
	Owner mark.Subject
	// Leaving means that the subject is being deleted or no longer matches.
	Leaving bool
	// Timer is the key of the timer whose tick this is, if any, for the log.
	Timer string
	// AfterEdit means that this is its timer's first tick since the workflow was edited.
	AfterEdit bool
	// Asker is who the run is to the brake.
	Asker hold.Asker
	// Progress is the subject's, and StoreOwed stores it with these status changes in it. Both may be nil.
	Journal   Journal
	Progress  *progress.Progress
	StoreOwed func(context.Context, []plugin.StatusChange) error
	Reader    *cache.Reader
	Memory    *Memory
	Secrets   *secret.Set
	// Guard is the subject's, and is shared by its reconciles and ticks.
	Guard *LoopGuard
}

// A Session is the cluster as one run sees it. It is not safe for concurrent use.
type Session struct {
	*Workflow
	// run.Subject is kept at the version of the last own write.
	run   Run
	first *kube.Object
	// self is the subject's content with the status that is yet to be written.
	self plugin.Object
	// selfDeleted means that a step deleted the subject, so there is nothing left to write to.
	selfDeleted bool
	// seen makes reads repeatable, so that a write is guarded by the version that the run first acted on.
	seen map[kube.Key]*kube.Object
	// named are the objects that the run applied or tried to.
	named   map[kube.Key]bool
	applies int
	// loading means that an apply is waiting for its kind's watch. Later ones wait too, so as to keep their order.
	loading    bool
	remembered learnt
	writes     int
	// read is what the steps have read, and stepped means that a reconcile's steps have ended.
	read    runReads
	stepped bool
	// asked are the IDs of the run's open requests to the brake. judged means that there can be no others.
	asked  map[string]bool
	judged bool
	// These are filled in on first use.
	hasDelicate, misreads *bool
	bases                 []mark.Basis
	search                *keptSearch
	// shelters holds, by the UID of an object, a kept one that it owns.
	shelters map[string]kube.Key
	// unstoredElsewhere means that the list of objects in other clusters has changed since it was stored.
	unstoredElsewhere bool
	// triedWrite and firstWrite are for the guard.
	triedWrite bool
	firstWrite *firstWrite

	// firing is nil unless the step at hand is in a tick or once. fired holds the ID of the one that applied each object.
	firing *plugin.Firing
	fired  map[kube.Key]string
	// owed are the changes in self's status that such steps made. They are stored until they have been written.
	owed []plugin.StatusChange
	// unowed are the changes since then, which the next reconcile would make again.
	unowed    []plugin.StatusChange
	discarded bool

	// far are the run's sessions in other clusters, by their credentials. Each has this one as its home.
	far  map[string]*Session
	home *Session
	// farName is the Secret that names the cluster, if it is another.
	farName string
	remote  plugin.Remote
}

// Begin starts a run. The caller ends it with End.
func (w *Workflow) Begin(run Run) *Session {
	run.Memory.trail.begin(run.Subject)
	if run.Journal == nil {
		return w.session(run)
	}
	run.Progress, run.Owner = run.Journal.Progress(), run.Journal.Progress().Subject
	run.StoreOwed = func(ctx context.Context, changes []plugin.StatusChange) error {
		run.Journal.SetUnwrittenStatus(changes)
		return run.Journal.Save(ctx)
	}
	s := w.session(run)
	s.Owe(context.Background(), run.Journal.UnwrittenStatus())
	return s
}

func (w *Workflow) session(run Run) *Session {
	s := &Session{Workflow: w, run: run, first: run.Subject, seen: map[kube.Key]*kube.Object{}, named: map[kube.Key]bool{}}
	if run.Subject != nil {
		s.run.Owner = mark.SubjectOf(run.Subject)
		s.see(run.Subject)
	}
	return s
}

// End leaves what the run learnt for the next one. A run that was cut short only adds to that.
func (s *Session) End(ending outcome.Kind) {
	for _, far := range s.far {
		s.remembered.applied = overlay(s.remembered.applied, far.remembered.applied)
	}
	if !s.judged {
		s.remembered.applied = overlay(s.run.Memory.applied, s.remembered.applied)
	}
	if ending == outcome.Pending {
		s.remembered.events = overlay(s.run.Memory.events, s.remembered.events)
	}
	s.run.Memory.learnt = s.remembered
	t := &s.run.Memory.trail
	if s.run.Subject != nil {
		t.version = s.run.Subject.Version
	}
	if s.stepped && ending != outcome.Pending && t.wroteSelf != t.run {
		if t.atRest = cmp.Or(t.atRest, t.run); t.pruned == t.run {
			t.calm = t.run
		}
	}
	t.forgetAnswers(s.read.answers)
	s.withdraw(ending)
	if s.run.Progress != nil {
		s.inventory.setElsewhere(s.run.Key, s.census())
	}
}

func overlay[V any](base, top map[string]V) map[string]V {
	for key, v := range top {
		put(&base, key, v)
	}
	return base
}

func put[K comparable, V any](m *map[K]V, key K, v V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = v
}

// Self implements plugin.Cluster.
func (s *Session) Self() plugin.Object { return s.self }

// Subject is the subject as last read or written.
func (s *Session) Subject() *kube.Object { return s.run.Subject }

// ChangedSubject reports whether the run has written to the subject.
func (s *Session) ChangedSubject() bool { return s.run.Subject != s.first }

func (s *Session) isSelf(key kube.Key) bool { return s.run.Subject != nil && key == s.run.Key }

// see makes this the version of an object that the rest of the run works with.
func (s *Session) see(o *kube.Object) {
	s.run.Secrets.AddObject(o.Content())
	s.seen[o.Key] = o
	if s.isSelf(o.Key) && o.APIVersion == s.run.Subject.APIVersion {
		s.run.Subject, s.self = o, mark.Unstamped(o)
	}
}

// Read implements plugin.Cluster.
func (s *Session) Read(_ context.Context, q plugin.Query) ([]plugin.Object, error) {
	resource, err := s.run.Reader.Resource(schema.FromAPIVersionAndKind(q.APIVersion, q.Kind))
	if err != nil {
		return nil, err
	}
	query := cache.Query{Resource: resource, Name: q.Name, Selector: q.Selector}
	if query.Selector == nil {
		query.Selector = labels.Everything()
	}
	if resource.Namespaced && !q.AllNamespaces {
		if query.Namespace = s.orOwnNamespace(q.Namespace); query.Namespace == "" {
			return nil, outcome.Terminalf("%s is namespaced and self has no namespace: give namespace or allNamespaces", q.Kind)
		}
	}
	found, err := s.run.Reader.Read(query)
	if err == nil {
		s.noteRead(brake.Change{APIVersion: q.APIVersion, Kind: q.Kind, Namespace: query.Namespace, Name: q.Name}, query.Selector, found...)
	}
	contents := make([]plugin.Object, len(found))
	for i, o := range found {
		earlier := s.seen[o.Key]
		switch {
		case earlier == nil || earlier.APIVersion != q.APIVersion:
			s.run.Secrets.AddObject(o.Content())
			s.seen[o.Key], contents[i] = o, mark.Unstamped(o)
		case earlier == s.run.Subject:
			contents[i] = s.self
		default:
			contents[i] = mark.Unstamped(earlier)
		}
	}
	return contents, err
}

func (s *Session) orOwnNamespace(namespace string) string {
	if namespace == "" {
		return s.run.Key.Namespace
	}
	return namespace
}

// target finds the version of an object that a step means to change.
func (s *Session) target(content plugin.Object) (*kube.Object, kube.Resource, error) {
	key := kube.KeyOf(content)
	if s.isSelf(key) && content["apiVersion"] == s.self["apiVersion"] {
		return s.run.Subject, s.run.Resource, nil
	}
	o := s.seen[key]
	if o == nil {
		return nil, kube.Resource{}, outcome.Terminalf("%s was not read in this run, so it cannot be changed", key)
	}
	resource, err := s.run.Reader.Resource(o.Kind())
	return o, resource, err
}

// failed says what a refused write means for the run.
func failed(verb string, resource kube.Resource, key kube.Key, err error) error {
	described := fmt.Errorf("%s %s: %w", verb, key, err)
	var decided *outcome.Error
	switch {
	case errors.As(err, &decided):
		return err
	case kube.IsStale(err), kube.IsGone(err, resource, key):
		return outcome.Stale(described)
	case kube.IsSchemaError(err):
		return &outcome.Error{Kind: outcome.Terminal, Err: described}
	case kube.IsInvalidField(err):
		return &outcome.Error{Kind: outcome.Retry, Err: described, Final: true}
	}
	return described
}
