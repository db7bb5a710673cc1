package manifest

import (
	"strings"
	"testing"

	"flowd.dev/flowd/engine/internal/data/object"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube/fieldset"
)

func parse(t *testing.T, text string) map[string]any {
	t.Helper()
	parsed, err := value.FromYAML("{" + text + "}")
	if err != nil {
		t.Fatal(err)
	}
	return value.Map(parsed)
}

func liveOf(t *testing.T, content, held string) Live {
	return Live{Content: parse(t, content), Held: func() fieldset.Set { return parse(t, held) }, Replicas: pathOf("spec.replicas")}
}

func TestOver(t *testing.T) {
	const (
		role  = `apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, `
		claim = `apiVersion: v1, kind: PersistentVolumeClaim, `
	)
	for _, test := range []struct {
		name, given, initial, live, held, want string
		repeats                                bool
	}{
		{"taken by another", `m: {a: 1, b: 1}`, "m.a", `m: {a: 2, b: 1}`, `"f:m": {"f:b": {}}`, `m: {b: 1}`, false},
		{"still held", `m: {a: 3}`, "m.a", `m: {a: 2}`, `"f:m": {"f:a": {}}`, `m: {a: 2}`, true},
		{"held and dropped", `b: 1`, "m.a", `m: {a: 2}`, `"f:m": {"f:a": {}}`, `b: 1, m: {a: 2}`, true},
		{"a map held in part", `m: {a: 1}`, "m", `m: {a: 2, b: 2}`, `"f:m": {"f:a": {}}`, `m: {a: 2}`, true},
		{"in a map that is replaced whole", `m: {a: 1, b: 1}`, "m.a", `m: {a: 2, b: 2}`, `"f:c": {}`, `m: {a: 2, b: 1}`, true},
		{"removed with its map", `b: 1, m: {inner: {a: 1}}`, "m.inner.a", `b: 1`, `"f:b": {}`, `b: 1`, true},
		{"items that have moved", `l: [{name: a, w: 1}, {name: b, w: 1}]`, "l[*].w", `l: [{name: b, w: 3}]`, ``, `l: [{name: a, w: 1}, {name: b, w: 3}]`, true},
		{"a whole item", `l: [a, b]`, "l[1]", `l: [x, z]`, ``, `l: [a, z]`, true},
		{"a count that is another's", `spec: {a: 1}`, "", `spec: {replicas: 6}`, `"f:spec": {"f:a": {}}`, `spec: {a: 1}`, false},
		{"a dropped count", `spec: {}`, "", `spec: {replicas: 6}`, `"f:spec": {"f:replicas": {}}`, `spec: {replicas: 6}`, true},
		{"a nil that is a value", `values: {a: null}`, "", `values: {}`, ``, `values: {a: null}`, false},
		{"a nil over another's value", `values: {a: null}`, "", `values: {a: 1}`, ``, `values: {}`, false},
		{"a nil in a built-in kind", claim + `spec: {a: null}`, "", ``, ``, claim + `spec: {}`, false},
		{"a claim that has been bound", claim + `spec: {volumeName: "", storageClassName: ""}`, "", `spec: {volumeName: pv}`, ``, claim + `spec: {storageClassName: ""}`, false},
		{"aggregated rules", role + `aggregationRule: {}, rules: null`, "", `rules: [{}]`, ``, role + `aggregationRule: {}`, false},
		{"the workflow's former rules", role + `aggregationRule: {}, rules: []`, "", `rules: [{}]`, `"f:rules": {}`, role + `aggregationRule: {}, rules: []`, false},
	} {
		t.Run(test.name, func(t *testing.T) {
			var initial []object.Path
			for text := range strings.FieldsSeq(test.initial) {
				initial = append(initial, pathOf(text))
			}
			given := parse(t, test.given)
			m, err := New(given, initial)
			if err != nil {
				t.Fatal(err)
			}
			if got, repeats := m.Over(liveOf(t, test.live, test.held)); !value.Equal(got, parse(t, test.want)) || repeats != test.repeats {
				t.Errorf("got %v and %t, want {%s} and %t", got, repeats, test.want, test.repeats)
			}
			if !value.Equal(given, parse(t, test.given)) {
				t.Errorf("the manifest became %v", given)
			}
		})
	}
}

func TestInTheWay(t *testing.T) {
	const pod, budget = `apiVersion: v1, kind: Pod, `, `apiVersion: policy/v1, kind: PodDisruptionBudget, `
	for _, test := range []struct{ name, given, live, refused, want string }{
		{"another source", pod + `volumes: [{name: a, emptyDir: {}}]`, `volumes: [{name: z}, {name: a, nfs: {}}]`, "volumes[1].nfs", "volumes[name=a].nfs"},
		{"an item that chooses none", pod + `volumes: [{name: a}]`, `volumes: [{name: a, nfs: {}}]`, "volumes[0].nfs", ""},
		{"a budget's other bound", budget + `spec: {maxUnavailable: 1}`, `spec: {minAvailable: 1}`, "spec", "spec.minAvailable"},
		{"a profile", pod + `seccompProfile: {type: RuntimeDefault}`, `seccompProfile: {localhostProfile: a}`, "seccompProfile.localhostProfile", "seccompProfile.localhostProfile"},
		{"a refusal of something else", pod + `a: null, strategy: {type: Recreate}`, `a: 1, strategy: {rollingUpdate: {}}`, "image", ""},
		{"a custom kind's field of the same name", `strategy: {type: Canary}`, `strategy: {rollingUpdate: {}}`, "strategy", ""},
	} {
		t.Run(test.name, func(t *testing.T) {
			m, _ := New(parse(t, test.given), nil)
			live := liveOf(t, test.live, `"f:volumes": {'k:{"name":"a"}': {}}`)
			got := ""
			for _, path := range m.InTheWay(live, []string{test.refused}).Paths(live.Held()) {
				got += path.String()
			}
			if got != test.want {
				t.Errorf("got %q, want %q", got, test.want)
			}
		})
	}
}
