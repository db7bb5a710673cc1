package main

import (
	"context"
	"time"
)

// start shows what flowd costs before it has done anything, which each library that it is built with adds to.
func start(ctx context.Context) {
	const commands = 200
	var milliseconds, held sample
	for range commands {
		began := time.Now()
		check(command(*flowd, "version").Run())
		milliseconds = append(milliseconds, time.Since(began).Seconds()*1000)
	}
	for range *rounds {
		c := newCluster(ctx, 1)
		p, _ := c.converge(1, flowdRun("files/widgets.yaml"))
		p.settle(ctx)
		held = append(held, float64(p.status().RssAnon)/mebibyte)
		p.stop()
		c.stop()
	}
	header("Milliseconds for flowd version", "MiB with one subject, without the binary's pages")
	row(milliseconds, held)
}
