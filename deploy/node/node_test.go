//go:build linux

// Package node tests the image and the chart on a real kubelet, in kind or a virtual machine. make test-node runs it.
package node

import (
	"flag"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/samber/lo"
)

var wanted = flag.Bool("node", false, "start a node, and run the scripts on it")

func TestNode(t *testing.T) {
	if !*wanted {
		t.Skip("make test-node runs this")
	}
	if runtime.GOARCH != "amd64" {
		t.Fatal("needs an x86-64 machine")
	}
	// An interrupt fails the test, so that it still cleans up.
	ctx, stop := signal.NotifyContext(t.Context(), os.Interrupt, syscall.SIGTERM)
	t.Cleanup(stop)
	h := host{t, ctx}
	h.need("helm", "make", "mmdebstrap", "tar")

	// No command may reach the cluster of the user's own kubeconfig.
	kubeconfig := filepath.Join(t.TempDir(), "kubeconfig")
	t.Setenv("KUBECONFIG", kubeconfig)
	programs := h.kubernetesPrograms()
	t.Setenv("PATH", programs+string(os.PathListSeparator)+os.Getenv("PATH"))

	if exec.CommandContext(ctx, "docker", "info").Run() == nil {
		h.startKind(kubeconfig)
	} else {
		h.startVM(kubeconfig, programs)
	}
	t.Log("\n" + h.run("kubectl", "get", "nodes", "--output=wide"))
	defer h.describeIfFailed()
	h.timed("install the chart", h.installChart)
	h.runScripts(kubeconfig)
}

func (h host) installChart() {
	h.run("kubectl", "create", "namespace", "flowd")
	h.run("kubectl", "label", "namespace", "flowd", "pod-security.kubernetes.io/enforce=restricted")
	h.run("helm", "install", "flowd", "../chart", "--namespace=flowd", "--values=testdata/values.yaml")
	h.run("kubectl", "apply", "--filename=testdata/sink.yaml")
	h.run("kubectl", "rollout", "status", "deployment/flowd", "--namespace=flowd", "--timeout="+patience.String())
	h.run("kubectl", "wait", "pod/sink", "--namespace=sink", "--for=condition=Ready", "--timeout="+patience.String())
}

func (h host) runScripts(kubeconfig string) {
	testscript.RunT(oneAtATime{h.T}, testscript.Params{
		Dir: "testdata", RequireExplicitExec: true, Cmds: commands(h.ctx),
		Setup: func(env *testscript.Env) error {
			env.Setenv("KUBECONFIG", kubeconfig)
			env.Setenv("HOME", env.WorkDir)
			env.Setenv("PROJECT", lo.Must(filepath.Abs("../..")))
			// The path at which kubectl get --raw reads what testdata/sink.yaml has received.
			env.Setenv("RECEIVED", "/api/v1/namespaces/sink/services/sink:http/proxy/received")
			return nil
		},
	})
}

// oneAtATime runs scripts in turn until one fails, as they share flowd and some of them stop its Pods.
type oneAtATime struct{ *testing.T }

func (t oneAtATime) Run(name string, script func(testscript.T)) {
	if !t.Failed() {
		t.T.Run(name, func(t *testing.T) { script(oneAtATime{t}) })
	}
}

func (oneAtATime) Parallel() {}

// Verbose is false so that go test -v shows each phase and its time, and the commands only of one that fails.
func (oneAtATime) Verbose() bool { return false }

func (h host) describeIfFailed() {
	if !h.Failed() || h.ctx.Err() != nil {
		return
	}
	for _, args := range []string{
		"get pods --all-namespaces",
		"get events --all-namespaces --field-selector=type=Warning",
		"logs --namespace=flowd --selector=app.kubernetes.io/name=flowd --prefix --tail=40",
	} {
		output, _ := exec.Command("kubectl", strings.Fields(args+" --request-timeout=20s")...).CombinedOutput() // It prints its error.
		h.Logf("kubectl %s\n%s", args, output)
	}
}
