package progress

import (
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/secret"
	"flowd.dev/flowd/engine/internal/data/value"
)

// Empty is true if there is nothing to store.
func (p *Progress) Empty() bool {
	return len(p.Timers)+len(p.Onces)+len(p.Clocks)+len(p.Status)+len(p.Elsewhere)+len(p.Shares)+len(p.Things) == 0 &&
		p.Origin == "" && !p.Orphaning && p.Overdue == nil
}

// StartedAfresh reports whether someone has approved that this very subject goes on without its memory.
func (p *Progress) StartedAfresh() bool { return strings.HasPrefix(p.Origin, p.Subject.UID+".") }

// Put sets a key of one of the maps, which may be nil. A zero value, such as nil, removes the key.
func Put[V comparable](m *map[string]V, key string, v V) {
	var zero V
	switch {
	case v == zero:
		delete(*m, key)
	case *m == nil:
		*m = map[string]V{key: v}
	default:
		(*m)[key] = v
	}
}

// Child returns the record under a key of Steps or Items, and makes it if there is none.
func Child(records *map[string]*Record, key string) *Record {
	if (*records)[key] == nil {
		Put(records, key, &Record{})
	}
	return (*records)[key]
}

// Close marks a record as ended, and drops all but its result.
func (r *Record) Close() {
	*r = Record{
		Order: r.Order, Let: r.Let, Leaves: r.Leaves,
		Ended: true, Skipped: r.Skipped, Output: r.Output, Failure: r.Failure, Caught: r.Caught,
	}
}

// OwesFinally reports whether a finally is stored at or under a record.
func (r *Record) OwesFinally() bool {
	children := slices.AppendSeq(slices.Collect(maps.Values(r.Steps)), maps.Values(r.Items))
	return r.Finally != nil || slices.ContainsFunc(children, (*Record).OwesFinally)
}

// Awaits reports whether a step at or under a record awaits the answer to a request.
func (r *Record) Awaits(inFinallyToo bool) bool {
	for _, children := range []map[string]*Record{r.Steps, r.Items} {
		for _, child := range children {
			if child.Awaits(inFinallyToo) {
				return true
			}
		}
	}
	return r.Asked || inFinallyToo && r.Finally != nil && r.Finally.Record.Awaits(true)
}

// Firings returns the ticks and onces that have begun and not ended.
func (p *Progress) Firings() (begun []*Firing) {
	for _, timer := range p.Timers {
		begun = append(begun, timer.Firing)
	}
	for _, once := range p.Onces {
		begun = append(begun, once.Firing)
	}
	return lo.Compact(begun)
}

// OwesFinally reports whether some tick or once has a finally to run.
func (p *Progress) OwesFinally() bool {
	return slices.ContainsFunc(p.Firings(), func(f *Firing) bool { return f.Record.OwesFinally() })
}

// EncodeStatus gives the stored form of a change to the subject's status.
func EncodeStatus(change plugin.StatusChange) Value {
	return Encode(map[string]any{"fields": change.Fields, "conditions": lo.ToAnySlice(change.Conditions)}, nil)
}

// DecodeStatus is the inverse of EncodeStatus.
func DecodeStatus(stored Value) (change plugin.StatusChange) {
	parts := Decode(stored, nil)
	change.Fields = value.Map(parts, "fields")
	for _, condition := range value.List(parts, "conditions") {
		change.Conditions = append(change.Conditions, value.Map(condition))
	}
	return change
}

// IsUnnamed reports whether a cron's key is a hash of its fields, for want of an id.
func IsUnnamed(cron string) bool { return strings.Contains(cron, ".") }

// FormerKeys returns the keys that a timer had before edits of its cron.
func (p *Progress) FormerKeys(key string) []string {
	t := p.Timers[key]
	if t == nil {
		return nil
	}
	return lo.Map(t.Former, func(cron string, _ int) string { return cron + strings.TrimPrefix(key, t.Cron) })
}

// Ticking returns the keys of the timers whose tick has begun.
func (p *Progress) Ticking() []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p.Timers)), func(key string) bool { return p.Timers[key].Firing == nil })
}

// Sound reports whether progress that has been decoded has no null where a timer, once or record should be.
func (p *Progress) Sound() bool {
	for _, timer := range p.Timers {
		if timer == nil || timer.Firing != nil && !timer.Firing.Record.sound() {
			return false
		}
	}
	for _, once := range p.Onces {
		if once == nil || once.Firing != nil && !once.Firing.Record.sound() {
			return false
		}
	}
	for _, share := range p.Shares {
		if share == nil || slices.ContainsFunc(share.Setters, Setter.damaged) ||
			slices.ContainsFunc(share.Former, func(f Former) bool { return !f.Path.Sound() }) {
			return false
		}
	}
	return !slices.Contains(slices.Collect(maps.Values(p.Things)), nil)
}

func (r *Record) sound() bool {
	for _, children := range []map[string]*Record{r.Steps, r.Items} {
		for _, child := range children {
			if child == nil || !child.sound() {
				return false
			}
		}
	}
	return r.Finally == nil || r.Finally.Record.sound()
}

// Retag marks the stored text that has turned out to be secret. A random password is stored before it goes into a
// Secret, and the step that shows it to be secret is not run again after a restart.
func (p *Progress) Retag(secrets *secret.Set) {
	p.eachValue(func(v *Value) { *v = Encode(Decode(*v, secrets), secrets) })
}

func (p *Progress) eachValue(visit func(*Value)) {
	for _, timer := range p.Timers {
		timer.Firing.eachValue(visit)
	}
	for _, once := range p.Onces {
		for _, v := range []*Value{&once.Value, &once.Previous, &once.Output, &once.Earlier} {
			visit(v)
		}
		once.Firing.eachValue(visit)
	}
}

func (f *Firing) eachValue(visit func(*Value)) {
	if f != nil {
		f.Variables.eachValue(visit)
		f.Record.eachValue(visit)
	}
}

func (v Variables) eachValue(visit func(*Value)) {
	for _, values := range []map[string]Value{v.Root, v.Named, v.Steps, v.Errors} {
		for name, stored := range values {
			visit(&stored)
			values[name] = stored
		}
	}
}

func (r *Record) eachValue(visit func(*Value)) {
	visit(&r.Output)
	for _, children := range []map[string]*Record{r.Steps, r.Items} {
		for _, child := range children {
			child.eachValue(visit)
		}
	}
	if r.Finally != nil {
		r.Finally.Variables.eachValue(visit)
		r.Finally.Record.eachValue(visit)
	}
}

// Size is about how many bytes the variables take.
func (v Variables) Size() (size int) {
	v.eachValue(func(stored *Value) { size += len(*stored) })
	return size
}
