package interpreter

import (
	"fmt"
	"slices"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/engine/internal/store/progress"
)

const (
	// mostItems is how many items of one loop are sure to fit in the stored progress.
	mostItems = 20_000
	// mostSaves keeps the cost of a long loop of single steps from growing with the square of its length.
	// After a crash the items since the last save run again, and find their work done.
	mostSaves = 100
)

// loop runs a step for each item. An item that waits or fails does not hold up the others.
func (w *walker) loop(s *program.Step, at place) (output any, caught, stop Ending) {
	if record := at.record; record != nil && record.Ended {
		output, stop = w.recorder.replay(s, at)
		return output, restore(record.Caught), stop
	}
	var catches, stops []Ending
	note := func(e Ending, here place) {
		if e = e.from(s, here.scope); w.tally.catch(e, s, here) {
			catches = append(catches, e)
		} else if e.Kind != outcome.Finished {
			stops = append(stops, e)
		}
	}
	items, e := w.items(s, at)
	defer w.vars.env.Budget.HoldItems(len(items))()
	// The after may be false for the loop as a whole, which may then have no item to find that out by.
	early := s.After != nil && s.For.NoneMeets(s.After, at.scope)
	if w.tally.doubt(s.Unsteady.For && (early || at.notYet)); early && e.premature() {
		w.tally.cutShort(s)
		items, e = nil, Ending{}
	}
	note(e, at)
	outputs := make([]any, 0, len(items))
	for i, item := range items {
		here := at.item(item, i, len(items))
		here.lazy = s.Plugin != nil && i%(1+len(items)/mostSaves) != 0
		itemOutput, ran, e := w.after(s, here)
		if ran && e.Kind == outcome.Finished {
			outputs = append(outputs, itemOutput)
		}
		if e.Kind == outcome.Terminal && !e.ownReason {
			// An expression's error would otherwise read the same for every item.
			e.Err = fmt.Errorf("%w (for %s)", e.Err, item.Key)
		}
		note(e, here)
	}
	if at.record == nil {
		w.onces.forgetAbsentItems(at, items)
		return progress.Gather(outputs), combine(catches), combine(stops)
	}
	// A firing ends for good, so a failure counts only when every item has ended.
	if going := combine(slices.DeleteFunc(slices.Clone(stops), Ending.ended)); !going.ended() {
		return nil, Ending{}, going
	}
	caught, stop, output = combine(catches), combine(stops), progress.Gather(outputs)
	if stop.Failed() || at.record.Output != nil {
		output = w.recorder.soFar(at.record)
	}
	at.record.Caught = w.recorder.failure(caught)
	return output, caught, w.end(s, at, output, stop)
}

// items computes a loop's items. In a firing, an item that has begun and is no longer among them gets its finally.
func (w *walker) items(s *program.Step, at place) (items []template.Item, _ Ending) {
	w.vars.seed(at.path + " for")
	var err error
	// A firing's loop keeps its items, even if its steps take them off the subject's list.
	if unstored := w.vars.repeatably(at.record, func() { items, err = s.For.Items(at.scope) }); unstored != nil {
		return nil, EndingOf(unstored)
	}
	switch {
	case err != nil || at.record == nil:
		return items, EndingOf(err)
	case len(items) > mostItems:
		const message = "the loop has %d items, and one in a tick or once may have %d"
		return nil, EndingOf(outcome.Terminalf(message, len(items), mostItems))
	}
	return items, combine(w.finallies.windUpItems(at, keysOf(items)))
}

func keysOf(items []template.Item) map[string]bool {
	return lo.SliceToMap(items, func(item template.Item) (string, bool) { return item.Key, true })
}
