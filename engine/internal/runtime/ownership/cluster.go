package ownership

import (
	"cmp"
	"context"
	"encoding/base64"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/brake"
	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
	"flowd.dev/flowd/engine/internal/runtime/ownership/loopguard"
)

// A cluster is one run's connection to one cluster. It sends what it is told to, and decides nothing.
type cluster struct {
	view
	id *identity
	// name is empty for flowd's own cluster. Another is named after the Secret that holds its kubeconfig, and remote
	// is how the calling step named it.
	name   string
	remote *plugin.Remote
	// cache reads and writes as the workflow, and own as flowd itself.
	cache, own *cache.Cache
	preview    bool
	logger     *slog.Logger
	timer      string
	loops      *loopguard.Run
	listener   listener
	// status and inventory are nil in another cluster.
	status    *Status
	inventory *inventory
	// missingFields holds a conditionField for each field of conditions that a kind's schema turned out to lack.
	missingFields *sync.Map

	// blocking is the Config's.
	blocking func() (done func())
	// readUnwatched means that the run has read something here whose changes cannot wake it.
	readUnwatched bool

	// writes counts the run's writes that were accepted, in all clusters.
	writes  *int
	applied appliedSet
	decoded decoded
	kept    keptFinder
}

func (c *cluster) isRemote() bool       { return c.name != "" }
func (c *cluster) client() *kube.Client { return c.cache.Client() }

// log writes a line with secrets masked. The details are pairs of name and text, and those with no text are left out.
func (c *cluster) log(level slog.Level, message string, details ...string) {
	ctx := context.Background()
	if !c.logger.Enabled(ctx, level) {
		return
	}
	attrs := make([]slog.Attr, 0, 1+len(details)/2)
	if c.subject.key != (kube.Key{}) {
		attrs = append(attrs, slog.String("subject", c.subject.key.String()))
	}
	if c.timer != "" {
		attrs = append(attrs, slog.String("timer", c.secrets.Mask(c.timer)))
	}
	for i := 0; i+1 < len(details); i += 2 {
		switch name, text := details[i], details[i+1]; {
		case text == "":
		case name == "step": // That is the workflow's own word.
			attrs = append(attrs, slog.String(name, text))
		default:
			attrs = append(attrs, slog.String(name, c.secrets.Mask(text)))
		}
	}
	c.logger.LogAttrs(ctx, level, message, attrs...)
}

// read answers the query of a step, and notes it as an input of the run.
func (c *cluster) read(ctx context.Context, q plugin.Query, inputs *inputTracker) ([]plugin.Object, error) {
	if q.Owned {
		return c.readOwned(q, inputs)
	}
	resource, err := c.reader.Resource(schema.FromAPIVersionAndKind(q.APIVersion, q.Kind))
	if err != nil {
		return nil, err
	}
	query := cache.Query{Resource: resource, Name: q.Name, Selector: cmp.Or(q.Selector, labels.Everything())}
	if resource.Namespaced && !q.AllNamespaces {
		if query.Namespace = c.subject.orNamespace(q.Namespace); query.Namespace == "" {
			return nil, outcome.Terminalf("%s is namespaced and self has no namespace: give namespace or allNamespaces", q.Kind)
		}
	}
	c.secrets.AddName(q.Kind, query.Namespace, q.Name)
	var found []*kube.Object
	if resource.Unwatchable {
		found, err = c.readDirectly(ctx, query)
	} else {
		found, err = c.reader.Read(query)
	}
	if err != nil {
		return nil, err
	}
	c.noteUse(inputs.reading.Step, resource)
	asked := brake.Change{APIVersion: q.APIVersion, Kind: q.Kind, Namespace: query.Namespace, Name: q.Name}
	inputs.noteRead(c.name, asked, query.Selector, found...)
	return c.show(found)
}

// show gives objects as a step is to see them.
func (c *cluster) show(found []*kube.Object) (_ []plugin.Object, err error) {
	contents := make([]plugin.Object, len(found))
	for i, o := range found {
		switch earlier := c.seen[o.Key]; {
		case earlier == nil || earlier.APIVersion != o.APIVersion:
			if contents[i], err = c.decoded.content(o); err == nil {
				c.secrets.AddObject(contents[i])
				put(&c.seen, o.Key, o)
			}
		case earlier == c.subject.object:
			contents[i] = c.status.self()
		default:
			contents[i], err = c.decoded.content(earlier)
		}
		if err != nil {
			return nil, err
		}
	}
	return contents, nil
}

// namespaceGoing reports whether a namespace is being deleted. It is false where that cannot be told.
func (c *cluster) namespaceGoing(name string) (bool, error) {
	if name == "" {
		return false, nil
	}
	key := kube.Namespaces.Key("", name)
	// The run's own watch comes first, as it may be ahead of flowd's.
	namespace := c.reader.Peek(kube.Namespaces, key)
	if namespace == nil && !c.isRemote() {
		var err error
		if namespace, err = c.reader.In(c.own).Get(kube.Namespaces, key); outcome.IsPending(err) {
			return false, err
		}
	}
	return namespace != nil && namespace.Terminating(), nil
}

const kubeconfigMissing = "KubeconfigMissing"

// clusters holds all the clusters that a run has used, and connects to others.
type clusters struct {
	home *cluster
	// remote is keyed by a hash of the kubeconfig.
	remote map[string]*cluster
	config *Config
}

// get connects on first use. Reading the Secret is tracked, so the run wakes when that appears or changes.
func (cs *clusters) get(remote plugin.Remote) (*cluster, error) {
	kubeconfig, err := cs.kubeconfig(remote)
	if err != nil {
		return nil, err
	}
	credentials := value.Hash(string(kubeconfig))
	if cs.remote[credentials] == nil {
		c, err := cs.connect(remote.Namespace+"/"+remote.Name, credentials, kubeconfig)
		if err != nil {
			return nil, outcome.Terminalf("%s: %w", remote, err)
		}
		put(&cs.remote, credentials, c)
	}
	return cs.remote[credentials], nil
}

func (cs *clusters) kubeconfig(remote plugin.Remote) ([]byte, error) {
	secret := remote.Namespace + "/" + remote.Name
	query := plugin.Query{APIVersion: "v1", Kind: "Secret", Namespace: remote.Namespace, Name: remote.Name}
	// The read goes to an idle tracker, since new credentials never explain why an object is to go.
	// Secrets come from a watch, so it makes no request.
	found, err := cs.home.read(context.Background(), query, &inputTracker{})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", remote, err)
	}
	if len(found) == 0 {
		return nil, outcome.Waitf(kubeconfigMissing, "Secret %s, with a cluster's kubeconfig, does not exist", secret)
	}
	data := value.Map(found[0], "data")
	key, keys := remote.Key, slices.Sorted(maps.Keys(data))
	switch {
	case key == "" && len(keys) == 1:
		key = keys[0]
	case key == "" && len(keys) > 1:
		return nil, outcome.Terminalf("%s: give cluster.secret.key, one of %q", remote, keys)
	case value.String(data[key]) == "":
		return nil, outcome.Waitf(kubeconfigMissing, "Secret %s has nothing under the key %q", secret, key)
	}
	return base64.StdEncoding.DecodeString(value.String(data[key]))
}

// connect opens another cluster. The subject does not exist there, but what is applied there is marked as its own.
func (cs *clusters) connect(name, credentials string, kubeconfig []byte) (*cluster, error) {
	config, err := kube.InlineConfig(kubeconfig)
	if err != nil {
		return nil, err
	}
	home := cs.home
	home.secrets.Add([]any{config.BearerToken, config.Password, string(config.KeyData)})
	if cs.config.WrapRemote != nil {
		cs.config.WrapRemote(config)
	}
	reader, err := home.reader.Elsewhere(credentials, name, func() (*kube.Client, error) {
		return kube.NewRemoteClient(config, cs.config.Dial, home.reader.Cache().Share())
	})
	if err != nil {
		return nil, err
	}
	return &cluster{
		view: view{subject: subject{key: home.subject.key, owner: home.subject.owner}, reader: reader, secrets: home.secrets},
		id:   home.id, name: name, cache: reader.Cache(), own: reader.Cache(), preview: home.preview,
		logger: home.logger.With("cluster", name), timer: home.timer, loops: home.loops, missingFields: &sync.Map{},
		listener: home.listener, blocking: home.blocking, writes: home.writes, applied: appliedSet{earlier: home.applied.earlier},
	}, nil
}

// applied gathers, by UID, what the run has applied in all of them.
func (cs *clusters) applied() map[string]appliedObject {
	all := cs.home.applied.current
	for _, c := range cs.remote {
		all = overlay(all, c.applied.current)
	}
	return all
}

// EachSeen implements loopguard.Reads.
func (cs *clusters) EachSeen(visit func(cluster string, o *kube.Object)) {
	for _, c := range append(slices.Collect(maps.Values(cs.remote)), cs.home) {
		for _, o := range c.seen {
			visit(c.name, o)
		}
	}
}
