package overlay

import (
	"cmp"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/compare"
)

// replicasPath is where the kind keeps what its scale subresource shows. A custom kind's CRD says.
func (r *request) replicasPath() []string {
	crd := r.cluster.crdOf(r.resource)
	if crd == nil && r.cluster.live {
		to := *r.original.URL
		root, _, _ := strings.Cut(to.Path, "/api")
		to.Path, to.RawQuery = root+"/apis/"+kube.CRDs.GroupVersion().String()+"/"+kube.CRDs.Plural+"/"+r.resource.String(), ""
		crd, _ = r.forward(http.MethodGet, to, nil) // Without one, the usual place is the best guess.
	}
	path := kinds.ReadCRD(crd).Version(r.groupVersion.Version).ReplicasPath
	return strings.Split(cmp.Or(path, ".spec.replicas"), ".")[1:]
}

func (r *request) scaleOf(o map[string]any) (any, error) {
	spec := map[string]any{"replicas": value.At(o, r.replicasPath()...)}
	return map[string]any{"apiVersion": "autoscaling/v1", "kind": "Scale", "metadata": o["metadata"], "spec": spec}, nil
}

func (r *request) scale(e *entry) (err error) {
	if e.after == nil {
		return apierrors.NewNotFound(r.resource, r.at.name)
	}
	if e.before != nil {
		if _, err := r.dryRun(e, r.body); err != nil {
			return err
		}
	}
	patch, _ := value.Field(r.body, "spec", "replicas")
	for _, field := range slices.Backward(r.replicasPath()) {
		patch = map[string]any{field: patch}
	}
	fields, _ := patch.(map[string]any)
	e.after, err = r.admit(e.after, compare.Patched(e.after, fields))
	return err
}
