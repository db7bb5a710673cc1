//go:build !race

package model

import (
	"testing"

	"flowd.dev/flowd/engine/internal/testkit/sandboxtest"
)

func TestHoldOfTwoThousandSubjects(t *testing.T) {
	t.Parallel()
	// On the shared one, its leftovers would slow every later test.
	plane, err := startControlPlane(sandboxtest.Binaries(t))
	if plane.Sandbox != nil {
		t.Cleanup(plane.Stop)
	}
	if err != nil {
		t.Fatal(err)
	}
	c := plane.newScenario(t, 1).withCopies(2, 3, 2000)
	c.start()
	anEdit.set(c, true)
	c.expectRepairs(c.slots[0], "counting")
	c.expectAllHeld()
	anEdit.set(c, false)
	c.expectAllKept()

	anInput.set(c, true)
	c.expectRepairs(c.slots[1], "counting")
	c.expectAllHeld()
	c.approve(copies, c.held(copies))
	c.expect(0, 0)
}
