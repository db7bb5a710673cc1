package model

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"flowd.dev/flowd/engine/internal/compile"
	"flowd.dev/flowd/engine/internal/controller"
	"flowd.dev/flowd/engine/internal/egress"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/loader"
	"flowd.dev/flowd/engine/internal/program"
	"flowd.dev/flowd/engine/internal/replica"
	"flowd.dev/flowd/engine/internal/status"
	"flowd.dev/flowd/steps"
)

// flowd is the engine under test, through its restarts.
type flowd struct {
	w        *world
	file     string
	registry string
	edition  int
	programs []*program.Program
	// silence is how soon it gives up a silent watch.
	silence time.Duration
	// between, if set, sits between flowd and the faults.
	between func(*http.Request, http.RoundTripper) (*http.Response, error)

	running *replica.Replica
	killed  *atomic.Bool
	// These leave out watches, and writes also its reports of status.
	answered, inFlight, writes atomic.Int64
	// retries counts the back-offs that are running.
	retries atomic.Int64
}

func (f *flowd) prepare(w *world, registry string) {
	f.w, f.file, f.registry, f.silence = w, "testdata/workflows.yaml", registry, 1500*time.Millisecond
	f.load()
}

func (f *flowd) load() {
	w := f.w
	text, err := os.ReadFile(f.file)
	w.check(err)
	file := filepath.Join(w.t.TempDir(), "workflows.yaml")
	edit := strings.NewReplacer("edition: {default: 0}", fmt.Sprintf("edition: {default: %d}", f.edition), "WORLD", w.name, "REGISTRY", f.registry)
	w.check(os.WriteFile(file, []byte(edit.Replace(string(text))), 0o600))
	files, err := loader.New([]string{file}, nil, compile.Options{Steps: steps.Builtin(), Namespace: w.name})
	w.check(err)
	f.programs, err = files.First()
	w.check(err)
}

func (f *flowd) edit() {
	f.edition++
	if f.load(); f.running != nil {
		f.running.SetFiles(f.programs)
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func (f *flowd) start() {
	if f.running != nil {
		return
	}
	config := f.w.Config()
	config.Wrap(f.w.faults.Wrap)
	if f.between != nil {
		config.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return roundTripper(func(r *http.Request) (*http.Response, error) { return f.between(r, next) })
		})
	}
	f.killed = &atomic.Bool{}
	config.Wrap(f.observe(f.killed))
	client, err := kube.NewClient(config)
	f.w.check(err)
	f.running = replica.New(replica.Options{Options: controller.Options{
		Client: client, StateNamespace: f.w.name, Clock: hastyClock{retries: &f.retries}, WatchSilence: f.silence, Dial: egress.Anywhere,
		Log: slog.New(slog.NewTextHandler(&f.w.history, nil)),
	}})
	f.running.SetFiles(f.programs)
}

func (f *flowd) observe(killed *atomic.Bool) func(http.RoundTripper) http.RoundTripper {
	return func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			if killed.Load() {
				return nil, errors.New("flowd was killed")
			}
			query := r.URL.Query()
			if query.Has("watch") {
				return next.RoundTrip(r)
			}
			if r.Method != http.MethodGet && !query.Has("dryRun") && query.Get("fieldManager") != status.Manager {
				f.writes.Add(1)
			}
			f.inFlight.Add(1)
			defer f.inFlight.Add(-1)
			defer f.answered.Add(1)
			return next.RoundTrip(r)
		})
	}
}

func (f *flowd) stop() {
	if f.running != nil {
		f.running.Stop()
		f.running = nil
	}
}

// kill lets no further request out, as in a crash.
func (f *flowd) kill() {
	f.killed.Store(true)
	f.stop()
}

func (f *flowd) quiet() bool {
	return f.retries.Load() == 0 && f.running.Settled(f.w.t.Context()) && f.retries.Load() == 0
}

// A hastyClock tells the real time, and keeps back-offs short.
type hastyClock struct {
	controller.SystemClock
	retries *atomic.Int64
}

func (c hastyClock) Retry(backoff time.Duration, do func()) func() {
	c.retries.Add(1)
	over := sync.OnceFunc(func() { c.retries.Add(-1) })
	cancel := c.SystemClock.Retry(min(backoff/2, time.Second), func() {
		do()
		over()
	})
	return func() {
		cancel()
		over()
	}
}

// patience is how long anything may take, on a busy machine.
const patience = time.Minute

func eventually(holds func() bool) bool { return within(patience, 20*time.Millisecond, holds) }

func within(limit, every time.Duration, holds func() bool) bool {
	for deadline := time.Now().Add(limit); !holds(); <-time.After(every) {
		if time.Now().After(deadline) {
			return false
		}
	}
	return true
}
