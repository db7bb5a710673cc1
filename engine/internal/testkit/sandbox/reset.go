package sandbox

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime"
)

const resetTimeout = time.Minute

// A sandbox in which a script has left or changed one of these is not used again. The API server caches limit ranges
// for a time, and nothing shows when it has forgotten any of the others.
var unforgettable = []string{
	"limitranges", "flowschemas", "prioritylevelconfigurations", "servicecidrs",
	"mutatingwebhookconfigurations", "validatingwebhookconfigurations", "mutatingadmissionpolicies",
}

// A baseline is a sandbox as it was just after it started.
type baseline struct {
	box     *Sandbox
	entries map[string]entry
	// served is the API server's list of kinds and of schemas.
	served string
	// rules are the versions that the API server had of roles and policies when the sandbox was last handed out.
	rules string
}

// newBaseline waits until the controllers have done their first work, so that every user of the sandbox finds it done.
func newBaseline(ctx context.Context, box *Sandbox) (*baseline, error) {
	ctx, cancel := context.WithTimeout(ctx, startTimeout)
	defer cancel()
	if err := box.AwaitControllers(ctx); err != nil {
		return nil, err
	}
	b := &baseline{box: box}
	return b, box.await(ctx, apiServer, func(ctx context.Context) bool { return b.record(ctx) == nil })
}

func (b *baseline) record(ctx context.Context) (err error) {
	b.served = b.servedNow(ctx)
	if b.entries, err = b.box.etcd.entries(ctx, false); err != nil {
		return err
	}
	// On a busy machine, a race in the API server's own start leaves a warning event, which restore now deletes.
	const events = registryStart + "events/"
	maps.DeleteFunc(b.entries, func(key string, _ entry) bool { return strings.HasPrefix(key, events) })
	_, err = b.restore(ctx)
	b.rules = b.rulesNow(ctx)
	return err
}

func (b *baseline) servedNow(ctx context.Context) string {
	const withKinds = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
	_, groups := b.box.api.send(ctx, request{path: "/apis"})
	_, kinds := b.box.api.send(ctx, request{path: "/apis", header: http.Header{"Accept": {withKinds}}})
	_, schemas := b.box.api.send(ctx, request{path: "/openapi/v3"})
	return groups + kinds + schemas
}

// reset takes the sandbox back to the baseline. After an error the sandbox must not be used again.
//
// It writes to etcd directly, which no finalizer or admission policy can hold up. The API server learns of that
// through its watches, so the rest of the work is to wait until it has. The controllers are simply started anew.
func (b *baseline) reset(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, resetTimeout)
	defer cancel()
	b.box.halt(&b.box.controllers)
	_, err := b.restore(ctx)
	if err == nil && b.rulesNow(ctx) != b.rules {
		err = b.awaitRolesAndPolicies(ctx)
	}
	if err != nil {
		return err
	}
	err = b.box.await(ctx, apiServer, func(ctx context.Context) bool { return b.servedNow(ctx) == b.served })
	// This removes the markers, and what the API server has written in reply to the first round, such as an APIService.
	for changed := true; changed && err == nil; {
		changed, err = b.restore(ctx)
	}
	if err != nil {
		return err
	}
	b.rules = b.rulesNow(ctx)
	return b.box.RestartControllers()
}

// restore puts every key back as it was, and waits until the API server's watch caches show that.
func (b *baseline) restore(ctx context.Context) (changed bool, err error) {
	now, err := b.box.etcd.entries(ctx, true)
	if err != nil {
		return false, err
	}
	all := maps.Clone(now)
	maps.Copy(all, b.entries)
	// A cache sees changes in order, so it is enough to wait for the last change to each.
	probes := map[string]request{}
	for _, key := range slices.Sorted(maps.Keys(all)) {
		if now[key].Revision == b.entries[key].Revision {
			continue
		}
		resource, name, _ := strings.Cut(strings.TrimPrefix(key, registryStart), "/")
		if slices.Contains(unforgettable, resource) {
			return false, fmt.Errorf("the API server may remember %s", key)
		}
		written, err := b.restoreKey(ctx, key)
		if err != nil {
			return false, err
		}
		if path, builtIn := listPath(written.Value); builtIn {
			query := "?limit=1&resourceVersionMatch=NotOlderThan&resourceVersion=" + written.Revision
			probes[path] = request{path: path + query, want: http.StatusOK}
		}
		if _, kept := b.entries[key]; resource == "namespaces" && !kept {
			probes[resource] = dryRunConfigMap(name, "probe", http.StatusNotFound)
		}
		changed = true
	}
	return changed, b.box.awaitAnswers(ctx, slices.Collect(maps.Values(probes))...)
}

// restoreKey returns the value that it wrote or deleted, with the revision of that change.
func (b *baseline) restoreKey(ctx context.Context, key string) (entry, error) {
	if old, kept := b.entries[key]; kept {
		reply, err := b.box.etcd.call(ctx, "put", etcdRequest{Key: old.Key, Value: old.Value})
		old.Revision = reply.Header.Revision
		b.entries[key] = old
		return old, err
	}
	reply, err := b.box.etcd.call(ctx, "deleterange", etcdRequest{Key: []byte(key), Previous: true})
	if len(reply.Deleted) == 0 {
		return entry{}, err
	}
	return entry{Value: reply.Deleted[0].Value, Revision: reply.Header.Revision}, err
}

// listPath gives the URL path that lists a stored object's kind. It reports false for a custom object, whose cache
// goes with its CRD, and for an allocator's record, which has no cache.
func listPath(stored []byte) (path string, builtIn bool) {
	var object runtime.Unknown
	if encoded, isProtobuf := strings.CutPrefix(string(stored), "k8s\x00"); isProtobuf {
		builtIn = object.Unmarshal([]byte(encoded)) == nil && object.Kind != "RangeAllocation"
	} else if json.Unmarshal(stored, &object.TypeMeta) == nil && object.Kind == "CustomResourceDefinition" {
		return "/apis/apiextensions.k8s.io/v1/customresourcedefinitions", true // It is stored as v1beta1.
	}
	if object.Kind == "APIService" {
		object.APIVersion = "apiregistration.k8s.io/v1"
	}
	resource, _ := meta.UnsafeGuessKindToResource(object.GroupVersionKind())
	if resource.Group == "" {
		return "/api/v1/" + resource.Resource, builtIn
	}
	return "/apis/" + object.APIVersion + "/" + resource.Resource, builtIn
}

const (
	rbacPath      = "/apis/rbac.authorization.k8s.io/v1"
	admissionPath = "/apis/admissionregistration.k8s.io/v1"
)

// markers are objects to create, by path. They affect only a user and a ConfigMap that are named MARKER.
var markers = map[string]string{
	rbacPath + "/clusterroles": `rules: [{apiGroups: [""], resources: [namespaces], verbs: [get]}]`,
	rbacPath + "/clusterrolebindings": `roleRef: {kind: ClusterRole, name: MARKER},
		subjects: [{kind: User, name: MARKER}]`,
	rbacPath + "/namespaces/default/roles": `rules: [{apiGroups: [""], resources: [configmaps], verbs: [list]}]`,
	rbacPath + "/namespaces/default/rolebindings": `roleRef: {kind: Role, name: MARKER},
		subjects: [{kind: User, name: MARKER}]`,
	admissionPath + "/validatingadmissionpolicies": `spec: {validations: [{expression: "false", message: by-MARKER}],
		matchConstraints: {resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps],
		resourceNames: [MARKER], operations: [CREATE]}]}}`,
	admissionPath + "/validatingadmissionpolicybindings": `spec: {policyName: MARKER, validationActions: [Deny]}`,
}

// rulesNow asks each watch cache for an empty list, which shows the version of its last change. So the answer changes
// even if a role or a policy has come and gone.
func (b *baseline) rulesNow(ctx context.Context) (versions string) {
	for _, path := range slices.Sorted(maps.Keys(markers)) {
		_, list := b.box.api.send(ctx, request{path: path + "?resourceVersion=0&labelSelector=nothing-has-this"})
		versions += list
	}
	return versions
}

// awaitRolesAndPolicies creates a marker of each kind, and waits until they take effect. The API server handles the
// changes to a kind in order, so by then it has also dropped the roles and policies that were deleted before.
func (b *baseline) awaitRolesAndPolicies(ctx context.Context) error {
	name := "sandbox-" + strings.ToLower(rand.Text())
	for path, fields := range markers {
		body := strings.ReplaceAll("{metadata: {name: MARKER}, "+fields+"}", "MARKER", name)
		if status, reply := b.box.api.send(ctx, request{path: path, body: body}); status != http.StatusCreated {
			return errors.New("create a marker: " + reply)
		}
	}
	// A deleted policy that is still in force may refuse the ConfigMap too, so the status alone proves nothing.
	refused := dryRunConfigMap("default", name, http.StatusUnprocessableEntity)
	refused.says = "by-" + name
	asMarker := http.Header{"Impersonate-User": {name}}
	return b.box.awaitAnswers(ctx,
		request{path: "/api/v1/namespaces/default", header: asMarker, want: http.StatusOK},
		request{path: "/api/v1/namespaces/default/configmaps", header: asMarker, want: http.StatusOK},
		refused)
}

func dryRunConfigMap(namespace, name string, want int) request {
	path := "/api/v1/namespaces/" + namespace + "/configmaps?dryRun=All"
	return request{path: path, body: "metadata: {name: " + name + "}", want: want}
}
