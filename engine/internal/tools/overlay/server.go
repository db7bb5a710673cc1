package overlay

import (
	"cmp"
	"path"
	"runtime/debug"
	"strings"

	apidiscoveryv2 "k8s.io/api/apidiscovery/v2"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/kube"
)

// describeServer answers for a cluster of files. It is of the Kubernetes that flowd was built with, and has the stable
// kinds of that and those of its CRDs.
func (r *request) describeServer() any {
	if path.Base(r.original.URL.Path) == "version" {
		return version.Info{GitVersion: builtWith()}
	}
	list := apidiscoveryv2.APIGroupDiscoveryList{TypeMeta: metav1.TypeMeta{Kind: "APIGroupDiscoveryList"}}
	add := func(kind schema.GroupVersionKind) {
		resources := []apidiscoveryv2.APIResourceDiscovery{{ResponseKind: (*metav1.GroupVersionKind)(&kind)}}
		list.Items = append(list.Items, apidiscoveryv2.APIGroupDiscovery{
			ObjectMeta: metav1.ObjectMeta{Name: kind.Group},
			Versions:   []apidiscoveryv2.APIVersionDiscovery{{Version: kind.Version, Resources: resources}},
		})
	}
	add(kube.CRDs.GroupVersionKind)
	for apiVersion, types := range kinds.GoTypes() {
		for kind := range types {
			add(schema.FromAPIVersionAndKind(apiVersion, kind))
		}
	}
	r.cluster.mu.Lock()
	defer r.cluster.mu.Unlock()
	for _, e := range r.cluster.entries[groupResource(kube.CRDs)] {
		crd := kinds.ReadCRD(e.after)
		for _, in := range crd.Versions {
			if in.Served {
				add(crd.WithVersion(in.Name))
			}
		}
	}
	return list
}

// builtWith relies on Kubernetes 1.N having its libraries at v0.N. A test's binary does not list those.
func builtWith() (release string) {
	if info, ok := debug.ReadBuildInfo(); ok {
		for _, module := range info.Deps {
			if module.Path == "k8s.io/api" {
				release = strings.Replace(module.Version, "v0.", "v1.", 1)
			}
		}
	}
	return cmp.Or(release, oldestRelease)
}

const oldestRelease = "v1.30.0"
