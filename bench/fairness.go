package main

import (
	"context"
	"log"
	"slices"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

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
