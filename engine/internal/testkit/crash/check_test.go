package crash

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// pretend is a script with three writes at line 2 and one at line 5. It ends wrongly if breaks says so.
func pretend(plans *[]Plan, breaks func(kills []Point) bool) *Check {
	return &Check{Progress: func(string) {}, Run: func(plan Plan) *Record {
		*plans = append(*plans, plan)
		name := fmt.Sprintf("Pod a/p-r%d", len(*plans))
		record := &Record{
			Writes:  []Write{{2, "apply Secret a/s", 1}, {2, "create " + name, 1}, {2, "apply Secret a/s", 2}, {5, "delete Secret a/s", 1}},
			Kills:   plan.Kills,
			Objects: [][]string{{name, "spec.size: 1"}},
		}
		if breaks(plan.Kills) {
			record.Objects[0][1] = "spec.size: 2"
		}
		return record
	}}
}

func never([]Point) bool { return false }

func TestEachKillIsMadeInTurnAndApart(t *testing.T) {
	var plans []Plan
	summary, err := pretend(&plans, never).Do(t.Context())
	if want := "4 writes, 7 replays; of 8 kills, 8 were made in turn and 8 apart"; err != nil || summary != want {
		t.Fatalf("got %q, %v", summary, err)
	}
	var apart []Point
	for _, plan := range plans[3:] {
		if len(plan.Kills) == 2 && plan.Kills[0].Line == plan.Kills[1].Line || len(plan.Kills) > 2 {
			t.Errorf("%v share a line", plan.Kills)
		}
		apart = append(apart, plan.Kills...)
	}
	if missed, extra := unmatched(plans[2].Kills, apart, Point.String); missed != nil || extra != nil {
		t.Errorf("missed %v, and added %v", missed, extra)
	}
	if !slices.Contains(apart, Point{Write{2, "create Pod a/p-*", 1}, true}) {
		t.Errorf("the write with a random name is not in %v", apart)
	}
}

func TestASeedChoosesTheSample(t *testing.T) {
	sample := func(seed uint64) string {
		var plans []Plan
		check := pretend(&plans, never)
		check.Sample, check.Seed = 2, seed
		if _, err := check.Do(t.Context()); err != nil || len(plans) != 5 {
			t.Fatalf("%d runs, %v", len(plans), err)
		}
		return fmt.Sprint(plans[3].Kills, plans[4].Kills)
	}
	if first, again, other := sample(1), sample(1), sample(2); first != again || first == other {
		t.Errorf("seed 1 gives %s and %s, and seed 2 gives %s", first, again, other)
	}
}

func TestAFailureNamesTheKillThatCausesIt(t *testing.T) {
	for _, guilty := range pointsAround([]Write{{2, "apply Secret a/s", 1}, {2, "apply Secret a/s", 2}, {5, "delete Secret a/s", 1}}) {
		_, err := pretend(new([]Plan), func(kills []Point) bool { return slices.Contains(kills, guilty) }).Do(t.Context())
		var failure *Failure
		if !errors.As(err, &failure) || !slices.Equal(failure.Kills, []Point{guilty}) || !strings.HasSuffix(err.Error(), "- spec.size: 1\n  + spec.size: 2") {
			t.Errorf("%s: %v", guilty, err)
		}
		if parsed, err := ParsePoint(" " + guilty.String() + "\r\n"); err != nil || parsed != guilty {
			t.Errorf("%s reads as %v, %v", guilty, parsed, err)
		}
	}
}

func TestAFaultThatOtherKillsHideIsFound(t *testing.T) {
	guilty := Point{Write{5, "delete Secret a/s", 1}, true}
	_, err := pretend(new([]Plan), func(kills []Point) bool { return len(kills) < 3 && slices.Contains(kills, guilty) }).Do(t.Context())
	if err == nil || !strings.HasPrefix(err.Error(), "flowd was killed after delete Secret a/s at line 5\nPod") {
		t.Error(err)
	}
}

func TestNoKillIsBlamedForAScriptThatVaries(t *testing.T) {
	check := &Check{Progress: func(string) {}, Run: func(plan Plan) *Record {
		if plan.Restarts {
			return &Record{}
		}
		return &Record{Objects: [][]string{{"Pod a/p"}}}
	}}
	if _, err := check.Do(t.Context()); err == nil || errors.As(err, new(*Failure)) || !strings.HasSuffix(err.Error(), "Pod a/p is missing") {
		t.Error(err)
	}
}

func TestAPointThatIsNotReachedIsNoPass(t *testing.T) {
	check := pretend(new([]Plan), never)
	run := check.Run
	check.At = []Point{{Write{5, "delete Secret a/typo", 1}, false}}
	check.Run = func(Plan) *Record { return run(Plan{}) }
	if _, err := check.Do(t.Context()); err == nil || !strings.HasSuffix(err.Error(), "that line has:\nbefore delete Secret a/s at line 5") {
		t.Error(err)
	}
}

func TestEffects(t *testing.T) {
	once := &Record{Made: []string{"Pod a"}, Sent: []string{"POST /"}}
	for want, got := range map[string]*Record{
		"": {Sent: once.Sent},
		"Pod a was created 2 times, and once without a crash": {Made: []string{"Pod a", "Pod a"}, Sent: once.Sent},
		"POST / was sent 2 times, and once without a crash":   {Sent: []string{"POST /", "POST /"}},
		"POST / was sent 0 times, and once without a crash":   {},
	} {
		if found := strings.Join(sharedWords(once, once).effectDifferences([2]*Record{once, once}, got), "\n"); found != want {
			t.Errorf("got %q, want %q", found, want)
		}
	}
}

func TestRandomTextIsAlikeHoweverItFallsIntoWords(t *testing.T) {
	const alphabet = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
	random := rand.New(rand.NewPCG(1, 1))
	record := func() *Record {
		token := make([]byte, 44)
		for i := range token {
			token[i] = alphabet[random.IntN(len(alphabet))]
		}
		return &Record{Objects: [][]string{{"Secret a/s", "data.0.1.token: " + string(token), fmt.Sprint("ip: 10.0.", random.IntN(1e6), ".1")}}}
	}
	for range 2000 {
		first, second, replay := record(), record(), record()
		if found := sharedWords(first, second).stateDifferences(first, replay); found != nil {
			t.Fatal(found)
		}
	}
}
