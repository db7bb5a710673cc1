package footprint

import (
	"testing"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube/fieldset"
)

const (
	setter = "flowd.dev/default.w/Widget.a/0123456789ab"
	app    = `'k:{"name":"app"}'`
	side   = `'k:{"name":"side"}'`
)

func parse(t *testing.T, text string) map[string]any {
	t.Helper()
	parsed, err := value.FromYAML(text)
	if err != nil {
		t.Fatal(err)
	}
	return value.Map(parsed)
}

func TestReclaim(t *testing.T) {
	entry := func(manager, fields string) any {
		return parse(t, `{manager: "`+manager+`", operation: Apply, fieldsV1: `+fields+`}`)
	}
	const (
		probe, probeSet = `{probe: {path: /, period: 10}}`, `{"f:probe": {"f:path": {}}}`
		probeAll        = `{"f:probe": {".": {}, "f:path": {}, "f:period": {}}}`
		items           = `{items: [{name: app, image: new}, {name: side, image: s, pull: always}]}`
		appSet, sideSet = app + `: {".": {}, "f:name": {}, "f:image": {}}`, side + `: {".": {}, "f:name": {}, "f:image": {}}`
		itemsSet        = `{"f:items": {` + appSet + `, ` + sideSet + `}}`
		appKey          = `{"f:items": {` + app + `: {".": {}, "f:name": {}}}}`
		appImage        = app + `: {"f:image": {}}`
	)
	for name, test := range map[string]struct {
		// The setter and the owner held these of the original.
		original, set, owned string
		// The backup tool holds these of the copy, and someone else may have set some since.
		copied, restored, since string
		// want is empty if nothing is taken.
		want, wantLeft string
	}{
		"a map goes with its defaults": {probe, probeSet, `{}`, probe, probeAll, ``, probeSet, `{}`},
		"a map that has gained a key stays": {
			probe, probeSet, `{}`, `{probe: {path: /, period: 10, port: 1}}`, probeAll, ``, probeSet, `{"f:probe": {".": {}, "f:period": {}}}`,
		},
		"a value has changed":          {original: probe, set: probeSet, owned: `{}`, copied: `{probe: {path: /x}}`, restored: probeAll},
		"the owner had set it too":     {original: probe, set: probeSet, owned: probeSet, copied: probe, restored: probeAll},
		"someone has set it too since": {original: probe, set: probeSet, owned: `{}`, copied: probe, restored: probeAll, since: probeSet},
		"only an item that was added goes": {
			items, itemsSet, appKey, items, itemsSet, ``, `{"f:items": {` + appImage + `, ` + sideSet + `}}`, appKey,
		},
		"an item that has changed stays whole": {
			items, itemsSet, appKey, `{items: [{name: app, image: new}, {name: side, image: other}]}`, itemsSet, ``,
			`{"f:items": {` + appImage + `}}`, `{"f:items": {` + app + `: {".": {}, "f:name": {}}, ` + sideSet + `}}`,
		},
	} {
		t.Run(name, func(t *testing.T) {
			original := parse(t, test.original)
			original["metadata"] = map[string]any{"managedFields": []any{entry(setter, test.set), entry("owner", test.owned)}}
			managed := fieldset.Managed{entry("backup", test.restored)}
			if test.since != "" {
				managed = append(managed, entry("other", test.since))
			}
			got, found := Reclaim(parse(t, test.copied), managed, setter, Take(original, parse(t, test.set)))
			if found != (test.want != "") {
				t.Fatalf("found is %t: %v", found, got)
			}
			if !found {
				return
			}
			held, left := value.Map(got[len(got)-1], "fieldsV1"), value.Map(got[0], "fieldsV1")
			if !value.Equal(held, parse(t, test.want)) || !value.Equal(left, parse(t, test.wantLeft)) {
				t.Errorf("the setter holds %v, and the backup tool %v", held, left)
			}
		})
	}
}
