package interpreter

import (
	"fmt"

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

// loop runs a step for each item. None holds up the others.
func (r *interpreter) loop(s *program.Step, at place) (output any, caught, stop Ending) {
	if record := at.record; record != nil && record.Ended {
		output, stop = r.replay(s, record)
		return output, restore(record.Caught), stop
	}
	var catches, stops []Ending
	note := func(e Ending, here place) {
		if e = r.attribute(e, s, here.scope); r.catch(e, s, here) {
			catches = append(catches, e)
		} else if e.Kind != outcome.Finished {
			stops = append(stops, e)
		}
	}
	items, e := r.gatedItems(s, at)
	note(e, at)
	outputs := make([]any, 0, len(items))
	for i, item := range items {
		here := at.item(item, i)
		here.lazy = s.Plugin != nil && i%(1+len(items)/mostSaves) != 0
		itemOutput, ran, e := r.gated(s, here)
		if ran && e.Kind == outcome.Finished {
			outputs = append(outputs, itemOutput)
		}
		note(forItem(e, item), here)
	}
	if at.record == nil {
		r.forgetAbsentItems(at, items)
		return outputs, combine(catches), combine(stops)
	}
	// A firing ends for good, so a failure counts only when every item has ended.
	if going := combine(unended(stops)); !going.ended() {
		return nil, Ending{}, going
	}
	caught, stop, output = combine(catches), combine(stops), outputs
	if stop.Failed() {
		output = r.soFar(at.record)
	}
	at.record.Caught = r.store(caught)
	return output, caught, r.end(s, at, output, stop)
}

func (r *interpreter) items(s *program.Step, at place) ([]template.Item, Ending) {
	r.seed(at.path + " for")
	var items []template.Item
	var err error
	// A firing's loop keeps its items, even if they take themselves off the subject's list.
	if unstored := r.steadily(at.record, func() { items, err = s.For.Items(at.scope) }); unstored != nil {
		return nil, EndingOf(unstored)
	}
	switch {
	case err != nil || at.record == nil:
		return items, EndingOf(err)
	case len(items) > mostItems:
		return nil, EndingOf(outcome.Terminalf("the loop has %d items, and one in a tick or once may have %d", len(items), mostItems))
	}
	present := keysOf(items)
	var endings []Ending
	for _, key := range inOrder(at.record.Items) {
		if !present[key] {
			endings = append(endings, r.windUp(at.under("["+key+"]", at.record.Items[key])))
		}
	}
	return items, combine(endings)
}

func keysOf(items []template.Item) map[string]bool {
	keys := make(map[string]bool, len(items))
	for _, item := range items {
		keys[item.Key] = true
	}
	return keys
}

// item is the place of one item of the loop at this place.
func (at place) item(item template.Item, order int) place {
	key := "[" + item.Key + "]"
	at.scope, at.items = item.Scope, at.items+key
	if at.record == nil {
		at.path += "/" + key
		return at
	}
	record := progress.Child(&at.record.Items, item.Key)
	if !record.Ended {
		record.Order = order
	}
	return at.under(key, record)
}

// forItem names the item in an expression's error, which would otherwise read the same for all of them.
func forItem(e Ending, item template.Item) Ending {
	if e.Kind == outcome.Terminal && !e.ownReason {
		e.Err = fmt.Errorf("%w (for %s)", e.Err, item.Key)
	}
	return e
}
