package replica

import (
	"cmp"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"flowd.dev/flowd/engine/internal/lang/loader"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/runtime/fieldcheck"
	"flowd.dev/flowd/engine/internal/runtime/interpreter"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/workflowstatus"
)

const (
	// longestRecheck is the longest pause between two reads of schemas that a verdict still waits for.
	longestRecheck = 10 * time.Second
	// mostMistakes is how many warnings are logged for a version that runs all the same.
	mostMistakes = 10
)

// A candidate is the latest version that compiled, and what the cluster's schemas say of it.
type candidate struct {
	program *program.Program
	verdict fieldcheck.Verdict
	// said holds the messages that have been logged about it.
	said map[string]bool

	checks int
	due    atomic.Bool
	cancel func()
}

// A refusal is why a member does not run its candidate, and what it runs in its place, if anything.
type refusal struct {
	err     error
	instead *program.Program
}

// consider runs a version unless it reads a field that the cluster's schemas lack. Until that verdict is final, the
// schemas are read again now and then.
func (m *member) consider(p *program.Program) {
	c := m.candidate
	switch {
	case m.program != nil && m.program.Digest == p.Digest && m.passed == p.Digest:
		// This may undo a bad edit.
		m.dropCandidate()
		m.invalid = workflowstatus.Problem{}
		m.adopt(p)
		return
	case c == nil || c.program.Digest != p.Digest:
		m.dropCandidate()
		c = &candidate{said: map[string]bool{}, cancel: func() {}}
		m.candidate = c
		fallthrough
	case c.program != p && c.verdict.Refusal != nil:
		// Its lines may have moved, or another file may have brought a CRD.
		m.judge(c, func() fieldcheck.Verdict { return m.options.Fields.Check(m.ctx, p, m.fileCRDs()) })
	case c.due.Swap(false):
		m.judge(c, func() fieldcheck.Verdict { return m.options.Fields.Recheck(m.ctx, p, m.fileCRDs(), c.verdict) })
	}
	// A check that was cut short by a stop has decided nothing.
	if c.program = p; m.ctx.Err() == nil {
		m.follow(c)
	}
}

func (m *member) judge(c *candidate, check func() fieldcheck.Verdict) {
	if _, err := interpreter.Guard(func() (any, error) { c.verdict = check(); return nil, nil }); err != nil {
		m.log.Error("cannot check its fields", "error", err)
	}
	if c.cancel(); !c.verdict.Final() {
		c.cancel = m.options.Clock.Retry(min(firstRetry<<min(c.checks, 10), longestRecheck), func() {
			c.due.Store(true)
			m.ask(look)
		})
		c.checks++
	}
}

// follow acts on a verdict.
func (m *member) follow(c *candidate) {
	p, v := c.program, c.verdict
	isEdit := m.program != nil && m.program.Digest != p.Digest
	switch {
	case v.Refusal != nil:
		if !isEdit {
			// This version has already run unchecked, and may have made objects that an earlier version would prune.
			m.program = nil
		}
		m.refuse("Invalid", v.Refusal)
		m.logMisreads(c)
	case v.Outage != nil && isEdit && !p.Suspend:
		m.refuse("SchemaUnavailable", fmt.Errorf("the edit cannot be checked yet: %w", v.Outage))
		if c.isNews("outage") {
			m.log.Warn("the edit cannot be checked yet; the last good version goes on", "error", v.Outage)
		}
	default:
		m.invalid = workflowstatus.Problem{}
		m.setRefusal(refusal{})
		m.adopt(p)
		m.runsBy(v)
		m.warn(c)
		if v.Final() {
			m.passed = p.Digest
		}
	}
}

func (m *member) refuse(reason string, err error) {
	m.setInvalid(reason, err)
	m.setRefusal(refusal{err, m.program})
}

func (m *member) setInvalid(reason string, err error) {
	m.invalid = workflowstatus.Problem{Reason: reason, Message: strings.Join(loader.Lines(err), "\n")}
	if m.program != nil {
		m.invalid.Message += lastGoodGoesOn
	}
}

func (m *member) logMisreads(c *candidate) {
	message := "invalid"
	if m.uid == "" && m.program != nil {
		message = "bad edit; the last good version goes on"
	}
	for _, line := range loader.Lines(c.verdict.Refusal) {
		if c.isNews(line) {
			m.log.Error(message, "error", line)
		}
	}
}

func (m *member) warn(c *candidate) {
	if c.verdict.Outage != nil && c.isNews("outage") {
		m.log.Warn("its fields are unchecked until the schemas can be read", "error", c.verdict.Outage)
	}
	for _, mistake := range c.verdict.Mistakes[:min(len(c.verdict.Mistakes), mostMistakes)] {
		if c.isNews(mistake.Error()) {
			// The message may quote the workflow's text, which no run has had the chance to mask.
			m.log.Warn("likely a mistake; see flowd validate", "at", mistake.Start.String())
		}
	}
}

func (c *candidate) isNews(text string) bool {
	said := c.said[text]
	c.said[text] = true
	return !said
}

func (m *member) dropCandidate() {
	if m.candidate != nil {
		m.candidate.cancel()
		m.candidate = nil
		m.setRefusal(refusal{})
	}
}

func (m *member) setRefusal(r refusal) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.refusal = r
}

func (r *Replica) fileCRDs() []map[string]any {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.crds
}

// Accepted returns the programs with each refused one replaced by its last good version, and the reasons for the
// refusals.
func (r *Replica) Accepted(programs []*program.Program) (accepted []*program.Program, err error) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, p := range programs {
		if m := r.members[mark.WorkflowOf(p)]; m != nil {
			p, err = cmp.Or(m.refusal.instead, p), errors.Join(err, m.refusal.err)
		}
		accepted = append(accepted, p)
	}
	return accepted, err
}
