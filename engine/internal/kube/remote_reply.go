package kube

import (
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime"

	"flowd.dev/flowd/engine/internal/data/capacity"
)

const (
	// heaviestReply is the most memory that one reply or event may take once it is decoded. No object that a real server
	// stores comes near it.
	heaviestReply = 64 << 20
	// lightReply is part of what any visit or watch is taken to need.
	lightReply = 32 << 10
	// longestRefusal cuts off a failure's text, which is kept with each subject that meets it.
	longestRefusal = 256 << 10
)

// A weighingTransport keeps what another cluster sends within a tenant's share. A tenant chooses that server, so it
// may send anything.
type weighingTransport struct {
	share capacity.Share
	next  http.RoundTripper
}

func (t weighingTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	// Only JSON can be weighed, so nothing else is asked for or decoded.
	if accepted := request.Header.Get("Accept"); strings.Contains(accepted, runtime.ContentTypeProtobuf) {
		request = request.Clone(request.Context())
		request.Header.Set("Accept", strings.Join(slices.DeleteFunc(strings.Split(accepted, ","), func(media string) bool {
			return strings.Contains(media, runtime.ContentTypeProtobuf)
		}), ","))
	}
	reply, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if !strings.HasPrefix(reply.Header.Get("Content-Type"), "text/") {
		reply.Header.Set("Content-Type", runtime.ContentTypeJSON)
	}
	source := reply.Body
	body := &weighedBody{
		Reader: source, source: source, most: min(heaviestReply, t.share.Room()/4),
		isStream: reply.StatusCode == http.StatusOK && request.URL.Query().Get("watch") == "true",
		holding:  t.share.Hold(func(error) { _ = source.Close() }),
	}
	if reply.StatusCode >= http.StatusBadRequest {
		body.Reader = io.LimitReader(source, longestRefusal)
	}
	reply.Body = body
	return reply, nil
}

// A weighedBody holds room for the reply, or for the event of a watch, that is arriving.
type weighedBody struct {
	io.Reader
	source   io.Closer
	holding  *capacity.Holding
	most     int64
	isStream bool

	// text is the length of that value so far, and parts what its maps and entries will take.
	text, parts int64
	// longest is the greatest length yet. A watch's buffers keep that size.
	longest           int64
	depth             int
	inString, escaped bool
}

func (b *weighedBody) Read(p []byte) (int, error) {
	n, err := b.Reader.Read(p)
	for _, char := range p[:n] {
		if b.weigh(char); ReplyCopies*b.text+b.parts > b.most {
			return 0, fmt.Errorf("%w: it would take over %d MiB of memory", errTooLarge, b.most>>20)
		}
	}
	if refusal := b.holding.Resize(max(0, ReplyCopies*b.longest+b.parts-lightReply)); refusal != nil {
		return 0, refusal
	}
	return n, err
}

func (b *weighedBody) weigh(char byte) {
	b.text++
	b.longest = max(b.longest, b.text)
	switch {
	case b.escaped:
		b.escaped = false
	case char == '"':
		b.inString = !b.inString
	case b.inString:
		b.escaped = char == '\\'
	case char == '{':
		b.parts, b.depth = b.parts+mapBytes, b.depth+1
	case char == '[' || char == ',':
		b.parts += entryBytes
	case char == '}':
		if b.depth--; b.depth == 0 && b.isStream {
			b.text, b.parts = 0, 0
		}
	}
}

// Close may be called during a Read.
func (b *weighedBody) Close() error {
	b.holding.End()
	return b.source.Close()
}
