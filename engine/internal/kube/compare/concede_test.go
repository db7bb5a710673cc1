package compare

import (
	"cmp"
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"flowd.dev/flowd/engine/internal/data/value"
)

func TestConcede(t *testing.T) {
	const item = `'k:{"name":"a"}'`
	for name, c := range map[string]struct {
		desired, live, ours, theirs string
		// sameFields says that the manifest names no field that it did not name before.
		sameFields bool
		// want is desired if it is empty.
		want, edits string
	}{
		"their edit beside our change": {
			desired: `{spec: {size: 1, class: new}}`, live: `{spec: {size: 5, class: old, extra: 1}}`,
			ours: `{f:spec: {f:class: {}}}`, theirs: `{f:spec: {f:size: {}, f:extra: {}}}`,
			want: `{spec: {size: 5, class: new}}`, edits: "spec.size (by them)",
		},
		"held by both":   {desired: `{a: 2}`, live: `{a: 1}`, ours: `{f:a: {}}`, theirs: `{f:a: {}}`},
		"the same value": {desired: `{a: 1}`, live: `{a: 1}`, ours: `{}`, theirs: `{f:a: {}}`},
		"a default":      {desired: `{spec: {a: 2}}`, live: `{spec: {a: 1}}`, ours: `{}`},
		"a new field":    {desired: `{a: 1}`, live: `{}`, ours: `{}`},
		"a removed field": {
			desired: `{a: 1, empty: [], zero: false}`, live: `{}`, ours: `{f:zero: {}}`, sameFields: true,
			want: `{empty: [], zero: false}`, edits: "a",
		},
		"nothing is ours": {desired: `{spec: {a: 1}}`, live: `{spec: {a: 5}}`, want: `{spec: {a: 5}}`, edits: "spec.a"},
		"they made the map": {
			desired: `{m: {a: 2, b: 1}}`, live: `{m: {a: 1}}`, ours: `{f:m: {f:a: {}}}`, theirs: `{f:m: {}}`,
		},
		"atomic values": {
			desired: `{l: [1], m: {a: 1}}`, live: `{l: [2, 3], m: {b: 1}}`, ours: `{}`, theirs: `{f:l: {}, f:m: {}}`,
			want: `{l: [2, 3], m: {b: 1}}`, edits: "l (by them) m (by them)",
		},
		"items by key": {
			desired: `{l: [{name: a, v: 1, w: 1}, {name: b}]}`, live: `{l: [{name: z}, {name: a, v: 2}]}`,
			ours: `{f:l: {` + item + `: {.: {}, f:name: {}}}}`, theirs: `{f:l: {` + item + `: {f:v: {}}}}`,
			want: `{l: [{name: a, v: 2, w: 1}, {name: b}]}`, edits: "l[0].v (by them)",
		},
		"a removed item": {
			desired: `{l: [x, z]}`, live: `{l: [x]}`, ours: `{f:l: {'v:"x"': {}}}`, sameFields: true,
			want: `{l: [x]}`, edits: "l[1]",
		},
		"a swapped field": {
			desired: `{env: [{name: a, value: x}]}`, live: `{env: [{name: a, valueFrom: z}]}`,
			ours: `{f:env: {` + item + `: {.: {}, f:name: {}}}}`, theirs: `{f:env: {` + item + `: {f:valueFrom: {}}}}`,
			want: `{env: [{name: a}]}`, edits: "env[0].value (by them)",
		},
		"a new field in a restored item": {
			desired: `{l: [{name: a, new: x}]}`, live: `{l: [{name: a, default: z}]}`,
			ours: `{f:l: {` + item + `: {.: {}, f:name: {}}}}`, theirs: `{f:l: {` + item + `: {.: {}, f:name: {}, f:default: {}}}}`,
		},
		"stringData": {
			desired: `{data: {a: YQ==, b: YQ==}}`, live: `{apiVersion: v1, kind: Secret, data: {a: Yg==, b: Yg==}}`,
			ours: `{f:data: {f:a: {}, f:b: {}}}`, theirs: `{f:stringData: {f:a: {}}}`,
			want: `{data: {a: Yg==, b: YQ==}}`, edits: "data.a (by them)",
		},
	} {
		t.Run(name, func(t *testing.T) {
			var entries []any
			for manager, fields := range map[string]string{"us": c.ours, "them": c.theirs} {
				if fields != "" {
					entries = append(entries, map[string]any{"manager": manager, "operation": "Apply", "fieldsV1": parse(t, fields)})
				}
			}
			desired, live := parse(t, c.desired), parse(t, c.live)
			live["metadata"] = map[string]any{"managedFields": entries}
			got, edits := Concede(desired, &unstructured.Unstructured{Object: live}, "us", !c.sameFields)
			if want := parse(t, cmp.Or(c.want, c.desired)); !value.Equal(got, want) || fmt.Sprint(edits) != "["+c.edits+"]" {
				t.Errorf("got %v with %v, want %v with [%s]", got, edits, want, c.edits)
			}
			if !value.Equal(desired, parse(t, c.desired)) {
				t.Errorf("the manifest was changed to %v", desired)
			}
		})
	}
}
