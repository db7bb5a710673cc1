package replica_test

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/runtime/controller"
	"flowd.dev/flowd/engine/internal/runtime/replica"
	"flowd.dev/flowd/engine/internal/store/workflowstatus"
)

// schemaOutage fails the requests for schemas while it is down.
type schemaOutage struct {
	next http.RoundTripper
	down *atomic.Bool
}

func (o schemaOutage) RoundTrip(request *http.Request) (*http.Response, error) {
	if o.down.Load() && strings.HasPrefix(request.URL.Path, kube.SchemaPath) {
		return nil, errors.New("no schemas")
	}
	return o.next.RoundTrip(request)
}

// A script cannot take one endpoint down.
func TestAnOutageOfSchemasHoldsAnEditButNoStart(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.installWorkflowKind()
	c.apply(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: reader, namespace: default},
  roleRef: {apiGroup: rbac.authorization.k8s.io, kind: ClusterRole, name: cluster-admin}, subjects: [{kind: ServiceAccount, namespace: default, name: default}]}`)
	var down atomic.Bool
	config := c.client.Config()
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return schemaOutage{next, &down} })
	client, err := kube.NewClient(config)
	c.check(err)
	log := slog.New(slog.NewTextHandler(t.Output(), nil))
	clock := &manualRetries{}
	running := replica.New(replica.Options{Options: controller.Options{Client: client, StateNamespace: "default", Clock: clock, Log: log}})
	defer running.Stop()

	reading := func(field string) address {
		return c.apply(fmt.Sprintf(`{apiVersion: flowd.dev/v1alpha1, kind: Workflow, metadata: {name: reader, namespace: default}, spec: {
  triggers: [{watch: {apiVersion: flowd.dev/v1alpha1, kind: Workflow, namespace: default}}], steps: [{if: "${{ self.status.%s == 1 }}", let: {nothing: 0}}]}}`, field))
	}
	down.Store(true)
	workflow := reading("observedGeneration")
	await := func(reason string) {
		c.await("the workflow is "+reason, func() bool {
			clock.endAll()
			running.Settled(t.Context())
			conditions := workflowstatus.On(c.get(workflow)).Conditions
			return len(conditions) > 0 && conditions[0].Reason == reason
		})
	}
	c.check(running.RunResources(t.Context()))
	await("Running")
	reading("observedGenration")
	await("SchemaUnavailable")
	down.Store(false)
	await("Invalid")
}

// manualRetries is a clock whose back-offs last until the test ends them.
type manualRetries struct {
	controller.SystemClock
	pending sync.Map
}

func (c *manualRetries) Retry(_ time.Duration, do func()) func() {
	c.pending.Store(&do, true)
	return func() { c.pending.Delete(&do) }
}

func (c *manualRetries) endAll() {
	for do := range c.pending.Range {
		c.pending.Delete(do)
		(*do.(*func()))()
	}
}
