// Command bench measures flowd against the bare writes and against an operator written by hand. It needs Linux.
package main

import (
	"context"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"regexp"
	"slices"
	"strings"
	"syscall"
)

var (
	flowd    = flag.String("flowd", "../bin/flowd", "the flowd `binary`")
	operator = flag.String("operator", "../bin/operator", "the hand-written operator's `binary`")
	only     = flag.String("run", "", "run the scenarios that match this `pattern`")
	rounds   = flag.Int("rounds", 5, "how often to repeat the race")
	subjects = flag.Int("subjects", 2000, "the Widgets in the race; growth and fairness have ten times as many")
)

var scenarios = []struct {
	name string
	run  func(context.Context)
}{
	{"race", race}, {"growth", growth}, {"bystanders", bystanders}, {"children", children}, {"readers", readers}, {"fairness", fairness},
	{"tenants", tenants}, {"start", start},
}

func main() {
	flag.Parse()
	log.SetFlags(log.Ltime)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	chosen := must(regexp.Compile(*only))
	for _, scenario := range scenarios {
		if chosen.MatchString(scenario.name) {
			fmt.Printf("\n## %s\n\n", scenario.name)
			scenario.run(ctx)
		}
	}
}

// check ends the benchmark, since no figure counts after an error. The processes that it started die with it.
func check(err error) {
	if err != nil {
		log.Print(err)
		beforeExit()
		os.Exit(1)
	}
}

// beforeExit removes what would outlast the benchmark's processes.
var beforeExit = func() {}

func must[T any](result T, err error) T {
	check(err)
	return result
}

// A sample holds one figure from each round.
type sample []float64

func (s sample) median() float64 {
	sorted := slices.Sorted(slices.Values(s))
	return (sorted[(len(s)-1)/2] + sorted[len(s)/2]) / 2
}

func (s sample) ninthDecile() float64 { return slices.Sorted(slices.Values(s))[len(s)*9/10] }

// String gives the median, and the range if there is one.
func (s sample) String() string {
	if len(s) == 0 {
		return ""
	}
	if least, most := figure(slices.Min(s)), figure(slices.Max(s)); least != most {
		return fmt.Sprintf("%s (%s to %s)", figure(s.median()), least, most)
	}
	return figure(s.median())
}

func figure(n float64) string {
	if n >= 1000 {
		return fmt.Sprintf("%.0f", n)
	}
	return fmt.Sprintf("%.3g", n)
}

func ratio(a, b sample) string {
	if len(b) == 0 || b.median() == 0 {
		return ""
	}
	return fmt.Sprintf("%.2f", a.median()/b.median())
}

// header starts a table in Markdown.
func header(cells ...any) {
	row(cells...)
	fmt.Println("|" + strings.Repeat(" --- |", len(cells)))
}

func row(cells ...any) {
	for _, cell := range cells {
		if n, ok := cell.(float64); ok {
			cell = figure(n)
		}
		fmt.Print("| ", cell, " ")
	}
	fmt.Println("|")
}
