package model

import (
	"flag"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/testkit/fault"
)

var (
	firstSeed = flag.Uint64("seed", 1, "the model test's first seed")
	seedCount = flag.Uint64("seeds", 2, "how many seeds the model test runs")
)

// collectorGrace is how long the garbage collector may take, even just after its start.
const collectorGrace = 20 * time.Second

var heavyFaults = fault.Rates{
	fault.Conflict: 0.05, fault.Throttle: 0.01, fault.ServerError: 0.05, fault.LostReply: 0.12,
	fault.Cut: 0.02, fault.Silence: 0.01, fault.Expiry: 0.015, fault.Lag: 0.04,
}

// randomRates makes some faults far likelier than others, so that they meet each other.
func (w *scenario) randomRates() fault.Rates {
	rates := fault.Rates{}
	for _, kind := range slices.Sorted(maps.Keys(heavyFaults)) {
		rates[kind] = heavyFaults[kind] * pick(w, []float64{0.2, 1, 3})
	}
	w.note("faults: %v", rates)
	return rates
}

// A round is some operations, which begin when flowd is at rest.
type round func(*scenario)

func churning(w *scenario)   { w.churn(30) }
func blundering(w *scenario) { w.blunder(10) }

// play runs one seed. It stops at the first time that the quiet cluster is wrong.
func (w *scenario) play(grace time.Duration, rounds ...round) findings {
	const slots = 5
	w.openVault()
	w.addBystanders()
	w.faults.Set(heavyFaults)
	w.flowd.start()
	for i := range slots {
		w.createWidget(w.addSlot(i%2 == 0))
	}
	for _, round := range rounds {
		w.faults.Set(w.randomRates())
		round(w)
		if wrong := w.settle(grace); wrong != nil {
			return wrong
		}
	}

	w.note("restart flowd, which must write nothing")
	w.flowd.stop()
	before := w.flowd.writes.Load()
	w.flowd.start()
	wrong := w.settle(grace)
	if writes := w.flowd.writes.Load() - before; writes > 0 {
		wrong.add("a restart at rest made %d writes", writes)
	}
	if wrong != nil {
		return wrong
	}

	w.faults.Set(heavyFaults)
	for _, s := range w.slots {
		w.deleteWidget(s)
	}
	return w.settle(grace)
}

func (w *scenario) require(wrong findings) {
	w.t.Helper()
	if wrong != nil {
		w.t.Fatalf("the operations (>) and flowd's log:\n%s\nwrong:\n%s", &w.history, strings.Join(wrong, "\n"))
	}
}

// eachSeed gives each seed a scenario of its own, and returns the faults that they met.
func eachSeed(t *testing.T, play func(*scenario) findings) map[fault.Kind]int {
	fired, test := map[fault.Kind]int{}, t.Name()
	for seed := *firstSeed; seed < *firstSeed+*seedCount; seed++ {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			w := newScenario(t, seed)
			wrong := play(w)
			if wrong != nil {
				wrong.add("again: go test ./engine/internal/testkit/model -run %s -seed %d -seeds 1 -count 10", test, seed)
			}
			for kind, count := range w.faults.Fired() {
				fired[kind] += count
			}
			w.require(wrong)
		})
	}
	t.Log("faults:", fired)
	return fired
}

func TestModel(t *testing.T) {
	t.Parallel()
	fired := eachSeed(t, func(w *scenario) findings {
		// Even seeds have two replicas, which share three shards or, one time in three, compete for one.
		if w.seed%6 == 0 {
			w.flowd.divide(2, 1)
		} else if w.seed%2 == 0 {
			w.flowd.divide(2, 3)
		}
		later := []round{churning, blundering, (*scenario).restore}
		w.dice.Shuffle(len(later), func(i, j int) { later[i], later[j] = later[j], later[i] })
		return w.play(collectorGrace, slices.Concat([]round{churning}, later, []round{(*scenario).resolve})...)
	})
	for kind := range heavyFaults {
		if fired[kind] == 0 && *seedCount >= 10 {
			t.Errorf("no seed met the fault %q", kind)
		}
	}
}

func TestPlantedFaults(t *testing.T) {
	t.Parallel()
	for _, planted := range []struct {
		name, finding string
		// instead is done in place of each delete of an exported Secret, or before it.
		instead func(w *scenario, key kube.Key) (goOn bool)
	}{
		{"a delete only drops the label", `^Secret \S+-export is left over`, func(w *scenario, key kube.Key) bool {
			w.patch(kube.Secrets, key, "{metadata: {labels: null}}")
			return false
		}},
		{"a delete trusts the label", `^the bystander Secret \S+ was touched`, func(w *scenario, key kube.Key) bool {
			w.remove(kube.Secrets, kube.Secrets.Key(key.Namespace, "w0-x"))
			return true
		}},
	} {
		t.Run(planted.name, func(t *testing.T) {
			w := newScenario(t, 1)
			export := regexp.MustCompile(`/namespaces/([^/]+)/secrets/([^/]+-export)$`)
			w.flowd.between = func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
				if at := export.FindStringSubmatch(r.URL.Path); at != nil && r.Method == http.MethodDelete && !planted.instead(w, kube.Secrets.Key(at[1], at[2])) {
					r = r.Clone(r.Context())
					r.Method, r.Body, r.ContentLength = http.MethodGet, nil, 0
				}
				return next.RoundTrip(r)
			}
			wrong := w.play(0, func(*scenario) {})
			wrong.mustMatch(t, planted.finding)
		})
	}
}

func TestPlantedLosses(t *testing.T) {
	t.Parallel()
	for name, plant := range map[string]round{
		"a slip meets no brake": func(w *scenario) {
			w.flowd.slips = []string{"self.spec.tier", "self.spec.teir", "brake: {}", "brake: false"}
			w.rollOut()
		},
		// As by the garbage collector, given a wrong owner. flowd makes another, so that nothing is missing.
		"a claim goes with no request of flowd's": func(w *scenario) { w.remove(kube.Claims, w.claimsOf(w.slots[0].key())[0]) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			wrong := newScenario(t, 1).play(0, func(w *scenario) { w.faults.Set(nil) }, plant)
			wrong.mustMatch(t, `^PersistentVolumeClaim \S+/w0-data went`)
		})
	}
}

func (f findings) mustMatch(t *testing.T, pattern string) {
	t.Helper()
	if !slices.ContainsFunc(f, regexp.MustCompile(pattern).MatchString) {
		t.Errorf("the findings are %q, and none matches %q", f, pattern)
	}
}
