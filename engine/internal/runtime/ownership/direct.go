package ownership

import (
	"context"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
)

// readDirectly answers a query for a kind that cannot be watched. It lists even one name, as a watch would, so that the
// rights to read any other kind are enough.
func (c *cluster) readDirectly(ctx context.Context, q cache.Query) ([]*kube.Object, error) {
	if _, selectable := q.Selector.Requirements(); !selectable {
		return nil, nil
	}
	// Such a kind usually has a server of its own, which may hang.
	defer c.blocking()()
	c.readUnwatched = true
	var options metav1.ListOptions
	if q.Name != "" {
		options = kube.Named(q.Name)
	}
	options.LabelSelector = q.Selector.String()
	var found []*kube.Object
	err := c.heeding(ctx, "list", q.Resource, q.Resource.Key("", ""), func(ctx context.Context) (err error) {
		found, err = c.client().ListAll(ctx, q.Resource, q.Namespace, options)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("list %s: %w", q.Resource.Kind, err)
	}
	// Not every server heeds selectors.
	found = slices.DeleteFunc(found, func(o *kube.Object) bool {
		return q.Name != "" && o.Key.Name != q.Name || !q.Selector.Matches(o.Labels())
	})
	slices.SortFunc(found, func(a, b *kube.Object) int { return a.Key.Compare(b.Key) })
	return found, nil
}

// firstServed implements plugin.Cluster. Once it has an answer it does not follow the better versions, as that would
// poll for as long as the workflow runs.
func (c *cluster) firstServed(ctx context.Context, kind string, apiVersions []string) (string, error) {
	defer c.blocking()()
	for _, apiVersion := range apiVersions {
		id := schema.FromAPIVersionAndKind(apiVersion, kind)
		if served, err := c.client().Serves(ctx, id); err != nil {
			return "", err
		} else if served {
			return apiVersion, c.reader.FollowKind(id, true)
		}
	}
	for _, apiVersion := range apiVersions {
		if err := c.reader.FollowKind(schema.FromAPIVersionAndKind(apiVersion, kind), false); err != nil {
			return "", err
		}
	}
	return "", nil
}
