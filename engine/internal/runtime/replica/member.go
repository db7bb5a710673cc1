package replica

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"time"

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

// A definition is where a workflow comes from. With neither it is gone.
type definition struct {
	file   *program.Program
	object *kube.Object
}

// A reason is why a member takes a turn.
type reason int

const (
	// look is for a change in its definition, the Leases or how it is doing.
	look reason = 1 << iota
	// publish means that its status may be written now, and force even while subjects have yet to run.
	publish
	force
)

// A member is one workflow of a replica. It takes its turns on a goroutine of its own, so that one which is slow
// to compile or to stop holds up no other.
type member struct {
	*Replica
	id      mark.Workflow
	log     *slog.Logger
	metrics *metrics.Workflow

	// The replica's lock guards these.
	defined definition
	reasons reason
	taking  bool
	pacer   pacer
	refusal refusal

	// Only its turn touches the rest.
	group  *lease.Group
	shifts map[int]*shift
	// program is the last good version, and uid and generation are those of the resource last looked at.
	program    *program.Program
	uid        string
	generation int64
	// invalid is the problem of that generation, and halted why the workflow is not being run at all.
	invalid, halted workflowstatus.Problem
	// candidate is the version under check, if any, and passed the digest of the last that passed in full.
	candidate *candidate
	passed    string
	// reader follows a file's state Secret.
	reader      *cache.Reader
	failures    int
	failure     string
	cancelRetry func()
}

// A shift is this replica's work on one shard of the workflow, under one term.
type shift struct {
	shard shard.Shard
	term  *lease.Term
	// running is nil while there is nothing to run. It runs program, since the time began.
	running *controller.Running
	program *program.Program
	began   time.Time
	// reported and released say what has been done under this term.
	reported, released bool
}

func (r *Replica) newMember(id mark.Workflow) *member {
	m := &member{Replica: r, id: id, log: r.options.LogFor(id), metrics: r.options.Metrics.Of(id.String()), shifts: map[int]*shift{}, cancelRetry: func() {}}
	m.reader = r.cache().NewReader(m.publishSoon)
	return m
}

func (m *member) ask(why reason) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.askLocked(why)
}

func (m *member) askLocked(why reason) {
	if m.reasons |= why; m.taking || m.stopped || m.members[m.id] != m {
		return
	}
	m.taking = true
	m.busy++
	m.working.Go(func() {
		for d, why := m.next(); why != 0; d, why = m.next() {
			m.conclude(m.turn(d, why))
		}
	})
}

// next also forgets a member that has nothing left to do.
func (m *member) next() (definition, reason) {
	m.mu.Lock()
	defer m.mu.Unlock()
	why := m.reasons
	if m.reasons = 0; why != 0 && !m.stopped {
		m.turns++
		return m.defined, why
	}
	m.taking = false
	m.busy--
	if m.defined == (definition{}) && m.program == nil && m.uid == "" {
		delete(m.members, m.id)
	}
	return definition{}, 0
}

func (m *member) turn(d definition, why reason) error {
	if d == (definition{}) || d.object != nil && d.object.UID != cmp.Or(m.uid, d.object.UID) {
		if m.dismiss(); d == (definition{}) {
			return nil
		}
	}
	m.followLeases(d)
	var err error
	if d.file != nil {
		m.consider(d.file)
		err = m.runShifts()
	} else if m.uid = d.object.UID; len(m.shifts) > 0 {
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
	err := m.setFinalizer(m.fenced(m.anyShift()), o, true)
	m.compile(o)
	if m.halted = m.runFromFile(); err == nil {
		err = m.runShifts()
	}
	if err != nil && !kube.IsStale(err) {
		m.halted = workflowstatus.Problem{Reason: "NotStarted", Message: err.Error()}
	}
	return err
}

// adopt makes a version the one to run, unless it says the same as the last.
func (m *member) adopt(p *program.Program) {
	if m.program != nil && m.program.Digest == p.Digest && slices.Equal(m.program.Approvals, p.Approvals) {
		return
	}
	if m.program != nil && len(m.shifts) > 0 {
		m.log.Info("reloading")
	}
	m.program = p
}

// followLeases ends the shifts whose terms are over, and begins one for each shard that is held.
func (m *member) followLeases(d definition) {
	switch {
	case m.elector == nil:
		m.shifts[0] = cmp.Or(m.shifts[0], &shift{})
		return
	case d.object != nil:
		m.group = m.resources.group
	case m.group == nil:
		m.group = m.elector.Join(m.id.LabelValue(), m.options.Shards)
	}
	m.endShifts(func(s *shift) bool { return s.term.Over() })
	for index := range m.options.Shards {
		if m.shifts[index] != nil {
			continue
		}
		if term, held := m.group.Take(index); held {
			m.shifts[index] = &shift{shard: shard.Shard{Index: index, Count: m.options.Shards}, term: term}
		}
	}
}

func (m *member) anyShift() *shift {
	for _, s := range m.shifts {
		return s
	}
	return nil
}

func (m *member) runShifts() error {
	idle := m.program == nil || m.halted != (workflowstatus.Problem{})
	m.stopRunning(func(s *shift) bool { return idle || s.program != m.program || s.running.Outdated() })
	for _, s := range m.shifts {
		if idle || s.running != nil {
			continue
		}
		running, err := m.controller.Start(controller.Assignment{
			Program: m.program, Shard: s.shard, Term: s.term, Resource: m.uid, Metrics: m.metrics, Changed: m.changed,
			Misreads: m.misreads(m.program),
		})
		if err != nil {
			return err
		}
		s.running, s.program, s.began, s.reported = running, m.program, time.Now(), false
	}
	return nil
}

func (m *member) changed(urgent bool) {
	if m.publishSoon(); urgent {
		m.hurry()
	}
}

func (m *member) stopRunning(pick func(*shift) bool) {
	var stopping sync.WaitGroup
	for _, s := range m.shifts {
		if s.running != nil && pick(s) {
			stopping.Go(s.running.Stop)
			s.running = nil
		}
	}
	stopping.Wait()
}

func (m *member) endShifts(pick func(*shift) bool) {
	ending := map[*shift]bool{}
	for _, s := range m.shifts {
		ending[s] = pick(s)
	}
	m.stopRunning(func(s *shift) bool { return ending[s] })
	for index, s := range m.shifts {
		if ending[s] {
			s.term.Done()
			delete(m.shifts, index)
		}
	}
}

// dismiss sees to a workflow that is gone: from its file, or from the cluster.
func (m *member) dismiss() {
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
	m.group, m.program, m.uid, m.generation, m.invalid, m.halted = nil, nil, "", 0, workflowstatus.Problem{}, workflowstatus.Problem{}
}

func (m *member) close() {
	m.endShifts(func(*shift) bool { return true })
	m.cancelRetry()
	m.dropCandidate()
	m.reader.Close()
	m.mu.Lock()
	defer m.mu.Unlock()
	m.pacer.stop()
}

// fenced is the context of the member's own writes for a shift.
func (m *member) fenced(s *shift) context.Context {
	return kube.WithGate(m.ctx, func(string) error { return s.term.Check() })
}

// conclude logs a failure when it changes, and tries again with back-off.
func (m *member) conclude(err error) {
	if err == nil {
		m.failures, m.failure = 0, ""
		return
	}
	// A conflict is mended by the event that caused it.
	if !kube.IsStale(err) && m.ctx.Err() == nil && err.Error() != m.failure {
		m.failure = err.Error()
		m.log.Error("failed", "error", err)
	}
	m.cancelRetry()
	m.cancelRetry = m.options.Clock.Retry(min(firstRetry<<min(m.failures, 10), longestRetry), func() { m.ask(look) })
	m.failures++
}
