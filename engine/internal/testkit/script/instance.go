package script

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"sync"
	"sync/atomic"

	"k8s.io/client-go/transport"

	"flowd.dev/flowd/engine/internal/lang/loader"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/runtime/replica"
)

var errCrashed = errors.New("flowd has crashed")

// An instance is flowd from one start until it is stopped or killed.
type instance struct {
	files    *loader.Loader
	programs []*program.Program
	replica  *replica.Replica
	log      io.Writer
	// Once killed is set, no request or log line of the instance gets out.
	killed atomic.Bool
}

func (i *instance) Write(p []byte) (int, error) {
	if i.killed.Load() {
		return len(p), nil
	}
	return i.log.Write(p)
}

// kill logs the reason, as the instance's last line.
func (i *instance) kill(reason ...any) {
	fmt.Fprintln(i, reason...)
	i.killed.Store(true)
}

// send passes a request on, unless the instance has been killed. If the server accepts the request, landed is told
// the status and may kill the instance, which then never sees the reply.
func (i *instance) send(next http.RoundTripper, sent *http.Request, landed func(int) (dead bool)) (*http.Response, error) {
	if i.killed.Load() {
		return nil, errCrashed
	}
	reply, err := next.RoundTrip(sent)
	if err != nil || reply.StatusCode >= http.StatusMultipleChoices || !landed(reply.StatusCode) {
		return reply, err
	}
	reply.Body.Close()
	return nil, errCrashed
}

// crashAfterWrites implements start --crashing. A write that an earlier instance was killed after is let through,
// or flowd would never get past one that it cannot tell has landed.
func (i *instance) crashAfterWrites(crashedAfter *sync.Map) transport.WrapperFunc {
	return func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(sent *http.Request) (*http.Response, error) {
			return i.send(next, sent, func(status int) (dead bool) {
				request := describeRequest(sent, status)
				if !request.wrote || !isRecorded(sent) {
					return false
				}
				_, repeated := crashedAfter.LoadOrStore(request.line+"\n"+bodyOf(sent), true)
				if !repeated {
					i.kill("crashed after", request.line)
				}
				return !repeated
			})
		})
	}
}
