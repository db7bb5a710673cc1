package cache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"net/url"
	"time"

	"github.com/go-logr/logr"
	"github.com/samber/lo"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metainternal "k8s.io/apimachinery/pkg/apis/meta/internalversion"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	apiwatch "k8s.io/apimachinery/pkg/watch"
	toolscache "k8s.io/client-go/tools/cache"

	"flowd.dev/flowd/engine/internal/data/capacity"
	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
)

// reconnect bounds how long a mended CRD or permission goes unnoticed.
var reconnect = wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: math.MaxInt32, Cap: 10 * time.Second}

// throttlePatience is how long the server may answer a watch with 429 before that counts as a failure.
const throttlePatience = 10 * time.Second

// run lists and watches until the watch is stopped.
func (w *watch) run(ctx context.Context) {
	ctx = w.mindThrottling(logr.NewContext(ctx, logr.Discard()))
	backoff := reconnect
	for ctx.Err() == nil {
		began := time.Now()
		if err := w.connect(ctx); err != nil {
			w.update(ctx, func() {
				// A timeout between two 429s is less informative than their message, so that is kept.
				if !w.throttledSince.IsZero() && w.failed() && (errors.Is(err, context.DeadlineExceeded) || errors.Is(err, errNoAnswer)) {
					err = w.err
				}
				w.report(err)
				if kube.IsNotServed(err) {
					w.tellFollowersOfKind(err)
				}
				if network, ok := errors.AsType[*net.OpError](err); ok {
					w.cache.noteConnection(network)
				}
			})
		}
		if time.Since(began) > reconnect.Cap {
			backoff = reconnect
		}
		pause := backoff.Step()
		w.update(ctx, func() {
			w.size.loading = 0
			if w.reweigh(); errors.Is(w.err, capacity.ErrNoRoom) {
				pause = wait.Jitter(crowdedPause/2, 1)
			}
		})
		select {
		case <-ctx.Done():
		case <-w.retryNow:
		case <-time.After(pause):
		}
	}
}

// tellFollowersOfKind passes on that the kind is no longer served. Its own watch asks nothing while it thinks that it is.
func (w *watch) tellFollowersOfKind(err error) {
	if ofKind := w.cache.kinds[w.kind].get(scope{kindOnly: true}); ofKind != nil && ofKind.err == nil {
		ofKind.report(err)
		ofKind.hurry()
	}
}

// mindThrottling returns a context in which 429s that go on for too long fail the watch.
func (w *watch) mindThrottling(ctx context.Context) context.Context {
	return kube.OnThrottled(ctx, func(cause string, pause time.Duration) {
		w.update(ctx, func() {
			if w.throttledSince.IsZero() {
				w.throttledSince = time.Now()
			}
			if time.Since(w.throttledSince)+pause > throttlePatience {
				w.report(fmt.Errorf("watch %s: %s", w.kind.Kind, cause))
			}
		})
	})
}

// update changes the watch under the cache's lock, unless it has been stopped.
func (w *watch) update(ctx context.Context, change func()) {
	w.cache.mu.Lock()
	defer w.cache.mu.Unlock()
	if ctx.Err() == nil {
		change()
	}
}

func (w *watch) connect(ctx context.Context) error {
	resource, err := w.cache.client.Resolve(ctx, w.kind)
	if err == nil && resource.Unwatchable && !w.scope.kindOnly {
		// Its server may have been replaced by one that can.
		if resource, err = w.cache.client.ResolveAnew(ctx, w.kind); resource.Unwatchable {
			err = &kube.UnwatchableError{Kind: w.kind}
		}
	}
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	link := &connection{watch: w, ctx: ctx, cancel: cancel, resource: resource}
	w.update(ctx, func() { w.resource, w.link = resource, link })
	if w.scope.kindOnly {
		w.update(ctx, func() { w.report(nil) })
		return nil
	}
	source := toolscache.ToListWatcherWithWatchListSemantics(
		&toolscache.ListWatch{ListWithContextFunc: link.list, WatchFuncWithContext: link.open}, link)
	err = toolscache.NewReflectorWithOptions(source, &kube.Item{}, link,
		toolscache.ReflectorOptions{Name: w.kind.Kind, Backoff: new(reconnect)}).ListAndWatchWithContext(ctx)
	if ctx.Err() != nil {
		// Whoever cut the connection has reported why.
		return nil
	}
	return w.explain(err)
}

// explain strips the reflector's wording from an error. The cause alone stays the same from one attempt to the next.
func (w *watch) explain(err error) error {
	var notServed *kube.NotServedError
	var status *apierrors.StatusError
	var transport *url.Error
	switch {
	case err == nil, errors.Is(err, outcome.ErrSyncing):
		return err
	case errors.As(err, &notServed):
		return notServed
	case errors.As(err, &status):
		err = status
	case errors.As(err, &transport):
		err = transport.Err
	}
	return fmt.Errorf("watch %s: %w", w.kind.Kind, err)
}

func (s scope) narrow(options metav1.ListOptions) metav1.ListOptions {
	options.LabelSelector = s.selector
	if s.name != "" {
		options.FieldSelector = fields.OneTermEqualSelector("metadata.name", s.name).String()
	}
	return options
}

// A connection is both ends of one reflector: its source and its store.
type connection struct {
	watch  *watch
	ctx    context.Context
	cancel context.CancelFunc
	// listed is the weight of the new objects in the pages so far.
	listed   int64
	resource kube.Resource
	// tag is what Confirm gave when the resource was last found to be right.
	tag string
}

// IsWatchListSemanticsUnSupported keeps to plain lists, which behave alike on every server and etcd version.
func (c *connection) IsWatchListSemanticsUnSupported() bool { return true }

func (c *connection) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	// The reflector would accept any cached state, which may be older than the engine's last write.
	options.ResourceVersion = ""
	w := c.watch
	if options.Continue == "" {
		c.listed = 0
	}
	page, err := w.page(ctx, c.resource, w.scope, options, func(bytes int64) {
		w.update(c.ctx, func() { w.load(c.listed + bytes) })
	})
	list := &metainternal.List{ListMeta: page.ListMeta}
	w.update(c.ctx, func() {
		for _, o := range page.Objects {
			if o = w.store.kept(o); o == nil {
				continue
			}
			// Keeping what has not changed spares a list after an outage from needing twice the room.
			if held := w.store.get(o.Key); held == nil {
				c.listed += o.Bytes() + w.size.bytesEach
			} else if held.Version != o.Version || held.UID != o.UID {
				c.listed += o.Bytes()
			} else {
				o = held
			}
			list.Items = append(list.Items, kube.ItemOf(o))
		}
		w.load(c.listed)
	})
	return list, cmp.Or(err, c.ctx.Err())
}

func (c *connection) open(ctx context.Context, options metav1.ListOptions) (apiwatch.Interface, error) {
	w, asked := c.watch, c.watch.cache.now()
	heeding, warnings := kube.CollectWarnings(ctx)
	stream, err := untilSilent(heeding, cmp.Or(w.cache.Silence, silenceLimit), func(ctx context.Context) (apiwatch.Interface, error) {
		return w.cache.client.Watch(ctx, c.resource, w.scope.namespace, w.scope.narrow(options))
	})
	if err == nil && c.redefined(ctx) {
		stream.Stop()
		return nil, outcome.ErrSyncing
	}
	w.update(ctx, func() {
		if err == nil {
			w.throttledSince, w.granted = time.Time{}, asked
			w.noteWarnings(*warnings)
			// Only now is it known that the identity may watch as well as list.
			w.report(nil)
			w.cache.noteConnection(nil)
		} else if transport, ok := errors.AsType[*url.Error](err); ok {
			w.cache.noteConnection(transport.Err)
		}
	})
	return stream, err
}

// redefined reports whether a custom kind is now served differently. It is asked each time that the watch opens,
// because the server ends a kind's watches when its CRD is edited.
func (c *connection) redefined(ctx context.Context) bool {
	if kinds.OfKubernetes(c.resource.GroupKind()) {
		return false
	}
	cache, tag := c.watch.cache, ""
	if cache.Confirm != nil && !cache.isRemote {
		if tag = cache.Confirm(ctx, c.resource.GroupVersion()); tag != "" && tag == c.tag {
			return false
		}
	}
	now, err := cache.client.ResolveAnew(ctx, c.resource.GroupVersionKind)
	if err == nil {
		c.tag = tag
	}
	return err == nil && now != c.resource
}

func objectOf(item any) *kube.Object { return item.(*kube.Item).Object }

func (c *connection) event(item any, take func(*kube.Object)) error {
	o := objectOf(item)
	c.watch.update(c.ctx, func() {
		if c.watch.confirm(); c.ctx.Err() == nil {
			take(o)
			c.watch.store.reached = o.Version
			c.watch.reweigh()
		}
	})
	return nil
}

func (c *connection) Add(item any) error    { return c.event(item, c.watch.store.offer) }
func (c *connection) Update(item any) error { return c.event(item, c.watch.store.offer) }
func (c *connection) Delete(item any) error { return c.event(item, c.watch.store.removed) }
func (c *connection) Resync() error         { return nil }

func (c *connection) Bookmark(version string) error {
	c.watch.update(c.ctx, func() { c.watch.store.passed(version) })
	return nil
}

func (c *connection) Replace(items []any, version string) error {
	list := lo.Map(items, func(item any, _ int) *kube.Object { return objectOf(item) })
	c.watch.update(c.ctx, func() {
		c.watch.store.replace(list, version)
		c.watch.load(0)
	})
	return nil
}
