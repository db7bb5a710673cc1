package script

import (
	"encoding/base64"
	"fmt"
	"os"
	"slices"

	"k8s.io/client-go/tools/clientcmd"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/testkit/sandbox"
)

// A site is a cluster as the script's own commands reach it.
type site struct {
	sandbox *sandbox.Sandbox
	// client is an administrator's.
	client *kube.Client
	kinds  map[string]kube.Resource
	// collectorKnows stands for the CRDs that there were when the garbage collector started.
	collectorKnows string
	// The kubeconfig leads through the line. Closing that keeps a process which outlives the script away from the next.
	line       *line
	kubeconfig []byte
}

func (c call) cluster() error {
	if len(c.args) != 1 {
		return errUsage
	}
	name := c.args[0]
	if known := c.remotes[name]; known != nil {
		known.line.setCut(false)
		return nil
	}
	r, err := c.openSite(c.ts.Defer)
	if err != nil {
		return err
	}
	c.remotes[name] = r
	path := c.ts.MkAbs(name + ".kubeconfig")
	c.ts.Setenv(name+"_KUBECONFIG", path)
	c.ts.Setenv(name+"_KUBECONFIG_BASE64", base64.StdEncoding.EncodeToString(r.kubeconfig))
	return os.WriteFile(path, r.kubeconfig, 0o600)
}

func (w *world) openSite(atEnd func(func())) (*site, error) {
	box, giveBack, err := w.pool.Take()
	if err != nil {
		return nil, err
	}
	atEnd(func() {
		// A crash test takes what its first two runs share for constant, so they must not share credentials.
		if t := w.trial; t != nil && t.plan.Kills == nil && !t.plan.Restarts {
			box.Stop()
		}
		giveBack()
	})
	r := &site{sandbox: box, kinds: map[string]kube.Resource{}}
	if r.client, err = kube.NewClient(box.Config()); err != nil {
		return nil, err
	}
	if r.line, err = openLine(box.Config().Host); err != nil {
		return nil, err
	}
	atEnd(r.line.close)
	config, err := clientcmd.LoadFromFile(box.Kubeconfig())
	if err != nil {
		return nil, err
	}
	for _, cluster := range config.Clusters {
		cluster.Server = r.line.url()
	}
	r.kubeconfig, err = clientcmd.Write(*config)
	return r, err
}

// remote ends the script if its first argument names none.
func (c call) remote() *site {
	r := c.remotes[c.args[0]]
	if r == nil {
		c.ts.Fatalf("no cluster %s has been started", c.args[0])
	}
	return r
}

func (c call) clusterDown() error {
	if len(c.args) != 1 {
		return errUsage
	}
	c.remote().line.setCut(true)
	return nil
}

func (c call) clusterSecret() error {
	if len(c.args) != 3 {
		return errUsage
	}
	m := named(kube.Secrets, c.args[1])
	m.content = map[string]any{
		"apiVersion": "v1", "kind": "Secret", "metadata": map[string]any{"namespace": m.key.Namespace, "name": m.key.Name},
		"data": map[string]any{c.args[2]: c.remote().kubeconfig},
	}
	return c.applyOne(m)
}

// onCommand is made apart from the table that it looks in.
func onCommand(others []command) command {
	const doc = "Runs a command about objects, such as `apply`, `patch`, `delete`, `expect` or `get`, on that cluster. It works while the cluster is down for flowd."
	return command{"on", "CLUSTER COMMAND...", doc, false, func(c call) error {
		if len(c.args) < 2 {
			return errUsage
		}
		at := slices.IndexFunc(others, func(other command) bool { return other.name == c.args[1] })
		if at < 0 {
			return fmt.Errorf("%q is no command about objects", c.args[1])
		}
		if others[at].acts {
			c.beginAction()
		}
		c.site, c.args = c.remote(), c.args[2:]
		return others[at].run(c)
	}}
}
