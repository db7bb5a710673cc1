package main

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/apimachinery/pkg/util/yaml"
)

var siege = flag.Duration("siege", 90*time.Second, "how long the hostile tenants are measured for")

const (
	hostileTenants, widgetsEach = 10, 16
	// Each may list all of these, which is more than flowd has if it is cached for ten accounts.
	fillers, fillerBytes = 1500, 100_000
	mostSlowdown         = 5
)

var (
	accounts  = kind{schema.GroupVersionResource{Version: "v1", Resource: "serviceaccounts"}, "ServiceAccount"}
	workflows = kind{schema.GroupVersionResource{Group: "flowd.dev", Version: "v1alpha1", Resource: "workflows"}, "Workflow"}
)

// tenants measures a neighbour's edits beside ten hostile tenants, with the chart's limit on memory. Unlike the other
// scenarios it fails if flowd dies, or if the edits take over five times as long.
func tenants(ctx context.Context) {
	c := newCluster(ctx, 0)
	defer c.stop()
	hostile := c.admitTenants()

	limit := chartMemoryLimit()
	prefix, remove := capped(limit)
	p := c.launch(prefix[0], slices.Concat(prefix[1:], []string{"env", fmt.Sprint("GOMEMLIMIT=", limit), *flowd, "run"})...)
	ended := make(chan struct{})
	go func() {
		state := p.Wait()
		remove()
		close(ended)
		if state != nil {
			check(fmt.Errorf("flowd has died: %w", state))
		}
	}()
	stop := func() {
		_ = p.Process.Signal(os.Interrupt) // It may have ended already.
		<-ended
	}
	beforeExit = stop
	defer stop()

	c.applyFile(quiet, "files/tenant.yaml")
	// The Widgets take turns, so that no guard takes the edits for a loop. The first round makes them.
	editsTake := func() sample { return c.pacedEditsTake(quiet, 30, 200*time.Millisecond) }
	editsTake()
	idle := editsTake()

	began, used := time.Now(), p.cpuSeconds()
	for _, namespace := range hostile {
		c.applyFile(namespace, "files/hostile.yaml")
	}
	var busy sample
	for time.Since(began) < *siege {
		busy = append(busy, editsTake()...)
	}
	cores := (p.cpuSeconds() - used) / time.Since(began).Seconds()

	header("A neighbour", "Alone", "Beside ten hostile tenants", "Ratio")
	row(latency, idle, busy, ratio(busy, idle))
	row("The same, for the slowest tenth", idle.ninthDecile(), busy.ninthDecile(), busy.ninthDecile()/idle.ninthDecile())
	fmt.Printf("\nflowd took at most %.0f of %d MiB, and %.2f cores.\n", p.peakMiB(), limit/mebibyte, cores)

	logged := must(os.ReadFile(c.path("controller.log")))
	if bytes.Contains(logged, []byte("invalid")) || !bytes.Contains(logged, []byte("NoRoom")) || p.peakMiB() < float64(limit/mebibyte/4) {
		check(errors.New("the hostile Workflows did not press flowd, so the figures prove nothing"))
	}
	if busy.median() > mostSlowdown*idle.median() {
		check(fmt.Errorf("the neighbour's edits take more than %d times as long", mostSlowdown))
	}
}

// admitTenants makes what the tenants need, and returns the hostile ones' namespaces.
func (c *cluster) admitTenants() (hostile []string) {
	c.applyFile("", "../deploy/chart/crds/workflows.yaml")
	check(wait.PollUntilContextTimeout(c.ctx, 50*time.Millisecond, time.Minute, true, func(ctx context.Context) (bool, error) {
		_, err := c.in(workflows, home).List(ctx, metav1.ListOptions{})
		return err == nil, nil
	}))
	c.applyFile("", "../engine/internal/store/workflowcrd/policy.yaml")
	c.applyFile("", "files/tenant-rights.yaml")
	for i := range hostileTenants {
		hostile = append(hostile, fmt.Sprint("hostile-", i))
	}
	for _, namespace := range append(hostile, quiet) {
		c.apply(namespaces, "", namespace, "", "", "")
		c.apply(accounts, namespace, "default", "", "", "")
	}
	inParallel(hostileTenants*widgetsEach, func(i int) { c.paint(hostile[i/widgetsEach], widgetName(i), "blue") })
	filler := strings.Repeat("x", fillerBytes)
	inParallel(fillers, func(i int) {
		c.apply(configMaps, hostile[i%hostileTenants], fmt.Sprint("filler", i), "data", "filler", filler)
	})
	return hostile
}

func (c *cluster) applyFile(namespace, path string) {
	for documents := yaml.NewYAMLToJSONDecoder(bytes.NewReader(must(os.ReadFile(path)))); ; {
		var o unstructured.Unstructured
		err := documents.Decode(&o)
		if errors.Is(err, io.EOF) {
			return
		}
		check(err)
		plural, _ := meta.UnsafeGuessKindToResource(o.GroupVersionKind())
		must(c.in(kind{plural, o.GetKind()}, namespace).Patch(c.ctx, o.GetName(), types.ApplyPatchType, must(json.Marshal(&o)), metav1.PatchOptions{FieldManager: userAgent}))
	}
}

func chartMemoryLimit() int64 {
	var values struct {
		Resources struct {
			Limits struct{ Memory resource.Quantity }
		}
	}
	check(json.Unmarshal(must(yaml.ToJSON(must(os.ReadFile("../deploy/chart/values.yaml")))), &values))
	return values.Resources.Limits.Memory.Value()
}
