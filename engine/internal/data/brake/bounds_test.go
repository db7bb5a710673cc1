package brake

import (
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

func secrets(objects int) Tally { return Tally{Kinds: Census{"Secret": objects}} }

func TestExceeds(t *testing.T) {
	claim := Tally{Kinds: Census{"PersistentVolumeClaim": 1}, Data: true}
	mixed := Tally{Kinds: Census{"Secret": 6, "ConfigMap": 5}}
	off := Bounds{Off: true}
	for _, c := range []struct {
		name    string
		bounds  Bounds
		cause   Cause
		deletes Tally
		owned   Census
		held    bool
	}{
		{"an edit takes 10", Default, Edit, secrets(10), Census{"Secret": 10}, false},
		{"an edit takes 11, however small a share", Default, Edit, secrets(11), Census{"Secret": 9000}, true},
		{"an edit takes 11 of two kinds", Default, Edit, mixed, nil, true},
		{"an edit takes data", Default, Edit, claim, Census{"PersistentVolumeClaim": 9000}, true},

		{"an input takes all 10", Default, Input, secrets(10), Census{"Secret": 10}, false},
		{"an input takes all 11", Default, Input, secrets(11), Census{"Secret": 11}, true},
		{"an input takes 30%", Default, Input, secrets(30), Census{"Secret": 100}, false},
		{"an input takes 31%", Default, Input, secrets(31), Census{"Secret": 100}, true},
		{"other kinds do not dilute the share", Default, Input, secrets(11), Census{"Secret": 11, "ConfigMap": 9000}, true},
		{"large shares of two kinds add up", Default, Input, mixed, Census{"Secret": 6, "ConfigMap": 5}, true},
		{"a small share does not add to a large one", Default, Input, mixed, Census{"Secret": 6, "ConfigMap": 100}, false},
		{"an input takes 500", Default, Input, secrets(500), Census{"Secret": 9000}, false},
		{"an input takes 501", Default, Input, secrets(501), Census{"Secret": 9000}, true},
		{"an input takes data", Default, Input, claim, Census{"PersistentVolumeClaim": 9000}, true},
		{"an unknown cause takes 30%", Default, Unknown, secrets(30), Census{"Secret": 100}, false},
		{"an unknown cause takes 31%", Default, Unknown, secrets(31), Census{"Secret": 100}, true},
		{"an unknown cause takes data", Default, Unknown, claim, nil, true},

		{"what is meant takes any number", Default, Meant, secrets(9000), nil, false},
		{"what is meant takes data", Default, Meant, claim, nil, false},
		{"one stray", Default, Stray, secrets(1), nil, true},
		{"no strays", Default, Stray, Tally{}, nil, false},

		{"objects: 0 holds one", Bounds{Percent: 30}, Edit, secrets(1), nil, true},
		{"objects may be above 500", Bounds{Objects: 600, Percent: 30}, Input, secrets(600), Census{"Secret": 600}, false},
		{"percent: 100 leaves only the 500", Bounds{Objects: 10, Percent: 100}, Input, secrets(500), Census{"Secret": 500}, false},
		{"off, an edit takes data", off, Edit, claim, nil, false},
		{"off, an input takes any number", off, Input, secrets(9000), nil, false},
		{"off, a stray is still held", off, Stray, secrets(1), nil, true},
	} {
		if got := c.bounds.Exceeds(c.cause, c.deletes, c.owned); got != c.held {
			t.Errorf("%s: held is %t", c.name, got)
		}
	}
}

func TestHoldsData(t *testing.T) {
	bounds := Bounds{Kinds: []string{"database", "Bucket.example.com"}}
	for kind, want := range map[string]bool{
		"PersistentVolumeClaim": true, "PersistentVolume": true, "Namespace": true, "StatefulSet.apps": true,
		"CustomResourceDefinition.apiextensions.k8s.io": true, "VolumeSnapshot.snapshot.storage.k8s.io": true,
		"Database.example.com": true, "Database.example.org": true, "Bucket.example.com": true,
		"Bucket.example.org": false, "Namespace.example.com": false, "Secret": false, "Deployment.apps": false,
	} {
		if got := bounds.HoldsData(schema.ParseGroupKind(kind)); got != want {
			t.Errorf("%s holds data: %t", kind, got)
		}
	}
}
