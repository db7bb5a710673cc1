package script

import (
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"slices"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/testkit/sandbox"
)

// A cluster is a sandbox that a script has taken from the pool.
type cluster struct {
	sandbox *sandbox.Sandbox
	// client is an administrator's, for the script's own commands.
	client *kube.Client
	kinds  map[string]kube.Resource
	// collectorKnows joins the UIDs of the CRDs that there were when the garbage collector started.
	collectorKnows string
	// The kubeconfig leads through the proxy. Closing that keeps a process that outlives the script away from the next.
	proxy      *proxy
	kubeconfig []byte
}

// clusters are those of one script. flowd runs against home, and reaches the others through their kubeconfigs.
type clusters struct {
	pool    *sandbox.Pool
	home    *cluster
	remotes map[string]*cluster
	// taken are the sandboxes that the script has had, and avoid those that it must not get.
	taken, avoid []*sandbox.Sandbox
}

// open takes a sandbox, and has atEnd give it back.
func (all *clusters) open(atEnd func(func())) (*cluster, error) {
	box, giveBack, err := all.pool.Take(all.avoid...)
	if err != nil {
		return nil, err
	}
	atEnd(giveBack)
	all.taken = append(all.taken, box)
	c := &cluster{sandbox: box, kinds: map[string]kube.Resource{}}
	if c.client, err = kube.NewClient(box.Config()); err != nil {
		return nil, err
	}
	if c.proxy, err = openProxy(box.Config().Host); err != nil {
		return nil, err
	}
	atEnd(c.proxy.close)
	c.kubeconfig, err = box.KubeconfigVia(c.proxy.url())
	return c, err
}

// remoteClusters has the commands about further clusters. The first argument of each is a cluster's name.
type remoteClusters struct {
	call
	*clusters
}

func (c remoteClusters) up() error {
	name := c.args[0]
	if known := c.remotes[name]; known != nil {
		known.proxy.setShut(false)
		return nil
	}
	opened, err := c.open(c.ts.Defer)
	if err != nil {
		return err
	}
	c.remotes[name] = opened
	path := c.ts.MkAbs(name + ".kubeconfig")
	c.ts.Setenv(name+"_KUBECONFIG", path)
	c.ts.Setenv(name+"_KUBECONFIG_BASE64", base64.StdEncoding.EncodeToString(opened.kubeconfig))
	return os.WriteFile(path, opened.kubeconfig, 0o600)
}

// named ends the script if there is no such cluster.
func (c remoteClusters) named() *cluster {
	found := c.remotes[c.args[0]]
	if found == nil {
		c.ts.Fatalf("no cluster %s has been started", c.args[0])
	}
	return found
}

func (c remoteClusters) down() error {
	c.named().proxy.setShut(true)
	return nil
}

func (c remoteClusters) storeSecret() error {
	m := named(kube.Secrets, c.args[1])
	m.content = map[string]any{
		"apiVersion": "v1", "kind": "Secret", "metadata": map[string]any{"namespace": m.key.Namespace, "name": m.key.Name},
		"data": map[string]any{c.args[2]: c.named().kubeconfig},
	}
	return changes{objects{c.call, c.home}}.applyOne(m)
}

// on runs a command about objects with another cluster in the place of home.
func on(s *session, c call) error {
	at := slices.IndexFunc(objectCommands, func(other command) bool { return other.name == c.args[1] })
	if at < 0 {
		return fmt.Errorf("%q is no command about objects", c.args[1])
	}
	if objectCommands[at].acts {
		s.beginAction(c)
	}
	remote := remoteClusters{c, s.clusters}.named()
	if c.args = c.args[2:]; !objectCommands[at].accepts(c.args) {
		return errUsage
	}
	if err := objectCommands[at].run(&session{clusters: &clusters{home: remote}}, c); err != nil {
		return errors.Join(err, remote.sandbox.Err())
	}
	return nil
}
