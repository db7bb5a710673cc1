package crash

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/samber/lo"
)

// A Plan is how to run a script once.
type Plan struct {
	Kills []Point
	// Words masks the random parts of a write's description. Warnings are the reasons of the engine's own events.
	Words    Vocabulary
	Warnings []string
	// Restarts has flowd restarted before each action, where it must write nothing. Every run has a restart at its end.
	Restarts bool
}

// A Check is the crash test of one script.
type Check struct {
	// Run runs the script on a fresh cluster.
	Run func(Plan) *Record
	// Progress is told what is about to happen.
	Progress func(string)
	// Sample, if above zero, limits the replays that have one kill for each action. Seed chooses them.
	Sample int
	Seed   uint64
	// At, if set, are the kills of the only replay.
	At []Point

	clean [2]*Record
	words Vocabulary
}

// A Failure is a replay that ended wrongly.
type Failure struct {
	// Kills is the smallest set that was found to cause the failure.
	Kills  []Point
	Reason string
}

func (f *Failure) Error() string {
	return "flowd was killed " + joined(f.Kills, "\nand ") + "\n" + strings.TrimRight(f.Reason, "\n")
}

func joined(points []Point, separator string) string {
	return strings.Join(lo.Map(points, func(p Point, _ int) string { return p.String() }), separator)
}

// Do runs the crash test, and returns a summary if it passes. An error that a kill caused is a *Failure.
func (c *Check) Do(ctx context.Context) (summary string, err error) {
	if err := c.runClean(ctx); err != nil {
		return "", err
	}
	points := pointsAround(slices.Concat(c.words.writes(c.clean[0]), c.words.writes(c.clean[1])))
	if c.At != nil {
		return c.replayAt(points)
	}
	if len(points) == 0 {
		return "flowd writes nothing, so there is nowhere to kill it", nil
	}
	replays := deal(points, c.Seed)
	if c.Sample > 0 {
		replays = replays[:min(c.Sample, len(replays))]
	}
	// The replay with every kill comes first, since it finds most faults at once.
	replays = slices.Insert(replays, 0, points)
	var inTurn, apart int
	for i, kills := range replays {
		if ctx.Err() != nil {
			return "", ctx.Err()
		}
		c.Progress(fmt.Sprintf("replay %d of %d, with %d of the %d kills", i+1, len(replays), len(kills), len(points)))
		reached, failure := c.replay(kills)
		if failure != nil {
			return "", c.narrow(ctx, failure)
		}
		if i == 0 {
			inTurn = len(reached)
			continue
		}
		apart += len(reached)
		missed, _ := unmatched(kills, reached, Point.String)
		for _, point := range missed {
			c.Progress(fmt.Sprintf("this time flowd did not come to the point %s", point))
		}
	}
	return fmt.Sprintf("%d writes, %d replays; of %d kills, %d were made in turn and %d apart", len(points)/2, len(replays), len(points), inTurn, apart), nil
}

func (c *Check) runClean(ctx context.Context) error {
	for i, purpose := range []string{"counting its writes", "finding what is random, and restarting flowd at rest"} {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		c.Progress(purpose)
		if c.clean[i] = c.Run(Plan{Restarts: i == 1}); c.clean[i].Failure != "" {
			return errors.New("with no crash:\n" + strings.TrimRight(c.clean[i].Failure, "\n"))
		}
	}
	c.words = sharedWords(c.clean[0], c.clean[1])
	if found := c.words.stateDifferences(c.clean[0], c.clean[1]); found != nil {
		return errors.New("two runs with no crash do not end alike; if a schedule is why, set the clock before start, with advance TIME\n" + strings.Join(found, "\n"))
	}
	return nil
}

func (c *Check) replayAt(points []Point) (summary string, err error) {
	c.Progress("replaying")
	reached, failure := c.replay(c.At)
	if failure != nil {
		return "", failure
	}
	if missed, _ := unmatched(c.At, reached, Point.String); missed != nil {
		others := slices.DeleteFunc(points, func(p Point) bool { return p.Line != missed[0].Line || p.After != missed[0].After })
		text := fmt.Sprintf("flowd never came to the point %s", missed[0])
		if len(others) > 0 {
			text += "; that line has:\n" + joined(others, "\n")
		}
		return "", errors.New(text)
	}
	return "killed " + joined(reached, ", and "), nil
}

func (c *Check) replay(kills []Point) (reached []Point, _ *Failure) {
	got := c.Run(Plan{Kills: kills, Words: c.words, Warnings: slices.Concat(c.clean[0].Warnings, c.clean[1].Warnings)})
	differences := slices.Concat(c.words.stateDifferences(c.clean[0], got), c.words.effectDifferences(c.clean, got))
	reason := cmp.Or(got.Failure, strings.Join(differences, "\n"))
	if reason == "" {
		return got.Kills, nil
	}
	return got.Kills, &Failure{got.Kills, reason}
}

// narrow halves a failure's kills for as long as one half fails by itself.
func (c *Check) narrow(ctx context.Context, failure *Failure) error {
	for len(failure.Kills) > 1 {
		var smaller *Failure
		half := len(failure.Kills) / 2
		// A script stops where it fails, so the later kills are the likelier cause.
		for _, kills := range [][]Point{failure.Kills[half:], failure.Kills[:half]} {
			if smaller == nil && ctx.Err() == nil {
				c.Progress(fmt.Sprintf("it fails with %d kills; trying %d of them", len(failure.Kills), len(kills)))
				_, smaller = c.replay(kills)
			}
		}
		if smaller == nil {
			break
		}
		failure = smaller
	}
	if len(failure.Kills) == 0 {
		return errors.New("it passed twice, and then failed with no crash:\n" + strings.TrimRight(failure.Reason, "\n"))
	}
	return failure
}
