package slowcall

// Owed holds the calls by which one subject's ticks and onces change something. Such a call must not be made twice, so
// it outlasts the run and the task that began it, until its answer has been stored. Any of the subject's tasks that
// comes to its place takes it over. The zero value is empty.
type Owed struct{ calls map[string]*call }

// Any reports whether some answer has yet to be stored.
func (o *Owed) Any() bool { return len(o.calls) > 0 }

// Count says how many of the calls are in flight, and how many have their answer.
func (o *Owed) Count() (inFlight, answered int) {
	for _, c := range o.calls {
		if c.answered() {
			answered++
		}
	}
	return len(o.calls) - answered, answered
}

// Stored is given the places at which the stored progress still awaits an answer. It forgets all other answers.
func (o *Owed) Stored(awaited map[string]bool) {
	for place, c := range o.calls {
		if !c.answered() || awaited[place] {
			continue
		}
		if delete(o.calls, place); c.ended {
			c.free()
		}
	}
}

// Close cancels every call.
func (o *Owed) Close() {
	for _, c := range o.calls {
		c.cancel()
	}
	o.calls = nil
}

// at returns the call at a place, or nil. Tests of a single task have no Owed.
func (o *Owed) at(place string) *call {
	if o == nil {
		return nil
	}
	return o.calls[place]
}

func (o *Owed) add(place string, c *call) {
	if o.calls == nil {
		o.calls = map[string]*call{}
	}
	o.calls[place] = c
}
