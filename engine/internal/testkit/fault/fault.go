// Package fault puts seeded faults between a client and a real API server. It is for tests.
package fault

import (
	"bytes"
	"encoding/json"
	"hash/fnv"
	"io"
	"maps"
	"math/rand/v2"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"flowd.dev/flowd/engine/internal/kube"
)

// A Kind is one thing that goes wrong.
type Kind string

// Faults of a request. Only with LostReply does it reach the server.
const (
	// Conflict answers a write with 409.
	Conflict Kind = "409"
	// Throttle answers with 429 and a Retry-After of RetryAfter.
	Throttle Kind = "429"
	// ServerError answers with 500.
	ServerError Kind = "500"
	// LostReply lets a write land, and then drops the connection or answers 504.
	LostReply Kind = "lost reply"
)

// Faults of a watch. Each happens as an event is passed on.
const (
	// Cut drops the connection in the middle of the event.
	Cut Kind = "cut watch"
	// Silence keeps the watch open, and passes nothing more.
	Silence Kind = "silent watch"
	// Expiry ends the watch with 410 Gone in place of the event.
	Expiry Kind = "410"
	// Lag holds the event back, and so those after it, for between half of MaxLag and all of it.
	Lag Kind = "lag"
)

// RetryAfter and MaxLag are how long Throttle and Lag last.
const (
	RetryAfter = time.Second
	MaxLag     = 600 * time.Millisecond
)

// Rates are the chances, from 0 to 1, that a request or an event meets each fault.
type Rates map[Kind]float64

// An Injector starts with no faults. It is safe for concurrent use.
type Injector struct {
	seed    uint64
	watches atomic.Int64

	mu    sync.Mutex
	rates Rates
	fired map[Kind]int
	// rolls counts by a hash of the method and path. So the nth request for an object meets the same fault in each
	// run of a seed, however the requests for others fall in between.
	rolls [4096]uint64
}

// New returns an injector whose faults depend only on the seed and on the requests.
func New(seed uint64) *Injector { return &Injector{seed: seed, fired: map[Kind]int{}} }

// Set replaces the rates. A watch that has fallen silent stays so.
func (i *Injector) Set(rates Rates) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.rates = rates
}

// Fired counts the faults that have happened. A reply counts as lost only if the server accepted the write.
func (i *Injector) Fired() map[Kind]int {
	i.mu.Lock()
	defer i.mu.Unlock()
	return maps.Clone(i.fired)
}

// Watches counts the watches that the client has opened and not closed.
func (i *Injector) Watches() int { return int(i.watches.Load()) }

// Wrap puts the injector in front of a transport. Pass it to rest.Config.Wrap.
func (i *Injector) Wrap(next http.RoundTripper) http.RoundTripper { return transport{i, next} }

// roll picks one of the kinds or none, and gives a number from 0 to 1 for the fault's details.
func (i *Injector) roll(subject string, kinds ...Kind) (Kind, float64) {
	hash := fnv.New64a()
	hash.Write([]byte(subject))
	i.mu.Lock()
	defer i.mu.Unlock()
	count := &i.rolls[hash.Sum64()%uint64(len(i.rolls))]
	*count++
	dice := rand.New(rand.NewPCG(i.seed^hash.Sum64(), *count))
	chance := dice.Float64()
	for _, kind := range kinds {
		if chance -= i.rates[kind]; chance < 0 {
			return kind, dice.Float64()
		}
	}
	return "", 0
}

func (i *Injector) fire(kind Kind) {
	i.mu.Lock()
	defer i.mu.Unlock()
	i.fired[kind]++
}

type transport struct {
	*Injector
	next http.RoundTripper
}

func (t transport) RoundTrip(request *http.Request) (*http.Response, error) {
	kinds := []Kind{Throttle, ServerError}
	if kube.IsWrite(request) {
		kinds = append(kinds, Conflict, LostReply)
	}
	kind, detail := t.roll(request.Method+" "+request.URL.Path, kinds...)
	switch kind {
	case Conflict:
		return t.answer(request, kind, http.StatusConflict, metav1.StatusReasonConflict), nil
	case ServerError:
		return t.answer(request, kind, http.StatusInternalServerError, metav1.StatusReasonInternalError), nil
	case Throttle:
		reply := t.answer(request, kind, http.StatusTooManyRequests, metav1.StatusReasonTooManyRequests)
		reply.Header.Set("Retry-After", strconv.Itoa(int(RetryAfter.Seconds())))
		return reply, nil
	default:
	}
	reply, err := t.next.RoundTrip(request)
	switch {
	case err != nil || reply.StatusCode >= http.StatusMultipleChoices:
	case kind == LostReply:
		reply.Body.Close()
		if detail < 0.5 {
			return t.answer(request, kind, http.StatusGatewayTimeout, metav1.StatusReasonTimeout), nil
		}
		t.fire(kind)
		return nil, io.ErrUnexpectedEOF
	case request.URL.Query().Has("watch"):
		reply.Body = t.newStream(request, reply.Body)
	}
	return reply, err
}

func (t transport) answer(request *http.Request, kind Kind, code int, reason metav1.StatusReason) *http.Response {
	t.fire(kind)
	if request.Body != nil {
		request.Body.Close()
	}
	return &http.Response{
		StatusCode: code, Request: request, Header: http.Header{"Content-Type": {"application/json"}},
		Body: io.NopCloser(bytes.NewReader(status(kind, code, reason))),
	}
}

func status(kind Kind, code int, reason metav1.StatusReason) []byte {
	text, _ := json.Marshal(metav1.Status{ // Plain fields always marshal.
		TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Status"},
		Status:   metav1.StatusFailure, Code: int32(code), Reason: reason, Message: "injected fault: " + string(kind),
	})
	return text
}
