// Package hold keeps the deletes of one shard while they are counted, or wait for an approval.
//
// A run asks the Keeper before each delete. If the answer is not yet known, the run ends. The workflow's housekeeping
// then uses the Counter, which waits for all runs that the same change has woken, adds up their deletes with those of
// other shards, and stores the result. A request that is cleared or approved wakes its run. The rules themselves are in
// package brake.
package hold

import (
	"crypto/sha256"
	"encoding/binary"
	"maps"
	"math"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/kube"
)

// A Request asks to delete one object, or to do something else that cannot be undone. Its text has secrets masked.
type Request struct {
	// ID is the object's UID.
	ID     string
	Object kube.Key
	// Name is what the list of held deletes shows.
	Name string
	// Elsewhere means that the object is in another cluster.
	Elsewhere bool
	// Recreate means that the run has applied the object, and wants a new one in its place.
	Recreate bool
	// Always holds the request and the rest of its cause, unless the brake is off. Exempt clears it in any case.
	Always, Exempt bool

	Cause brake.Cause
	// Detail names what changed, for people. Changes say which objects in flowd's own cluster may have changed.
	Detail  string
	Changes []brake.Change
	// ChangeID is the same for all requests that one change causes, however late they come. Zero is shared with none.
	ChangeID uint64
}

// BeforeStart is the ChangeID of whatever made an object unwanted before the start.
const BeforeStart uint64 = math.MaxUint64

// An Asker is the task that makes a request: a subject's reconcile, or one of its ticks.
type Asker struct {
	Subject kube.Key
	// Timer is empty for reconciles.
	Timer string
	// Wake starts a run once a request has been cleared. It must not block.
	Wake func()
}

type state int

const (
	counting state = iota
	held
	// approved becomes cleared once the approval is stored, and passed once the edit's sum is.
	approved
	passed
	cleared
)

type entry struct {
	Request
	asker  Asker
	state  state
	digest uint64
	// asked and heldAt are the values of the keeper's clock when it came, and when it was held.
	asked, heldAt Moment
	byApproval    bool
}

// Options are all required.
type Options struct {
	Bounds brake.Bounds
	// Owned counts the workflow's objects. whole is false if some run could delete an object that is not counted.
	Owned func() (census map[schema.GroupKind]int, whole bool)
	// Attend wakes the workflow's housekeeping, and Changed says that Report has changed. Neither may block.
	Attend, Changed func()
}

// A Keeper is safe for concurrent use.
type Keeper struct {
	options Options

	mu        sync.Mutex
	bySubject map[kube.Key]map[string]*entry
	clock     Moment
	// inherited is the cause of the deletes that are found after a start, until every subject has had its run.
	inherited brake.Cause
	// standing are the holds of all shards, and approvals the digests that any has stored.
	standing  []brake.Hold
	approvals map[string]bool
	// spent is what each change has been allowed to delete so far.
	spent map[change]spending
	// edited has the digests of those that an edit has been allowed in this shard, and passed those stored by any.
	edited []string
	passed map[string]bool
	codes  []code
}

// A change is one cause of deletes.
type change struct {
	cause brake.Cause
	id    uint64
}

// A spending is what a change has deleted, and what the workflow owned before.
type spending struct {
	taken brake.Tally
	owned brake.Census
}

func New(options Options) *Keeper {
	return &Keeper{options: options, bySubject: map[kube.Key]map[string]*entry{}, spent: map[change]spending{}}
}

// Start loads what was stored. It must be called before any request.
func (k *Keeper) Start(record brake.Record, shard int) {
	k.mu.Lock()
	defer k.mu.Unlock()
	k.inherited, k.standing, k.approvals = record.Parts[shard].Inherited(), record.Holds(), map[string]bool{}
	k.edited, k.passed = slices.Clone(record.Parts[shard].Spent), map[string]bool{}
	for _, part := range record.Parts {
		for _, digest := range part.Approved {
			k.approvals[digest] = true
		}
		for _, digest := range part.Spent {
			k.passed[digest] = true
		}
	}
	if delete(k.spent, change{cause: brake.Edit}); len(k.edited) > 0 {
		// An edit's bounds do not go by kind.
		k.spent[change{cause: brake.Edit}] = spending{taken: brake.Tally{Kinds: brake.Census{"": len(k.edited)}}}
	}
}

// Inherited is the cause of a delete that no run of this version has led to, or Meant if none is under way.
func (k *Keeper) Inherited() brake.Cause {
	k.mu.Lock()
	defer k.mu.Unlock()
	// An object that arrives while an edit is held may be one that the edit has dropped.
	if slices.ContainsFunc(k.standing, func(h brake.Hold) bool { return h.Cause == brake.Edit }) {
		return brake.Edit
	}
	return k.inherited
}

func (k *Keeper) Bounds() brake.Bounds { return k.options.Bounds }

// Ask reports for each request whether it may go ahead now. A request that has been made before keeps its first cause,
// so that a later change to the subject is not mistaken for the reason.
func (k *Keeper) Ask(asker Asker, requests ...Request) []bool {
	owned, whole := k.options.Owned()
	k.mu.Lock()
	defer k.mu.Unlock()
	allowed, news := make([]bool, len(requests)), false
	for i, request := range requests {
		e := k.bySubject[asker.Subject][request.ID]
		if e == nil || !e.standsFor(request) {
			news = news || e != nil
			e = k.admit(asker, request)
			if e.state == counting && whole && k.harmless(e, owned) {
				k.pass(e, owned)
			}
			news = news || e.state != cleared
		}
		e.asker, allowed[i] = asker, e.state == cleared
	}
	if news {
		k.options.Attend()
		k.options.Changed()
	}
	return allowed
}

// standsFor reports whether an earlier request's verdict still applies. It does not if the question has changed, as
// when a stray's subject has arrived since.
func (e *entry) standsFor(request Request) bool {
	alwaysHeld := func(c brake.Cause) bool { return c != brake.Meant && !c.Counted() }
	if request.Exempt {
		return e.state == cleared
	}
	return e.Recreate == request.Recreate && (e.Cause == request.Cause || !alwaysHeld(e.Cause) && !alwaysHeld(request.Cause))
}

func (k *Keeper) admit(asker Asker, request Request) *entry {
	k.clock++
	sum := sha256.Sum256([]byte(request.ID))
	e := &entry{Request: request, asker: asker, asked: k.clock, digest: binary.BigEndian.Uint64(sum[:])}
	switch {
	case request.Exempt, request.Cause == brake.Meant, request.Cause.Counted() && k.options.Bounds.Off:
		e.state = cleared
	case k.approvals[e.storedDigest()]:
		e.state, e.byApproval = cleared, true
	case request.Cause == brake.Edit && !request.Always && k.passed[e.storedDigest()]:
		e.state = cleared
	case request.Always, !request.Cause.Counted(), k.covered(e):
		k.hold(e)
	}
	if k.bySubject[asker.Subject] == nil {
		k.bySubject[asker.Subject] = map[string]*entry{}
	}
	k.bySubject[asker.Subject][request.ID] = e
	return e
}

func (k *Keeper) covered(e *entry) bool {
	return slices.ContainsFunc(k.standing, func(h brake.Hold) bool { return h.Covers(e.Cause, e.Detail) })
}

func (k *Keeper) hold(e *entry) {
	k.clock++
	if e.state, e.heldAt = held, k.clock; e.Cause.Counted() {
		k.standing = brake.Merged(k.standing, e.asHold())
	}
}

func (e *entry) asHold() brake.Hold { return brake.Hold{Cause: e.Cause.Group()}.With(e.Detail) }

// Retain drops a subject's requests that keep does not pick. It is given the timer of each.
func (k *Keeper) Retain(subject kube.Key, keep func(timer string, request Request) bool) {
	k.mu.Lock()
	entries := slices.Collect(maps.Values(k.bySubject[subject]))
	k.mu.Unlock()
	// Only the subject's own worker changes these fields, so keep can be asked without the lock.
	entries = slices.DeleteFunc(entries, func(e *entry) bool { return keep(e.asker.Timer, e.Request) })
	if len(entries) == 0 {
		return
	}
	k.mu.Lock()
	defer k.mu.Unlock()
	news := false
	for _, e := range entries {
		delete(k.bySubject[subject], e.ID)
		news = news || e.state != cleared || e.byApproval
	}
	if len(k.bySubject[subject]) == 0 {
		delete(k.bySubject, subject)
	}
	if news {
		k.options.Attend()
		k.options.Changed()
	}
}

func (k *Keeper) Forget(subject kube.Key) {
	k.Retain(subject, func(string, Request) bool { return false })
}

func (k *Keeper) entries(yield func(*entry) bool) {
	for _, entries := range k.bySubject {
		for _, e := range entries {
			if !yield(e) {
				return
			}
		}
	}
}
