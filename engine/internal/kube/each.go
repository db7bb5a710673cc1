package kube

import (
	"cmp"
	"context"
	"errors"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"flowd.dev/flowd/engine/internal/data/capacity"
)

// The lists in this file are not cached. Each page, and what a visitor may note of it, counts for the visit or the
// errand that the context carries.

const (
	// Most lists fit in a tinyPage, for which there is nearly always room. No page is over smallPage.
	tinyPage, smallPage = 64 << 10, 4 << 20
	// ReplyCopies is how many times a reply is in memory while it is parsed.
	ReplyCopies = 3
	// noteBytes is for one entry in a visitor's list or map, beside its text.
	noteBytes = 150
)

// Each visits the objects that a label selector matches, and holds only a small page of them at a time.
func (c *Client) Each(ctx context.Context, resource Resource, namespace, selector string, visit func(*Object)) error {
	_, err := c.EachListed(ctx, resource, namespace, metav1.ListOptions{LabelSelector: selector}, visit)
	return err
}

// EachListed is like Each, and returns the version of the list.
func (c *Client) EachListed(
	ctx context.Context, resource Resource, namespace string, options metav1.ListOptions, visit func(*Object),
) (version string, err error) {
	list := func(ctx context.Context, options metav1.ListOptions) (Page, error) {
		return c.List(ctx, resource, namespace, options)
	}
	noted, err := eachPage(ctx, options, list, func(page Page) (next string, noted int) {
		for _, o := range page.Objects {
			visit(o)
			noted += noteBytes + len(o.Key.Namespace) + len(o.Key.Name) + len(o.Version)
		}
		version = page.ResourceVersion
		return page.Continue, noted
	})
	// A visit may read the same list many times, and soon has done with each.
	capacity.Of(ctx).Give(noted)
	return version, err
}

// ListAll reads a whole list for the visit that the context carries, which has to make room for each reply as it comes.
// It asks for no smaller pages, since the servers that compute their objects give none.
func (c *Client) ListAll(ctx context.Context, resource Resource, namespace string, options metav1.ListOptions) (all []*Object, _ error) {
	claim := capacity.Of(ctx)
	for {
		var received int64
		var refusal error
		page, err := c.List(onReceived(ctx, func(bytes int) error {
			if refusal = claim.Take(ReplyCopies * int64(bytes)); refusal == nil {
				received += int64(bytes)
			}
			return refusal
		}), resource, namespace, options)
		// One copy stays, in the objects.
		claim.Give((ReplyCopies - 1) * received)
		if err := cmp.Or(refusal, err, claim.Take(objectBytes*int64(len(page.Objects)))); err != nil {
			return nil, err
		}
		if all, options.Continue = append(all, page.Objects...), page.Continue; page.Continue == "" {
			return all, nil
		}
	}
}

// EachMetadata reads only the metadata of objects, a small page at a time. It has room for a note of each object that
// has a finalizer or an annotation of flowd's.
func (c *Client) EachMetadata(ctx context.Context, resource Resource, namespace string, visit func(Key, *metav1.ObjectMeta)) error {
	client := c.metadata.Resource(resource.GroupVersion().WithResource(resource.Plural)).Namespace(resource.Key(namespace, "").Namespace)
	_, err := eachPage(ctx, metav1.ListOptions{}, client.List, func(page *metav1.PartialObjectMetadataList) (next string, noted int) {
		for _, o := range page.Items {
			if visit(resource.Key(o.Namespace, o.Name), &o.ObjectMeta); isNotable(&o.ObjectMeta) {
				noted += noteBytes + len(o.Namespace) + len(o.Name)
				for _, owner := range o.OwnerReferences {
					noted += noteBytes + owner.Size()
				}
			}
		}
		return page.Continue, noted
	})
	return c.checkServed(err, resource)
}

func isNotable(o *metav1.ObjectMeta) bool {
	for name := range o.Annotations {
		if strings.HasPrefix(name, ManagerPrefix) {
			return true
		}
	}
	return len(o.Finalizers) > 0
}

// eachPage has the memory for a page before it asks, since a reply that is left unread is buffered all the same.
func eachPage[T any](
	ctx context.Context, options metav1.ListOptions,
	list func(context.Context, metav1.ListOptions) (T, error), visit func(T) (next string, noted int),
) (allNoted int64, _ error) {
	for pager := (&Pager{MostBytes: tinyPage, neverShrinks: true}); ; {
		noted := 0
		err := capacity.Borrow(ctx, ReplyCopies*pager.MostBytes, func() error {
			page, err := readPage(ctx, pager, options, func(int64) {}, list)
			if err == nil {
				options.Continue, noted = visit(page)
			}
			return err
		})
		if errors.Is(err, errTooLarge) && pager.neverShrinks {
			pager = &Pager{MostBytes: smallPage}
			continue
		}
		if err == nil {
			err = capacity.Note(ctx, int64(noted))
		}
		if err != nil {
			return allNoted, err
		}
		if allNoted += int64(noted); options.Continue == "" {
			return allNoted, nil
		}
	}
}
