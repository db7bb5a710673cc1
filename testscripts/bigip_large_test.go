//go:build !race

// The race detector would make this take many minutes, and the other scripts show it the same code.

package testscripts

import "testing"

func TestFiveThousandRoutes(t *testing.T) {
	run(t, absolute(t, "fixtures"), "testdata/large/*.txtar")
}
