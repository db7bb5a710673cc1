package ownership

import (
	"testing"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
)

// Marks hold this hash, so another would rewrite every object on upgrade.
func TestOneSecretWrittenManyWaysHasOneHash(t *testing.T) {
	const want = "d7QlEv4iDrwQdqJ0"
	for _, fields := range []string{
		`metadata: {name: a}, data: {key: dGV4dA==}`,
		`metadata: {name: a}, stringData: {key: text}`,
		`metadata: {name: a}, stringData: {key: a value that the hash must not give away}`,
		`metadata: {name: a}, data: {key: b2xk}, stringData: {key: text}`,
		`metadata: {name: a, namespace: shop, labels: {}, annotations: null, finalizers: []}, data: {key: dGV4dA==}`,
		`metadata: {name: a, uid: u, resourceVersion: "7", labels: {flowd.dev/workflow: w},
			annotations: {flowd.dev/owner: m}}, data: {key: dGV4dA==}`,
	} {
		content, err := value.FromYAML("{apiVersion: v1, kind: Secret, " + fields + "}")
		if err != nil {
			t.Fatal(err)
		}
		d, err := newDesired(content.(map[string]any), kube.Secrets, kube.Secrets.Key("shop", "a"))
		if err != nil {
			t.Fatal(err)
		}
		if got := d.hash(); got != want {
			t.Errorf("%s: got %s, want %s", fields, got, want)
		}
	}
}
