package main

import (
	"context"
	"fmt"
	"log"
	"slices"
	"strconv"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// bystanders shows what objects that no workflow reads cost flowd.
func bystanders(ctx context.Context) {
	const objects, bytesEach = 2000, 100_000
	peakBeside := func(unrelated int) float64 {
		c := newCluster(ctx, 1)
		defer c.stop()
		c.apply(secrets, home, "source", "stringData", "password", "not much of a secret")
		filler := strings.Repeat("x", bytesEach)
		inParallel(unrelated/2, func(i int) {
			c.apply(configMaps, home, fmt.Sprint("other", i), "data", "filler", filler)
			c.apply(secrets, home, fmt.Sprint("other", i), "stringData", "filler", filler)
		})
		p, _ := c.converge(1, flowdRun("files/copy-secret.yaml"))
		defer p.stop()
		return p.peakMiB()
	}
	alone, crowded := peakBeside(0), peakBeside(objects)
	header("Copying one Secret", "Alone", "Beside 200 MB", "Added")
	row(peak, alone, crowded, crowded-alone)
}

// children changes one of a subject's 5,000 objects: through the subject, and then by drift.
func children(ctx context.Context) {
	c := newCluster(ctx, 1)
	defer c.stop()
	p, _ := c.converge(1, flowdRun("files/children.yaml"))
	defer p.stop()
	header("One of 5,000 children", "Writes", "Reads", "CPU seconds")
	cost := func(what string, change func()) {
		began, used := time.Now(), p.cpuSeconds()
		change()
		p.settle(ctx)
		sent := c.requestsSince(began)
		row(what, sent.writes(), sent.count("get", "list"), p.cpuSeconds()-used)
	}
	cost("An edit of the subject changes it", func() { c.editsTake(home, 1) })
	cost("Someone else changes it", func() { c.apply(configMaps, home, widgetName(2500), "data", "colour", "pink") })
}

// readers changes one object that every subject reads and reports.
func readers(ctx context.Context) {
	const n = 10_000
	c := newCluster(ctx, n)
	defer c.stop()
	c.apply(configMaps, home, "shared", "data", "colour", "blue")
	p, _ := c.converge(n, flowdRun("files/shared-read.yaml"))
	defer p.stop()
	statuses, began := c.observe(widgets, home), time.Now()
	c.apply(configMaps, home, "shared", "data", "colour", "pink")
	statuses.untilReported(n)
	p.settle(ctx)
	sent := c.requestsSince(began)
	header("An object that 10,000 subjects read", "Writes", "Reads")
	row("It changes", sent.writes(), sent.count("get", "list"))
}

const quiet = "quiet"

// fairness measures one workflow beside another that has a long queue, and again once that has drained.
func fairness(ctx context.Context) {
	n := 10 * *subjects
	c := newCluster(ctx, n)
	defer c.stop()
	c.apply(namespaces, "", quiet, "", "", "")
	statuses, working := c.observe(widgets, home), c.observe(configMaps, home)
	p := c.launch(*flowd, "run", "files/widgets.yaml", "files/neighbour.yaml")
	defer p.stop()
	drained := make(chan struct{})
	go func() {
		statuses.untilReported(n)
		close(drained)
	}()
	working.until(func(*unstructured.Unstructured) bool { return true })
	working.cancel()

	busyLateness, busyEdits := c.ticksAreLate(), c.neighbourEditsTake()
	select {
	case <-drained:
		log.Fatal("the queue drained during the measurement; raise -subjects")
	default:
	}
	<-drained
	idleLateness, idleEdits := c.ticksAreLate(), c.neighbourEditsTake()
	header("Another workflow", "Idle", "Beside the queue", "Ratio")
	row(latency, idleEdits, busyEdits, ratio(busyEdits, idleEdits))
	row("Milliseconds that a tick starts late, at most", slices.Max(idleLateness), slices.Max(busyLateness), "")
}

// neighbourEditsTake edits one Widget again and again, at a pace that no guard would take for a loop.
func (c *cluster) neighbourEditsTake() (took sample) {
	for range 30 {
		<-time.After(200 * time.Millisecond)
		took = append(took, c.editsTake(quiet, 1)...)
	}
	return took
}

// ticksAreLate gives the milliseconds from the slot to the first step, for the next ticks.
func (c *cluster) ticksAreLate() (late sample) {
	ticks := c.observe(configMaps, quiet)
	defer ticks.cancel()
	c.paint(quiet, widgetName(0), "blue")
	ticks.until(func(configMap *unstructured.Unstructured) bool {
		if configMap.GetName() == "tick" {
			due, began := must(strconv.ParseFloat(text(configMap, "data", "due"), 64)), must(strconv.ParseFloat(text(configMap, "data", "began"), 64))
			late = append(late, began-due)
		}
		return len(late) == 8
	})
	return late
}
