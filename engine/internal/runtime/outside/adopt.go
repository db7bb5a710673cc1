package outside

import (
	"cmp"
	"crypto/rand"
	"fmt"
	"maps"
	"slices"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// adopt lists a thing that exists, if the subject has it under another name or the step allows it.
func (o *owner) adopt(found *plugin.Found) error {
	for name, other := range o.Things() {
		if found.ID != "" && other.ID == found.ID && other.Step == o.fresh.Step && other.Service == o.fresh.Service && !o.Named(name) {
			if err := o.yield(); err != nil {
				return err
			}
			entry := o.entryLike(other)
			delete(o.Things(), name)
			o.Things()[o.name], entry.Released = &entry, false
			return o.claim(&entry)
		}
	}
	if err := o.yield(); err != nil {
		return err
	}
	if allowed, err := o.mayAdopt(found); !allowed || err != nil {
		return cmp.Or(err, o.notOwned())
	}
	o.markDoubles()
	entry := o.fresh
	entry.Key, entry.ID = rand.Text(), found.ID
	if err := o.claimAnew(entry); err != nil {
		return err
	}
	o.Did("adopted", &entry)
	return nil
}

func (o *owner) mayAdopt(found *plugin.Found) (bool, error) {
	if o.wish.Adopt == nil {
		return false, nil
	}
	return o.wish.Adopt(found.Value)
}

func (o *owner) notOwned() error {
	why := "flowd did not make it"
	if names := o.former(); len(names) > 0 {
		why = "may be the same as " + o.Things()[names[0]].Label
	}
	err := fmt.Errorf("%s exists, and %s; to take it over, set adopt", o.fresh.Label, why)
	return &outcome.Error{Kind: outcome.Retry, Reason: "NotOwned", Err: err}
}

// dropped lists, in order, the plugin's things that pass a test and that this run would prune if it ended now.
func (o *owner) dropped(test func(*progress.Thing) bool) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(o.Things())), func(name string) bool {
		t := o.Things()[name]
		return t.Step != o.fresh.Step || t.Fired || o.Named(name) || !test(t)
	})
}

// former lists what may be the wished thing at the address that the step gave before.
func (o *owner) former() []string {
	return o.dropped(func(t *progress.Thing) bool {
		return t.Stem == o.fresh.Stem && (t.Order == o.fresh.Order || t.Name == o.fresh.Name)
	})
}

// spareFormer is for a thing that cannot be looked for yet.
func (o *owner) spareFormer() {
	for _, name := range o.former() {
		o.Spare(name)
	}
}

// markDoubles comes before an adoption. The prune of a double would delete the very thing that is wanted, so this casts
// a wider net than former. Naming a thing later in the run takes its mark off.
func (o *owner) markDoubles() {
	for _, name := range o.dropped(func(t *progress.Thing) bool {
		return t.Stem == o.fresh.Stem || t.Order == o.fresh.Order && t.Service != o.fresh.Service
	}) {
		double := o.Things()[name]
		double.Doubled, double.Keep = true, double.Keep || o.fresh.Keep
	}
}

// look reads the thing. One that is known only by its id is looked for under that after a change of address. Another
// service may have given the id to something else, so its fields must be as they were too.
func (o *owner) look() (*plugin.Found, error) {
	if o.listed() != nil || o.thing.Findable() {
		return o.find(o.listed())
	}
	names := o.former()
	if len(names) == 0 {
		return nil, nil
	}
	former := o.Things()[names[0]]
	found, err := o.find(former)
	if found == nil || o.fields.seen(former, found.Value) != former.Seen && o.fields.fit(found.Value) != matches {
		return nil, err
	}
	return found, err
}

// vet settles whose a thing is that has turned up after a create with no answer. It forgets one that is someone else's.
func (o *owner) vet(found *plugin.Found) error {
	t := o.listed()
	if t == nil || unlikeSent(t, found.Value) == "" {
		return nil
	}
	allowed, err := o.mayAdopt(found)
	if err == nil && !allowed {
		err = o.askWhose(t, found)
	}
	if err == nil {
		o.forget()
	}
	return err
}
