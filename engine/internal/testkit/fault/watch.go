package fault

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net/http"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// A stream is the body of a watch in JSON, which has an event on each line.
type stream struct {
	*Injector
	subject string
	// ctx ends when the client gives the watch up.
	ctx   context.Context
	close func() error
	lines *bufio.Reader

	// unread is what is left of an event, and err comes after it.
	unread []byte
	err    error
}

func (i *Injector) newStream(request *http.Request, body io.ReadCloser) *stream {
	ctx, cancel := context.WithCancel(request.Context())
	i.watches.Add(1)
	return &stream{Injector: i, subject: "WATCH " + request.URL.Path, ctx: ctx, lines: bufio.NewReader(body), close: sync.OnceValue(func() error {
		cancel()
		i.watches.Add(-1)
		return body.Close()
	})}
}

func (s *stream) Close() error { return s.close() }

func (s *stream) Read(p []byte) (int, error) {
	if len(s.unread) == 0 && s.err == nil {
		s.unread, s.err = s.nextEvent()
	}
	if len(s.unread) == 0 {
		return 0, s.err
	}
	n := copy(p, s.unread)
	s.unread = s.unread[n:]
	return n, nil
}

func (s *stream) nextEvent() ([]byte, error) {
	event, err := s.lines.ReadBytes('\n')
	if err != nil {
		return event, err
	}
	kind, detail := s.roll(s.subject, Cut, Silence, Expiry, Lag)
	if kind != "" {
		s.fire(kind)
	}
	var resume <-chan time.Time
	switch kind {
	case Cut:
		return event[:len(event)/2], io.ErrUnexpectedEOF
	case Expiry:
		return fmt.Appendf(nil, `{"type":"ERROR","object":%s}`+"\n", status(kind, http.StatusGone, metav1.StatusReasonExpired)), io.EOF
	case Lag:
		resume = time.After(time.Duration(float64(MaxLag) * (1 + detail) / 2))
	case Silence:
	default:
		return event, nil
	}
	select {
	case <-resume:
		return event, nil
	case <-s.ctx.Done():
		return nil, s.ctx.Err()
	}
}
