package vsphere

import (
	"fmt"
	"io"
	"net/http"
)

// replyLimit is far above what a cluster of the most hosts that vSphere allows gives.
const replyLimit = 32 << 20

// limitedReplies cuts off a reply that govmomi would read to its end.
type limitedReplies struct {
	http.RoundTripper
	limit int64
}

func (l limitedReplies) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := l.RoundTripper.RoundTrip(request)
	if err == nil {
		response.Body = &limitedBody{ReadCloser: response.Body, limit: l.limit}
	}
	return response, err
}

type limitedBody struct {
	io.ReadCloser
	read, limit int64
}

func (b *limitedBody) Read(p []byte) (int, error) {
	if b.read > b.limit {
		return 0, fmt.Errorf("the reply is over the limit of %d MiB", b.limit>>20)
	}
	n, err := b.ReadCloser.Read(p)
	b.read += int64(n)
	return n, err
}
