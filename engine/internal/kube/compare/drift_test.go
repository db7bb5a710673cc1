package compare

import (
	"testing"

	"flowd.dev/flowd/engine/internal/data/value"
)

func parse(t *testing.T, text string) map[string]any {
	t.Helper()
	parsed, err := value.FromYAML(text)
	if err != nil {
		t.Fatal(err)
	}
	fields, _ := parsed.(map[string]any)
	return fields
}

func TestDrift(t *testing.T) {
	const (
		env       = `{env: [{name: A, value: a}]}`
		envHeld   = `{"f:env":{"k:{\"name\":\"A\"}":{".":{},"f:name":{},"f:value":{}}}}`
		valueLost = `{"f:env":{"k:{\"name\":\"A\"}":{".":{},"f:name":{}}}}`
	)
	for _, test := range []struct {
		name, desired, live, held string
		want                      Verdict
	}{
		{"unchanged", `{a: 1}`, `{a: 1}`, `{"f:a":{}}`, Intact},
		{"another's field", `{a: 1}`, `{a: 1, b: 2}`, `{"f:a":{}}`, Intact},
		{"normalised", `{cpu: "0.5"}`, `{cpu: 500m}`, `{"f:cpu":{}}`, Intact},
		{"zero that the server dropped", `{a: false}`, `{}`, `{"f:a":{}}`, Intact},
		{"taken over with the same value", `{a: 1}`, `{a: 1}`, `{}`, Intact},
		{"edited", `{a: 1, b: 1}`, `{a: 2, b: 1}`, `{"f:b":{}}`, Drifted},
		{"removed", `{a: 1}`, `{}`, `{}`, Drifted},
		{"zero that someone removed", `{a: ""}`, `{}`, `{}`, Drifted},
		{"no record of fields", `{a: 1}`, `{a: 2}`, ``, Drifted},

		{"map with an edited key", `{m: {a: 1}}`, `{m: {a: 2}}`, `{"f:m":{".":{}}}`, Drifted},
		{"map held whole", `{m: {a: 1}}`, `{m: {a: 1, filledIn: 2}}`, `{"f:m":{}}`, Intact},
		{"map emptied or held whole", `{m: {a: 1}}`, `{m: {}}`, `{"f:m":{}}`, Unsure},
		{"empty map removed", `{emptyDir: {}}`, `{}`, `{}`, Unsure},
		{"empty map with another's key", `{m: {}}`, `{m: {a: 1}}`, `{"f:m":{}}`, Intact},

		{"atomic list with defaults", `{l: [{port: 53}]}`, `{l: [{port: 53, protocol: TCP}]}`, `{"f:l":{}}`, Intact},
		{"atomic list edited", `{l: [a, b]}`, `{l: [b, a]}`, `{}`, Drifted},
		{"empty list that the server dropped", `{l: []}`, `{}`, `{"f:l":{}}`, Intact},
		{"empty list that is never held", `{apiVersion: v1, kind: Pod, l: []}`, `{apiVersion: v1, kind: Pod}`, `{}`, Intact},
		{"empty list removed from a custom resource", `{apiVersion: example.com/v1, l: []}`, `{apiVersion: example.com/v1}`, `{}`, Unsure},
		{
			"empty list removed in a custom group under k8s.io", `{apiVersion: policy.k8s.io/v1, kind: Rule, l: []}`,
			`{apiVersion: policy.k8s.io/v1, kind: Rule}`, `{}`, Unsure,
		},
		{"empty list with another's item", `{l: []}`, `{l: [a]}`, `{}`, Unsure},
		{"list emptied or held whole", `{l: [a]}`, `{l: []}`, `{"f:l":{}}`, Unsure},

		{"keyed list with another's item", env, `{env: [{name: B}, {name: A, value: a}]}`, envHeld, Intact},
		{"keyed item with a dropped zero", `{env: [{name: A, value: ""}]}`, `{env: [{name: A}]}`, envHeld, Intact},
		{"keyed item edited", env, `{env: [{name: A, value: b}]}`, valueLost, Drifted},
		{"keyed item removed", `{env: [{name: A, value: a}, {name: B}]}`, env, envHeld, Drifted},
		{
			"key filled in by the server", `{ports: [{port: 80}]}`, `{ports: [{port: 80, protocol: TCP}]}`,
			`{"f:ports":{"k:{\"port\":80,\"protocol\":\"TCP\"}":{".":{},"f:port":{}}}}`, Intact,
		},
		{"set with another's item", `{s: [a]}`, `{s: [b, a]}`, `{"f:s":{"v:\"a\"":{}}}`, Intact},
		{"set with an item removed", `{s: [a, b]}`, `{s: [a]}`, `{"f:s":{"v:\"a\"":{}}}`, Drifted},

		{"drift outweighs doubt", `{l: [], a: 1}`, `{l: [a], a: 2}`, `{}`, Drifted},
	} {
		t.Run(test.name, func(t *testing.T) {
			if got := Drift(parse(t, test.desired), parse(t, test.live), []byte(test.held)); got != test.want {
				t.Errorf("got verdict %d, want %d", got, test.want)
			}
		})
	}
}
