package steps

import (
	"slices"
	"testing"

	"flowd.dev/flowd/engine/step"
)

// A script cannot choose creation times.
func TestOldestGoesByTimeThenName(t *testing.T) {
	made := func(name, second string) step.Object {
		return step.Object{"metadata": map[string]any{"name": name, "creationTimestamp": "2030-01-01T00:00:" + second + "Z"}}
	}
	chosen := deleteObject{Oldest: new(2)}.choose([]step.Object{made("a", "30"), made("c", "20"), made("b", "20"), made("d", "10")}, func(step.Object) bool { return false })
	if got, want := referencesTo(chosen), []reference{{Name: "d"}, {Name: "b"}}; !slices.Equal(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}
