//go:build !race

package model

import (
	"testing"
	"time"
)

func TestHoldOfTwoThousandSubjects(t *testing.T) {
	began := time.Now()
	c := newCopyWorld(t, 2, 3, 2000)
	t.Log("created", time.Since(began))
	c.start()
	t.Log("started", time.Since(began))
	for _, why := range []cause{anEdit, anInput} {
		why.set(c, true)
		c.expectUpkeep(c.slots[0], string(why.name))
		c.expectAllHeld()
		t.Log("held", time.Since(began))
		why.set(c, false)
		c.expectAllKept()
		t.Log("undone", time.Since(began))
	}
}
