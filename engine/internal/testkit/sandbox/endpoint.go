package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net"
	"net/http"
	"strings"
	"time"
)

const requestTimeout = 10 * time.Second

// An endpoint is the API server or etcd, as the sandbox itself reaches it.
type endpoint struct {
	client           *http.Client
	url, contentType string
}

// A request to an endpoint is a GET, or a POST if it has a body.
type request struct {
	path   string
	header http.Header
	body   string
	// awaitAnswers waits for an answer that has the status want, and whose text contains says.
	want int
	says string
}

// send returns the status and the text of the answer, or 0 and the reason why there is none.
func (e endpoint) send(ctx context.Context, r request) (status int, text string) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	method := http.MethodGet
	if r.body != "" {
		method = http.MethodPost
	}
	sent, err := http.NewRequestWithContext(ctx, method, e.url+r.path, strings.NewReader(r.body))
	if err != nil {
		return 0, err.Error()
	}
	maps.Copy(sent.Header, r.header)
	sent.Header.Set("Content-Type", e.contentType)
	answer, err := e.client.Do(sent)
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

const (
	// The API server keeps everything under this prefix. "0" is the character after "/".
	registryStart, registryEnd = "/registry/", "/registry0"
	// The API server renews this Lease for as long as it runs, so it is never recorded or put back.
	apiServerLease = "/registry/leases/kube-system/apiserver-"
)

// An etcdClient uses etcd's JSON gateway, which keeps gRPC out of the flowd binary.
type etcdClient struct{ endpoint }

func newEtcdClient(socket string) etcdClient {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}
	client := &http.Client{Transport: &http.Transport{DialContext: dial}}
	return etcdClient{endpoint{client, "http://localhost/v3/kv/", "application/json"}}
}

// Revision changes whenever anything in the cluster does. It is empty if etcd does not answer.
func (s *Sandbox) Revision(ctx context.Context) string {
	reply, _ := s.etcd.call(ctx, "range", etcdRequest{Key: []byte(registryStart)})
	return reply.Header.Revision
}

// An entry is one key in etcd.
type entry struct {
	Key      []byte `json:"key"`
	Value    []byte `json:"value"`
	Revision string `json:"mod_revision"`
}

type etcdRequest struct {
	Key      []byte `json:"key"`
	End      []byte `json:"range_end,omitempty"`
	Value    []byte `json:"value,omitempty"`
	KeysOnly bool   `json:"keys_only,omitempty"`
	Previous bool   `json:"prev_kv,omitempty"`
}

type etcdReply struct {
	Header  struct{ Revision string }
	Entries []entry `json:"kvs"`
	Deleted []entry `json:"prev_kvs"`
}

func (c etcdClient) call(ctx context.Context, method string, arguments etcdRequest) (reply etcdReply, err error) {
	body, _ := json.Marshal(arguments) // Plain fields always marshal.
	status, text := c.send(ctx, request{path: method, body: string(body)})
	if status != http.StatusOK {
		return reply, errors.New("etcd: " + text)
	}
	err = json.Unmarshal([]byte(text), &reply)
	return reply, err
}

// entries returns what the API server has stored, by key.
func (c etcdClient) entries(ctx context.Context, keysOnly bool) (map[string]entry, error) {
	all := etcdRequest{Key: []byte(registryStart), End: []byte(registryEnd), KeysOnly: keysOnly}
	reply, err := c.call(ctx, "range", all)
	entries := map[string]entry{}
	for _, e := range reply.Entries {
		if !strings.HasPrefix(string(e.Key), apiServerLease) {
			entries[string(e.Key)] = e
		}
	}
	return entries, err
}
