package loopguard

import (
	"cmp"
	"hash/maphash"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"time"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/mark"
)

// A history is what the guard remembers of the writes to one object.
type history struct {
	at time.Time
	// version is that of the last own write, and origin the last version that someone else made.
	version, origin string
	// fields are in the order of their last writes.
	fields []writtenField
	// rival is who undoes them, once the server has been asked.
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

func historyKey(cluster string, key kube.Key) uint64 { return digest(key) ^ digest(cluster) }

// A Write is one change to one object.
type Write struct {
	Cluster string
	Key     kube.Key
	// Before is nil if the object does not exist yet.
	Before *kube.Object
	// ByFiring means that a tick or once wants the write. That does its work whatever it finds, so it is no loop.
	ByFiring bool
}

// Watch makes a write by calling send, which returns the object as it then is, or nil if it is gone. If a field is
// about to be found in a loop, it first calls rival for the name of whoever last set that.
func (r *Run) Watch(w Write, send func() (*kube.Object, error), rival func(path []string) string) (*kube.Object, error) {
	if !r.isTick && !r.triedWrite {
		r.triedWrite = true
		r.guard.noteWritingRun(r.now())
	}
	if r.guard.suspicion == nil {
		return send()
	}
	g, id := r.guard.suspicion, historyKey(w.Cluster, w.Key)
	h := g.objects[id]
	if h != nil && h.contested != nil && h.rival == "" && g.loop == nil {
		// After the write the field is flowd's again, and the server no longer says whose it was.
		h.rival = rival(h.contested)
	}
	written, err := send()
	if err != nil || h == nil && r.isTick {
		return written, err
	}
	r.wrote, g.lastWritten = true, w.Key
	changes := changesBetween(w.Before, written)
	if r.firstTarget == "" && len(changes) > 0 {
		r.firstTarget = describe(w.Key, changes[0])
		r.firstInputs, _ = r.inputs()
	}
	if h == nil {
		h = &history{}
		g.objects[id] = h
	}
	if len(changes) == 0 && h.version != w.Before.Version {
		// Someone has changed the object since the last write, in a way that this one shows no sign of mending.
		changes = []change{{inside: unseen, to: 1}}
	}
	// A tick's write is not noted as an own write, since to the reconcile it is a new input.
	if h.at = r.now(); !r.isTick && written != nil {
		h.origin, h.version = h.originOf(w.Before), written.Version
		r.echoes.add(id, written)
	}
	for _, c := range changes {
		switch undone := h.note(c, r.isTick || w.ByFiring); {
		case undone == loopRounds-1:
			h.contested, h.rival = c.path, ""
		case undone >= loopRounds:
			g.round(h.at, cmp.Or(h.rival, "something else")+" keeps undoing "+describeWrite(w.Key, c, written))
		}
	}
	return written, nil
}

// note returns how many times in a row the field has been found undone.
func (h *history) note(c change, byFiring bool) int {
	next := writtenField{path: digest(c.field()), value: c.to, at: h.at}
	if i := slices.IndexFunc(h.fields, func(f writtenField) bool { return f.path == next.path }); i >= 0 {
		last := h.fields[i]
		if !byFiring && last.value != c.from && (h.at.Sub(last.at) <= roundGap || last.undone >= loopRounds) {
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

// inputs gives digests, which own writes do not change, of all that the run has read and of the part that outsiders write.
func (r *Run) inputs() (all, outside uint64) {
	objects := r.guard.suspicion.objects
	r.reads.EachSeen(func(cluster string, o *kube.Object) {
		id := historyKey(cluster, o.Key)
		one := digest(o.Key.String() + " " + objects[id].originOf(o))
		if all += one; o.Annotation(mark.Annotation) == "" && (objects[id] != nil || !r.echoes.has(id, o)) {
			outside += one
		}
	})
	return all, outside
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
	case c.inside == unseen:
		return "a write to " + key.String()
	case written == nil:
		return "the deletion of " + key.String()
	}
	return "the creation of " + key.String()
}

// unseen stands for a write that changes only flowd's own records, or that admission undoes on its way.
const unseen = "?"

// mostChanges is how many fields of one object the guard follows. A fight soon narrows a write to those at stake.
const mostChanges = 32

// A change is one field that a write set or removed. With no path it is the object's existence.
type change struct {
	// path is the map keys that lead to the field, up to the first list, and inside is the rest of the way.
	path   []string
	inside string
	// from and to are digests of the values.
	from, to uint64
}

func (c change) field() string { return strings.Join(c.path, ".") + c.inside }

var digestSeed = maphash.MakeSeed()

func digest[T comparable](v T) uint64 { return maphash.Comparable(digestSeed, v) }

func digestOfValue(v any) uint64 {
	text, _ := value.ToJSON(v) // What the server gave always encodes.
	return digest(text)
}

// bookkeeping are the fields that change with any write.
var bookkeeping = []string{"metadata.resourceVersion", "metadata.generation", "metadata.annotations." + mark.Annotation}

// changesBetween compares two versions of an object, of which one may be nil.
func changesBetween(before, after *kube.Object) []change {
	if before == nil || after == nil {
		return []change{{from: digest(before != nil), to: digest(after != nil)}}
	}
	return change{}.within(nil, before.Content(), after.Content())
}

// within adds to found what differs at or under c's field.
func (c change) within(found []change, before, after any) []change {
	if len(found) == mostChanges || reflect.DeepEqual(before, after) || slices.Contains(bookkeeping, c.field()) {
		return found
	}
	beforeMap, wasMap := before.(map[string]any)
	afterMap, isMap := after.(map[string]any)
	beforeList, afterList := value.List(before), value.List(after)
	switch {
	case (wasMap || before == nil) && (isMap || after == nil):
		keys := slices.AppendSeq(slices.Collect(maps.Keys(beforeMap)), maps.Keys(afterMap))
		slices.Sort(keys)
		for _, key := range slices.Compact(keys) {
			inner := change{path: c.path, inside: c.inside + "." + key}
			if c.inside == "" {
				inner = change{path: append(slices.Clip(c.path), key)}
			}
			found = inner.within(found, beforeMap[key], afterMap[key])
		}
	case len(beforeList) > 0 && len(beforeList) == len(afterList):
		for i := range beforeList {
			found = change{path: c.path, inside: c.inside + "[" + strconv.Itoa(i) + "]"}.within(found, beforeList[i], afterList[i])
		}
	default:
		c.from, c.to = digestOfValue(before), digestOfValue(after)
		found = append(found, c)
	}
	return found
}
