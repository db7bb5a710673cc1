// Package crash decides where to kill flowd in the replays of a script, and judges how they end.
// Package script does the killing, and package testrun the running.
package crash

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"

	"flowd.dev/flowd/internal/lazyregexp"
)

// A Write identifies one of flowd's writes in a way that does not depend on timing, so that a replay can find it again.
type Write struct {
	// Line is the line number of the script's last action before the write.
	Line int
	// What is as in "apply ConfigMap shop/a". A random word is a "*".
	What string
	// Nth counts the writes that have this Line and What, from 1.
	Nth int
}

// A Point is a moment at which to kill flowd: before a write is sent, or after it has landed and before the reply.
type Point struct {
	Write
	After bool
}

func (p Point) String() string {
	text := fmt.Sprintf("%s %s at line %d", map[bool]string{false: "before", true: "after"}[p.After], p.What, p.Line)
	if p.Nth > 1 {
		text += fmt.Sprintf(" #%d", p.Nth)
	}
	return text
}

var pointForm = lazyregexp.New(`^(before|after) (.+) at line (\d{1,9})(?: #([1-9]\d{0,8}))?$`)

// ParsePoint is the inverse of String.
func ParsePoint(text string) (Point, error) {
	parts := pointForm.FindStringSubmatch(strings.Join(strings.Fields(text), " "))
	if parts == nil {
		return Point{}, fmt.Errorf("want a point as a failure names it, such as %q", Point{Write{4, "apply ConfigMap shop/a", 1}, true})
	}
	line, _ := strconv.Atoi(parts[3]) // Both are a few digits.
	nth, _ := strconv.Atoi(cmp.Or(parts[4], "1"))
	return Point{Write{line, parts[2], nth}, parts[1] == "after"}, nil
}

// pointsAround gives the two points of each write, in an order that does not depend on that of the writes.
func pointsAround(writes []Write) []Point {
	writes = slices.SortedFunc(slices.Values(writes), func(a, b Write) int {
		return cmp.Or(cmp.Compare(a.Line, b.Line), cmp.Compare(a.What, b.What), cmp.Compare(a.Nth, b.Nth))
	})
	var points []Point
	for _, write := range slices.Compact(writes) {
		points = append(points, Point{write, false}, Point{write, true})
	}
	return points
}

// deal divides points among replays, so that none has two points of one line. flowd comes to rest between lines,
// so it has recovered from each kill before the next, and far fewer replays are needed than there are points.
func deal(points []Point, seed uint64) (replays [][]Point) {
	points = slices.Clone(points)
	rand.New(rand.NewPCG(seed, 0)).Shuffle(len(points), func(i, j int) { points[i], points[j] = points[j], points[i] })
	slices.SortStableFunc(points, func(a, b Point) int { return cmp.Compare(a.Line, b.Line) })
	dealt := map[int]int{}
	for _, p := range points {
		if dealt[p.Line] == len(replays) {
			replays = append(replays, nil)
		}
		replays[dealt[p.Line]] = append(replays[dealt[p.Line]], p)
		dealt[p.Line]++
	}
	return replays
}
