//go:build unix

package sandbox

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
)

func realBinaries(t *testing.T) Binaries {
	t.Helper()
	if testing.Short() {
		t.Skip("needs a control plane")
	}
	return must(Find(t.Context(), Source{Progress: os.Stderr}))(t)
}

// shell runs a script that must succeed, and returns its output.
func shell(t *testing.T, s *Sandbox, script string) string {
	t.Helper()
	var stdout, stderr strings.Builder
	if err := s.Run(t.Context(), []string{"sh", "-ec", script}, nil, &stdout, &stderr); err != nil {
		t.Fatalf("%v\n%s%s", err, &stdout, &stderr)
	}
	return stdout.String()
}

func TestSandbox(t *testing.T) {
	binaries := realBinaries(t)
	home := t.TempDir()
	t.Setenv("HOME", home)
	t.Setenv("KUBECONFIG", filepath.Join(home, "config"))
	t.Setenv("ETCD_DATA_DIR", home)
	// The port that is picked first is taken, by a proxy that never answers.
	taken := must(net.Listen("tcp", loopback+":0"))(t)
	defer taken.Close()
	t.Setenv("HTTPS_PROXY", "http://"+taken.Addr().String())
	t.Setenv("HTTP_PROXY", "http://"+taken.Addr().String())
	ports := []int{taken.Addr().(*net.TCPAddr).Port}
	ctx, cancel := context.WithCancel(t.Context())
	s, err := startOnFreePort(ctx, binaries, Options{AuditLog: true}, func() (int, error) {
		if len(ports) == 0 {
			return freePort()
		}
		defer func() { ports = nil }()
		return ports[0], nil
	})
	cancel() // The sandbox outlives the context of its start.
	check(t, err)
	defer s.Stop()

	t.Run("Pods can be created at once", func(t *testing.T) {
		shell(t, s, `kubectl run a --image=none; kubectl create namespace new; kubectl -n new run a --image=none`)
	})
	t.Run("the kubeconfig verifies the server", func(t *testing.T) {
		file := must(clientcmd.LoadFromFile(s.Kubeconfig()))(t)
		current := file.Contexts[file.CurrentContext]
		if cluster := file.Clusters[current.Cluster]; cluster.InsecureSkipTLSVerify || current.Namespace != "default" {
			t.Errorf("context is %+v, cluster is %+v", current, cluster)
		}
	})
	t.Run("RBAC is on and roles are aggregated", func(t *testing.T) {
		shell(t, s, `test "$(kubectl auth can-i list pods --as=ann)" = no; kubectl create rolebinding ann --clusterrole=view --user=ann`)
		eventually(t, func() error {
			return s.Run(t.Context(), strings.Fields("kubectl auth can-i list pods --as=ann"), nil, nil, nil)
		})
	})
	t.Run("restarted controllers collect a new kind and free volumes", func(t *testing.T) {
		shell(t, s, `kubectl create -f - <<END
{"apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition", "metadata": {"name": "owners.example.com"},
 "spec": {"group": "example.com", "scope": "Namespaced", "names": {"kind": "Owner", "plural": "owners"},
  "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": {"type": "object"}}}]}}
{"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": "a"},
 "spec": {"capacity": {"storage": "1Gi"}, "accessModes": ["ReadWriteOnce"], "hostPath": {"path": "/none"}}}
END
kubectl wait --for=condition=Established crd/owners.example.com`)
		old := s.controllers
		check(t, s.RestartControllers())
		if err := old.process.Kill(); !errors.Is(err, os.ErrProcessDone) {
			t.Errorf("the old controllers were still running: %v", err)
		}
		// A controller must remove the finalizer of each before the deletion ends.
		shell(t, s, `echo '{"apiVersion": "example.com/v1", "kind": "Owner", "metadata": {"name": "a"}}' | kubectl create -f -
kubectl delete --timeout=1m --cascade=foreground owner/a pv/a`)
	})
	t.Run("the audit log has a line per request", func(t *testing.T) {
		shell(t, s, `kubectl get --raw '/api/v1/secrets?watch=1&timeoutSeconds=1&labelSelector=audited'`)
		eventually(t, func() error {
			var stages []string
			for line := range strings.Lines(string(must(os.ReadFile(s.AuditLog()))(t))) {
				var event struct{ Level, Stage, RequestURI, UserAgent string }
				if json.Unmarshal([]byte(line), &event) == nil && strings.Contains(event.RequestURI, "audited") {
					agent, _, _ := strings.Cut(event.UserAgent, "/")
					stages = append(stages, event.Level, event.Stage, agent)
				}
			}
			return unless(slices.Equal(stages, []string{"Metadata", "ResponseComplete", "kubectl"}), "logged %v", stages)
		})
	})
	t.Run("a command's failure is reported", func(t *testing.T) {
		wantError(t, s.Run(t.Context(), []string{"sh", "-c", "exit 3"}, nil, nil, nil), "sh: exit status 3")
		wantError(t, s.Run(t.Context(), []string{"no-such-command"}, nil, nil, nil), "no-such-command", "not found")
	})
	t.Run("the user's files are untouched", func(t *testing.T) {
		if files := names(t, home); len(files) > 0 {
			t.Errorf("the home folder holds %v", files)
		}
	})
	t.Run("a component's death ends the sandbox", func(t *testing.T) {
		check(t, s.Err())
		check(t, s.controllers.process.Kill())
		<-s.Done()
		const want = "kube-controller-manager stopped (signal: killed); its log ends:"
		wantError(t, s.Run(t.Context(), []string{"sleep", "600"}, nil, nil, nil), want)
		wantError(t, s.RestartControllers(), want)
		s.Stop()
		wantError(t, s.Err(), want)
	})
}

func TestMoreControllers(t *testing.T) {
	binaries := realBinaries(t)
	_, err := Start(t.Context(), binaries, Options{Controllers: []string{"deployment", "replicasets"}})
	wantError(t, err, "start the controllers deployment, replicasets", `replicasets\" is not in the list of known controllers`)

	s := must(Start(t.Context(), binaries, Options{Controllers: []string{"deployment", "replicaset", "endpointslice"}}))(t)
	defer s.Stop()
	shell(t, s, `kubectl get serviceaccount default; kubectl create deployment web --image=none; kubectl expose deployment web --port=80`)
	eventually(t, func() error {
		made := shell(t, s, `kubectl get pods,endpointslices --selector=app=web --output=name`)
		return unless(strings.Contains(made, "pod/web-") && strings.Contains(made, "endpointslice"), "the controllers made %q", made)
	})
}

func TestStartReportsAComponentThatDies(t *testing.T) {
	const dying = `echo starting; echo "unknown flag" >&2; exit 3`
	const listening = `: > ` + etcdSocket + `; exec /bin/sleep 600`
	for name, scripts := range map[string][2]string{etcd: {dying, listening}, apiServer: {listening, dying}} {
		t.Run(name, func(t *testing.T) {
			bin, temp := t.TempDir(), t.TempDir()
			t.Setenv("TMPDIR", temp)
			_, err := Start(t.Context(), Binaries{
				Etcd:      writeScript(t, bin, etcd, scripts[0]),
				APIServer: writeScript(t, bin, apiServer, scripts[1]),
			}, Options{})
			wantError(t, err, name+" stopped (exit status 3)", "starting\n  unknown flag")
			if files := names(t, temp); len(files) > 0 {
				t.Errorf("left behind: %v", files)
			}
		})
	}
}
