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
		log.Fatal(err)
	}
}

func must[T any](result T, err error) T {
	check(err)
	return result
}
