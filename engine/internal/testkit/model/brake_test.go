package model

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"k8s.io/client-go/util/workqueue"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/shard"
	"flowd.dev/flowd/engine/internal/store/statesecret"
	"flowd.dev/flowd/engine/internal/store/workflowstatus"
	"flowd.dev/flowd/engine/internal/testkit/fault"
)

// In these tests each Widget stands to lose one Secret, so that only the sum over all subjects and shards can hold it.

const copies = "copies"

// A copyScenario has all its Widgets in one namespace, and as many in each shard.
type copyScenario struct {
	*scenario
	home     string
	subjects int
}

// A cause takes every Widget's Secret, or with false gives it back.
type cause struct {
	name brake.Cause
	set  func(c *copyScenario, on bool)
}

var (
	anEdit  = cause{brake.Edit, func(c *copyScenario, _ bool) { c.note("edit"); c.flowd.edit() }}
	anInput = cause{brake.Input, func(c *copyScenario, on bool) {
		c.note("change the input: %t", on)
		c.patch(configMaps, configMaps.Key(c.home, "settings"), "{data: {copies: "+map[bool]string{true: "none", false: "all"}[on]+"}}")
	}}
)

func eachCause(t *testing.T, test func(*testing.T, cause)) {
	for _, why := range []cause{anEdit, anInput} {
		t.Run(string(why.name), func(t *testing.T) {
			t.Parallel()
			test(t, why)
		})
	}
}

// newCopyScenario does not start flowd.
func newCopyScenario(t *testing.T, replicas, shards, subjects int) *copyScenario {
	return newScenario(t, 1).withCopies(replicas, shards, subjects)
}

func (w *scenario) withCopies(replicas, shards, subjects int) *copyScenario {
	c := &copyScenario{scenario: w, subjects: subjects}
	c.home, c.flowd.silence = c.homes[0], patience
	c.flowd.divide(replicas, shards)
	c.flowd.use("testdata/copies.yaml")
	for n := 0; len(c.slots) < subjects; n++ {
		s := &slot{name: fmt.Sprint("w", n), home: c.home}
		if (shard.Shard{Index: len(c.slots) % max(shards, 1), Count: shards}).Has(c.id(copies), s.key()) {
			c.slots = append(c.slots, s)
		}
	}
	fields, problems := c.parse("{metadata: {labels: {scenario: "+c.name+"}}, spec: {}}"), make([]error, subjects)
	workqueue.ParallelizeUntil(w.t.Context(), 16, subjects, func(i int) {
		problems[i] = c.user.Create(w.t.Context(), widgets, "user", identified(widgets, c.slots[i].key(), fields))
	})
	c.check(errors.Join(problems...))
	return c
}

func (c *copyScenario) start() {
	c.t.Helper()
	c.flowd.start()
	c.expect(c.subjects, 0)
}

// expect waits until flowd is at rest with so many Secrets, of which so many are held.
// It must have sent a DELETE for each that is missing, and no other.
func (c *copyScenario) expect(secrets, held int) {
	c.t.Helper()
	gone, shown, left := c.subjects-secrets, 0, 0
	// Each check lists all that flowd watches.
	reached := within(patience+time.Duration(c.subjects)*time.Second/10, max(20, time.Duration(c.subjects)/4)*time.Millisecond, func() bool {
		if sent := len(c.deletes.all()); sent != gone || !c.flowd.quiet() {
			return sent > gone
		}
		shown, left = workflowstatus.Total(c.held(copies)), len(c.list(kube.Secrets, c.home))
		record := c.record()
		return shown == held && left == secrets && !record.Poll.Open && (held > 0) == (len(record.Parts) > 0)
	})
	if sent := len(c.deletes.all()); !reached || sent != gone {
		c.require(findings{fmt.Sprintf("%d deletes were sent, %d are held and %d Secrets left; want %d, %d and %d\nthe record: %+v",
			sent, shown, left, gone, held, secrets, c.record())})
	}
}

func (c *copyScenario) expectAllHeld() { c.t.Helper(); c.expect(c.subjects, c.subjects) }
func (c *copyScenario) expectAllKept() { c.t.Helper(); c.expect(c.subjects, 0) }

func (c *copyScenario) record() brake.Record { return c.recordOf(copies).Brake }

// awaitBallots returns once a round has all ballots but those of one process, or once something was deleted.
func (c *copyScenario) awaitBallots(but *process) {
	c.t.Helper()
	c.await("the others' ballots", func() bool {
		others := c.flowd.shards - len(but.shardsOf(c.id(copies), c.list(kube.Leases, c.name)))
		return len(c.record().Poll.Ballots) >= others || len(c.deletes.all()) > 0
	})
}

// expectRepairs checks that flowd still makes and repairs a Widget's objects.
func (c *copyScenario) expectRepairs(s *slot, text string) {
	c.t.Helper()
	key := kube.ServiceAccounts.Key(s.home, s.name)
	sound := func() bool {
		o := c.get(kube.ServiceAccounts, key)
		return o != nil && o.Labels().Get("text") == text
	}
	c.setSpec(s, "text: "+text)
	c.await("a create", sound)
	c.patch(kube.ServiceAccounts, key, "{metadata: {labels: {text: drift}}}")
	c.await("a repair", sound)
}

func writesState(r *http.Request) bool {
	return sends(r, http.MethodPatch, `"type":"`+statesecret.SecretType)
}

// A laggard is a process whose watches of ConfigMaps can be held back.
type laggard struct {
	*process
	// looked means that it has asked the server for ConfigMaps while it lagged.
	lagging, looked atomic.Bool
}

// newLaggard must be called before flowd starts.
func newLaggard(p *process) *laggard {
	l := &laggard{process: p}
	p.between = func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		reply, err := next.RoundTrip(r)
		switch {
		case err != nil || !strings.HasSuffix(r.URL.Path, "/configmaps"):
		case r.URL.Query().Has("watch"):
			reply.Body = heldBody{reply.Body, r, &l.lagging}
		case l.lagging.Load():
			l.looked.Store(true)
		}
		return reply, err
	}
	return l
}

// awaitLaggard returns once the count waits for it alone, or once something was deleted.
func (c *copyScenario) awaitLaggard(l *laggard) {
	c.t.Helper()
	c.await("the laggard to look", func() bool { return l.looked.Load() || len(c.deletes.all()) > 0 })
	c.awaitBallots(l.process)
}

func TestShardsWithinTheBoundsNeedNoApproval(t *testing.T) {
	t.Parallel()
	eachCause(t, func(t *testing.T, why cause) {
		c := newCopyScenario(t, 2, 3, 9)
		c.start()
		why.set(c, true)
		c.expect(0, 0)
	})
}

func TestShardsHoldTheirSum(t *testing.T) {
	t.Parallel()
	eachCause(t, func(t *testing.T, why cause) {
		c := newCopyScenario(t, 3, 3, 12)
		c.start()
		why.set(c, true)
		c.expectAllHeld()
		for _, s := range c.slots[:3] {
			c.expectRepairs(s, "held")
		}
		why.set(c, false)
		c.expectAllKept()

		// One shard's code covers its own, and the other eight stay held, whoever runs them.
		why.set(c, true)
		c.expectAllHeld()
		c.approve(copies, c.held(copies)[:1])
		c.expect(8, 8)
		c.flowd.kill()
		c.flowd.start()
		c.expect(8, 8)
		c.flowd.processes[0].stop()
		c.approve(copies, c.held(copies))
		c.expect(0, 0)
	})
}

// A replica is killed at each write of the workflow's state in turn, before it lands and after. Others take its shards.
func TestHoldSurvivesAKillAtEachWrite(t *testing.T) {
	t.Parallel()
	for _, division := range []struct{ replicas, shards int }{{1, 0}, {2, 3}} {
		t.Run(fmt.Sprint(division.shards, " shards"), func(t *testing.T) {
			eachCause(t, func(t *testing.T, why cause) {
				c := newCopyScenario(t, division.replicas, division.shards, 12)
				// A kill can come before or after each write that lands.
				var points atomic.Int64
				var victim atomic.Pointer[process]
				writing := make(chan struct{}, 1)
				c.flowd.each(func(p *process) {
					dies := func() bool {
						if points.Add(-1) == 0 {
							p.killed.Store(true)
							victim.Store(p)
						}
						return p.killed.Load()
					}
					p.between = func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
						if !writesState(r) {
							return next.RoundTrip(r)
						}
						writing <- struct{}{}
						defer func() { <-writing }()
						if dies() {
							return nil, errKilled
						}
						reply, err := next.RoundTrip(r)
						if err == nil && reply.StatusCode == http.StatusConflict {
							points.Add(1)
						} else if err == nil && dies() {
							reply.Body.Close()
							return nil, errKilled
						}
						return reply, err
					}
				})
				c.start()
				for point := int64(1); ; point++ {
					points.Store(point)
					why.set(c, true)
					c.await("a kill or a hold", func() bool {
						return victim.Load() != nil || len(c.deletes.all()) > 0 || c.flowd.quiet() && len(c.held(copies)) > 0
					})
					writing <- struct{}{}
					points.Store(0)
					<-writing
					p := victim.Swap(nil)
					if p == nil {
						c.expectAllHeld()
						t.Log(point-1, "points")
						return
					}
					c.note("%s was killed at point %d", p.name, point)
					p.kill()
					p.start()
					c.expectAllHeld()
					why.set(c, false)
					c.expectAllKept()
				}
			})
		})
	}
}

func TestApprovalSurvivesAKillAmongItsDeletes(t *testing.T) {
	t.Parallel()
	c := newCopyScenario(t, 1, 3, 12)
	var sent atomic.Int64
	c.flowd.between = func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		if sends(r, http.MethodDelete, "/secrets/") && sent.Add(1) > 5 {
			return nil, errKilled
		}
		return next.RoundTrip(r)
	}
	c.start()
	anEdit.set(c, true)
	c.expectAllHeld()
	c.approve(copies, c.held(copies))
	c.await("five deletes", func() bool { return len(c.list(kube.Secrets, c.home)) == 7 })
	c.flowd.kill()
	c.flowd.between = nil
	c.flowd.start()
	c.expect(0, 0)
}

func TestCountWaitsForAReplicaThatHasYetToGetTheEdit(t *testing.T) {
	t.Parallel()
	c := newCopyScenario(t, 3, 3, 12)
	c.start()
	late := c.flowd.processes[2]
	editOthers := func() {
		c.flowd.edition++
		c.flowd.load()
		c.flowd.processes[0].receive()
		c.flowd.processes[1].receive()
	}
	editOthers()
	c.awaitBallots(late)
	for _, s := range c.slots[:3] {
		c.expectRepairs(s, "counting")
	}
	// A restart with the old version looks like an edit that undoes the new one.
	late.kill()
	late.start()
	c.await("the count to be called off", func() bool { return !c.record().Poll.Open && c.flowd.quiet() })
	late.receive()
	c.expectAllHeld()

	// This restart looks like such an edit too, while the other shards hold their deletes.
	held := c.flowd.programs
	c.flowd.edition++
	c.flowd.load()
	late.receive()
	c.expect(12, 8)
	c.flowd.programs = held
	late.receive()
	c.expectAllHeld()
}

func TestCountWaitsForAShardWhoseWatchLags(t *testing.T) {
	t.Parallel()
	for name, meanwhile := range map[string]func(*process){
		"until it has caught up":  func(*process) {},
		"until it is handed over": (*process).stop,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := newCopyScenario(t, 3, 3, 12)
			slow := newLaggard(c.flowd.processes[2])
			c.start()
			slow.lagging.Store(true)
			anInput.set(c, true)
			c.awaitLaggard(slow)
			meanwhile(slow.process)
			slow.lagging.Store(false)
			c.expectAllHeld()
		})
	}
}

// A shard that has just started finds the change made, and cannot tell which input it was.
func TestCountAfterARestartWaitsForAShardWhoseWatchLags(t *testing.T) {
	t.Parallel()
	c := newCopyScenario(t, 2, 3, 12)
	fresh, slow := c.flowd.processes[0], newLaggard(c.flowd.processes[1])
	c.start()
	slow.lagging.Store(true)
	fresh.kill()
	anInput.set(c, true)
	fresh.start()
	c.awaitLaggard(slow)
	slow.lagging.Store(false)
	c.expectAllHeld()
}

func TestCountWaitsForAShardWhoseListFails(t *testing.T) {
	t.Parallel()
	for _, failing := range []struct {
		plural string
		why    cause
	}{{"widgets", anEdit}, {"secrets", anEdit}, {"configmaps", anInput}} {
		t.Run(failing.plural, func(t *testing.T) {
			t.Parallel()
			c := newCopyScenario(t, 3, 3, 12)
			blind, faults := c.flowd.processes[2], fault.New(1)
			blind.between = func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
				// The watch of its own state is by name.
				if strings.HasSuffix(r.URL.Path, "/"+failing.plural) && !strings.Contains(r.URL.RawQuery, "flowd."+c.name) {
					next = faults.Wrap(next)
				}
				return next.RoundTrip(r)
			}
			c.start()
			blind.stop()
			faults.Set(fault.Rates{fault.ServerError: 1})
			blind.start()
			c.await("the shares", c.flowd.balanced)
			failing.why.set(c, true)
			c.awaitBallots(blind)
			// By then its runs have been tried so often that the count no longer waits for them.
			c.await("five lists", func() bool { return faults.Fired()[fault.ServerError] >= 5 })
			faults.Set(nil)
			c.expectAllHeld()
		})
	}
}
