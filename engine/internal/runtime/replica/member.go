package replica

import (
	"cmp"
	"context"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	"flowd.dev/flowd/engine/internal/data/capacity"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/runtime/controller"
	"flowd.dev/flowd/engine/internal/runtime/lease"
	"flowd.dev/flowd/engine/internal/runtime/metrics"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/shard"
	"flowd.dev/flowd/engine/internal/store/workflowstatus"
)

const (
	firstRetry   = 250 * time.Millisecond
	longestRetry = 30 * time.Second
)

// A definition is where a workflow comes from: a file or a Workflow resource. If both are nil, the workflow is gone.
// The resource is abridged.
type definition struct {
	file   *program.Program
	object *kube.Object
}

// A reason says why a member needs a sync.
type reason int

const (
	// look follows a change in the definition, the Leases or the workflow's health.
	look reason = 1 << iota
	// publish allows the status to be written now. force allows it even while some subjects have not had a run.
	publish
	force
)

// A member is one workflow of a replica. A sync brings what it runs in line with its definition and the Leases. Each
// member syncs on its own goroutine, so one that is slow to compile or to stop delays no other.
type member struct {
	*Replica
	id      mark.Workflow
	log     *slog.Logger
	metrics *metrics.Workflow
	// ctx is the replica's, with the tenant's share for what the member reads. forgetErrands ends each sync.
	ctx           context.Context
	forgetErrands func()

	// The replica's lock guards these.
	defined definition
	reasons reason
	syncing bool
	pacer   pacer
	refusal refusal

	// Only the goroutine that syncs touches the rest.
	group  *lease.Group
	shares map[int]*share
	// program is the last good version, and uid and generation are those of the resource last looked at.
	program    *program.Program
	uid        string
	generation int64
	// last is that resource, abridged.
	last *kube.Object
	// recalled is the generation for which the state was last asked for the last good version.
	recalled int64
	// invalid says why that generation is refused, and halted why the workflow is not running at all.
	invalid, halted workflowstatus.Problem
	// candidate is the version under check, if any, and passed the digest of the last that passed in full.
	candidate *candidate
	passed    string
	// current has the verdict by which program runs. misread means that it became a refusal, and that is not yet stored.
	current *candidate
	misread bool
	room    programRoom
	reload  reload
	// reader follows a file's state Secret.
	reader      *cache.Reader
	failures    int
	failure     string
	cancelRetry func()
}

// A share is this replica's work on one shard of the workflow, under one term.
type share struct {
	shard shard.Shard
	term  *lease.Term
	// running is nil while there is nothing to run. Otherwise it has been running program since began.
	running *controller.Running
	program *program.Program
	began   time.Time
	// retiring means that running only does what the workflow owes.
	retiring bool
	// stopping is closed once all that ran earlier under this term has stored the answers that it awaited.
	stopping []<-chan struct{}
	// reported, retired and released say what has been done under this term.
	reported, retired, released bool
}

func (r *Replica) newMember(id mark.Workflow) *member {
	m := &member{Replica: r, id: id, log: r.options.LogFor(id), metrics: r.options.Metrics.Of(id.String()), shares: map[int]*share{}, cancelRetry: func() {}}
	m.room.holdings, m.reload.cancel = map[*program.Program]*capacity.Holding{}, func() {}
	m.ctx, m.forgetErrands = r.options.Pool.Share(id.Namespace, id.Name).ForErrands(r.ctx)
	m.current = &candidate{cancel: func() {}}
	m.reader = r.cache().NewReader(m.publishSoon)
	return m
}

func (m *member) ask(why reason) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.askLocked(why)
}

func (m *member) askLocked(why reason) {
	if m.reasons |= why; m.syncing || m.stopped || m.members[m.id] != m {
		return
	}
	m.syncing = true
	m.busy++
	m.working.Go(func() {
		for d, why := m.next(); why != 0; d, why = m.next() {
			m.conclude(m.sync(d, why))
		}
	})
}

// next takes the reasons for the next sync. If there are none and the workflow is gone, it removes the member.
func (m *member) next() (definition, reason) {
	m.mu.Lock()
	defer m.mu.Unlock()
	why := m.reasons
	if m.reasons = 0; why != 0 && !m.stopped {
		m.syncs++
		return m.defined, why
	}
	m.syncing = false
	m.busy--
	if m.defined == (definition{}) && m.program == nil && m.uid == "" {
		delete(m.members, m.id)
	}
	return definition{}, 0
}

func (m *member) sync(d definition, why reason) error {
	defer m.freeUnused()
	defer m.forgetErrands()
	if d == (definition{}) && m.uid == "" && m.program != nil {
		m.followLeases(d)
		if done, err := m.payWhatIsOwed(); !done {
			return err
		}
	}
	if d == (definition{}) {
		if err := m.mindLeftOut(); err != nil {
			return err
		}
	}
	if d == (definition{}) || d.object != nil && d.object.UID != cmp.Or(m.uid, d.object.UID) {
		if m.dismiss(); d == (definition{}) {
			return nil
		}
	}
	m.followLeases(d)
	var err error
	if d.file != nil {
		m.mindSchemas()
		m.consider(d.file)
		err = m.runShares()
	} else if m.uid, m.last = d.object.UID, d.object; len(m.shares) > 0 {
		err = m.runResource(d.object)
	}
	if why&publish == 0 {
		m.publishSoon()
		return err
	}
	return cmp.Or(err, m.publish(d, why&force != 0))
}

func (m *member) runResource(o *kube.Object) error {
	if o.Terminating() {
		return m.retire(o)
	}
	err := m.setFinalizer(m.fenced(m.anyShare()), o, true)
	m.mindSchemas()
	m.compile(o)
	err = cmp.Or(err, m.recallLastGood(o))
	if m.halted = m.runFromFile(); err == nil {
		err = m.runShares()
	}
	if err != nil && !kube.IsStale(err) {
		m.halted = workflowstatus.Problem{Reason: "NotStarted", Message: err.Error()}
	}
	return err
}

// adopt makes a version the one to run, unless it is the same as the running one.
func (m *member) adopt(p *program.Program) {
	if m.program != nil && m.program.Digest == p.Digest && m.program.Layout == p.Layout &&
		slices.Equal(m.program.Approvals, p.Approvals) {
		return
	}
	if m.program != nil && len(m.shares) > 0 {
		m.log.Info("reloading")
	}
	m.program = p
}

// followLeases ends the shares whose terms are over, and begins one for each shard that this replica holds.
func (m *member) followLeases(d definition) {
	switch {
	case m.elector == nil:
		m.shares[0] = cmp.Or(m.shares[0], &share{})
		return
	case d.object != nil:
		m.group = m.resources.group
	case m.group == nil:
		m.group = m.elector.Join(m.id.LabelValue(), m.options.Shards)
	}
	m.endShares(func(s *share) bool { return s.term.Over() })
	for index := range m.options.Shards {
		if m.shares[index] != nil {
			continue
		}
		if term, held := m.group.Take(index); held {
			m.shares[index] = &share{shard: shard.Shard{Index: index, Count: m.options.Shards}, term: term}
		}
	}
}

func (m *member) anyShare() *share {
	for _, s := range m.shares {
		return s
	}
	return nil
}

func (m *member) runShares() error {
	idle := m.program == nil || m.halted != (workflowstatus.Problem{})
	m.stopRunning(func(s *share) bool { return idle || s.retiring || s.program != m.program || s.running.Outdated() })
	if err := m.storeMisread(); err != nil {
		return err
	}
	for _, s := range m.shares {
		if s.retired = false; idle || s.running != nil {
			continue
		}
		if err := m.start(s, false); err != nil {
			return err
		}
	}
	return nil
}

func (m *member) start(s *share, retiring bool) error {
	running, err := m.controller.Start(controller.Assignment{
		Program: m.program, Shard: s.shard, Term: s.term, Resource: m.uid, Metrics: m.metrics, Changed: m.changed,
		Misreads: m.options.Fields.Follow(m.ctx, m.program, m.fileCRDs()), Retiring: retiring,
	})
	if err == nil {
		s.running, s.program, s.retiring, s.began, s.reported = running, m.program, retiring, time.Now(), false
	}
	return err
}

func (m *member) changed(urgent bool) {
	if m.publishSoon(); urgent {
		m.hurry()
	}
}

func (m *member) stopRunning(pick func(*share) bool) {
	var stopping sync.WaitGroup
	for _, s := range m.shares {
		if s.running != nil && pick(s) {
			stopping.Go(s.stop)
		}
	}
	stopping.Wait()
}

func (s *share) stop() {
	s.stopping, s.running = append(s.stopping, s.running.Stop()), nil
	s.awaitsAnswers()
}

// awaitsAnswers forgets the earlier assignments that have ended, and reports whether any is left.
func (s *share) awaitsAnswers() bool {
	s.stopping = slices.DeleteFunc(s.stopping, func(done <-chan struct{}) bool {
		select {
		case <-done:
			return true
		default:
			return false
		}
	})
	return len(s.stopping) > 0
}

// endShares stops the picked shares. It lets each term go once no answer is awaited under it, and does not wait for that.
func (m *member) endShares(pick func(*share) bool) {
	ending := maps.Clone(m.shares)
	maps.DeleteFunc(ending, func(_ int, s *share) bool { return !pick(s) })
	m.stopRunning(func(s *share) bool { return ending[s.shard.Index] != nil })
	for index, s := range ending {
		m.draining.Go(func() {
			s.term.Done(func() {
				for _, done := range s.stopping {
					<-done
				}
			})
		})
		delete(m.shares, index)
	}
}

// dismiss stops a workflow that is gone from its file or from the cluster.
func (m *member) dismiss() {
	m.dropInbox()
	if m.uid != "" {
		m.retireVanished()
	} else if m.program != nil {
		m.log.Warn("stopped, as it is no longer in its file; flowd release frees its subjects")
	}
	m.close()
	if m.uid == "" && m.group != nil {
		m.group.Leave()
	}
	m.metrics.Forget()
	m.group, m.program, m.uid, m.generation, m.recalled = nil, nil, "", 0, 0
	m.invalid, m.halted = workflowstatus.Problem{}, workflowstatus.Problem{}
}

func (m *member) close() {
	m.endShares(func(*share) bool { return true })
	m.cancelRetry()
	m.reload.cancel()
	m.current.cancel()
	m.dropCandidate()
	m.reader.Close()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.pacer.stop()
}

// fenced returns the context for the member's own writes, which fail once the share's term is over.
func (m *member) fenced(s *share) context.Context {
	return kube.WithGate(m.ctx, func(string) error { return s.term.Check() })
}

// conclude logs a failure when it changes, and tries again with back-off.
func (m *member) conclude(err error) {
	if err == nil {
		m.failures, m.failure = 0, ""
		return
	}
	// A conflict is not logged, as the change that caused it wakes the member anyway.
	if !kube.IsStale(err) && m.ctx.Err() == nil && err.Error() != m.failure {
		m.failure = err.Error()
		m.log.Error("failed", "error", err)
	}
	m.cancelRetry()
	m.cancelRetry = m.options.Clock.Retry(min(firstRetry<<min(m.failures, 10), longestRetry), func() { m.ask(look) })
	m.failures++
}
