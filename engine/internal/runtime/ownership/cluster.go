package ownership

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"sync"

	"k8s.io/client-go/rest"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/cache"
	"flowd.dev/flowd/engine/internal/kube/dialer"
	"flowd.dev/flowd/engine/internal/runtime/ownership/loopguard"
)

// A cluster is one run's connection to one cluster. It sends what it is told to, and decides nothing.
type cluster struct {
	// name is empty for flowd's own cluster. Another is named after the Secret that holds its kubeconfig.
	name string
	// own is the cache that reads as flowd itself, not as the workflow.
	own          *cache.Cache
	step         currentStep
	subject      subject
	view         view
	log          logger
	writer       writer
	statusWriter statusWriter
	applied      appliedSet
	kept         keptFinder
}

// A currentStep describes the step that is calling.
type currentStep struct {
	// firing is nil unless the step is in a tick or once.
	firing *plugin.Firing
	// remote is how the step named the cluster, if that is not flowd's own.
	remote plugin.Remote
}

type clusterConfig struct {
	cache, own *cache.Cache
	reader     *cache.Reader
	manager    string
	preview    bool
	log        logger
	loops      *loopguard.Run
	// status is nil in another cluster.
	status interface{ Unwritten() bool }
	// applied is what earlier runs applied.
	applied       map[string]appliedObject
	missingFields *sync.Map
}

// open connects the parts of a cluster whose name and subject have been set.
func (c *cluster) open(config clusterConfig) {
	c.own, c.log, c.applied.earlier = config.own, config.log, config.applied
	c.view = view{subject: &c.subject, reader: config.reader, secrets: c.log.secrets}
	c.writer = writer{
		cache: config.cache, manager: config.manager, cluster: c.name, log: &c.log,
		loops: config.loops, step: &c.step, status: config.status,
	}
	c.statusWriter = statusWriter{&c.view, &c.writer, config.missingFields}
	c.kept = keptFinder{own: config.own, workflow: config.cache, preview: config.preview}
	if c.subject.object != nil {
		c.view.see(c.subject.object)
	}
}

func (c *cluster) isRemote() bool       { return c.name != "" }
func (c *cluster) client() *kube.Client { return c.writer.cache.Client() }

// patchOwned changes the metadata that shows who owns an object.
func (c *cluster) patchOwned(ctx context.Context, o *kube.Object, metadata map[string]any, did string) error {
	resource, err := c.view.reader.Resource(o.Kind())
	if err == nil {
		_, err = c.writer.cache.Patch(ctx, metadataPatch(c.writer.manager, resource, o, metadata))
	}
	if err != nil {
		return failed("change the ownership of", resource, o.Key, err)
	}
	c.writer.done(did, o.Key)
	return nil
}

// namespaceGoing reports whether a namespace is being deleted. It is false where that cannot be told.
func (c *cluster) namespaceGoing(name string) (bool, error) {
	if name == "" {
		return false, nil
	}
	key := kube.Namespaces.Key("", name)
	// The run's own watch comes first, as it may be ahead of flowd's.
	namespace := c.view.reader.Peek(kube.Namespaces, key)
	if namespace == nil && !c.isRemote() {
		var err error
		if namespace, err = c.view.reader.In(c.own).Get(kube.Namespaces, key); outcome.IsPending(err) {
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
	status *Status
	dial   dialer.Dialer
	wrap   func(*rest.Config)
}

// get connects on first use. Reading the Secret is tracked, so the run wakes when that appears or changes.
func (cs *clusters) get(remote plugin.Remote) (*cluster, error) {
	kubeconfig, err := cs.kubeconfig(remote)
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(kubeconfig)
	credentials := string(sum[:])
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
	found, err := objectReader{cs.status, &inputTracker{}}.read(cs.home, query)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", remote, err)
	}
	if len(found) == 0 {
		return nil, outcome.Waitf(kubeconfigMissing, "Secret %s, with a cluster's kubeconfig, does not exist", secret)
	}
	data, _ := found[0]["data"].(map[string]any)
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
	home.view.secrets.Add([]any{config.BearerToken, config.Password, string(config.KeyData)})
	if cs.wrap != nil {
		cs.wrap(config)
	}
	reader, err := home.view.reader.Elsewhere(credentials, name, func() (*kube.Client, error) {
		return kube.NewRemoteClient(config, cs.dial)
	})
	if err != nil {
		return nil, err
	}
	c, log := &cluster{name: name, subject: subject{key: home.subject.key, owner: home.subject.owner}}, home.log
	log.to = log.to.With("cluster", name)
	c.open(clusterConfig{
		cache: reader.Cache(), own: reader.Cache(), reader: reader, manager: home.writer.manager, log: log,
		preview: home.kept.preview, loops: home.writer.loops, applied: home.applied.earlier, missingFields: &sync.Map{},
	})
	return c, nil
}

func (cs *clusters) writes() int {
	count := cs.home.writer.count
	for _, c := range cs.remote {
		count += c.writer.count
	}
	return count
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
		for _, o := range c.view.seen {
			visit(c.name, o)
		}
	}
}
