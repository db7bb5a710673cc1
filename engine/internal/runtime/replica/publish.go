package replica

import (
	"cmp"
	"fmt"
	"time"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/statesecret"
	"flowd.dev/flowd/engine/internal/store/workflowstatus"
)

const (
	// gather is how long changes are collected before a status is written, and spacing the least time between writes.
	gather  = time.Second
	spacing = 5 * time.Second
	// warmUp is how long a status waits for every subject's first run, so that a restart writes nothing.
	warmUp = 30 * time.Second
)

// A pacer limits how often a member's status is written. The replica's lock guards it.
type pacer struct {
	timer *time.Timer
	wrote time.Time
}

func (p *pacer) stop() (wasSet bool) {
	wasSet = p.timer != nil
	if wasSet {
		p.timer.Stop()
		p.timer = nil
	}
	return wasSet
}

// publishSoon may be called from a cache's callback.
func (m *member) publishSoon() {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.pacer.timer == nil && !m.stopped {
		m.pacer.timer = time.AfterFunc(max(gather, spacing-time.Since(m.pacer.wrote)), func() { m.publishNow(publish) })
	}
}

func (m *member) publishNow(why reason) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.pacer.stop() {
		m.askLocked(why)
	}
}

func (m *member) hurry() { m.publishNow(publish | force) }

// publish brings the status and the gauges up to date, with at most one write for all of this replica's shards.
func (m *member) publish(d definition, forced bool) error {
	if len(m.shares) == 0 {
		m.metrics.Forget()
		m.reader.Close()
		return nil
	}
	if d.object != nil {
		return m.withPart(d.object, statusPart, func(o *kube.Object) error { return m.publishOn(o, d, forced) })
	}
	// Without the right to watch it, a file has no status.
	secret, _ := m.reader.Get(kube.Secrets, statesecret.StatusObjectKey(m.options.StateNamespace, m.id, false))
	m.reader.Commit()
	return m.publishOn(secret, d, forced)
}

func (m *member) publishOn(statusObject *kube.Object, d definition, forced bool) error {
	var current workflowstatus.Status
	if statusObject != nil {
		current = workflowstatus.On(statusObject)
	}
	var tally workflowstatus.Tally
	ready, news, held := true, false, 0
	for _, s := range m.shares {
		report, complete := m.report(s, d)
		tally.Add(report.Tally)
		held += workflowstatus.HeldDeletes(report.Held)
		ready = ready && report.Problem == workflowstatus.Problem{}
		if s.reported = s.reported || complete || forced || time.Since(s.began) > warmUp; s.reported {
			current, news = current.With(m.id, s.shard, report, m.options.Clock.Now()), true
		} else {
			m.publishSoon()
		}
	}
	m.metrics.SetStanding(ready, tally.Subjects, held)
	if statusObject == nil || !news {
		return nil
	}
	return m.write(current, statusObject)
}

func (m *member) report(s *share, d definition) (report workflowstatus.Report, complete bool) {
	if s.running != nil {
		report, complete = s.running.Report()
	}
	if d.file != nil {
		// A file's status is stored in its state Secret, which lists these already.
		report.Watches, report.Owns = nil, nil
	}
	if m.elector != nil {
		report.LeaseNamespace = m.options.StateNamespace
	}
	report.Generation, report.Released, report.Problem = m.generation, s.released, cmp.Or(m.halted, m.invalid, report.Problem)
	return report, complete || s.running == nil && report.Problem != workflowstatus.Problem{}
}

func (m *member) write(next workflowstatus.Status, statusObject *kube.Object) error {
	patch, needed := next.Patch(statusObject)
	if !needed {
		return nil
	}
	_, err := m.cache().Patch(m.fenced(m.anyShare()), patch)
	if err != nil && !kube.IsGone(err, patch.Resource, patch.Key) {
		return fmt.Errorf("write the status on %s: %w", statusObject.Key, err)
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	// The watch event of this very write may have set the timer already, with too short a pause.
	m.pacer.wrote = time.Now()
	if m.pacer.timer != nil {
		m.pacer.timer.Reset(spacing)
	}
	return nil
}
