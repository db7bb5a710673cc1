package testscripts

import (
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"testing"
)

// TestUpstreamValidate holds each shipped workflow against the CRDs of its original project.
func TestUpstreamValidate(t *testing.T) {
	upstream := os.Getenv("FLOWD_UPSTREAM")
	if upstream == "" {
		t.Skip("needs the original projects' files; see make test-upstream")
	}
	shipped, err := fs.Glob(flowd.Workflows, "*/workflow.yaml")
	if err != nil || len(shipped) == 0 {
		t.Fatalf("found no shipped workflow: %v", err)
	}
	for _, file := range shipped {
		name := filepath.Dir(file)
		// TestMain has put this binary on the path as flowd.
		cmd := exec.Command("flowd", "validate", "--warnings-as-errors", "builtin:"+name, "--crds", filepath.Join(upstream, name, "crds"))
		if output, err := cmd.CombinedOutput(); err != nil {
			t.Errorf("%s: %v\n%s", name, err, output)
		}
	}
}
