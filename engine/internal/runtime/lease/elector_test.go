package lease

import (
	"errors"
	"log/slog"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
	"flowd.dev/flowd/engine/internal/testkit/sandbox"
	"flowd.dev/flowd/engine/internal/testkit/sandboxtest"
)

func TestElectors(t *testing.T) {
	box := sandboxtest.Start(t, sandbox.Options{})
	start := func(t *testing.T, line *faultyLine) *Elector {
		config := box.Config()
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { line.next = next; return line })
		client, err := kube.NewClient(config)
		if err != nil {
			t.Fatal(err)
		}
		log := slog.New(slog.DiscardHandler)
		e := Start(cache.New(client, log), "default", log, func() {})
		t.Cleanup(e.Close)
		return e
	}

	t.Run("a user that never stops does not keep a shard from a newcomer", func(t *testing.T) {
		t.Parallel()
		first := start(t, &faultyLine{}).Join("slow", 2)
		for shard := range 2 {
			await(t, "the first holds both", func() bool { _, held := first.Take(shard); return held })
		}
		newcomer := start(t, &faultyLine{})
		newcomer.Join("slow", 2)
		await(t, "the newcomer holds one", func() bool { return newcomer.Held() == 1 })
	})

	t.Run("a request in flight puts a handover off, and holds up a stop", func(t *testing.T) {
		t.Parallel()
		first := start(t, &faultyLine{})
		group, answered := first.Join("asking", 2), make(chan struct{})
		var terms [2]*Term
		for shard := range terms {
			await(t, "the first holds both", func() (held bool) { terms[shard], held = group.Take(shard); return held })
			go terms[shard].Done(func() { <-answered })
		}
		newcomer := start(t, &faultyLine{})
		newcomer.Join("asking", 2)
		await(t, "it is asked to stop", terms[1].Over)
		await(t, "it may go on", func() bool { return !terms[1].Over() })
		first.Leave()
		await(t, "it is asked to stop again", terms[1].Over)
		if err := terms[1].Check(); err != nil || newcomer.Held() > 0 {
			t.Errorf("the newcomer holds %d shards, and the term says %v", newcomer.Held(), err)
		}
		close(answered)
		await(t, "the newcomer holds both", func() bool { return newcomer.Held() == 2 })
	})

	t.Run("a Lease that comes back from a backup is not waited for", func(t *testing.T) {
		t.Parallel()
		first := start(t, &faultyLine{})
		group := first.Join("restored", 1)
		await(t, "it leads", func() bool { return first.Held() == 1 })
		lease := first.board.of("restored")[group.shardLease(0)]
		group.Leave()
		await(t, "it has left", func() bool { return len(first.board.of("restored")) == 0 })
		// The heartbeat has a new UID, and a restore brings no owner references.
		annotations := map[string]any{shardsAnnotation: "1", heartbeatAnnotation: lease.heartbeat + "/earlier"}
		if _, err := first.board.write(lease.Key.Name, "restored", int(lease.duration.Seconds()), map[string]any{"annotations": annotations}, nil); err != nil {
			t.Fatal(err)
		}
		second := start(t, &faultyLine{})
		second.Join("restored", 1)
		await(t, "another leads", func() bool { return second.Held() == 1 })
	})

	t.Run("it is not healthy while it can watch but not write", func(t *testing.T) {
		t.Parallel()
		line := &faultyLine{}
		e := start(t, line)
		e.Join("cut", 1)
		await(t, "it leads", func() bool { return e.Held() == 1 && e.Health() == nil })
		line.cut.Store(true)
		await(t, "its health gives the cause", func() bool { return errors.Is(e.Health(), errCut) })
		line.cut.Store(false)
		await(t, "it has healed", func() bool { return e.Held() == 1 && e.Health() == nil })
	})
}

var errCut = errors.New("the line is cut")

// A faultyLine lets only reads through while it is cut.
type faultyLine struct {
	next http.RoundTripper
	cut  atomic.Bool
}

func (l *faultyLine) RoundTrip(r *http.Request) (*http.Response, error) {
	if l.cut.Load() && r.Method != http.MethodGet {
		return nil, errCut
	}
	return l.next.RoundTrip(r)
}

func await(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.After(2 * time.Minute); !holds(); {
		select {
		case <-deadline:
			t.Fatal("waited in vain until " + what)
		case <-time.After(50 * time.Millisecond):
		}
	}
}
