package cli_test

import (
	"errors"
	"io"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/tools/clientcmd"
)

// Scripts run flowd with no election, so it takes the real process to show that --standalone is enough.
func TestStandaloneRightsAreEnough(t *testing.T) {
	t.Parallel()
	c, dir := newCluster(t), t.TempDir()
	kubectl := func(stdin string, args ...string) (string, error) {
		var out strings.Builder
		err := c.Run(t.Context(), append([]string{"kubectl"}, args...), strings.NewReader(stdin), &out, io.Discard)
		return out.String(), err
	}
	write(t, filepath.Join(dir, "w.yaml"), `apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata: {name: w}
spec:
  triggers: [{watch: {apiVersion: v1, kind: Service, namespace: default}}]
  steps:
    - id: first
      once: true
      uses: apply-object
      with: {object: {apiVersion: v1, kind: ConfigMap, metadata: {name: made}, data: {by: robot}}}
`)
	printer := start(t, dir, "rbac", "w.yaml", "--standalone", "--service-account", "robot")
	if code := printer.exitCode(); code != 0 {
		t.Fatalf("flowd rbac exited with %d", code)
	}
	_, err := kubectl(read(t, printer.stdout), "apply", "-f", "-")
	check(t, err)
	const robot = "system:serviceaccount:default:robot"
	await(t, c.Done(), func() error {
		_, here := kubectl("", "auth", "can-i", "create", "leases", "--as", robot)
		_, everywhere := kubectl("", "auth", "can-i", "list", "namespaces", "--as", robot)
		return errors.Join(here, everywhere)
	})
	config, err := clientcmd.LoadFromFile(c.Kubeconfig())
	check(t, err)
	for _, user := range config.AuthInfos {
		user.Impersonate = robot
	}
	check(t, clientcmd.WriteToFile(*config, filepath.Join(dir, "kubeconfig")))

	p := start(t, dir, "run", "w.yaml", "--kubeconfig", "kubeconfig")
	p.await(c.has(configMaps, "made", "robot", "data", "by"))
	p.stop()

	metrics, err := kubectl("", "get", "--raw", "/metrics")
	check(t, err)
	if counters := strings.Count(metrics, "\nauthorization_attempts_total{"); counters != 1 || p.logged(`ERR|WRN`) > 0 {
		t.Errorf("want no complaint, and only allowed requests; the server has counted %d kinds of answer", counters)
	}
}
