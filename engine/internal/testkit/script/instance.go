package script

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"
)

var errCrashed = errors.New("flowd has crashed")

// crashes remembers, from one life to the next, the writes that flowd has been killed after.
// A write that it repeats is let through, or it would never get past one that it cannot tell has landed.
type crashes struct{ after sync.Map }

// A life is one run of a flowd that may be killed. From then on nothing that it does gets out.
type life struct {
	crashes *crashes
	log     io.Writer
	dead    atomic.Bool
}

func (l *life) over() bool { return l.dead.Load() }

// revive starts a flowd that has been killed again, on the workflows that it was running.
func (w *world) revive() {
	dead := w.engine
	if dead == nil || !dead.life.over() {
		return
	}
	programs, _ := dead.replica.Accepted(dead.programs)
	dead.replica.Stop()
	if err := w.runEngine(context.Background(), w.launch, dead.files, programs); err != nil {
		fmt.Fprintln(&w.log, "flowd could not start again:", err)
	}
}

func (l *life) Write(p []byte) (int, error) {
	if l.over() {
		return len(p), nil
	}
	return l.log.Write(p)
}

func (l *life) wrap(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(sent *http.Request) (*http.Response, error) {
		if l.over() {
			return nil, errCrashed
		}
		reply, err := next.RoundTrip(sent)
		if err != nil {
			return nil, err
		}
		request := describeRequest(sent, reply.StatusCode)
		if !request.wrote || isReport(sent) || sent.Context().Value(unrecordedKey{}) != nil {
			return reply, nil
		}
		identity := sha256.New()
		fmt.Fprintln(identity, request.line)
		if body, err := sent.GetBody(); err == nil {
			_, _ = io.Copy(identity, body) // It is in memory.
		}
		if _, repeated := l.crashes.after.LoadOrStore(string(identity.Sum(nil)), true); repeated {
			return reply, nil
		}
		fmt.Fprintln(l, "crashed after", request.line)
		l.dead.Store(true)
		reply.Body.Close()
		return nil, errCrashed
	})
}
