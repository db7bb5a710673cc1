package ownership

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
)

// scaleTries bounds a race with a controller that keeps writing the target's status.
const scaleTries = 5

// A replicaCount is a scale subresource as it was read.
type replicaCount struct {
	replicas int64
	unset    bool
	version  string
}

func replicasOf(ctx context.Context, in *cluster, target plugin.Object) (int64, error) {
	live, resource, err := in.target(target)
	if err != nil {
		return 0, err
	}
	if !resource.HasScale {
		return 0, outcome.Terminalf("%s cannot be scaled: its kind has no scale subresource", live.Key)
	}
	count, err := readCount(ctx, in, resource, live)
	unset := kube.IsReplicasUnset(err)
	if unset {
		// The run's copy is no newer than this answer, so a write at its version cannot undo a count that was set since.
		count = replicaCount{unset: true, version: live.Version}
		count.replicas, err = runningReplicas(ctx, in, resource, live)
		err = cmp.Or(err, plugin.ErrReplicasUnset)
	}
	// A preview's versions are not the server's.
	if (err == nil || unset) && !in.preview {
		put(&in.counts, live.Key, count)
	}
	return count.replicas, failed("read the scale of", resource, live.Key, err)
}

// runningReplicas reads the count in a custom resource's status, for when the server will not show its scale.
func runningReplicas(ctx context.Context, in *cluster, resource kube.Resource, live *kube.Object) (int64, error) {
	version, err := definitionOf(ctx, in, resource)
	running, _ := value.At(live.Content(), version.RunningPath()...).(int64)
	return running, err
}

// definitionOf returns what a CRD says of the resource's version. That is nothing if flowd may not read it.
func definitionOf(ctx context.Context, in *cluster, resource kube.Resource) (kinds.Version, error) {
	crd, err := in.own.Client().Get(ctx, kube.CRDs, kube.CRDs.Key("", resource.Plural+"."+resource.Group))
	if apierrors.IsForbidden(err) || err == nil && crd == nil {
		return kinds.Version{}, nil
	} else if err != nil {
		return kinds.Version{}, err
	}
	return kinds.ReadCRD(crd.Content()).Version(resource.Version), nil
}

func readCount(ctx context.Context, in *cluster, resource kube.Resource, live *kube.Object) (replicaCount, error) {
	scale, err := in.client().Scale(ctx, resource, live.Key)
	if err == nil && value.String(scale, "metadata", "uid") != live.UID {
		err = outcome.Stale(fmt.Errorf("%s has been replaced", live.Key))
	}
	// At zero the field is left out.
	replicas, _ := value.At(scale, "spec", "replicas").(int64)
	return replicaCount{replicas: replicas, version: value.String(scale, "metadata", "resourceVersion")}, err
}

func (e *editor) scale(ctx context.Context, in *cluster, target plugin.Object, replicas int64) error {
	live, resource, err := in.target(target)
	if err == nil {
		err = e.beforeEffect(ctx)
	}
	if err != nil {
		return err
	}
	var written *kube.Object
	_, err = in.watchWrite(ctx, resource, live.Key, live, func() (_ *kube.Object, err error) {
		err = in.heeding(ctx, "scale", resource, live.Key, func(ctx context.Context) (err error) {
			written, err = replaceCount(ctx, in, resource, live, replicas)
			return err
		})
		return cmp.Or(written, live), err
	})
	if err != nil {
		return failed("scale", resource, live.Key, err)
	}
	if *in.writes++; written != nil {
		in.see(written)
	}
	in.log(slog.LevelInfo, "scaled", "object", live.Key.String(), "replicas", fmt.Sprint(replicas))
	return nil
}

// replaceCount writes over the count that the run has read, if it has read one, and never over somebody else's.
func replaceCount(ctx context.Context, in *cluster, resource kube.Resource, live *kube.Object, replicas int64) (*kube.Object, error) {
	read, wasRead := in.counts[live.Key]
	delete(in.counts, live.Key)
	for try := 1; ; try++ {
		written, refusal := in.cache.Scale(ctx, resource, live, read.version, in.id.manager, replicas)
		if !wasRead || read.unset || !apierrors.IsConflict(refusal) || try == scaleTries {
			return written, refusal
		}
		now, err := readCount(ctx, in, resource, live)
		if err != nil || now.replicas != read.replicas {
			return nil, refusal
		}
		read = now
	}
}
