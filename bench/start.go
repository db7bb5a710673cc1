package main

import (
	"context"
	"flag"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

var against = flag.String("against", "", "another flowd `binary`, for start to compare with")

// A starter is one binary's figures.
type starter struct {
	binary             string
	command, run, held sample
}

// start shows what flowd costs before it has done anything, which each library that it is built with adds to.
// The binaries take turns, so that a busy moment slows both.
func start(ctx context.Context) {
	const commands, runs = 300, 60
	starters := []*starter{{binary: *flowd}}
	if *against != "" {
		starters = append(starters, &starter{binary: *against})
	}
	for i := range commands * len(starters) {
		s, began := starters[i%len(starters)], time.Now()
		check(command(s.binary, "version").Run())
		s.command = append(s.command, time.Since(began).Seconds()*1000)
	}
	c := newCluster(ctx, 1)
	defer c.stop()
	for i := range runs * len(starters) {
		starters[i%len(starters)].runOnce(c, fmt.Sprint("shade-", i), i < *rounds*len(starters))
	}
	header("Binary", "Milliseconds for flowd version", "Milliseconds from flowd run to its first write", "MiB with one subject, without the binary's pages")
	for _, s := range starters {
		row(s.binary, s.command, s.run, s.held)
	}
	if own := starters[0]; *against != "" {
		other := starters[1]
		row("Ratio", ratio(own.command, other.command), ratio(own.run, other.run), ratio(own.held, other.held))
	}
}

// runOnce starts flowd on a Widget that has been given a new colour.
func (s *starter) runOnce(c *cluster, colour string, weigh bool) {
	c.paint(home, widgetName(0), colour)
	copies, began := c.observe(configMaps, home), time.Now()
	defer copies.cancel()
	p := c.launch(s.binary, "run", "files/widgets.yaml")
	defer p.stop()
	copies.until(func(o *unstructured.Unstructured) bool { return text(o, "data", "colour") == colour })
	s.run = append(s.run, time.Since(began).Seconds()*1000)
	if weigh {
		p.settle(c.ctx)
		s.held = append(s.held, float64(p.status().RssAnon)/mebibyte)
	}
}
