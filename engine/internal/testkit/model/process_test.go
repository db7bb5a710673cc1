package model

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/tidwall/gjson"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/dialer"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/runtime/controller"
	"flowd.dev/flowd/engine/internal/runtime/replica"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/workflowstatus"
)

var errKilled = errors.New("flowd was killed")

// A process is one replica of flowd, through its restarts.
type process struct {
	flowd *flowd
	name  string
	// programs are the last version that reached it.
	programs []*program.Program
	// between, if set, comes before that of all processes.
	between interceptor

	running *replica.Replica
	killed  *atomic.Bool
	// holder is its name on Leases.
	holder atomic.Value
}

func (p *process) receive() {
	if p.programs = p.flowd.programs; p.running != nil {
		p.running.SetFiles(p.programs)
	}
}

func (p *process) start() {
	if p.running != nil {
		return
	}
	f, w := p.flowd, p.flowd.w
	p.killed = &atomic.Bool{}
	p.holder.Store("")
	config := w.Config()
	config.Wrap(interceptor(w.deletes.observe).wrap)
	config.Wrap(w.faults.Wrap)
	config.Wrap(f.between.wrap)
	config.Wrap(p.between.wrap)
	config.Wrap(p.observe(p.killed).wrap)
	client, err := kube.NewClient(config)
	w.check(err)
	log := slog.New(slog.NewTextHandler(&w.history, nil))
	if f.shards > 0 {
		log = log.With("replica", p.name)
	}
	p.running = replica.New(replica.Options{Shards: f.shards, Options: controller.Options{
		Client: client, StateNamespace: w.name, Clock: &f.clock, WatchSilence: f.silence, Dial: dialer.Anywhere, Log: log,
	}})
	p.running.SetFiles(p.programs)
}

func (p *process) observe(killed *atomic.Bool) interceptor {
	f := p.flowd
	return func(r *http.Request, next http.RoundTripper) (*http.Response, error) {
		query := r.URL.Query()
		switch {
		case killed.Load():
			return nil, errKilled
		case query.Has("watch"):
			return next.RoundTrip(r)
		case strings.Contains(r.URL.Path, "/leases"):
			if r.Method == http.MethodPatch {
				p.holder.Store(gjson.GetBytes(bodyOf(r), "spec.holderIdentity").Str)
			}
			return next.RoundTrip(r)
		case r.Method != http.MethodGet && !query.Has("dryRun"):
			if f.sent.Add(1); query.Get("fieldManager") != workflowstatus.Manager {
				f.writes.Add(1)
			}
		}
		f.inFlight.Add(1)
		defer f.inFlight.Add(-1)
		defer f.answered.Add(1)
		return next.RoundTrip(r)
	}
}

// stop also removes the Leases that the process could not, which spares the others 15 seconds.
func (p *process) stop() {
	if p.running == nil {
		return
	}
	p.running.Stop()
	p.running = nil
	if w := p.flowd.w; p.flowd.shards > 0 && w.t.Context().Err() == nil {
		for _, lease := range w.list(kube.Leases, w.name) {
			if p.holds(lease) {
				// Another may have found it expired, and taken its place.
				if _, err := w.user.Delete(w.t.Context(), kube.Leases, lease); !kube.IsStale(err) {
					w.check(err)
				}
			}
		}
	}
}

// kill lets no further request out, as in a crash.
func (p *process) kill() {
	p.killed.Store(true)
	p.stop()
}

func (p *process) holds(lease *kube.Object) bool {
	return value.String(lease.Content(), "spec", "holderIdentity") == p.holder.Load()
}

func (p *process) shardsOf(id mark.Workflow, leases []*kube.Object) (held []int) {
	for index := range p.flowd.shards {
		name := fmt.Sprintf("flowd.%s-%d", id.LabelValue(), index)
		if slices.ContainsFunc(leases, func(lease *kube.Object) bool { return lease.Key.Name == name && p.holds(lease) }) {
			held = append(held, index)
		}
	}
	return held
}
