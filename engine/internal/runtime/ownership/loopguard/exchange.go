package loopguard

import "time"

const (
	// quickGap is the longest time between two rounds of an exchange. A slower one is left alone, since finding it would
	// hold up ordinary work for too long.
	quickGap = 3 * time.Second
	// leastQuiet is how long the guard listens at the least.
	leastQuiet = 500 * time.Millisecond
	// It listens after firstRounds, and after furtherRounds if it has heard nothing. Each time that changes turn out to
	// come by themselves it waits twice as long, up to mostDoublings.
	firstRounds, furtherRounds, mostDoublings = 40, 8, 5
	// editsToARound is how many edits of the subject or of an input count as one round: a script may well wait for each to take effect.
	editsToARound = 4
	// silencesToALoop is how many times in a row the changes must stop when the writes do.
	silencesToALoop = 3
)

// An exchange is a quick succession of reconciles that write, whatever they write. No single round tells an endless one
// from a busy input. But if the writes cause the changes, then the changes stop when the writes do. So now and then the
// guard has a reconcile put off, and listens.
type exchange struct {
	// edits counts the rounds since it last listened, in edits.
	edits int
	// last is the time of the last round, and longest the longest gap between two.
	last    time.Time
	longest time.Duration

	silences, doublings int
}

// note takes a reconcile that wrote. known means that the subject has been found in a loop, and so has pauses.
func (e *exchange) note(now time.Time, edited, known bool) {
	if gap := now.Sub(e.last); gap <= quickGap {
		e.longest = max(e.longest, gap)
	} else if e.edits, e.longest = 0, 0; !known {
		e.silences = 0
	}
	if e.last, e.edits = now, e.edits+1; !edited || known {
		e.edits += editsToARound - 1
	}
}

// Listen returns how long the changes must pause before the subject's next reconcile, or zero. If it is not zero,
// Heard must be called before that reconcile.
func (g *Guard) Listen(now time.Time) time.Duration {
	if g.suspicion == nil {
		return 0
	}
	e, rounds := &g.suspicion.exchange, furtherRounds
	if e.silences == 0 {
		rounds = firstRounds << e.doublings
	}
	if e.edits < rounds*editsToARound || now.Sub(e.last) > quickGap {
		return 0
	}
	return max(leastQuiet, 3*e.longest)
}

// Heard is told whether the changes stopped.
func (g *Guard) Heard(now time.Time, stopped bool) {
	if g.suspicion == nil {
		return
	}
	e := &g.suspicion.exchange
	// A test cuts the wait short, and then it shows nothing of changes that come with the clock.
	if !stopped || g.suspicion.loop == nil && now.Sub(e.last) < 2*e.longest {
		*e = exchange{last: now, doublings: min(e.doublings+1, mostDoublings)}
		return
	}
	if e.last, e.edits, e.silences = now, 0, e.silences+1; e.silences >= silencesToALoop {
		g.suspicion.round(now, "something answers each write, such as that to "+g.suspicion.lastWritten.String()+
			", with a change that causes the next")
	}
}

// Outlast is what is left of the guard when its subject goes, for the next one of the same name: making the subject go
// and come back may be a part of the exchange. It reports false if that is nothing.
func (g *Guard) Outlast() (Guard, bool) {
	left := *g
	if s := g.suspicion; s != nil {
		left.suspicion = &suspicion{objects: map[uint64]*history{}, exchange: s.exchange, lastWritten: s.lastWritten}
		if s.exchange.silences >= silencesToALoop {
			left.suspicion.loop = s.loop
		}
	}
	return left, left.streak > 0
}
