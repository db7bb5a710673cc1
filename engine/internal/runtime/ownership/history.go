package ownership

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"flowd.dev/flowd/engine/internal/kube"
)

// A history is what the guard remembers of the writes to one object.
type history struct {
	at time.Time
	// version is that of the last own write, and origin the last version that someone else made.
	version, origin string
	// fields are in the order of their last writes.
	fields []writtenField
	// rival is who undoes them, once that has been asked.
	rival string
	// contested is the path of the field that is about to be found in a loop.
	contested []string
}

type writtenField struct {
	path, value uint64
	at          time.Time
	// undone counts the writes in a row that found the one before undone.
	undone int
}

// A firstWrite is what a run wrote first, and a digest of what it had read by then.
type firstWrite struct {
	target string
	inputs uint64
}

func (s *Session) historyKey(key kube.Key) uint64 { return digest(key) ^ digest(s.farName) }

// write sends a change of live, which is nil if there is no such object yet, and tells the guard.
// send returns the object as it then is, or nil if it is gone.
func (s *Session) write(ctx context.Context, resource kube.Resource, key kube.Key, live *kube.Object, send func() (*kube.Object, error)) (*kube.Object, error) {
	home := cmp.Or(s.home, s)
	if s.run.Guard != nil && s.run.Timer == "" && !home.triedWrite {
		home.triedWrite = true
		s.run.Guard.noteWritingRun(s.config.Now())
	}
	if s.run.Guard == nil || s.run.Guard.suspicion == nil {
		return send()
	}
	g := s.run.Guard.suspicion
	h := g.objects[s.historyKey(key)]
	if h != nil && h.contested != nil && h.rival == "" && g.loop == nil {
		// Afterwards the field is flowd's again, and the server no longer says whose it was.
		h.rival = s.rivalOver(ctx, resource, key, h.contested)
	}
	written, err := send()
	if err != nil || h == nil && s.run.Timer != "" {
		return written, err
	}
	changes := changesBetween(live, written)
	if home.firstWrite == nil && len(changes) > 0 {
		home.firstWrite = &firstWrite{target: describe(key, changes[0]), inputs: home.inputs()}
	}
	if h == nil {
		h = &history{}
		put(&g.objects, s.historyKey(key), h)
	}
	h.at = s.config.Now()
	// To the reconcile, what a tick writes is news.
	if s.run.Timer == "" && written != nil {
		h.origin, h.version = h.originOf(live), written.Version
	}
	// A tick or once does its work once, whatever it finds.
	deliberate := s.run.Timer != "" || s.firing != nil || len(s.owed) > 0
	for _, c := range changes {
		switch undone := h.note(c, deliberate); {
		case undone == loopRounds-1:
			h.contested, h.rival = c.path, ""
		case undone >= loopRounds:
			g.round(h.at, cmp.Or(h.rival, "something else")+" keeps undoing "+describeWrite(key, c, written))
		}
	}
	return written, nil
}

// writePatch is write for a patch.
func (s *Session) writePatch(ctx context.Context, live *kube.Object, patch kube.Patch) (*kube.Object, error) {
	return s.write(ctx, patch.Resource, patch.Key, live, func() (*kube.Object, error) { return s.config.Cache.Patch(ctx, patch) })
}

// writeDelete is write for a delete.
func (s *Session) writeDelete(ctx context.Context, resource kube.Resource, live *kube.Object) error {
	_, err := s.write(ctx, resource, live.Key, live, func() (*kube.Object, error) { return nil, s.config.Cache.Delete(ctx, resource, live) })
	return err
}

// note returns how many times in a row the field has been found undone.
func (h *history) note(c change, deliberate bool) int {
	next := writtenField{path: digest(c.field()), value: c.to, at: h.at}
	if i := slices.IndexFunc(h.fields, func(f writtenField) bool { return f.path == next.path }); i >= 0 {
		last := h.fields[i]
		if !deliberate && last.value != c.from && (h.at.Sub(last.at) <= roundGap || last.undone >= loopRounds) {
			next.undone = last.undone + 1
		}
		h.fields = slices.Delete(h.fields, i, i+1)
	}
	h.fields = append(h.fields[max(0, len(h.fields)-2*mostChanges):], next)
	return next.undone
}

// originOf is the same for all versions that differ only by own writes.
func (h *history) originOf(o *kube.Object) string {
	switch {
	case o == nil:
		return ""
	case h != nil && o.Version == h.version:
		return h.origin
	}
	return o.Version
}

func (s *Session) inputs() (sum uint64) {
	for key, o := range s.seen {
		sum += digest(key.String() + " " + s.run.Guard.suspicion.objects[s.historyKey(key)].originOf(o))
	}
	for _, far := range s.far {
		sum += far.inputs()
	}
	return sum
}

// rivalOver names who has set a field. The server keeps no record of who removed one.
func (s *Session) rivalOver(ctx context.Context, resource kube.Resource, key kube.Key, path []string) string {
	managers, _ := s.config.Cache.Client().ManagersOf(ctx, resource, key, path) // The loop is reported without a name too.
	slices.Sort(managers)
	others := slices.DeleteFunc(slices.Compact(slices.Clone(managers)), func(name string) bool { return name == s.manager })
	switch {
	case len(others) > 0:
		return "the field manager " + strings.Join(others, " or ")
	case len(managers) > 0:
		return "another subject of this workflow"
	}
	return ""
}

func describe(key kube.Key, c change) string {
	if len(c.path) == 0 {
		return "objects such as " + key.String()
	}
	return c.field() + " of " + key.String()
}

func describeWrite(key kube.Key, c change, written *kube.Object) string {
	switch {
	case len(c.path) > 0:
		return "the write to " + describe(key, c)
	case written == nil:
		return "the deletion of " + key.String()
	}
	return "the creation of " + key.String()
}
