package ownership

import (
	"context"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/outcome"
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
