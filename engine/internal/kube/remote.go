package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"slices"
	"syscall"
	"time"

	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"flowd.dev/flowd/engine/internal/data/capacity"
)

const (
	handshakeTimeout = 10 * time.Second
	// silenceLimit is how long a connection may be quiet before it is pinged.
	silenceLimit = 15 * time.Second
	headerLimit  = 64 << 10
)

// InlineConfig takes the server and the inline credentials from a kubeconfig that flowd does not trust.
// It never runs a command or opens a file that one names.
func InlineConfig(kubeconfig []byte) (*rest.Config, error) {
	file, err := clientcmd.Load(kubeconfig)
	if err != nil {
		// The parser's message may quote the text.
		return nil, errors.New("it does not hold a kubeconfig")
	}
	if names := slices.Collect(maps.Keys(file.Contexts)); len(names) == 1 {
		file.CurrentContext = cmp.Or(file.CurrentContext, names[0])
	}
	current := file.Contexts[file.CurrentContext]
	if current == nil {
		return nil, errors.New("the kubeconfig has no current context")
	}
	cluster, user := file.Clusters[current.Cluster], file.AuthInfos[current.AuthInfo]
	switch {
	case cluster == nil || cluster.Server == "":
		return nil, errors.New("the kubeconfig's current context has no server")
	case cluster.CertificateAuthority != "" && len(cluster.CertificateAuthorityData) == 0:
		return nil, errors.New("the kubeconfig's certificate-authority is a file, which is not read; give certificate-authority-data")
	case user == nil || user.Token == "" && user.Password == "" && (len(user.ClientCertificateData) == 0 || len(user.ClientKeyData) == 0):
		return nil, errors.New("the kubeconfig has no inline token, or client certificate and key; exec, auth-provider and files are not used")
	}
	return &rest.Config{
		Host: cluster.Server, BearerToken: user.Token, Username: user.Username, Password: user.Password,
		Impersonate: rest.ImpersonationConfig{UserName: user.Impersonate, Groups: user.ImpersonateGroups},
		TLSClientConfig: rest.TLSClientConfig{
			Insecure: cluster.InsecureSkipTLSVerify, ServerName: cluster.TLSServerName,
			CAData: cluster.CertificateAuthorityData, CertData: user.ClientCertificateData, KeyData: user.ClientKeyData,
		},
	}, nil
}

// NewRemoteClient makes a client that connects only through dial, with no proxy. Its replies must fit in the share.
func NewRemoteClient(
	config *rest.Config, dial func(ctx context.Context, network, address string) (net.Conn, error), share capacity.Share,
) (*Client, error) {
	tlsConfig, err := rest.TLSConfigFor(config)
	if err != nil {
		return nil, err
	}
	config = rest.CopyConfig(config)
	server, _, err := rest.DefaultServerUrlFor(config)
	if err != nil {
		return nil, err
	}
	config.Host, config.UserAgent, config.TLSClientConfig = server.String(), "flowd", rest.TLSClientConfig{}
	config.Transport = remoteTransport{server.Host, &http.Transport{
		DialContext: dial, TLSClientConfig: tlsConfig, TLSHandshakeTimeout: handshakeTimeout, IdleConnTimeout: time.Minute,
		ForceAttemptHTTP2: true, HTTP2: &http.HTTP2Config{SendPingTimeout: silenceLimit}, MaxResponseHeaderBytes: headerLimit,
	}}
	if share != (capacity.Share{}) {
		config.Transport = weighingTransport{share, config.Transport}
	}
	return NewClient(config)
}

// A remoteTransport gives each outage of another cluster the same message every time. Replacing the error also stops
// client-go from retrying silently, while runs would go on trusting the cache.
type remoteTransport struct {
	host string
	next http.RoundTripper
}

func (t remoteTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.URL.Host != t.host {
		return nil, fmt.Errorf("%s redirects to another host, which would get its credentials", t.host)
	}
	reply, err := t.next.RoundTrip(request)
	if err == nil || request.Context().Err() != nil {
		return reply, err
	}
	if errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, syscall.ECONNRESET) || errors.Is(err, syscall.EPIPE) {
		err = errors.New("the connection was dropped")
	} else if operation, ok := errors.AsType[*net.OpError](err); ok {
		err = operation.Err
	}
	return nil, fmt.Errorf("cannot reach %s: %s", t.host, err.Error())
}
