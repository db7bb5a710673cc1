package workflowstatus

import (
	"fmt"
	"slices"
	"testing"

	"flowd.dev/flowd/engine/internal/kube"
)

func fingerprint(kind, name, uid, version string, generation int64) Fingerprint {
	return FingerprintOf(kube.NewObject(map[string]any{"apiVersion": "v1", "kind": kind, "metadata": map[string]any{
		"name": name, "uid": uid, "resourceVersion": version, "generation": generation,
	}}))
}

// service is of a kind that has no generation.
func service(team, note string, port, ready int64) Fingerprint {
	return FingerprintOf(kube.NewObject(map[string]any{
		"apiVersion": "v1", "kind": "Service", "spec": map[string]any{"ports": []any{map[string]any{"port": port}}}, "status": map[string]any{"ready": ready},
		"metadata": map[string]any{"name": "a", "uid": "1", "labels": map[string]any{"team": team}, "annotations": map[string]any{"note": note}},
	}))
}

func TestEvidenceOfOneSubject(t *testing.T) {
	for _, c := range []struct {
		name       string
		ready, now Fingerprint
		want       bool
	}{
		{"a write to its status", fingerprint("Pod", "a", "1", "1", 1), fingerprint("Pod", "a", "1", "2", 1), true},
		{"an edit", fingerprint("Pod", "a", "1", "1", 1), fingerprint("Pod", "a", "1", "2", 2), false},
		{"a namesake", fingerprint("Pod", "a", "1", "1", 1), fingerprint("Pod", "a", "2", "2", 1), false},
		{"another", fingerprint("Pod", "a", "1", "1", 1), fingerprint("Pod", "b", "2", "2", 1), false},
		{"a new label", service("red", "x", 80, 0), service("blue", "x", 80, 0), false},
		{"a new annotation", service("red", "x", 80, 0), service("red", "y", 80, 0), false},
		{"an edit that no generation counts", service("red", "x", 80, 0), service("red", "x", 81, 0), false},
		{"a write to the status of such a kind", service("red", "x", 80, 0), service("red", "x", 80, 1), true},
		{"an edit of a ConfigMap", fingerprint("ConfigMap", "a", "1", "1", 0), fingerprint("ConfigMap", "a", "1", "2", 0), false},
	} {
		if got := len(NewEvidence([]Fingerprint{c.ready}, 1).Proves([]Fingerprint{c.now})) == 1; got != c.want {
			t.Errorf("after %s it counts as ready: %t", c.name, got)
		}
	}
}

func TestEvidenceOfAFleet(t *testing.T) {
	for _, c := range []struct{ subjects, shards, mostDoubted int }{{100, 1, 0}, {10_000, 1, 40}, {1000, 32, 100}} {
		var fleet []Fingerprint
		for i := range c.subjects {
			fleet = append(fleet, fingerprint("Pod", fmt.Sprint("p", i), fmt.Sprint(i), "1", 1))
		}
		evidence, newcomer := NewEvidence(fleet, c.shards), fingerprint("Pod", "new", "new", "1", 1)
		if size := len(evidence) * c.shards; size > 3200 {
			t.Errorf("%+v: the evidence takes %d bytes", c, size)
		}
		if proven := evidence.Proves(fleet); len(proven) != c.subjects {
			t.Errorf("%+v: only %d are proven", c, len(proven))
		}
		if proven := evidence.Proves(append(fleet, newcomer)); slices.Contains(proven, newcomer) || len(proven) < c.subjects-c.mostDoubted {
			t.Errorf("%+v: beside a newcomer %d are proven", c, len(proven))
		}
	}
	if proven := (Evidence{1, 2, 3}).Proves([]Fingerprint{{}}); proven != nil {
		t.Errorf("damaged evidence proves %v", proven)
	}
}
