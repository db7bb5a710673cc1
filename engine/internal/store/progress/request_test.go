package progress

import (
	"slices"
	"strings"
	"testing"
)

func TestWhatARequestPicks(t *testing.T) {
	for want, choice := range map[string]Choice{
		"a[x] a[y] g/a[y][1]":           {},
		"a[x]":                          {Items: []string{"x"}},
		"g/a[x][1] g/a[x][2] g/a[y][1]": {ID: "a", Again: true},
		"g/a[x][1] g/a[x][2]":           {ID: "g/a", Items: []string{"x"}, Again: true},
		"g/a[x][2]":                     {ID: "a", Items: []string{"x", "2"}, Again: true},
		"":                              {Again: true},
	} {
		p := Progress{
			Timers: map[string]*Timer{"a[x]": {Cron: "a", Slots: "1h"}, "a[y]": {Cron: "a", Slots: "1h"}},
			Onces: map[string]*Once{
				"g/a[x][1]": {Path: "g/a"}, "g/a[x][2]": {Path: "g/a"}, "g/a[x][3]": {Path: "g/a", Firing: &Firing{}},
				"g/a[y][1]": {Path: "g/a", Failure: &Failure{}}, "ba": {Path: "ba"},
			},
		}
		count := p.Request("1", choice)
		var got []string
		for key, timer := range p.Timers {
			if timer.Requested {
				got = append(got, key)
			}
		}
		for key, once := range p.Onces {
			if once.Again || once.Failure != nil && once.Failure.Anew {
				got = append(got, key)
			}
		}
		if slices.Sort(got); strings.Join(got, " ") != want || count != len(got) {
			t.Errorf("%+v picks %d: %q, want %s", choice, count, got, want)
		}
	}
}
