package spelling

import (
	"strings"
	"testing"
)

func TestSuggest(t *testing.T) {
	few := []string{"steps", "if", "id", "with"}
	for _, c := range []struct {
		word    string
		choices []string
		want    string
	}{
		{"setps", few, `did you mean "steps"?`},
		{"ID", few, `did you mean "id"?`},
		{"di", few, `did you mean "id"?`},
		{"objecst", []string{"object", "objects"}, `did you mean "objects"?`},
		{"objectt", []string{"object", "objects"}, `did you mean "object"?`},
		{"is", few, "the choices are id, if, steps, with"},
		{"other", strings.Split("a b c d e f g h i", " "), ""},
		{"other", nil, ""},
	} {
		if got := Suggest(c.word, c.choices); got != c.want {
			t.Errorf("%s: got %q, want %q", c.word, got, c.want)
		}
	}
}

func TestOneEdit(t *testing.T) {
	type result struct{ found, mayBeMeant bool }
	for want, pairs := range map[result]string{
		{true, false}:  "fault/fualt fault/faut fault/faultt fault/faukt fault/ault kind/kin status/statuss dryRun/dryrun id/di",
		{true, true}:   "port/ports pause/paused ipv4/ipv6 subnet/subnet2 uid/gid id/ip id/uid",
		{false, false}: "port/port x/y minReplicas/maxReplicas egress/ingress fault/tluaf fault/fat /a",
	} {
		for pair := range strings.FieldsSeq(pairs) {
			a, b, _ := strings.Cut(pair, "/")
			for _, names := range [][2]string{{a, b}, {b, a}} {
				if found, mayBeMeant := OneEdit(names[0], names[1]); found != want.found || found && mayBeMeant != want.mayBeMeant {
					t.Errorf("%q: got %t, %t", names, found, mayBeMeant)
				}
			}
		}
	}
}
