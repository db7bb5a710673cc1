package ownership

import (
	"testing"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/mark"
)

func TestFateOfAnObjectWhoseSubjectHasLeft(t *testing.T) {
	const referring, kept = "ownerReferences: [{uid: u}]", `annotations: {flowd.dev/keep: "true"}`
	seen := Departure{UID: "u"}
	for _, c := range []struct {
		name, metadata string
		departure      Departure
		mark           mark.Mark
		restored, data bool
		want           fate
	}{
		{name: "its subject was seen to go", departure: seen, want: deleteIt},
		{name: "it is kept", departure: seen, metadata: kept, want: releaseIt},
		{name: "--cascade=orphan", departure: Departure{UID: "u", Orphaning: true}, want: releaseIt},
		{name: "its subject only seems to have left", departure: Departure{UID: "u", Doubted: true}, want: askAsStray},
		{name: "a namesake left", departure: Departure{UID: "other"}, want: askAsStray},
		{name: "a restore brought it", departure: seen, restored: true, want: askAsStray},
		{name: "it is restored and kept", restored: true, metadata: kept, want: leaveAlone},
		{name: "the garbage collector will take it", metadata: referring, mark: mark.Mark{OwnerRef: true}, want: leaveAlone},
		{name: "data with no probe", departure: Departure{UID: "u", Unwatched: true}, data: true, want: askAsUnprobed},
		{
			name: "data with a probe", departure: Departure{UID: "u", Unwatched: true}, data: true,
			mark: mark.Mark{Probed: true}, want: deleteIt,
		},
	} {
		c.mark.Subject.UID = "u"
		o := objectFrom(t, "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, "+c.metadata+"}}")
		if got := c.departure.fateOf(removal{owned: owned{Object: o, mark: c.mark}}, &subject{}, !c.restored, c.data); got != c.want {
			t.Errorf("%s: got fate %d, want %d", c.name, got, c.want)
		}
	}
}

func TestRemovalsGoInTheReverseOfTheLastKnownOrder(t *testing.T) {
	for want, applied := range map[string]map[string]appliedObject{
		"cba": nil,
		"abc": {"a": {run: 1, step: 3, position: 2}, "b": {run: 1, step: 2, position: 1}, "c": {run: 1, step: 1}},
		"acb": {"a": {run: 1, step: 9}},
	} {
		var removals []removal
		for i, uid := range []string{"a", "b", "c"} {
			removals = append(removals, removal{owned: owned{Object: &kube.Object{UID: uid}, mark: mark.Mark{Order: [2]int{i + 1, i}}}})
		}
		sortForRemoval(removals, applied)
		if got := removals[0].UID + removals[1].UID + removals[2].UID; got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}
