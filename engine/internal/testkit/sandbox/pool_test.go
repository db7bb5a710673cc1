//go:build unix

package sandbox

import (
	"strings"
	"testing"
)

// observe prints all that a user can learn of a sandbox, apart from UIDs, versions and times.
const observe = `
kubectl api-resources --cached=false -o name
kubectl get --raw /openapi/v3
kubectl get -A -o name "$(kubectl api-resources --verbs=list -o name | grep -v componentstatuses | paste -sd, -)" 2>/dev/null
kubectl get --raw '/api/v1/configmaps?resourceVersion=0' | grep -c litter || true
kubectl get namespace default -o 'jsonpath={.metadata.labels}'
kubectl get clusterrole admin -o 'jsonpath={.rules}'
kubectl auth can-i list secrets --as=ann || true
kubectl create configmap refused --dry-run=server
kubectl create secret generic over-quota --dry-run=server
kubectl -n litter create configmap a --dry-run=server 2>&1 || true
`

// refusal is a policy against a ConfigMap of the test's, and against the one with which a reset probes.
const refusal = `
kubectl create -f - <<END
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: litter},
 spec: {validations: [{expression: "!object.metadata.name.matches('^(refused|sandbox-)')"}], matchConstraints: {
  resourceRules: [{apiGroups: [""], apiVersions: [v1], resources: [configmaps], operations: [CREATE]}]}}}
---
{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: litter},
 spec: {policyName: litter, validationActions: [Deny]}}
END
`

// roles changes who may do what.
const roles = `
kubectl create -f - <<END
{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole,
 metadata: {name: litter, labels: {rbac.authorization.k8s.io/aggregate-to-admin: "true"}},
 rules: [{apiGroups: [example.com], resources: [owners], verbs: [get]}]}
END
kubectl create clusterrolebinding ann --clusterrole=admin --user=ann
kubectl delete clusterrole system:node
`

// litter changes what the API server and the controllers keep in memory. It fails if it finds its own traces.
const litter = `
kubectl create -f - <<END
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: owners.example.com},
 spec: {group: example.com, scope: Namespaced, names: {kind: Owner, plural: owners},
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object}}}]}}
---
{apiVersion: v1, kind: Namespace, metadata: {name: litter}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: litter, namespace: litter, finalizers: [example.com/stuck]}}
---
{apiVersion: v1, kind: Service, metadata: {name: litter},
 spec: {type: NodePort, clusterIP: 10.96.0.77, ports: [{port: 80, nodePort: 30077}]}}
END
kubectl create quota litter --hard=secrets=0
kubectl patch quota litter --subresource=status -p '{"status": {"hard": {"secrets": "0"}, "used": {"secrets": "0"}}}'
kubectl label namespace default litter=yes
kubectl wait --for=condition=Established crd/owners.example.com
test -z "$(kubectl get owners -o name)"
echo '{apiVersion: example.com/v1, kind: Owner, metadata: {name: a}}' | kubectl apply --server-side -f -
kubectl -n litter wait --for=create serviceaccount/default
kubectl delete namespace litter --wait=false
`

func TestAReturnedSandboxIsAsNew(t *testing.T) {
	pool := NewPool(t.Context(), realBinaries(t))
	defer pool.Close()
	pool.NoSpares()
	box, giveBack, err := pool.Take()
	check(t, err)
	defer func() { giveBack() }()
	swap := func(except ...*Sandbox) (same bool) {
		old := box
		giveBack()
		box, giveBack, err = pool.Take(except...)
		check(t, err)
		return box == old
	}
	fresh := shell(t, box, observe)
	awaitRefusal := func() {
		eventually(t, func() error {
			answer := shell(t, box, `kubectl create configmap refused --dry-run=server 2>&1 || true`)
			return unless(strings.Contains(answer, "denied"), "the policy is not in force: %s", answer)
		})
	}
	expectAsNew := func() {
		if !swap() {
			t.Fatal("the sandbox was not used again")
		}
		// The policy is what the API server is slowest to drop, so that is looked at first.
		shell(t, box, `kubectl create configmap refused --dry-run=server`)
		if got := shell(t, box, observe); got != fresh {
			t.Fatalf("a new sandbox shows:\n%s\nand one that was reset:\n%s", fresh, got)
		}
	}

	for range 2 {
		shell(t, box, refusal+roles+litter)
		awaitRefusal()
		expectAsNew()
	}

	// With no change to a role or a policy, a reset waits for less.
	shell(t, box, litter)
	expectAsNew()

	// The API server goes on applying a deleted policy for up to a second, though nothing of it is left in etcd.
	shell(t, box, refusal)
	awaitRefusal()
	shell(t, box, `kubectl delete validatingadmissionpolicy,validatingadmissionpolicybinding litter --wait=false`)
	expectAsNew()

	shell(t, box, `echo '{apiVersion: v1, kind: LimitRange, metadata: {name: litter}}' | kubectl create -f -`)
	if swap() {
		t.Error("a sandbox that has had a LimitRange was used again")
	}
	box.Stop()
	if swap() {
		t.Error("a sandbox that was stopped was used again")
	}
	if swap(box) {
		t.Error("a sandbox that was to be avoided was used again")
	}
}
