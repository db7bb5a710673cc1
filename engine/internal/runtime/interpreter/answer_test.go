package interpreter

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"flowd.dev/flowd/engine/internal/data/capacity"
	"flowd.dev/flowd/engine/internal/runtime/slowcall"
)

func TestOnlyALargeReplyWaitsForRoom(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// Tenants share 42 MiB, and one may reserve half of that.
		share := capacity.NewPool(120<<20, 2).Share("a", "w")
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		var answers []*answer
		for range 100 {
			a, err := reserveAnswer(share, &slowcall.Calls{Pool: &slowcall.Pool{}}, 100, 9<<20, time.Time{})
			if err != nil || a.keep(ctx, usualReply) != nil {
				t.Fatalf("request %d has to wait: %v", len(answers), err)
			}
			answers = append(answers, a)
		}
		if err := answers[0].keep(ctx, 1); err != nil {
			t.Fatal(err)
		}
		second := make(chan error, 1)
		go func() { second <- answers[1].keep(ctx, 1) }()
		if synctest.Wait(); len(second) > 0 {
			t.Fatal("the second large reply did not wait")
		}
		if answers[0].Free(); <-second != nil {
			t.Error("it did not get the first one's room")
		}
		if err := answers[2].keep(ctx, 1); !errors.Is(err, capacity.ErrNoRoom) {
			t.Errorf("the third got %v", err)
		}
		for _, a := range answers {
			a.Free()
		}
	})
}
