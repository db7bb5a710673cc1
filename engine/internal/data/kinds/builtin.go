package kinds

import (
	"reflect"
	"slices"
	"strings"
	"sync"

	admissionregistrationv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	autoscalingv1 "k8s.io/api/autoscaling/v1"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
	batchv1 "k8s.io/api/batch/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	eventsv1 "k8s.io/api/events/v1"
	flowcontrolv1 "k8s.io/api/flowcontrol/v1"
	networkingv1 "k8s.io/api/networking/v1"
	nodev1 "k8s.io/api/node/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	resourcev1 "k8s.io/api/resource/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	storagemigrationv1 "k8s.io/api/storagemigration/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GoTypes has the Go type of each kind in Kubernetes' stable versions, by apiVersion and kind.
// client-go's own scheme is not used, because it would be built at every start, whatever the command.
var GoTypes = sync.OnceValue(func() map[string]map[string]reflect.Type {
	scheme, groups := runtime.NewScheme(), runtime.NewSchemeBuilder(
		admissionregistrationv1.AddToScheme, appsv1.AddToScheme, authenticationv1.AddToScheme, authorizationv1.AddToScheme,
		autoscalingv1.AddToScheme, autoscalingv2.AddToScheme, batchv1.AddToScheme, certificatesv1.AddToScheme,
		coordinationv1.AddToScheme, corev1.AddToScheme, discoveryv1.AddToScheme, eventsv1.AddToScheme,
		flowcontrolv1.AddToScheme, networkingv1.AddToScheme, nodev1.AddToScheme, policyv1.AddToScheme,
		rbacv1.AddToScheme, resourcev1.AddToScheme, schedulingv1.AddToScheme, storagev1.AddToScheme,
		storagemigrationv1.AddToScheme,
	)
	_ = groups.AddToScheme(scheme) // These groups always register.
	versions := map[string]map[string]reflect.Type{}
	for kind, t := range scheme.AllKnownTypes() {
		if _, isObject := t.FieldByName("ObjectMeta"); isObject {
			apiVersion := kind.GroupVersion().String()
			if versions[apiVersion] == nil {
				versions[apiVersion] = map[string]reflect.Type{}
			}
			versions[apiVersion][kind.Kind] = t
		}
	}
	return versions
})

// BuiltIn reports whether flowd was built with a kind's schema.
func BuiltIn(id ID) bool {
	// The table takes a while to build, and has no group with another name.
	group := id.GroupVersionKind().Group
	return (!strings.Contains(group, ".") || strings.HasSuffix(group, ".k8s.io")) && GoTypes()[id.APIVersion][id.Kind] != nil
}

// OfKubernetes reports whether a kind is known to be one of Kubernetes' own. The name of its group cannot tell, as
// custom groups end in k8s.io too. What holds for any other kind, only its server knows.
func OfKubernetes(kind schema.GroupKind) bool {
	_, known := builtinResources[kind]
	return known
}

var dataKinds = []schema.GroupKind{
	Claims.GroupKind(), Volumes.GroupKind(), Namespaces.GroupKind(), CRDs.GroupKind(),
	{Group: "apps", Kind: "StatefulSet"}, {Group: "snapshot.storage.k8s.io", Kind: "VolumeSnapshot"},
}

// HoldsData reports whether deleting an object of this kind may lose something that no run can make again.
func HoldsData(kind schema.GroupKind) bool { return slices.Contains(dataKinds, kind) }
