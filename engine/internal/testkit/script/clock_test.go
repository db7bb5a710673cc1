package script

import (
	"context"
	"net"
	"net/http"
	"testing"
	"testing/synctest"
	"time"

	"flowd.dev/flowd/engine/internal/runtime/slowcall"
)

func TestABackOffEndsOnceAndOnlyWhenItMay(t *testing.T) {
	for _, virtualOnly := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			c, ended := newClock(), make(chan string, 9)
			c.virtualOnly = virtualOnly
			c.Retry(20*time.Millisecond, func() { ended <- "conflict" })
			c.Retry(time.Second, func() { ended <- "failure" })
			c.Retry(time.Second, func() { ended <- "cancelled" })()
			if c.endBackOffs(briefPause); len(ended) != 1 || <-ended != "conflict" {
				t.Fatal("coming to rest must end the pause after a conflict, and no other")
			}
			<-time.After(time.Hour)
			if c.backingOff() != virtualOnly || c.endBackOffs(anyPause) != virtualOnly || len(ended) != 1 {
				t.Errorf("with virtualOnly %t, %d back-offs have ended", virtualOnly, len(ended))
			}
		})
	}
}

func TestACallHangsOnlyWhileItsServerSaysSo(t *testing.T) {
	for _, standIn := range []bool{true, false} {
		synctest.Test(t, func(t *testing.T) {
			outside, pool := &outsideCalls{}, &slowcall.Pool{}
			if standIn {
				outside.standIns.Store("server", true)
			}
			near, _ := net.Pipe()
			dial := outside.track(func(context.Context, string, string) (net.Conn, error) { return near, nil })
			calls := slowcall.Calls{Pool: pool, Wake: func() {}}
			defer calls.Close()
			calls.Start("step", "request", time.Time{}, true, func(ctx context.Context) (any, error) {
				_, err := dial(ctx, "tcp", "server")
				<-ctx.Done()
				return nil, err
			})
			<-time.After(time.Hour)
			if !pool.Busy(0) || pool.Busy(hungAfter) != standIn {
				t.Errorf("with standIn %t, Busy is %t after an hour, and %t with a guess", standIn, pool.Busy(0), pool.Busy(hungAfter))
			}
			until := make(chan struct{})
			if outside.hang(&http.Request{RemoteAddr: near.LocalAddr().String()}, until); pool.Busy(0) {
				t.Error("a call that hangs keeps flowd busy")
			}
			if close(until); !pool.Busy(0) {
				t.Error("a call that is about to be answered does not keep flowd busy")
			}
		})
	}
}
