package main

import (
	"context"
	"fmt"
	"strings"
	"time"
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
