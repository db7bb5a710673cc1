package brake

import "testing"

func TestAttribute(t *testing.T) {
	for _, c := range []struct {
		name     string
		evidence Evidence
		want     Cause
	}{
		{"time has passed", Evidence{Wanted: true, Reads: true}, Meant},
		{"the subject has changed", Evidence{Wanted: true, SubjectChanged: true}, Meant},
		{"the subject has changed while an edit is seen to", Evidence{Wanted: true, SubjectChanged: true, Open: Edit}, Meant},
		{"an input has changed", Evidence{Wanted: true, InputChanged: true}, Input},
		{"both have changed", Evidence{Wanted: true, InputChanged: true, SubjectChanged: true}, Input},
		{"an object of its own has changed", Evidence{Wanted: true, OwnedChanged: true}, Input},
		{"an object of its own has followed the subject", Evidence{Wanted: true, OwnedChanged: true, SubjectChanged: true}, Meant},
		{"the first tick after an edit has written to it", Evidence{Wanted: true, SubjectChanged: true, Relayed: Edit}, Edit},
		{"its CRD has dropped a field", Evidence{Wanted: true, Reshaped: true, SubjectChanged: true}, Unknown},

		{"after an edit", Evidence{Open: Edit}, Edit},
		{"after an edit, whatever else may have changed", Evidence{Open: Edit, Reads: true, Reshaped: true, SubjectChanged: true}, Edit},
		{"after a loss of state", Evidence{Open: Unknown}, Unknown},
		{"after a restart, with only the subject to go by", Evidence{}, Meant},
		{"after a restart, with inputs", Evidence{Reads: true}, Unknown},
		{"after a restart, with a dropped field", Evidence{Reshaped: true}, Unknown},
		{"after a restore", Evidence{Untraced: true}, Unknown},

		{"the namespace goes after an edit", Evidence{NamespaceGoing: true, Open: Edit}, Meant},
		{"the namespace goes, and an input with it", Evidence{NamespaceGoing: true, Wanted: true, InputChanged: true}, Meant},
	} {
		if got := Attribute(c.evidence); got != c.want {
			t.Errorf("%s: got %q, want %q", c.name, got, c.want)
		}
	}
}
