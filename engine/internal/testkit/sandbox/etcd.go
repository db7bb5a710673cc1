package sandbox

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"net"
	"net/http"
	"strings"
)

const (
	// The API server keeps everything under this prefix. "0" is the character after "/".
	registryStart, registryEnd = "/registry/", "/registry0"
	// The API server renews this Lease for as long as it runs, so it is never recorded or put back.
	apiServerLease = "/registry/leases/kube-system/apiserver-"
)

// An etcdClient uses etcd's JSON gateway, which keeps gRPC out of the flowd binary.
type etcdClient struct{ http.Client }

func newEtcdClient(socket string) *etcdClient {
	dial := func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "unix", socket)
	}
	return &etcdClient{http.Client{Transport: &http.Transport{DialContext: dial}}}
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

func (c *etcdClient) call(ctx context.Context, method string, request etcdRequest) (reply etcdReply, err error) {
	body, err := json.Marshal(request)
	if err != nil {
		return reply, err
	}
	sent, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://localhost/v3/kv/"+method, bytes.NewReader(body))
	if err != nil {
		return reply, err
	}
	answer, err := c.Do(sent)
	if err != nil {
		return reply, err
	}
	defer answer.Body.Close()
	if answer.StatusCode != http.StatusOK {
		return reply, errors.New("etcd: " + answer.Status)
	}
	err = json.NewDecoder(answer.Body).Decode(&reply)
	return reply, err
}

// entries returns what the API server has stored, by key.
func (c *etcdClient) entries(ctx context.Context, keysOnly bool) (map[string]entry, error) {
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
