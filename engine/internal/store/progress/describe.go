package progress

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Describe has a line for each tick or once in progress, which says what it still owes. It leaves out the items of
// loops, as those may be secret.
func (p *Progress) Describe() (lines []string) {
	add := func(name string, f *Firing) {
		if f == nil {
			return
		}
		if steps := f.Record.owedSteps(); len(steps) > 0 {
			name += fmt.Sprintf(" has not run its finally (%s)", strings.Join(slices.Compact(steps), ", "))
		} else {
			name += " has not ended"
		}
		if f.Record.Awaits(true) {
			name += ", and has had no answer to a request"
		}
		lines = append(lines, name)
	}
	for _, t := range p.Timers {
		if IsUnnamed(t.Cron) {
			add(fmt.Sprint("tick ", t.Number), t.Firing)
		} else {
			add(fmt.Sprintf("tick %d of %s", t.Number, t.Cron), t.Firing)
		}
	}
	for _, once := range p.Onces {
		add("once "+once.Path, once.Firing)
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

// owedSteps names the steps of each stored finally at or under a record, innermost first.
func (r *Record) owedSteps() (names []string) {
	for _, children := range []map[string]*Record{r.Steps, r.Items} {
		for _, key := range slices.Sorted(maps.Keys(children)) {
			names = append(names, children[key].owedSteps()...)
		}
	}
	if r.Finally == nil {
		return names
	}
	var source struct{ Steps []struct{ ID, Uses string } }
	_ = json.Unmarshal([]byte(r.Finally.Source), &source) // A damaged one has no steps to name.
	for _, step := range source.Steps {
		names = append(names, cmp.Or(step.ID, step.Uses, "a group or let"))
	}
	return names
}
