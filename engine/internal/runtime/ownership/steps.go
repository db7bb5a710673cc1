package ownership

import (
	"context"
	"fmt"

	"flowd.dev/flowd/engine/internal/data/capacity"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/mark"
)

// effects does what must come before each write that a step causes. It is not called for a write that is skipped.
type effects struct {
	view       *view
	finalizers *Finalizers
	status     *Status
}

// beforeEffect stores a firing's progress, adds the finalizer for a teardown, and writes the status, in that order.
func (e effects) beforeEffect(ctx context.Context) error {
	firing := e.view.firing
	if firing != nil {
		if err := firing.BeforeEffect(ctx); err != nil {
			return err
		}
	}
	if e.finalizers.hasTeardown {
		if err := e.finalizers.add(ctx); err != nil {
			return err
		}
	}
	if firing != nil && firing.InFinally {
		e.status.flushInFinally(ctx)
		return nil
	}
	return e.status.Flush(ctx)
}

// A stepCluster implements plugin.Session by passing each call to the part whose job it is.
type stepCluster struct {
	editor
	applier *applier
	// in is the cluster that the step acts on. What concerns the subject always goes to flowd's own.
	in       *cluster
	clusters *clusters
	sequel   *sequel
}

func (c *stepCluster) In(_ context.Context, remote plugin.Remote) (plugin.Session, error) {
	in, err := c.clusters.get(remote)
	if err != nil {
		return nil, err
	}
	there := *c
	there.in, in.firing, in.remote = in, c.clusters.home.firing, &remote
	return &there, nil
}

// route makes a request in the cluster that holds its target, which is nil for a new object.
func route[T any](c *stepCluster, target plugin.Object, request func(*cluster) (T, error)) (T, error) {
	home, uid := c.clusters.home, value.String(target, "metadata", "uid")
	if c.in == home || uid != "" && uid == value.String(c.Self(), "metadata", "uid") {
		return request(home)
	}
	defer c.clusters.config.Blocking()()
	result, err := request(c.in)
	return result, c.withClusterName(err)
}

func (c *stepCluster) withClusterName(err error) error {
	if err == nil || !c.in.isRemote() {
		return err
	}
	return fmt.Errorf("%s: %w", c.in.remote, err)
}

func (c *stepCluster) Self() plugin.Object                    { return c.status.self() }
func (c *stepCluster) StageStatus()                           { c.status.stage() }
func (c *stepCluster) Enter(firing *plugin.Firing)            { c.clusters.home.firing = firing }
func (c *stepCluster) At(reading plugin.Reading)              { c.inputs.reading = reading }
func (c *stepCluster) Heard(request string, output any)       { c.inputs.noteCall(request, output) }
func (c *stepCluster) Previewing() bool                       { return c.in.preview }
func (c *stepCluster) Writes() int                            { return *c.in.writes }
func (c *stepCluster) BeforeEffect(ctx context.Context) error { return c.beforeEffect(ctx) }
func (c *stepCluster) Kept(o plugin.Object) bool              { return mark.Kept(kube.NewObject(o)) }
func (c *stepCluster) Made(o plugin.Object) bool              { return c.made(c.in, o) }

func (c *stepCluster) Read(ctx context.Context, q plugin.Query) ([]plugin.Object, error) {
	c.in.decoded.claim = capacity.Of(ctx)
	found, err := c.in.read(ctx, q, c.inputs)
	return found, c.withClusterName(err)
}

func (c *stepCluster) FirstServed(ctx context.Context, kind string, apiVersions []string) (string, error) {
	served, err := c.in.firstServed(ctx, kind, apiVersions)
	if err == nil {
		c.inputs.noteServed(c.in.name, kind, apiVersions, served)
	}
	return served, c.withClusterName(err)
}

func (c *stepCluster) Apply(ctx context.Context, objects []plugin.Object, how plugin.ApplyOptions) ([]plugin.Object, error) {
	c.in.decoded.claim = capacity.Of(ctx)
	return route(c, nil, func(in *cluster) ([]plugin.Object, error) { return c.applier.apply(ctx, in, objects, how) })
}

func (c *stepCluster) Create(ctx context.Context, content plugin.Object) (plugin.Object, error) {
	return route(c, nil, func(in *cluster) (plugin.Object, error) { return c.create(ctx, in, content) })
}

func (c *stepCluster) Patch(ctx context.Context, target plugin.Object, patch map[string]any) (plugin.Object, error) {
	return route(c, target, func(in *cluster) (plugin.Object, error) { return c.patch(ctx, in, target, patch) })
}

func (c *stepCluster) Delete(ctx context.Context, target plugin.Object) (bool, error) {
	return route(c, target, func(in *cluster) (bool, error) { return c.delete(ctx, in, target) })
}

func (c *stepCluster) Replicas(ctx context.Context, target plugin.Object) (int64, error) {
	return route(c, target, func(in *cluster) (int64, error) { return replicasOf(ctx, in, target) })
}

func (c *stepCluster) SetReplicas(ctx context.Context, target plugin.Object, replicas int64) error {
	_, err := route(c, target, func(in *cluster) (any, error) { return nil, c.scale(ctx, in, target, replicas) })
	return err
}

func (c *stepCluster) SetStatus(ctx context.Context, target plugin.Object, change plugin.StatusChange) error {
	_, err := route(c, target, func(in *cluster) (any, error) { return nil, c.setStatus(ctx, in, target, change) })
	return err
}

func (c *stepCluster) SetFinalizer(ctx context.Context, name string, present bool) error {
	return c.finalizers.set(ctx, name, present)
}

func (c *stepCluster) Emit(ctx context.Context, event plugin.Event) error {
	return c.events.emit(ctx, event, c.beforeEffect)
}
