package testrun

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestNamelessMarkerIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a.txtar")
	if err := os.WriteFile(path, []byte("stop\r\n-- --\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if _, err := openScript(path, path+".working"); err == nil || !strings.Contains(err.Error(), "names no file") {
		t.Errorf("got %v", err)
	}
}
