package ownership

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
)

func (c *stepCluster) ServerVersion(ctx context.Context) (string, error) {
	defer c.in.blocking()()
	version, err := c.in.client().ServerVersion(ctx)
	if err == nil {
		c.inputs.noteServer(c.in.name, "version", version)
	}
	return version, c.withClusterName(err)
}

func (c *stepCluster) Served(ctx context.Context) ([]string, error) {
	defer c.in.blocking()()
	served, err := c.in.client().Served(ctx)
	if err == nil {
		c.inputs.noteServer(c.in.name, "kinds", strings.Join(served, " "))
	}
	return served, c.withClusterName(err)
}

func (c *stepCluster) ConfirmUnserved(ctx context.Context, apiVersion, kind string) error {
	if c.in.preview {
		return nil // Its stand-in server makes up any kind that it is asked for.
	}
	defer c.in.blocking()()
	id := schema.FromAPIVersionAndKind(apiVersion, kind)
	switch served, err := c.in.client().Serves(ctx, id); {
	case err != nil:
		return c.withClusterName(err)
	case served:
		return outcome.Stale(fmt.Errorf("%s has just begun to be served", strings.TrimSpace(apiVersion+" "+kind)))
	}
	return c.in.reader.FollowKind(id, false)
}

// hasSeenCRDOf reports whether the run has read or applied a CRD that serves a kind. A chart or an install file makes
// both at once, and the server needs a moment between them.
func (c *cluster) hasSeenCRDOf(kind schema.GroupVersionKind) bool {
	for key, o := range c.seen {
		if key.GroupKind() == kube.CRDs.GroupKind() && strings.HasSuffix(key.Name, "."+kind.Group) {
			if crd := kinds.ReadCRD(o.Content()); crd.GroupKind == kind.GroupKind() && crd.Version(kind.Version).Served {
				return true
			}
		}
	}
	return false
}
