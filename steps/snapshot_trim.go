package steps

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"flowd.dev/flowd/engine/step"
)

// A snapshotStage is how far a snapshot has come. Each stage is counted apart, so that no snapshot pushes out a better one.
type snapshotStage string

const (
	stageUncut snapshotStage = "uncut"
	stageCut   snapshotStage = "cut"
	stageReady snapshotStage = "ready"
)

// stageGrace is the age up to which a snapshot may just be slow. Without it, a timer that is quicker than the storage
// would delete each one before it was ready.
var stageGrace = map[snapshotStage]time.Duration{stageUncut: time.Hour, stageCut: 7 * 24 * time.Hour}

func stageOf(snapshot step.Object) snapshotStage {
	switch ready, _ := step.Field(snapshot, "status", "readyToUse"); {
	case ready == true:
		return stageReady
	case textAt(snapshot, "status", "creationTime") != "":
		return stageCut
	}
	return stageUncut
}

func mayJustBeSlow(snapshot step.Object, now time.Time) bool {
	taken, err := time.Parse(time.RFC3339, textAt(snapshot, "metadata", "annotations", takenAtAnnotation))
	return err != nil || now.Sub(taken) < stageGrace[stageOf(snapshot)]
}

// surplus holds the UIDs of the snapshots to delete.
type surplus struct {
	// Expired ones were ready.
	Expired []string `json:"expired,omitempty"`
	// Stalled ones were not, and are spared if they have come further since.
	Stalled map[string]snapshotStage `json:"stalled,omitempty"`
}

func (s snapshotPVCs) surplus(ctx context.Context, call *step.Call, claims []reference) (surplus, error) {
	if s.KeepLast == nil || len(claims) == 0 {
		return surplus{}, nil
	}
	snapshots, err := call.List(ctx, s.snapshots())
	if err != nil {
		return surplus{}, err
	}
	type series struct {
		claim string
		stage snapshotStage
	}
	bySeries := map[series][]step.Object{}
	for _, o := range snapshots {
		if !isTerminating(o) && call.Made(o) {
			key := series{textAt(o, "spec", "source", "persistentVolumeClaimName"), stageOf(o)}
			bySeries[key] = append(bySeries[key], o)
		}
	}
	found := surplus{Stalled: map[string]snapshotStage{}}
	for _, claim := range claims {
		for _, o := range allButNewest(bySeries[series{claim.Name, stageReady}], *s.KeepLast) {
			found.Expired = append(found.Expired, uidOf(o))
		}
		for stage := range stageGrace {
			for _, o := range allButNewest(bySeries[series{claim.Name, stage}], *s.KeepLast) {
				if !mayJustBeSlow(o, call.Now()) {
					found.Stalled[uidOf(o)] = stage
				}
			}
		}
	}
	return found, nil
}

func allButNewest(snapshots []step.Object, count int) []step.Object {
	slices.SortStableFunc(snapshots, func(a, b step.Object) int {
		return cmp.Or(compareAt(a, b, "metadata", "creationTimestamp"), compareAt(a, b, "metadata", "annotations", takenAtAnnotation))
	})
	return snapshots[:max(0, len(snapshots)-count)]
}

func (s snapshotPVCs) trim(ctx context.Context, call *step.Call, chosen surplus) error {
	uids := slices.Concat(chosen.Expired, slices.Sorted(maps.Keys(chosen.Stalled)))
	if len(uids) == 0 {
		return nil
	}
	snapshots, err := call.List(ctx, s.snapshots())
	if err != nil {
		return err
	}
	live, errs := byUID(snapshots), make([]error, len(uids))
	for i, uid := range uids {
		if stage, stalled := chosen.Stalled[uid]; live[uid] != nil && (!stalled || stageOf(live[uid]) == stage) {
			_, errs[i] = call.Delete(ctx, live[uid])
		}
	}
	return step.Combine(errs)
}
