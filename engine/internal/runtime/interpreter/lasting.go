package interpreter

import (
	"context"

	"golang.org/x/sync/singleflight"
	"k8s.io/utils/lru"

	"flowd.dev/flowd/engine/internal/data/plugin"
)

// mostLasting bounds the results that one workflow keeps, beside its tenant's room for them.
const mostLasting = 100

// lastingCalls are the answers that all the subjects of a workflow share, by the hash of their request.
type lastingCalls struct {
	answers *lru.Cache
	flights singleflight.Group
}

func (l *lastingCalls) result(request string) (result any, known bool) {
	kept, known := l.answers.Get(request)
	result, evicted := resultOf(kept, nil)
	return result, known && evicted == nil
}

// lasting is Outside for a call whose result never changes. Subjects that ask at once wait for one call.
func (h *host) lasting(ctx context.Context, work plugin.Work) (any, error) {
	request, size, err := hashRequest(work)
	if err != nil {
		return nil, err
	}
	share := h.vars.env.Budget.Claim.Share()
	calls := h.vars.program.Lasting.Get(func() any { return &lastingCalls{answers: lru.New(mostLasting)} }).(*lastingCalls)
	if result, known := calls.result(request); known {
		return result, nil
	}
	// The answer follows from the step's input, so to the brake it is no input of its own.
	defer func(requests string) { h.requests = requests }(h.requests)
	return h.Outside(ctx, plugin.Work{Request: work.Request, Do: func(ctx context.Context) (any, error) {
		flight := calls.flights.DoChan(request, func() (any, error) {
			if result, known := calls.result(request); known {
				return result, nil
			}
			expected, err := expectAnswer(share, size)
			if err != nil {
				return nil, err
			}
			// The subject that began the call may stop wanting it while others still do.
			if _, err := expected.await(context.WithoutCancel(ctx), work); err != nil {
				expected.Free()
				return nil, err
			}
			calls.answers.Add(request, expected)
			return resultOf(expected, nil)
		})
		select {
		case landed := <-flight:
			return landed.Val, landed.Err
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}})
}
