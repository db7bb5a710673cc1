package script

import (
	"crypto/sha256"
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

// crashAfterWrites implements start --crashing. A write that an earlier instance was killed after is let through,
// or flowd would never get past one that it cannot tell has landed.
func (i *instance) crashAfterWrites(crashedAfter *sync.Map) transport.WrapperFunc {
	return func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(sent *http.Request) (*http.Response, error) {
			if i.killed.Load() {
				return nil, errCrashed
			}
			reply, err := next.RoundTrip(sent)
			if err != nil {
				return nil, err
			}
			request := describeRequest(sent, reply.StatusCode)
			if !request.wrote || !isRecorded(sent) {
				return reply, nil
			}
			identity := sha256.Sum256([]byte(request.line + "\n" + bodyOf(sent)))
			if _, repeated := crashedAfter.LoadOrStore(identity, true); repeated {
				return reply, nil
			}
			fmt.Fprintln(i, "crashed after", request.line)
			i.killed.Store(true)
			reply.Body.Close()
			return nil, errCrashed
		})
	}
}
