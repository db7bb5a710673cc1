package source

import (
	"maps"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/samber/lo"
)

func openFolder(t *testing.T, files map[string]string, prepare func(dir string)) (Folder, error) {
	dir := t.TempDir()
	for name, content := range files {
		lo.Must0(os.MkdirAll(filepath.Dir(filepath.Join(dir, "c", name)), 0o700))
		lo.Must0(os.WriteFile(filepath.Join(dir, "c", name), []byte(content), 0o600))
	}
	prepare(filepath.Join(dir, "c"))
	from := &Source{arg: dir, dirs: map[string]bool{}, files: map[string]bool{}}
	return File{snapshot: &Snapshot{source: from}, path: filepath.Join(dir, "workflow.yaml")}.OpenFolder("./c", ".ignore")
}

func TestAFolderTravelsByteForByte(t *testing.T) {
	want := map[string]string{
		".ignore": "*.bak\nprivate/\n", "plain": "a\n", "sub/windows": "\ufeffa\r\n", "binary": "\xff\x00", "empty": "",
		"plain.base64": "not encoded", "breaks": "a\u0085b\u2028",
	}
	files := map[string]string{"sub/old.bak": "", "private/key": "", ".git/config": "", "..data/plain": ""}
	maps.Copy(files, want)
	folder, err := openFolder(t, files, func(dir string) { lo.Must0(os.Symlink("nowhere", filepath.Join(dir, "lock.bak"))) })
	if err != nil || !maps.Equal(folder.Content, want) {
		t.Fatalf("got %q and %v", folder.Content, err)
	}
	texts := folder.Texts()
	texts["c2/beside"] = "of another folder"
	again, err := Stored("workflow.yaml", "", texts).OpenFolder("c", ".ignore")
	if err != nil || !maps.Equal(again.Content, want) || texts["c/plain"] != "a\n" {
		t.Errorf("got %q and %v from %q", again.Content, err, texts)
	}
}

func TestALinkInACircleEndsTheWalk(t *testing.T) {
	_, err := openFolder(t, map[string]string{"a": ""}, func(dir string) { lo.Must0(os.Symlink(".", filepath.Join(dir, "again"))) })
	if err == nil || !strings.Contains(err.Error(), "more than 30 levels") {
		t.Errorf("got %v", err)
	}
}
