//go:build !race

package model

import "testing"

func TestHoldOfTwoThousandSubjects(t *testing.T) {
	c := newCopyWorld(t, 2, 3, 2000)
	c.start()
	anEdit.set(c, true)
	c.expectUpkeep(c.slots[0], "counting")
	c.expectAllHeld()
	anEdit.set(c, false)
	c.expectAllKept()

	anInput.set(c, true)
	c.expectUpkeep(c.slots[1], "counting")
	c.expectAllHeld()
	// This also spares later tests the Secrets, which any flowd would list.
	c.approve(copies, c.held(copies))
	c.expect(0, 0)
}
