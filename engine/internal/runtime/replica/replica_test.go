package replica_test

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"
	"time"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/runtime/controller"
	"flowd.dev/flowd/engine/internal/runtime/replica"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/shard"
	"flowd.dev/flowd/engine/internal/store/workflowcrd"
	"flowd.dev/flowd/engine/internal/store/workflowstatus"
	"flowd.dev/flowd/engine/internal/testkit/sandbox"
	"flowd.dev/flowd/engine/internal/testkit/sandboxtest"
)

// lateClock makes whatever the server has stamped look an hour old.
type lateClock struct{ controller.SystemClock }

func (c lateClock) Now() time.Time                   { return c.SystemClock.Now().Add(time.Hour) }
func (c lateClock) At(t time.Time, do func()) func() { return c.SystemClock.At(t.Add(-time.Hour), do) }

// Scripts have no shards, and a process's clock cannot be moved.
func TestEachShardFreesItsSubjectsInADyingNamespace(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.installWorkflowKind()
	c.apply(`{apiVersion: v1, kind: Namespace, metadata: {name: guest}}`)
	binding := c.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: visitor, namespace: guest},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, namespace: default, name: default}]}`)
	workflow := c.apply(`{apiVersion: flowd.dev/v1alpha1, kind: Workflow, metadata: {name: visitor, namespace: default},
  spec: {triggers: [{watch: {apiVersion: v1, kind: Secret, namespace: guest}}], teardown: [{let: {nothing: 0}}]}}`)
	log := slog.New(slog.NewTextHandler(t.Output(), nil))
	running := replica.New(replica.Options{Shards: 2, Options: controller.Options{Client: c.client, StateNamespace: "default", Clock: lateClock{}, Log: log}})
	defer running.Stop()
	c.check(running.RunResources(t.Context()))
	c.await("both shards run", func() bool {
		conditions := workflowstatus.On(c.get(workflow)).Conditions
		return len(conditions) > 0 && conditions[0].Reason == "Running"
	})

	// The leading shard has no subject, so it never learns that the finalizer is in use.
	id, first, name := mark.Workflow{Namespace: "default", Name: "visitor"}, shard.Shard{Count: 2}, "s"
	for first.Has(id, kube.Secrets.Key("guest", name)) == first.Leads(id) {
		name += "s"
	}
	subject := c.apply(fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: %s, namespace: guest}}`, name))
	c.await("the subject is held", func() bool { return len(c.get(subject).Finalizers()) > 0 })
	c.check(c.client.DeleteByName(t.Context(), binding.resource, binding.key, "Background"))
	c.check(c.client.DeleteByName(t.Context(), kube.Namespaces, kube.Namespaces.Key("", "guest"), "Background"))
	c.await("the subject has gone", func() bool { return c.get(subject) == nil })
}

type cluster struct {
	t      *testing.T
	client *kube.Client
}

type address struct {
	resource kube.Resource
	key      kube.Key
}

func newCluster(t *testing.T) cluster {
	c := cluster{t: t}
	box := sandboxtest.Start(t, sandbox.Options{})
	client, err := kube.NewClient(box.Config())
	c.check(err)
	c.client = client
	return c
}

func (c cluster) apply(text string) address {
	c.t.Helper()
	parsed, err := value.FromYAML(text)
	c.check(err)
	content := parsed.(map[string]any)
	at := address{key: kube.KeyOf(content)}
	c.await(at.key.Kind+" is served", func() bool {
		at.resource, err = c.client.Resolve(c.t.Context(), kube.KindOf(content))
		return err == nil
	})
	_, err = c.client.Patch(c.t.Context(), kube.Patch{Resource: at.resource, Key: at.key, Manager: "test", Body: content, Apply: true})
	c.check(err)
	return at
}

func (c cluster) installWorkflowKind() {
	for document := range strings.SplitSeq(workflowcrd.Manifests(), "\n---\n") {
		c.apply(document)
	}
}

func (c cluster) get(at address) *kube.Object {
	c.t.Helper()
	live, err := c.client.Get(c.t.Context(), at.resource, at.key)
	c.check(err)
	return live
}

func (c cluster) await(what string, holds func() bool) {
	c.t.Helper()
	for deadline := time.After(2 * time.Minute); !holds(); {
		select {
		case <-deadline:
			c.t.Fatal("waited in vain until " + what)
		case <-time.After(100 * time.Millisecond):
		}
	}
}

func (c cluster) check(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}
