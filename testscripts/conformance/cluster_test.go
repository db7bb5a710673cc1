package conformance

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"k8s.io/apiextensions-apiserver/pkg/apihelpers"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"
)

// startFlowd runs the binary until the test ends, and shows its log if that has failed. It closes stdout, which may be nil,
// when flowd has ended.
func startFlowd(t *testing.T, stdout io.WriteCloser, args ...string) {
	var log strings.Builder
	command := exec.Command(*flowd, args...)
	command.Stdout, command.Stderr = stdout, &log
	require.NoError(t, command.Start(), "make test-conformance builds flowd first")
	ended := make(chan error, 1)
	go func() {
		ended <- command.Wait()
		if stdout != nil {
			stdout.Close()
		}
	}()
	t.Cleanup(func() {
		_ = command.Process.Signal(os.Interrupt) // It may have ended.
		if err := <-ended; err != nil || t.Failed() {
			t.Errorf("flowd %s ended with %v, and logged:\n%s", args[0], err, &log)
		}
	})
}

// startSandbox returns the path of its kubeconfig.
func startSandbox(t *testing.T) string {
	output, stdout := io.Pipe()
	startFlowd(t, stdout, "sandbox", "--controllers", "deployment,replicaset,endpointslice")
	line, err := bufio.NewReader(output).ReadString('\n')
	require.NoError(t, err)
	return strings.TrimSpace(line)
}

// installCRDs takes the standard channel from the module that the suite is built with.
func installCRDs(t *testing.T, cluster client.Client) {
	folder, err := exec.Command("go", "list", "-m", "-f", "{{.Dir}}", "sigs.k8s.io/gateway-api").Output()
	require.NoError(t, err)
	for _, plural := range []string{"gatewayclasses", "gateways", "httproutes", "referencegrants"} {
		text, err := os.ReadFile(filepath.Join(strings.TrimSpace(string(folder)), "config", "crd", "standard", "gateway.networking.k8s.io_"+plural+".yaml"))
		require.NoError(t, err)
		crd := &apiextensionsv1.CustomResourceDefinition{}
		require.NoError(t, yaml.Unmarshal(text, crd))
		require.NoError(t, cluster.Create(t.Context(), crd))
		require.Eventually(t, func() bool {
			_, err := cluster.RESTMapper().RESTMapping(schema.GroupKind{Group: crd.Spec.Group, Kind: crd.Spec.Names.Kind})
			return err == nil && cluster.Get(t.Context(), client.ObjectKeyFromObject(crd), crd) == nil &&
				apihelpers.IsCRDConditionTrue(crd, apiextensionsv1.Established)
		}, time.Minute, 50*time.Millisecond)
	}
}
