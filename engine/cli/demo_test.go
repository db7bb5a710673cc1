package cli_test

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func TestDemoRefusesToRunOutsideASandbox(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	// No case may get as far as kubectl, and this one reaches no server.
	write(t, dir+"/bin/kubectl", "#!/bin/sh\necho kubectl was run\nexit 1\n")
	check(t, os.Chmod(dir+"/bin/kubectl", 0o700))
	server := "    server: " + closedPort(t) + "\n"
	write(t, dir+"/own/config", server+"current-context: flowd-sandbox\n")
	write(t, dir+"/flowd-sandbox-1/switched", server+"current-context: production\n")
	write(t, dir+"/flowd-sandbox-1/config", server+"current-context: flowd-sandbox\n")

	for _, kubeconfig := range []string{"", dir + "/own/config", dir + "/flowd-sandbox-1/switched", dir + "/flowd-sandbox-1/gone", dir + "/own/config:" + dir + "/flowd-sandbox-1/config"} {
		cmd := exec.Command("sh", "../../demo/run.sh")
		cmd.Env = []string{"HOME=" + dir, "KUBECONFIG=" + kubeconfig, "PATH=" + filepath.Join(dir, "bin") + ":" + os.Getenv("PATH")}
		out, err := cmd.CombinedOutput()
		if err == nil || strings.TrimSpace(string(out)) != "The demo runs only inside a sandbox: use make demo." {
			t.Errorf("KUBECONFIG=%s: %v: %s", kubeconfig, err, out)
		}
	}
}
