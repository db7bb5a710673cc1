package cache

import (
	"context"
	"errors"
	"fmt"
	"time"

	apiwatch "k8s.io/apimachinery/pkg/watch"
)

// silenceLimit is a little over the minute between a server's bookmarks. client-go sets a watch no deadline, and its
// pings prove only that the nearest proxy is alive. A healthy watch that is cut resumes with one request and no list.
const silenceLimit = 75 * time.Second

var errNoAnswer = errors.New("no answer")

// A guardedStream ends, as if the server had closed it, when nothing has come for too long.
type guardedStream struct {
	events chan apiwatch.Event
	cancel context.CancelFunc
}

func (s guardedStream) ResultChan() <-chan apiwatch.Event { return s.events }
func (s guardedStream) Stop()                             { s.cancel() }

// untilSilent opens a watch. The limit also holds for the wait until the server accepts it.
func untilSilent(ctx context.Context, limit time.Duration, open func(context.Context) (apiwatch.Interface, error)) (apiwatch.Interface, error) {
	ctx, cancel := context.WithCancel(ctx)
	silence := time.AfterFunc(limit, cancel)
	stream, err := open(ctx)
	if err != nil {
		if cancel(); !silence.Stop() {
			err = fmt.Errorf("%w in %v", errNoAnswer, limit)
		}
		return nil, err
	}
	guarded := guardedStream{make(chan apiwatch.Event), cancel}
	go func() {
		defer close(guarded.events)
		defer stream.Stop()
		defer silence.Stop()
		// Cancelling ends the stream, perhaps with an error, which would cost a list if it were passed on.
		for event := range stream.ResultChan() {
			if !silence.Stop() {
				return
			}
			select {
			case guarded.events <- event:
				silence.Reset(limit)
			case <-ctx.Done():
				return
			}
		}
	}()
	return guarded, nil
}
