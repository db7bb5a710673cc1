package capacity

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
)

func reserveAll(share Share, bytes int64) (granted []*Holding) {
	for h, ok := share.TryReserve(bytes); ok; h, ok = share.TryReserve(bytes) {
		granted = append(granted, h)
	}
	return granted
}

func TestReservationsLeaveRoomForOtherTenants(t *testing.T) {
	pool := newPool()
	for i, want := range []int{17, 9, 4, 2, 1, 1} {
		if got := len(reserveAll(pool.Share(string(rune('a'+i)), "w"), 10*mebibyte)); got != want {
			t.Errorf("tenant %d has %d reservations, want %d", i, got, want)
		}
	}
}

func TestAReservationIsNeitherEvictedNorRefused(t *testing.T) {
	pool := newPool()
	reserved, _ := pool.Share("a", "w").TryReserve(170 * mebibyte)
	if err := reserved.Resize(360 * mebibyte); err != nil {
		t.Fatal(err)
	}
	if err := pool.Share("b", "w").Hold(nil).Resize(mebibyte); !errors.Is(err, ErrNoRoom) {
		t.Errorf("its room was given away: %v", err)
	}
}

func TestAFirstReservationGetsRoomFromTheGreediest(t *testing.T) {
	pool, evicted := newPool(), make(chan error)
	if err := pool.Share("a", "w").Hold(func(cause error) { evicted <- cause }).Resize(345 * mebibyte); err != nil {
		t.Fatal(err)
	}
	if _, granted := pool.Share("b", "w").TryReserve(10 * mebibyte); !granted {
		t.Fatal("it was refused")
	}
	<-evicted
}

func TestReservationsAreGrantedInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		share := newPool().Share("a", "w")
		held, ended := reserveAll(share, 10*mebibyte), make(chan string, 3)
		cancelled, cancel := context.WithCancel(t.Context())
		wait := func(ctx context.Context, name string) {
			go func() {
				if _, err := share.Reserve(ctx, 10*mebibyte); err == nil {
					ended <- name
				}
			}()
			synctest.Wait()
		}
		wait(cancelled, "cancelled")
		wait(t.Context(), "first")
		wait(t.Context(), "second")
		cancel()
		for i, want := range []string{"first", "second"} {
			_ = held[i].Resize(0)
			if synctest.Wait(); len(ended) != 1 || <-ended != want {
				t.Fatalf("the %s did not get the room alone", want)
			}
		}
	})
}

func TestHowMuchIsReserved(t *testing.T) {
	tenant := newPool().Share("a", "w")
	for name, c := range map[string]struct {
		share                Share
		request, reply, want int64
	}{
		"a request and its reply":    {tenant, 1, 9, 10},
		"a file's request alone":     {tenant.Trusted(), 1, 9, 1},
		"a quarter for the reply":    {NewPool(80*mebibyte, 2).Share("a", "w"), 1, 9, 8},
		"nothing for a huge request": {tenant, 200, 9, 0},
	} {
		got, err := c.share.Reservation(c.request*mebibyte, c.reply*mebibyte)
		if (got+mebibyte/2)/mebibyte != c.want || (err != nil) != (c.want == 0) {
			t.Errorf("%s: got %d and %v", name, got, err)
		}
	}
}

func TestOneReservationAtATimeGrowsWhenATenantHasAllThatItMayReserve(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		held, grown := reserveAll(newPool().Share("a", "w"), mebibyte), make(chan *Holding, 3)
		for _, h := range held[:3] {
			go func() {
				if h.Enlarge(t.Context(), 10*mebibyte) == nil {
					grown <- h
				}
			}()
		}
		for range 3 {
			if synctest.Wait(); len(grown) != 1 {
				t.Fatalf("%d have grown", len(grown))
			}
			_ = (<-grown).Resize(0)
		}
	})
}
