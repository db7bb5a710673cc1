package main

import (
	"context"
	"fmt"
	"log"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	edits    = 100
	idleTime = 10 * time.Second
)

// A measure names a row of the race's table.
type measure string

const (
	converge      measure = "Seconds to converge"
	cpu           measure = "CPU seconds"
	peak          measure = "Peak resident MiB"
	private       measure = "MiB that are not the binary, once converged"
	latency       measure = "Milliseconds from edit to effect"
	writes        measure = "Writes for each subject"
	idle          measure = "Requests while idle"
	restartWrites measure = "Writes after a restart"
	restartPeak   measure = "Peak resident MiB after a restart"
)

type results map[measure]sample

func (r results) add(m measure, figure float64) { r[m] = append(r[m], figure) }

func flowdRun(files ...string) []string { return append([]string{*flowd, "run"}, files...) }

// race takes the three in turn, so that a slow spell of the machine falls on all of them.
func race(ctx context.Context) {
	bare, byHand, ours := results{}, results{}, results{}
	for round := range *rounds {
		log.Printf("round %d of %d", round+1, *rounds)
		bare.writeBare(ctx, *subjects)
		byHand.control(ctx, *subjects, []string{*operator})
		ours.control(ctx, *subjects, flowdRun("files/widgets.yaml"))
	}
	header(fmt.Sprint(*subjects, " Widgets"), "Bare writes", "By hand", "flowd", "flowd / by hand")
	for _, m := range []measure{converge, cpu, peak, private, latency, writes, idle, restartWrites, restartPeak} {
		row(m, bare[m], byHand[m], ours[m], ratio(ours[m], byHand[m]))
	}
	fmt.Printf("\nflowd converges in %s times the time of the bare writes.\n", ratio(ours[converge], bare[converge]))
}

// growth compares the cost of each subject at two sizes. The bare writes show how much of the growth is the server's.
func growth(ctx context.Context) {
	few, many := results{}, results{}
	few.control(ctx, *subjects, flowdRun("files/widgets.yaml"))
	many.control(ctx, 10**subjects, flowdRun("files/widgets.yaml"))
	fewBare, manyBare := results{}, results{}
	fewBare.writeBare(ctx, *subjects)
	manyBare.writeBare(ctx, 10**subjects)
	header("flowd", *subjects, 10**subjects, "Ratio for each subject")
	for _, m := range []measure{converge, cpu, peak, restartPeak} {
		row(m, few[m], many[m], many[m].median()/few[m].median()/10)
	}
	row("Seconds for the bare writes", fewBare[converge], manyBare[converge], manyBare[converge].median()/fewBare[converge].median()/10)
}

func (r results) writeBare(ctx context.Context, n int) {
	c := newCluster(ctx, n)
	defer c.stop()
	statuses, began := c.observe(widgets, home), time.Now()
	go inParallel(n, func(i int) {
		name := widgetName(i)
		c.apply(configMaps, home, name, "data", "colour", "blue")
		status := fmt.Appendf(nil, `{"status": {"configMap": %q}}`, name)
		must(c.in(widgets, home).Patch(ctx, name, types.MergePatchType, status, metav1.PatchOptions{}, "status"))
	})
	statuses.untilReported(n)
	r.add(converge, time.Since(began).Seconds())
	c.sandbox.settle(ctx)
}

// converge times a controller from its launch to the last status, and returns it once it is at rest.
func (c *cluster) converge(n int, argv []string) (process, time.Duration) {
	statuses, began := c.observe(widgets, home), time.Now()
	p := c.launch(argv[0], argv[1:]...)
	statuses.untilReported(n)
	took := time.Since(began)
	p.settle(c.ctx)
	return p, took
}

func (r results) control(ctx context.Context, n int, argv []string) {
	c := newCluster(ctx, n)
	defer c.stop()
	p, took := c.converge(n, argv)
	r.add(converge, took.Seconds())
	r.add(cpu, p.cpuSeconds())
	r.add(peak, p.peakMiB())
	r.add(private, float64(p.status().RssAnon)/mebibyte)

	rested := time.Now()
	r.add(writes, c.requestsSince(time.Time{}).writes()/float64(n))
	<-time.After(idleTime)
	r.add(idle, float64(len(c.requestsSince(rested))))
	r.add(latency, c.editsTake(home, min(n, edits)).median())
	p.settle(ctx)
	p.stop()

	restarted := time.Now()
	p = c.launch(argv[0], argv[1:]...)
	defer p.stop()
	p.settle(ctx)
	r.add(restartWrites, c.requestsSince(restarted).writes())
	r.add(restartPeak, p.peakMiB())
	// A controller that had not got to work would write nothing either.
	c.editsTake(home, 1)
}
