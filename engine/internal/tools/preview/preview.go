// Package preview finds out what workflows would do. It runs the controller itself, on an overlay that keeps
// every write in memory, with a clock that stands still.
package preview

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"maps"
	"net"
	"net/http"
	"slices"
	"time"

	"k8s.io/client-go/rest"

	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/secret"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/dialer"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/runtime/controller"
	"flowd.dev/flowd/engine/internal/runtime/webhook"
	"flowd.dev/flowd/engine/internal/store/progress"
	"flowd.dev/flowd/engine/internal/store/workflowstatus"
	"flowd.dev/flowd/engine/internal/tools/overlay"
)

// Options say what to preview.
type Options struct {
	Programs       []*program.Program
	StateNamespace string
	Now            time.Time
	// Assumed are outputs by step id. Those steps are not run.
	Assumed map[string]any
	// Ticks gives each timer one tick.
	Ticks bool
	// Webhook, if set, is delivered to each webhook, as if it had been verified.
	Webhook *Webhook
}

// A Webhook is a request to one.
type Webhook struct {
	Header http.Header
	Body   []byte
}

// A Result is what would happen until the workflows came to rest. Its output is masked, except the applied objects.
type Result struct {
	applied []applied
	changes []change
	events  []event
	stops   []controller.Stop
	// held is by workflow.
	held  map[string][]workflowstatus.Held
	calls []call
	// things are outside the cluster, and in the order of their names.
	things []plugin.Forecast
	// remarks are about the input, and not about any run.
	remarks []string
	secrets *secret.Set
	// several means that messages must name the workflow.
	several bool
	offline bool
	// hasSubjects is by workflow.
	hasSubjects map[string]bool
}

// A change is in another cluster, if that is named.
type change struct {
	overlay.Change
	cluster string
}

// A site is one cluster.
type site struct {
	*overlay.Cluster
	// name is empty for flowd's own.
	name string
}

type preview struct {
	Options
	// offline forbids even the outside calls that only read.
	offline bool
	home    *site
	// remotes are by their address, and newRemote makes one.
	remotes    map[string]*site
	lastRemote *site
	newRemote  func(host string) *overlay.Cluster

	attempts []attempt
	calls    map[call]bool
	things   map[string]plugin.Forecast
	secrets  map[*secret.Set]bool
}

// Live previews on a cluster, which gets only reads and dry runs.
func Live(ctx context.Context, options Options, cluster *kube.Client) (*Result, error) {
	live := func(string) *overlay.Cluster { return overlay.Live(options.Now) }
	p := &preview{Options: options, home: &site{Cluster: live("")}, newRemote: live}
	return p.run(ctx, cluster.Config(), dialer.Anywhere)
}

func (p *preview) run(ctx context.Context, config *rest.Config, dial dialer.Dialer) (*Result, error) {
	p.remotes, p.calls, p.secrets = map[string]*site{}, map[call]bool{}, map[*secret.Set]bool{}
	p.things = map[string]plugin.Forecast{}
	config.Wrap(p.home.Wrap)
	client, err := kube.NewClient(config)
	if err != nil {
		return nil, err
	}
	engine := controller.New(controller.Options{
		Client: client, StateNamespace: p.StateNamespace, Clock: stoppedClock{p.Now}, Log: slog.New(slog.DiscardHandler),
		Dial: dial, WrapRemote: p.wrapRemote,
	})
	var delivery *progress.Delivery
	if p.Webhook != nil {
		delivery = new(webhook.Assume(p.Webhook.Header, p.Webhook.Body, p.Now))
	}
	for _, original := range p.Programs {
		previewed := *original
		previewed.Preview = interceptor{p, original.FullName()}
		if _, err := engine.Start(controller.Assignment{Program: &previewed, Delivery: delivery}); err != nil {
			engine.Stop()
			return nil, err
		}
	}
	result := &Result{secrets: &secret.Set{}, several: len(p.Programs) > 1, offline: p.offline}
	result.stops, result.hasSubjects = engine.RunToRest(ctx)
	result.held = engine.Held()
	engine.Stop()
	if ctx.Err() != nil {
		return nil, errors.New("interrupted")
	}
	for seen := range p.secrets {
		result.secrets.Include(seen)
	}
	for _, s := range p.sites() {
		result.collect(s)
	}
	result.calls = slices.SortedFunc(maps.Keys(p.calls), call.compare)
	result.things = slices.SortedFunc(maps.Values(p.things), func(a, b plugin.Forecast) int { return cmp.Compare(a.Name, b.Name) })
	return result, nil
}

func (p *preview) wrapRemote(config *rest.Config) {
	if p.remotes[config.Host] == nil {
		p.remotes[config.Host] = &site{Cluster: p.newRemote(config.Host)}
	}
	p.lastRemote = p.remotes[config.Host]
	config.Wrap(p.lastRemote.Wrap)
}

func (p *preview) sites() []*site {
	remotes := slices.SortedFunc(maps.Values(p.remotes), func(a, b *site) int { return cmp.Compare(a.name, b.name) })
	return append([]*site{p.home}, remotes...)
}

func (r *Result) collect(s *site) {
	for _, c := range s.Changes() {
		switch {
		case !overlay.Internal(c.Before) && !overlay.Internal(c.After):
			r.secrets.AddObject(c.Before)
			r.secrets.AddObject(c.After)
			r.changes = append(r.changes, change{c, s.name})
		case c.Key.GroupKind() == kube.Events.GroupKind():
			r.events = append(r.events, eventOf(c))
		}
	}
}

func refuseToDial(context.Context, string, string) (net.Conn, error) {
	return nil, errors.New("render opens no connection")
}

// A stoppedClock never reaches a later time, nor the end of a back-off.
type stoppedClock struct{ now time.Time }

func (c stoppedClock) Now() time.Time { return c.now }

func (c stoppedClock) At(t time.Time, do func()) func() {
	if !t.After(c.now) {
		do()
	}
	return func() {}
}

func (stoppedClock) Retry(time.Duration, func()) func() { return func() {} }
