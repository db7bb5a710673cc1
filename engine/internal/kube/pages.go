package kube

import (
	"context"
	"errors"
	"sync/atomic"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const firstPageSize = 500

var errTooLarge = errors.New("the reply is too large")

// A Pager reads pages that are small in bytes, although a server counts them in objects. It is safe for concurrent use.
type Pager struct {
	// MostBytes bounds the reply, unless that holds only one object.
	MostBytes int64
	// shrunk counts how often a page was too large.
	shrunk atomic.Int64
	// neverShrinks makes such a page an error instead.
	neverShrinks bool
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
				return errTooLarge
			}
			arriving(received)
			return ctx.Err()
		}), options)
		if !errors.Is(err, errTooLarge) || options.Limit == 1 || p.neverShrinks {
			return page, err
		}
		p.shrunk.CompareAndSwap(shrunk, shrunk+1)
	}
}
