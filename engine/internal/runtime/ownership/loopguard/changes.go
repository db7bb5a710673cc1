package loopguard

import (
	"hash/maphash"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/mark"
)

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
	beforeList, _ := before.([]any)
	afterList, _ := after.([]any)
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
