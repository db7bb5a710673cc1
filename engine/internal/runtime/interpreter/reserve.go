package interpreter

import (
	"context"
	"fmt"
	"time"

	"flowd.dev/flowd/engine/internal/data/capacity"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/runtime/slowcall"
)

// usualReply is small enough that a service which hangs on a thousand requests holds up no others.
const usualReply = 64 << 10

// reserveAnswer finds room for a usual answer to a call that must not be repeated, before that is sent. Waiting for
// room is a call of its own that changes nothing, so it holds no worker, and a stop cancels it.
func reserveAnswer(share capacity.Share, calls *slowcall.Calls, requestBytes, replyBytes int, now time.Time) (*answer, error) {
	request := roomForCall(requestBytes)
	largest, err := share.Reservation(request, int64(replyBytes))
	if err != nil {
		return nil, outcome.Stale(fmt.Errorf("start a call: %w", err))
	}
	bytes := min(largest, request+usualReply)
	// The items of a loop share one wait, so that a long loop does not fill the line.
	place := fmt.Sprintf("room for %d MiB", bytes>>20)
	if given, known, err := calls.Result(place, place, now); err != nil {
		return nil, err
	} else if known {
		calls.HandOver(place)
		return given.(*answer).reservedFor(request, bytes, largest), nil
	}
	if holding, granted := share.TryReserve(bytes); granted {
		return answerIn(holding).reservedFor(request, bytes, largest), nil
	}
	if calls.KeepsFailures() {
		// The room may be taken by this run's own answers, which go only when it comes to rest.
		return nil, outcome.Stale(fmt.Errorf("start a call: %w", capacity.ErrNoRoom))
	}
	calls.Start(place, place, now, false, func(ctx context.Context) (any, error) {
		// Whether flowd is at rest depends on the calls that have the room.
		slowcall.HangsWhile(ctx, func() bool { return true })
		holding, err := share.Reserve(ctx, bytes)
		return answerIn(holding), err
	})
	return nil, outcome.ErrCalling
}
