package outside

import (
	"testing"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/store/progress"
)

func TestDrift(t *testing.T) {
	for name, test := range map[string]struct {
		desired, first, later string
		writeOnly, derived    []string
		drift                 bool
		fit                   fit
	}{
		"others' fields":      {desired: `{a: 1}`, first: `{a: 1, at: 1}`, later: `{a: 1.0, at: 2}`},
		"changed":             {desired: `{a: {b: 1}}`, first: `{a: {b: 1}}`, later: `{a: {b: 2}}`, drift: true, fit: differs},
		"removed":             {desired: `{a: 1}`, first: `{a: 1}`, later: `{}`, drift: true, fit: unshown},
		"never shown":         {desired: `{password: x}`, first: `{}`, later: `{}`, fit: unshown},
		"respelled":           {desired: `{tags: "a,b"}`, first: `{tags: [a, b]}`, later: `{tags: [a, b]}`, fit: differs},
		"respelled, changed":  {desired: `{tags: "a,b"}`, first: `{tags: [a, b]}`, later: `{tags: [a]}`, drift: true, fit: differs},
		"null is absent":      {desired: `{a: null}`, first: `{}`, later: `{a: 1}`, drift: true, fit: differs},
		"emptied list":        {desired: `{l: []}`, first: `{l: []}`, later: `{l: [a]}`, drift: true, fit: differs},
		"others' in items":    {desired: `{l: [{a: 1}, {b: 1}]}`, first: `{l: [{b: 1, at: 1}, {a: 1}]}`, later: `{l: [{b: 1, at: 2}, {a: 1}]}`, fit: unshown},
		"in a reordered item": {desired: `{l: [{a: 1}, {b: 1}]}`, first: `{l: [{b: 1}, {a: 1}]}`, later: `{l: [{b: 2}, {a: 1}]}`, drift: true, fit: unshown},
		"write-only": {
			desired: `{l: [{key: x}]}`, first: `{l: [{key: s1}]}`, later: `{l: [{key: s2}]}`, writeOnly: []string{"l[*].key"},
		},
		"derived": {
			desired: `{a: 1}`, first: `{a: 1, hash: h1}`, later: `{a: 1, hash: h2}`, derived: []string{"hash"}, drift: true, fit: unshown,
		},
	} {
		parse := func(text string) any { return lo.Must(value.FromYAML(text)) }
		c := lo.Must(newComparison(plugin.OwnOptions{Desired: parse(test.desired), WriteOnly: test.writeOnly, Derived: test.derived}))
		thing, later := &progress.Thing{Key: "k"}, parse(test.later)
		if drift := c.seen(thing, parse(test.first)) != c.seen(thing, later); drift != test.drift || c.fit(later) != test.fit {
			t.Errorf("%s: drift is %t and the fit %d, want %t and %d", name, drift, c.fit(later), test.drift, test.fit)
		}
	}
}
