package statesecret

import (
	"crypto/rand"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"flowd.dev/flowd/engine/internal/store/progress"
	"flowd.dev/flowd/engine/internal/store/shard"
)

var noon = time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)

func addTo(inbox *Inbox, digest, body string, after time.Duration) (isRepeat bool, err error) {
	_, isRepeat, err = inbox.Add(progress.Delivery{Time: noon.Add(after), Body: progress.Encode(body, nil)}, []string{"hook"}, digest)
	return isRepeat, err
}

func TestInboxForgetsNothingThatCouldStillBeReplayed(t *testing.T) {
	inbox := &Inbox{}
	for n := range mostRemembered {
		inbox.Seen = append(inbox.Seen, Seen{fmt.Sprint(n), noon.Unix()})
	}
	if _, err := addTo(inbox, "new", "", surelyRemembered); !errors.Is(err, ErrMemoryFull) {
		t.Errorf("within the time: got %v", err)
	}
	if _, err := addTo(inbox, "new", "", surelyRemembered+time.Second); err != nil || len(inbox.Seen) != mostRemembered || inbox.Seen[0].Digest != "1" {
		t.Errorf("after it: got %v, with %d from %v on", err, len(inbox.Seen), inbox.Seen[0])
	}
}

func TestInboxFitsItsSecret(t *testing.T) {
	noise := func() string {
		bytes := make([]byte, 256<<10)
		_, _ = rand.Read(bytes)
		return string(bytes)
	}
	for want, body := range map[int]func() string{2: noise, 15: func() string { return strings.Repeat("a", 256<<10) }} {
		inbox, taken := &Inbox{}, 0
		for ; ; taken++ {
			if _, err := addTo(inbox, fmt.Sprint(taken), body(), 0); errors.Is(err, ErrBacklog) {
				break
			}
		}
		if taken != want || len(inbox.Waiting) != want || len(inbox.Seen) != want {
			t.Errorf("it took %d of the largest bodies, holds %d and remembers %d; want %d", taken, len(inbox.Waiting), len(inbox.Seen), want)
		}
	}
}

func TestADeliveryWaitsForAllShardsOfOneDivision(t *testing.T) {
	inbox := &Inbox{Waiting: []*Waiting{{Number: 1}}}
	for n, done := range []shard.Shard{{Index: 0, Count: 3}, {Index: 1, Count: 2}, {Index: 1, Count: 2}, {Index: 0, Count: 2}} {
		if inbox.Finish(done, []int64{1}); (len(inbox.Waiting) == 0) != (n == 3) {
			t.Fatalf("after %v, %d wait", done, len(inbox.Waiting))
		}
	}
}

func TestANamesakeWithAnotherIdentityGetsNoDelivery(t *testing.T) {
	hooks := []Webhook{{Trigger: "hook"}}
	for _, c := range []struct {
		resource, account string
		dropped           int
	}{{"old", "other", 0}, {"restored", "own", 0}, {"new", "other", 1}, {"", "", 1}} {
		inbox := &Inbox{Address: Address{Resource: "old", Account: "own", Webhooks: hooks}, Waiting: []*Waiting{{Triggers: []string{"hook"}}}}
		if got := inbox.Readdress(Address{Resource: c.resource, Account: c.account, Webhooks: hooks}); got != c.dropped {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}
