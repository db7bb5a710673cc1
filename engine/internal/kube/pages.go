package kube

import (
	"context"
	"errors"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const (
	firstPageSize = 500
	// smallPage is the most bytes that Each and EachMetadata read at once.
	smallPage = 4 << 20
)

var errLargePage = errors.New("the page is too large")

// A Pager reads pages that are small in bytes, although a server counts them in objects. It is safe for concurrent use.
type Pager struct {
	// MostBytes bounds the reply, unless that holds only one object.
	MostBytes int64
	// shrunk counts how often a page was too large.
	shrunk atomic.Int64
}

// Page is like List. It tells arriving how much of the reply has come.
func (p *Pager) Page(
	ctx context.Context, c *Client, resource Resource, namespace string, options metav1.ListOptions, arriving func(bytes int64),
) (Page, error) {
	return readPage(ctx, p, options, arriving, func(ctx context.Context, options metav1.ListOptions) (Page, error) {
		return c.List(ctx, resource, namespace, options)
	})
}

// readPage asks for fewer objects until the reply is small enough.
func readPage[T any](
	ctx context.Context, p *Pager, options metav1.ListOptions, arriving func(bytes int64), list func(context.Context, metav1.ListOptions) (T, error),
) (T, error) {
	for {
		shrunk, received := p.shrunk.Load(), int64(0)
		options.Limit = max(1, int64(firstPageSize)>>(3*shrunk))
		page, err := list(onReceived(ctx, func(bytes int) error {
			if received += int64(bytes); received > p.MostBytes && options.Limit > 1 {
				return errLargePage
			}
			arriving(received)
			return ctx.Err()
		}), options)
		if !errors.Is(err, errLargePage) {
			return page, err
		}
		p.shrunk.CompareAndSwap(shrunk, shrunk+1)
	}
}

// Each visits the objects that a label selector matches, and holds only a small page of them at a time.
func (c *Client) Each(ctx context.Context, resource Resource, namespace, selector string, visit func(*Object)) error {
	pager := Pager{MostBytes: smallPage}
	for options := (metav1.ListOptions{LabelSelector: selector}); ; {
		page, err := pager.Page(ctx, c, resource, namespace, options, func(int64) {})
		for _, o := range page.Objects {
			visit(o)
		}
		if options.Continue = page.Continue; err != nil || page.Continue == "" {
			return err
		}
	}
}

// EachMetadata reads only the metadata of objects, a small page at a time, and keeps none.
func (c *Client) EachMetadata(ctx context.Context, resource Resource, namespace string, visit func(Key, *metav1.ObjectMeta)) error {
	client := c.metadata.Resource(resource.GroupVersion().WithResource(resource.Plural)).Namespace(resource.Key(namespace, "").Namespace)
	pager := Pager{MostBytes: smallPage}
	for options := (metav1.ListOptions{}); ; {
		page, err := readPage(ctx, &pager, options, func(int64) {}, client.List)
		if err != nil {
			return c.checkServed(err, resource)
		}
		for _, o := range page.Items {
			visit(resource.Key(o.Namespace, o.Name), &o.ObjectMeta)
		}
		if options.Continue = page.Continue; page.Continue == "" {
			return nil
		}
	}
}
