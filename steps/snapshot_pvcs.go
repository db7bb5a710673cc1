package steps

import (
	"context"
	"errors"
	"slices"
	"time"

	"flowd.dev/flowd/engine/step"
)

var snapshotPVCsStep = step.Definition{
	Name:   "snapshot-pvcs",
	Doc:    "Takes a VolumeSnapshot of each PVC that matches and is not being deleted; no match is no error. The snapshots outlive the subject, and it does not wait for them to be ready. Only in a tick or under `once`.",
	Output: "A list of the VolumeSnapshots.",
	New:    func() step.Step { return &snapshotPVCs{} },
}

const (
	snapshotAPIVersion = "snapshot.storage.k8s.io/v1"
	// takenAtAnnotation orders snapshots made within one second, as they are when a test moves the clock.
	takenAtAnnotation = "flowd.dev/taken-at"
)

type snapshotPVCs struct {
	Namespace string            `json:"namespace" nonempty:"true" doc:"Namespace of the PVCs. The default is that of self."`
	Name      string            `json:"name" nonempty:"true" doc:"Name of one PVC."`
	Selector  step.Selector     `json:"selector" doc:"Labels that a PVC must have."`
	All       bool              `json:"all" doc:"Take every PVC in the namespace. An empty selector is refused without it."`
	ClassName string            `json:"className" doc:"The VolumeSnapshotClass. The default is the cluster's."`
	Prefix    string            `json:"prefix" doc:"Start of each snapshot's name. The PVC's name and a suffix follow."`
	Labels    map[string]string `json:"labels" doc:"Labels for the snapshots."`
	KeepLast  *int              `json:"keepLast" doc:"Of each PVC's ready snapshots that this timer took before, or outside ticks that any once of this workflow did, delete all but this many of the newest. Those that do not become ready are bounded apart."`
}

func (s snapshotPVCs) Validate() error {
	switch {
	case s.KeepLast != nil && *s.KeepLast < 1:
		return errors.New("keepLast must be at least 1")
	case s.Name == "" && !s.Selector.Given() && !s.All:
		return errors.New("give name or selector, or say all: true to mean every PersistentVolumeClaim")
	}
	return step.Target{Address: s.claims(), All: s.All}.Validate()
}

func (snapshotPVCs) Unrepeatable() string { return "taking snapshots" }

func (s snapshotPVCs) claims() step.Address {
	return step.Address{APIVersion: "v1", Kind: "PersistentVolumeClaim", Namespace: s.Namespace, Name: s.Name, Selector: s.Selector}
}

func (s snapshotPVCs) snapshots() step.Address {
	return step.Address{APIVersion: snapshotAPIVersion, Kind: "VolumeSnapshot", Namespace: s.Namespace}
}

type snapshotPlan struct {
	Claims []reference `json:"claims,omitempty"`
	surplus
}

func (snapshotPVCs) Shape() step.Shape {
	return step.Shape{ItemKind: step.Address{APIVersion: snapshotAPIVersion, Kind: "VolumeSnapshot"}}
}

func (s snapshotPVCs) Needs(n *step.Needs) {
	n.Read(s.claims())
	n.Read(s.snapshots())
	n.Create(step.Object{"apiVersion": snapshotAPIVersion, "kind": "VolumeSnapshot", "metadata": metadata(s.Namespace, step.Unknown, nil)})
	if s.KeepLast != nil {
		n.Delete(s.snapshots())
	}
}

func (s snapshotPVCs) Run(ctx context.Context, call *step.Call) (any, error) {
	matches, err := call.List(ctx, s.claims())
	if err != nil {
		return nil, err
	}
	plan, err := step.Remember(call, func() (snapshotPlan, error) {
		claims := referencesTo(slices.DeleteFunc(slices.Clone(matches), isTerminating))
		surplus, err := s.surplus(ctx, call, claims)
		return snapshotPlan{claims, surplus}, err
	})
	if err != nil {
		return nil, err
	}
	live, err := recall(ctx, call, s.claims(), matches, plan.Claims)
	if err != nil {
		return nil, err
	}
	var taken []step.Object
	errs := make([]error, len(plan.Claims))
	for i, claim := range plan.Claims {
		var snapshot step.Object
		if snapshot, errs[i] = s.take(ctx, call, claim, live[claim.UID]); snapshot != nil {
			taken = append(taken, snapshot)
		}
	}
	return asList(taken), step.Combine(append(errs, s.trim(ctx, call, plan.surplus)))
}

// take returns nil for a claim that has gone before its snapshot was made.
func (s snapshotPVCs) take(ctx context.Context, call *step.Call, claim reference, live step.Object) (step.Object, error) {
	address := s.snapshots()
	address.Name = nameFor(call, s.Prefix, claim.Name)
	if live == nil || isTerminating(live) {
		return call.Read(ctx, address)
	}
	identity := metadata(claim.Namespace, address.Name, s.Labels)
	identity["annotations"] = map[string]any{takenAtAnnotation: call.Now().UTC().Format(time.RFC3339)}
	spec := map[string]any{"source": map[string]any{"persistentVolumeClaimName": claim.Name}}
	if s.ClassName != "" {
		spec["volumeSnapshotClassName"] = s.ClassName
	}
	return call.Create(ctx, step.Object{"apiVersion": address.APIVersion, "kind": address.Kind, "metadata": identity, "spec": spec})
}
