package kube

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
)

const (
	// requestTimeout is a little over the server's own, whose answer says more.
	requestTimeout = 70 * time.Second
	pingTimeout    = 10 * time.Second
)

// A Client is safe for concurrent use.
type Client struct {
	config   *rest.Config
	http     *http.Client
	rest     rest.Interface
	dynamic  dynamic.Interface
	metadata metadata.Interface

	resources sync.Map // schema.GroupVersionKind to Resource
}

// NewClient makes a client, and sends no request yet.
func NewClient(config *rest.Config) (*Client, error) {
	given := rest.CopyConfig(config)
	config = dynamic.ConfigFor(config)
	config.AcceptContentTypes, config.ContentType = runtime.ContentTypeJSON, runtime.ContentTypeJSON
	config.NegotiatedSerializer = newItemCodecs(config.NegotiatedSerializer)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return gatedTransport{throttledTransport{meteredTransport{next}}}
	})
	// The number of workers bounds the load, and the server's flow control sets the pace.
	config.QPS = -1
	config.WarningHandlerWithContext = warningCollector{}
	httpClient, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	raw, err := rest.UnversionedRESTClientForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	metadataClient, err := metadata.NewForConfigAndClient(config, httpClient)
	if err != nil {
		return nil, err
	}
	return &Client{config: given, http: httpClient, rest: raw, dynamic: dynamic.New(raw), metadata: metadataClient}, nil
}

// Ping says in plain words why the server cannot be used, if it cannot.
func (c *Client) Ping(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, pingTimeout)
	defer cancel()
	_, err := c.discover(ctx, schema.GroupVersion{Version: "v1"})
	var transport *url.Error
	switch {
	case err == nil:
		return nil
	case apierrors.IsUnauthorized(err), apierrors.IsForbidden(err):
		return fmt.Errorf("the API server at %s does not accept the kubeconfig's credentials: %w", c.Host(), err)
	case errors.As(err, &transport):
		return fmt.Errorf("cannot reach the API server at %s: %w", c.Host(), transport.Err)
	}
	return fmt.Errorf("%s does not answer like a Kubernetes API server: %w", c.Host(), err)
}

func (c *Client) Host() string { return c.config.Host }

// Config returns a copy of the configuration that the client was made from.
func (c *Client) Config() *rest.Config { return rest.CopyConfig(c.config) }
