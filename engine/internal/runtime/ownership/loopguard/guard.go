// Package loopguard finds write loops, and says how long a subject's reconciles must pause. It soon knows two kinds:
// a field that is written again and again because someone undoes it, and runs that write again and again although
// nothing but their own writes has changed. Any other it finds later, as an exchange.
//
// For an ordinary subject it keeps only a count and a time. Once several reconciles in a row have written, it compares
// each written object with the version before, and keeps digests of the fields. It stores nothing.
package loopguard

import (
	"fmt"
	"maps"
	"time"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
)

const (
	// busyRuns is how many reconciles in a row must write before the guard looks at what they write.
	busyRuns = 5
	// loopRounds is how many writes in a row then make a loop.
	loopRounds = 20
	// roundGap is the longest time between two of them, until the loop is known.
	roundGap = 30 * time.Second
	// A known loop gets a pause after each round, which doubles. It is over once there has been no round for calm.
	firstPause   = time.Second
	longestPause = time.Minute
	calm         = 2 * time.Minute
)

// A Guard watches one subject, across its runs. Its zero value is ready.
type Guard struct {
	// streak counts the reconciles that wrote, each soon after the last, and wroteAt is the last one's Unix time.
	streak  int
	wroteAt int64
	// suspicion is nil for an ordinary subject, so that guarding it costs next to nothing.
	suspicion *suspicion
}

// noteWritingRun is told of each reconcile that writes.
func (g *Guard) noteWritingRun(now time.Time) {
	if now.Sub(time.Unix(g.wroteAt, 0)) > roundGap {
		g.streak = 0
	}
	g.wroteAt = now.Unix()
	if g.streak++; g.streak >= busyRuns && g.suspicion == nil {
		g.suspicion = &suspicion{objects: map[uint64]*history{}}
	}
}

// A suspicion follows the writes of a busy subject.
type suspicion struct {
	// objects are those that were written lately, by a digest of their cluster and key.
	objects map[uint64]*history
	// inputs is a digest of what the last run had read when it first wrote. repeats counts the runs that had the same.
	inputs  uint64
	repeats int
	// exchange counts the reconciles that write, the last of which wrote to lastWritten.
	exchange    exchange
	lastWritten kube.Key
	// outside is as in Run.inputs, for the last of those. A change to it is an edit.
	outside uint64
	// loop is nil unless there is one.
	loop *writeLoop
}

type writeLoop struct {
	cause string
	// last is the time of the last round. fresh means that no pause has been set for it yet.
	last   time.Time
	fresh  bool
	pause  time.Duration
	resume time.Time
}

// round notes one more write of a loop. The first cause stays, so that the report does not itself keep changing.
func (g *suspicion) round(now time.Time, cause string) {
	if g.loop == nil {
		g.loop = &writeLoop{cause: cause}
	}
	g.loop.last, g.loop.fresh = now, true
}

// Reads lists the objects that a run has read so far, in any cluster.
type Reads interface {
	EachSeen(visit func(cluster string, o *kube.Object))
}

// A Run shows the writes of one run to its subject's Guard.
type Run struct {
	guard  *Guard
	echoes *Echoes
	now    func() time.Time
	isTick bool
	reads  Reads
	// triedWrite means that the guard has counted this run, and wrote that it has followed a write of it.
	triedWrite, wrote bool
	// firstTarget is what the run wrote first, if anything, and firstInputs a digest of what it had read by then.
	firstTarget string
	firstInputs uint64
}

func Begin(guard *Guard, echoes *Echoes, now func() time.Time, isTick bool, reads Reads) Run {
	return Run{guard: guard, echoes: echoes, now: now, isTick: isTick, reads: reads}
}

// Check gives the failure to report while the subject is in a write loop, and whether to skip this reconcile.
func (r *Run) Check() (skip bool, err error) {
	g := r.guard.suspicion
	if g == nil {
		return false, nil
	}
	now, last := r.now(), time.Unix(r.guard.wroteAt, 0)
	if g.loop != nil {
		last = g.loop.last
	}
	if !now.Before(last.Add(calm)) {
		*r.guard = Guard{}
		return false, nil
	}
	if g.loop == nil {
		return false, nil
	}
	cause := fmt.Errorf("%s, so flowd has slowed down", g.loop.cause)
	return now.Before(g.loop.resume), &outcome.Error{Kind: outcome.Terminal, Reason: "WriteLoop", Err: cause}
}

// Judge comes after a reconcile's last write. A run is prompted if a timer or an outside service's answer caused it.
// edited means that someone else has changed the subject. Judge returns when the guard needs the next run, or zero.
func (r *Run) Judge(ending outcome.Kind, prompted, edited bool) time.Time {
	g := r.guard.suspicion
	if g == nil {
		return time.Time{}
	}
	now := r.now()
	if r.wrote {
		_, outside := r.inputs()
		g.exchange.note(now, edited || outside != g.outside, g.loop != nil)
		g.outside = outside
	}
	maps.DeleteFunc(g.objects, func(_ uint64, h *history) bool { return now.Sub(h.at) > calm })
	switch {
	case ending == outcome.Pending:
		return time.Time{}
	case g.loop != nil && now.Before(g.loop.resume):
	case r.firstTarget == "":
		g.repeats = 0
	case r.firstInputs != g.inputs:
		g.inputs, g.repeats = r.firstInputs, 0
	case !prompted:
		if g.repeats++; g.repeats >= loopRounds {
			g.round(now, "this workflow writes a new value to "+r.firstTarget+
				" on every run, and each write causes the next run")
		}
	}
	return g.loop.next(now)
}

func (l *writeLoop) next(now time.Time) time.Time {
	switch {
	case l == nil:
		return time.Time{}
	case l.fresh && l.pause == 0:
		// One more run comes at once, to put the failure in the ready condition.
		l.fresh, l.pause = false, firstPause
		return now
	case l.fresh:
		l.fresh, l.resume, l.pause = false, now.Add(l.pause), min(2*l.pause, longestPause)
	}
	if now.Before(l.resume) {
		return l.resume
	}
	return l.last.Add(calm)
}
