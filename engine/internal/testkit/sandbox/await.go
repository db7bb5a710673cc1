package sandbox

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"strings"
	"time"
)

const (
	probeTimeout = 10 * time.Second
	pollInterval = 50 * time.Millisecond
)

var errNotYet = errors.New("not yet")

// A request is one that the sandbox sends to its own API server: a GET, or a POST if it has a body.
type request struct {
	path   string
	header http.Header
	body   string // YAML
	// awaitAnswers waits for an answer that has the status want, and whose text contains says.
	want int
	says string
}

// send returns the status and the text of the answer, or 0 and the reason why there is none.
func (s *Sandbox) send(ctx context.Context, r request) (status int, text string) {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	method := http.MethodGet
	if r.body != "" {
		method = http.MethodPost
	}
	sent, err := http.NewRequestWithContext(ctx, method, s.config.Host+r.path, strings.NewReader(r.body))
	if err != nil {
		return 0, err.Error()
	}
	maps.Copy(sent.Header, r.header)
	sent.Header.Set("Content-Type", "application/yaml")
	answer, err := s.client.Do(sent)
	if err != nil {
		return 0, err.Error()
	}
	defer answer.Body.Close()
	body, err := io.ReadAll(answer.Body)
	if err != nil {
		return 0, err.Error()
	}
	return answer.StatusCode, string(body)
}

// awaitAnswers repeats each request, one after another, until it gets the answer that it wants.
func (s *Sandbox) awaitAnswers(ctx context.Context, requests ...request) error {
	return s.await(ctx, apiServer, func(ctx context.Context) error {
		for ; len(requests) > 0; requests = requests[1:] {
			r := requests[0]
			if status, text := s.send(ctx, r); status != r.want || !strings.Contains(text, r.says) {
				return errNotYet
			}
		}
		return nil
	})
}

// await polls until ready returns nil, a component dies or ctx ends. A timeout shows the named component's log.
func (s *Sandbox) await(ctx context.Context, name string, ready func(context.Context) error) error {
	probeCtx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(s.lifetime, cancel)()
	for ready(probeCtx) != nil {
		select {
		case <-s.Done():
			return context.Cause(s.lifetime)
		case <-ctx.Done():
			if errors.Is(ctx.Err(), context.Canceled) {
				return ctx.Err()
			}
			return fmt.Errorf("%s: %w%s", name, context.Cause(ctx), logTail(s.path(name+".log")))
		case <-time.After(pollInterval):
		}
	}
	return nil
}
