package slowcall

import (
	"context"
	"errors"
	"strconv"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"
)

func TestCacheDropsAFetchedTextEarly(t *testing.T) {
	for lifetime, want := range map[time.Duration]time.Duration{time.Hour: 59 * time.Minute, 10 * time.Second: 9 * time.Second, 0: 0} {
		cache := NewCache(func() time.Time { return time.Time{}.Add(time.Hour) })
		text, _ := cache.Fetch(t.Context(), "k", func(context.Context) (string, time.Duration, error) { return "token", lifetime, nil })
		if _, left := cache.Get("k"); text != "token" || left != want {
			t.Errorf("a lifetime of %s: got %q for %s, want it for %s", lifetime, text, left, want)
		}
	}
}

func TestCacheFetchesOnceForAll(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cache, release, fetches := NewCache(time.Now), make(chan struct{}), 0
		var callers sync.WaitGroup
		for range 8 {
			callers.Go(func() {
				_, _ = cache.Fetch(t.Context(), "k", func(context.Context) (string, time.Duration, error) {
					<-release
					if fetches++; fetches == 1 {
						return "", 0, errors.New("down")
					}
					return "token", time.Hour, nil
				})
			})
		}
		synctest.Wait()
		cancelled, cancel := context.WithCancel(t.Context())
		cancel()
		if _, err := cache.Fetch(cancelled, "k", nil); !errors.Is(err, context.Canceled) {
			t.Errorf("a caller that gives up got %v", err)
		}
		close(release)
		if callers.Wait(); fetches != 2 {
			t.Errorf("got %d fetches, want the one that failed and one more", fetches)
		}
	})
}

func TestCacheForgetsOnlyThatText(t *testing.T) {
	cache := NewCache(time.Now)
	cache.Put("k", "new", time.Hour)
	cache.Forget("k", "old")
	if text, _ := cache.Get("k"); text != "new" {
		t.Errorf("a late refusal of the old token dropped the new one")
	}
	cache.Forget("k", "new")
	if _, left := cache.Get("k"); left != 0 || cache.bytes != 0 {
		t.Errorf("it has %s left, and counts as %d bytes", left, cache.bytes)
	}
}

func TestCacheIsBounded(t *testing.T) {
	cache, text := NewCache(time.Now), strings.Repeat("x", cacheBytes/4)
	for hours := 8; hours > 0; hours-- {
		cache.Put(strconv.Itoa(hours), text, time.Duration(hours)*time.Hour)
	}
	for hours := 1; hours <= 8; hours++ {
		if _, left := cache.Get(strconv.Itoa(hours)); (left > 0) != (hours > 5) {
			t.Errorf("the text that lasts %d hours has %s left; want the three that last longest", hours, left)
		}
	}
}
