package kinds

import (
	"cmp"
	"encoding/json"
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
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"
)

// builtinKinds has the Go type of each kind in Kubernetes' stable versions, by apiVersion and kind.
// client-go's own scheme would be built at every start, whatever the command.
var builtinKinds = sync.OnceValue(func() map[string]map[string]reflect.Type {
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

// objectMeta is the metadata of every kind.
var objectMeta = sync.OnceValue(func() *Type { return fromGo(reflect.TypeFor[metav1.ObjectMeta](), "metadata", nil) })

// fromGo describes the JSON form of a type of the API. Inside a type that contains itself, nothing more is known.
func fromGo(t reflect.Type, name string, enclosing []reflect.Type) *Type {
	made := &Type{Name: name}
	switch zero := reflect.Zero(t); {
	case t.Kind() == reflect.Pointer:
		return fromGo(t.Elem(), name, enclosing)
	case t == reflect.TypeFor[resource.Quantity]():
		made.Sort, made.format = String|Number, quantityText
	case t == reflect.TypeFor[intstr.IntOrString]():
		made.Sort = String | Whole
	case t == reflect.TypeFor[metav1.Time](), t == reflect.TypeFor[metav1.MicroTime]():
		made.Sort = String
	case reflect.PointerTo(t).Implements(reflect.TypeFor[json.Unmarshaler]()), slices.Contains(enclosing, t):
		return nil
	case t.Kind() == reflect.String:
		made.Sort = String
	case t.Kind() == reflect.Bool:
		made.Sort = Boolean
	case zero.CanInt() || zero.CanUint():
		made.Sort = Whole
	case t == reflect.TypeFor[[]byte]():
		made.Sort, made.format = String, base64Text
	case t.Kind() == reflect.Slice:
		made.Sort, made.Item = List, fromGo(t.Elem(), name+"[]", enclosing)
	case t.Kind() == reflect.Map:
		made.Sort, made.Open, made.Item = Map, true, fromGo(t.Elem(), name+".*", enclosing)
	case t.Kind() == reflect.Struct:
		made.Sort, made.Fields = Map, map[string]*Type{}
		addGoFields(made, t, append(enclosing, t))
	default:
		return nil
	}
	return made
}

func addGoFields(to *Type, t reflect.Type, enclosing []reflect.Type) {
	for field := range t.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "" && field.Anonymous:
			addGoFields(to, field.Type, enclosing)
		case name != "-" && field.IsExported():
			to.Fields[cmp.Or(name, field.Name)] = fromGo(field.Type, to.below(cmp.Or(name, field.Name)), enclosing)
		}
	}
}

// below names a field of the type, as in "Pod spec.containers".
func (t *Type) below(field string) string {
	if t.isObject {
		return t.Name + " " + field
	}
	return t.Name + "." + field
}

func builtinObject(t reflect.Type, kind string) *Type {
	made := &Type{Sort: Map, Name: kind, Fields: map[string]*Type{}, isObject: true}
	addGoFields(made, t, nil)
	addIdentity(made)
	return made
}
