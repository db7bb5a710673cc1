package ownership

import (
	"context"
	"fmt"
	"log/slog"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/runtime/hold"
	"flowd.dev/flowd/engine/internal/runtime/outside"
	"flowd.dev/flowd/engine/internal/store/progress"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

// mostThings keeps the list, and a label for each claim, well within the size of a Secret.
const mostThings = 1000

// Things keeps the list of what the subject owns outside the cluster, and is the outside.Ledger of a run. Nothing on
// such a thing leads back to the subject, so the list is part of its progress.
type Things struct {
	// journal is nil if the subject has no progress.
	journal *statesecret.Journal
	home    *cluster
	history *runHistory
	effects effects
	events  *events
	brake   *Brake
	office  *outside.Office
	// dispose is Run.Dispose.
	dispose func(ctx context.Context, name string) error
	// named has the place of each thing among those that the run has applied.
	named map[string]appliedObject
	// spared are not named, and yet not pruned.
	spared map[string]bool
}

func (t *Things) Things() map[string]*progress.Thing {
	if t.journal == nil {
		return nil
	}
	return t.journal.Progress().Things
}

func (t *Things) Desk() outside.Desk { return t.office.Desk(t.home.subject.key) }

func (t *Things) Save(ctx context.Context) error { return t.effects.status.Save(kube.Bookkeeping(ctx)) }

// Name scopes a claim to the workflow's namespace, so that no tenant can learn of another's things, or block them.
func (t *Things) Name(thing *progress.Thing) (string, error) {
	name := value.Hash(fmt.Sprint(t.home.id.Namespace, "/", thing.Step, "/", thing.Service, thing.Name))[:32]
	if t.Named(name) && !thing.Fired {
		return "", outcome.Terminalf("%s is asked for twice in one run", thing.Label)
	}
	thing.Owner, thing.Basis = t.home.subject.owner.UID, t.history.basis
	put(&t.named, name, appliedObject{run: t.history.run, step: thing.Order, position: t.home.applied.count})
	t.home.applied.count++
	return name, nil
}

func (t *Things) Named(name string) bool { return t.named[name].run != 0 }

func (t *Things) Spare(name string) { put(&t.spared, name, true) }

// noteWanted remembers the things that the run has named as it does applied objects, so that their prunes get a cause.
func (t *Things) noteWanted() {
	applied := &t.home.applied
	for name, place := range t.named {
		if thing := t.Things()[name]; thing != nil && !thing.Fired {
			place.created = thing.Stage == progress.Asked || applied.earlier[thing.Key].created
			put(&applied.current, thing.Key, place)
		}
	}
}

func (t *Things) Enter(ctx context.Context, name string, thing *progress.Thing) error {
	stored := t.journal.Progress()
	if stored.Things[name] == nil && len(stored.Things) >= mostThings {
		return outcome.Terminalf("a subject may own at most %d things outside the cluster", mostThings)
	}
	if err := t.effects.beforeEffect(ctx); err != nil {
		return err
	}
	if !thing.Keep {
		if err := t.effects.finalizers.addWithProbe(ctx, true); err != nil {
			return err
		}
	}
	if stored.Origin == "" {
		// This gets the subject a stamp, by which a restored copy knows to wait for the list.
		stored.Origin = stored.Subject.UID
	}
	put(&stored.Things, name, thing)
	return t.Save(ctx)
}

func (t *Things) Rival(ctx context.Context, name string) (string, error) {
	return t.journal.Rival(ctx, name)
}

func (t *Things) Approved(thing *progress.Thing) bool {
	return t.brake.Ask(t.requestToDismiss(thing))[0]
}

func (t *Things) requestToDismiss(thing *progress.Thing) hold.Request {
	request := t.request(thing, brake.Doubt)
	request.ID, request.Name = "doubt/"+thing.Key, request.Name+", to be taken as never made"
	return request
}

// request starts the request to delete a thing.
func (t *Things) request(thing *progress.Thing, cause brake.Cause) hold.Request {
	return hold.Request{ID: thing.Key, Object: keyOfThing(thing), Name: thing.Label, Cause: cause, Elsewhere: true}
}

func keyOfThing(thing *progress.Thing) kube.Key {
	return kube.Key{Kind: thing.Kind, Name: strings.TrimPrefix(thing.Label, thing.Kind+" ")}
}

func (t *Things) Did(what string, thing *progress.Thing) {
	t.home.log(slog.LevelInfo, what, "object", thing.Label, "id", thing.ID)
}

func (t *Things) Warn(ctx context.Context, reason, message string) {
	t.home.log(slog.LevelWarn, "not deleted", "for", message)
	t.events.warn(ctx, reason, message, false)
}

// census adds the things that could be deleted to a count by kind, which may be nil.
func (t *Things) census(kinds map[schema.GroupKind]int) map[schema.GroupKind]int {
	for _, thing := range t.Things() {
		if kind := keyOfThing(thing).GroupKind(); thing.Deletable() {
			put(&kinds, kind, kinds[kind]+1)
		}
	}
	return kinds
}

// saveAfter stores what do has changed of the list, however that ends.
func (t *Things) saveAfter(ctx context.Context, do func() error) error {
	if len(t.Things()) == 0 {
		return do()
	}
	return outcome.Combine([]error{do(), t.Save(ctx)})
}

// OutlastSubject reports whether some thing has to be deleted when the subject goes.
func (t *Things) OutlastSubject() bool {
	for _, thing := range t.Things() {
		if thing.Deletable() {
			return true
		}
	}
	return false
}
