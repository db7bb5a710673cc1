package replica_test

import (
	"fmt"
	"log/slog"
	"strings"
	"testing"

	"flowd.dev/flowd/engine/internal/runtime/controller"
	"flowd.dev/flowd/engine/internal/runtime/replica"
)

func TestFlowdHoldsLittleOfWhatTenantsWrite(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.installWorkflowKind()
	log := slog.New(slog.NewTextHandler(t.Output(), nil))
	running := replica.New(replica.Options{Options: controller.Options{Client: c.client, StateNamespace: "default", Clock: controller.SystemClock{}, Log: log}})
	defer running.Stop()
	c.check(running.RunResources(t.Context()))

	text, finalizers := strings.Repeat("x", 100<<10), ""
	for i := range 1000 {
		finalizers += fmt.Sprintf("example.com/f%d, ", i)
	}
	for _, written := range []string{
		`{apiVersion: flowd.dev/v1alpha1, kind: Workflow, metadata: {name: spec, namespace: default}, spec: {description: TEXT}}`,
		`{apiVersion: flowd.dev/v1alpha1, kind: Workflow, spec: {},
  metadata: {name: metadata, namespace: default, annotations: {a: TEXT, trigger.flowd.dev/a: TEXT}, finalizers: [` + finalizers + `]}}`,
		`{apiVersion: v1, kind: ServiceAccount, metadata: {name: account, namespace: default, annotations: {a: TEXT}}}`,
		`{apiVersion: v1, kind: Secret, metadata: {name: progress, namespace: default}, stringData: {a: TEXT}}`,
	} {
		at := c.apply(strings.ReplaceAll(written, "TEXT", text))
		held, done := running.Cached(at.resource, at.key)
		c.await(at.key.String()+" is cached", func() bool { return held() != nil })
		if bytes := held().Bytes(); bytes > replica.EntryBytes/2 {
			t.Errorf("%s takes %d bytes", at.key, bytes)
		}
		done()
	}
}
