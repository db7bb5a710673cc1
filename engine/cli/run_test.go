package cli_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"flowd.dev/flowd/engine/internal/kube"
)

func TestRunABuiltinFromAnywhere(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	c.installCRD("sriov-network/crds/sriovnetworks.yaml")
	attachments := c.installCRD("sriov-network/crds/attachments.yaml")
	check(t, c.apply(`{apiVersion: v1, kind: Namespace, metadata: {name: flowd}}`))
	check(t, c.apply(`{apiVersion: sriovnetwork.openshift.io/v1, kind: SriovNetwork, metadata: {name: fast, namespace: default}, spec: {resourceName: nics}}`))

	p := start(t, t.TempDir(), "run", "builtin:sriov-network", "--kubeconfig", c.Kubeconfig(), "--state-namespace", "flowd", "--param", "resourcePrefix=example.com")
	attached := c.has(attachments, "fast", "example.com/nics", "metadata", "annotations", "k8s.v1.cni.cncf.io/resourceName")
	p.await(attached)
	p.stop()

	check(t, attached())
	if p.logged(`INF stopped\n$`) != 1 || p.logged(`ERR|WRN`) > 0 || read(t, p.stdout) != "" {
		t.Error("want a log that ends with stopped and has no complaint, and nothing on stdout")
	}
	if state, err := c.client.Get(t.Context(), kube.Secrets, kube.Secrets.Key("flowd", "flowd.flowd.sriov-network")); state == nil {
		t.Errorf("the state namespace holds no state: %v", err)
	}
}

// greeter is a workflow that keeps a ConfigMap of its own name.
func greeter(name, steps string) string {
	return fmt.Sprintf(`apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata: {name: %s}
spec:
  triggers:
    - watch: {apiVersion: v1, kind: Namespace, selector: kubernetes.io/metadata.name=default}
  steps:
    %s
`, name, steps)
}

func greet(greeting string) string {
	return `- {uses: apply-object, with: {object: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${{ workflow.name }}", namespace: default}, data: {greeting: ` + greeting + `}}}}`
}

func TestReload(t *testing.T) {
	t.Parallel()
	c := newCluster(t)
	says := func(name, greeting string) func() error { return c.has(configMaps, name, greeting, "data", "greeting") }

	// mount updates a folder as the kubelet does a ConfigMap volume.
	mount := func(t *testing.T, dir, name, greeting string) {
		old, _ := os.Readlink(dir + "/..data")
		write(t, dir+"/.."+greeting+"/workflow.yaml", greeter(name, greet(greeting)))
		check(t, os.Symlink(".."+greeting, dir+"/..data_tmp"))
		check(t, os.Rename(dir+"/..data_tmp", dir+"/..data"))
		if old == "" {
			check(t, os.Symlink("..data/workflow.yaml", dir+"/workflow.yaml"))
		} else {
			check(t, os.RemoveAll(filepath.Join(dir, old)))
		}
	}
	inPlace := func(t *testing.T, dir, name, greeting string) {
		write(t, dir+"/workflow.yaml", greeter(name, greet(greeting)))
	}
	tests := []struct {
		name, arg string
		save      func(t *testing.T, dir, name, greeting string)
	}{
		{"in-place", "flows/workflow.yaml", inPlace},
		{"by-rename", "flows/workflow.yaml", func(t *testing.T, dir, name, greeting string) {
			write(t, dir+"/workflow.tmp", greeter(name, greet(greeting)))
			check(t, os.Rename(dir+"/workflow.tmp", dir+"/workflow.yaml"))
		}},
		{"included", "flows/workflow.yaml", func(t *testing.T, dir, name, greeting string) {
			write(t, dir+"/parts/greet.yaml", greet(greeting))
			if greeting == "first" {
				write(t, dir+"/workflow.yaml", greeter(name, "- uses: ./parts/greet.yaml"))
			}
		}},
		{"mounted-file", "flows/workflow.yaml", mount},
		{"mounted-folder", "flows", mount},
		{"folder-replaced", "flows", func(t *testing.T, dir, name, greeting string) {
			check(t, os.RemoveAll(dir))
			inPlace(t, dir, name, greeting)
		}},
		{"busy-folder", "flows/workflow.yaml", func(t *testing.T, dir, name, greeting string) {
			inPlace(t, dir, name, greeting)
			if greeting == "first" {
				churn(t, dir+"/unrelated.tmp")
			}
		}},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			test.save(t, dir+"/flows", test.name, "first")
			p := start(t, dir, "run", test.arg, "--kubeconfig", c.Kubeconfig())
			p.await(says(test.name, "first"))
			// flowd reads the files once more just after it starts, so only the later saves prove a watch.
			for _, greeting := range []string{"second", "third", "fourth"} {
				test.save(t, dir+"/flows", test.name, greeting)
				p.await(says(test.name, greeting))
			}
			p.stop()
		})
	}

	t.Run("bad-edit", func(t *testing.T) {
		t.Parallel()
		dir := t.TempDir()
		inPlace(t, dir, "edited", "good")
		p := start(t, dir, "run", "workflow.yaml", "--kubeconfig", c.Kubeconfig())
		p.await(says("edited", "good"))

		write(t, dir+"/workflow.yaml", strings.Replace(greeter("edited", greet("bad")), "apply-object", "aply-object", 1))
		p.awaitLog(`ERR bad edit; the last good version goes on .*workflow.yaml:8:14: unknown step`, 1)
		check(t, os.Remove(dir+"/workflow.yaml"))
		p.awaitLog(`ERR bad edit.*workflow.yaml: no such file`, 1)
		check(t, c.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: edited, namespace: default}, data: {greeting: drifted}}`))
		p.await(says("edited", "good"))

		inPlace(t, dir, "edited", "mended")
		p.await(says("edited", "mended"))
		p.stop()
		if n := p.logged(`ERR`); n != 2 {
			t.Errorf("logged %d errors for 2 bad edits", n)
		}
	})
}

// churn makes and removes a file until the test ends, as other programs do in a shared folder.
func churn(t *testing.T, path string) {
	done := make(chan struct{})
	t.Cleanup(func() { <-done })
	go func() {
		defer close(done)
		for ticks := time.Tick(20 * time.Millisecond); t.Context().Err() == nil; <-ticks {
			if os.WriteFile(path, nil, 0o600) != nil || os.Remove(path) != nil {
				t.Errorf("cannot make and remove %s", path)
			}
		}
	}()
}
