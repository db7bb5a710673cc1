package ownership

import (
	"context"
	"fmt"
	"slices"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/runtime/hold"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// giveUpAnnotation, set to "true" on a subject, lets go of those of its things that cannot be deleted.
const giveUpAnnotation = "flowd.dev/leave-outside"

// removalOf lets a thing take its place among the objects that are to be deleted.
func (t *Things) removalOf(name string, thing *progress.Thing) removal {
	m := mark.Mark{Subject: mark.Subject{UID: thing.Owner}, Order: [2]int{thing.Order}, Basis: thing.Basis, Elsewhere: true}
	return removal{owned: owned{&kube.Object{Key: keyOfThing(thing), UID: thing.Key}, m, name}, in: t.home}
}

// unnamed gives the things that an earlier reconcile owned and this one did not name, with their requests to the brake.
func (t *Things) unnamed(ctx context.Context, causes *Causes) (removals []removal, err error) {
	for name, thing := range t.Things() {
		switch {
		case t.Named(name) || thing.Fired:
		case thing.Released || thing.Doubled:
			why := lo.Ternary(thing.Released, "was released", "may be the same as one that was adopted")
			if delete(t.Things(), name); !thing.Keep {
				t.Warn(ctx, "LeftOutside", thing.Label+" is not deleted, as it "+why)
			}
		case t.spared[name]:
			t.home.applied.carryOver(thing.Key)
		case !thing.Keep:
			t.home.applied.carryOver(thing.Key)
			r := t.removalOf(name, thing)
			if r.request, err = causes.explain(t.home, r.owned, false); err != nil {
				return nil, err
			}
			// A delete that the service has accepted can no longer be held.
			r.request.Elsewhere, r.request.Exempt = true, thing.Stage == progress.Deleting
			removals = append(removals, r)
		}
	}
	return removals, nil
}

// left gives the things of a subject that has left, and forgets those that are to stay.
func (t *Things) left(ctx context.Context, d Departure) (removals []removal) {
	subject := t.home.subject.object
	for name, thing := range t.Things() {
		sawLeave := !d.Doubted && (d.Present || subject != nil && thing.Owner == subject.UID || d.UID != "" && thing.Owner == d.UID)
		switch {
		case d.OnlyFired && !thing.Fired:
		case !thing.Deletable() || d.Orphaning:
			delete(t.Things(), name)
		case d.Overdue && t.brake.Ask(t.requestToLeave(thing))[0]:
			delete(t.Things(), name)
			t.Warn(ctx, "LeftOutside", thing.Label+" cannot be deleted, and stays, by approval")
		default:
			r := t.removalOf(name, thing)
			if r.request = t.request(thing, brake.Stray); sawLeave || thing.Stage == progress.Deleting {
				r.request.Cause, r.request.Exempt = brake.Meant, true
			}
			removals = append(removals, r)
		}
	}
	return removals
}

// requestToLeave is how a person gives up on a thing when no subject is left to annotate.
func (t *Things) requestToLeave(thing *progress.Thing) hold.Request {
	request := t.request(thing, brake.Stuck)
	request.ID, request.Name = "stuck/"+thing.Key, request.Name+", to be left where it is"
	return request
}

// secretsAfterThings puts off the delete of each Secret until the last thing has gone, since that may need it to log in.
func secretsAfterThings(removals []removal) []removal {
	_, last, _ := lo.FindLastIndexOf(removals, func(r removal) bool { return r.thing != "" })
	if last < 0 {
		return removals
	}
	secrets, others := lo.FilterReject(removals[:last+1], func(r removal, _ int) bool {
		return r.thing == "" && r.Key.GroupKind() == kube.Secrets.GroupKind()
	})
	return slices.Concat(others, secrets, removals[last+1:])
}

// remove returns nil once a thing is off the list. With hurry, one that cannot be deleted now is left where it is.
func (t *Things) remove(ctx context.Context, name string, hurry bool) error {
	thing, subject := t.Things()[name], t.home.subject.object
	if thing == nil {
		return nil // The answer to its create has shown that it was never made.
	}
	err := t.dispose(ctx, name)
	if outcome.IsPending(err) {
		// A run that still awaits its read cannot ask again.
		t.brake.uphold(t.requestToDismiss(thing).ID)
	}
	switch kind, _ := outcome.Of(err); {
	case err == nil:
	case kind == outcome.Pending:
		return err
	case hurry || subject != nil && subject.Annotation(giveUpAnnotation) == "true":
		if delete(t.Things(), name); thing.Stage != progress.Deleting {
			t.Warn(ctx, "LeftOutside", fmt.Sprintf("%s cannot be deleted, and stays: %v", thing.Label, err))
		}
	case thing.Stage == progress.Deleting && kind == outcome.Waiting:
		return err
	default:
		return fmt.Errorf("delete %s: %w", thing.Label, err)
	}
	t.brake.done(thing.Key)
	t.brake.done(t.requestToLeave(thing).ID)
	return nil
}
