package source

import (
	"encoding/base64"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"helm.sh/helm/v4/pkg/ignore"

	"flowd.dev/flowd/internal/bounded"
)

const (
	// encodedSuffix ends the name of an entry of spec.files that holds a Folder's file in base64.
	encodedSuffix = ".base64"
	// maxEntries and maxDepth also end a walk that links lead in a circle.
	maxEntries, maxDepth = 10_000, 30
)

// A Folder is the files under a path, byte for byte. If the path is that of a file, it has one, with the empty name.
type Folder struct {
	Content map[string]string
	// Searched is how many other files finding them has passed over, at most.
	Searched int
	route    string
}

// OpenFolder reads the folder or file that this file mentions by a relative name. On disk it leaves out what the
// patterns in the folder's ignoreFile match.
func (f File) OpenFolder(name, ignoreFile string) (Folder, error) {
	if name == "" || path.IsAbs(name) || filepath.IsAbs(name) {
		return Folder{}, fmt.Errorf("%q must be a path relative to this file", name)
	}
	root := File{path: beside(f.path, name)}
	folder := Folder{Content: map[string]string{}, route: path.Join(path.Dir(f.route), name)}
	if f.stored == nil && f.inlined == nil {
		walk := folderWalk{source: f.snapshot.source, root: root.path, into: folder.Content, rules: ignore.Empty()}
		return folder, walk.read(ignoreFile)
	}
	texts := f.stored
	if texts == nil {
		texts = map[string]string{}
		for name, node := range f.inlined {
			texts[name] = node.Written()
		}
	}
	folder.Searched = len(texts)
	if err := folder.take(root.ID(), texts); err != nil || len(folder.Content) > 0 {
		return folder, err
	}
	return folder, fmt.Errorf("spec.files has no %q, and nothing under it", root.ID())
}

// take is the inverse of Texts.
func (f Folder) take(root string, texts map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		plain, encoded := strings.CutSuffix(name, encodedSuffix)
		inside, err := filepath.Rel(root, plain)
		if err != nil || !filepath.IsLocal(inside) {
			continue
		}
		content := texts[name]
		if encoded {
			decoded, err := base64.StdEncoding.DecodeString(content)
			if err != nil {
				return fmt.Errorf("%s: %w", name, err)
			}
			content = string(decoded)
		}
		if inside == "." {
			inside = ""
		}
		f.Content[filepath.ToSlash(inside)] = content
	}
	return nil
}

// Texts returns the files as spec.files holds them, by their paths from the workflow's folder.
func (f Folder) Texts() map[string]string {
	mayChange := func(r rune) bool { return r != '\n' && r != '\t' && !unicode.IsGraphic(r) }
	texts := map[string]string{}
	for name, content := range f.Content {
		name = path.Join(f.route, name)
		if !utf8.ValidString(content) || strings.ContainsFunc(content, mayChange) || strings.HasSuffix(name, encodedSuffix) {
			name, content = name+encodedSuffix, base64.StdEncoding.EncodeToString([]byte(content))
		}
		texts[name] = content
	}
	return texts
}

// A folderWalk reads a folder on disk or of a built-in workflow, and follows links.
type folderWalk struct {
	source         *Source
	root           string
	rules          *ignore.Rules
	into           map[string]string
	entries, bytes int
}

func (w *folderWalk) read(ignoreFile string) error {
	if patterns, err := w.source.readFile(w.pathOf(ignoreFile)); err == nil && ignoreFile != "" {
		if w.rules, err = ignore.Parse(strings.NewReader(string(patterns))); err != nil {
			return fmt.Errorf("%s: %w", w.pathOf(ignoreFile), err)
		}
	}
	if err := w.visit(""); err != nil || len(w.into) > 0 {
		return err
	}
	return fmt.Errorf("%s holds no file", w.root)
}

func (w *folderWalk) pathOf(name string) string { return strings.TrimSuffix(w.root+"/"+name, "/") }

func (w *folderWalk) visit(name string) error {
	at := w.pathOf(name)
	if w.entries++; w.entries > maxEntries || strings.Count(name, "/") > maxDepth {
		return fmt.Errorf("%s has more than %d files, or more than %d levels of folders", w.root, maxEntries, maxDepth)
	}
	info, err := w.source.stat(at)
	switch {
	case err != nil && name != "" && w.rules.Ignore(name, nothingThere{}):
		return nil // An editor's lock is a link that leads nowhere.
	case err != nil:
		return named(at, err)
	case name != "" && w.rules.Ignore(name, info):
		return nil
	case info.IsDir():
		return w.visitAll(name)
	case !info.Mode().IsRegular():
		return fmt.Errorf("%s is neither a file nor a folder", at)
	}
	data, err := w.source.readFile(at)
	if w.bytes += len(data); err == nil && w.bytes > bounded.TextBytes {
		return fmt.Errorf("%s holds more than %d MiB", w.root, bounded.TextBytes>>20)
	}
	w.into[name] = string(data)
	return err
}

func (w *folderWalk) visitAll(dir string) error {
	entries, err := w.source.readDir(w.pathOf(dir))
	for _, entry := range entries {
		// A mounted ConfigMap has each file once more, under a name that begins with two dots.
		if name := entry.Name(); err == nil && name != ".git" && !strings.HasPrefix(name, "..") {
			err = w.visit(path.Join(dir, name))
		}
	}
	return err
}

type nothingThere struct{ fs.FileInfo }

func (nothingThere) IsDir() bool { return false }

func (s *Source) stat(path string) (fs.FileInfo, error) {
	if s.builtin != nil {
		return fs.Stat(s.builtin, s.inBuiltin(path))
	}
	s.lookIn(filepath.Dir(path))
	return os.Stat(path)
}

func (s *Source) readDir(path string) ([]fs.DirEntry, error) {
	if s.builtin != nil {
		return fs.ReadDir(s.builtin, s.inBuiltin(path))
	}
	s.lookIn(path)
	entries, err := os.ReadDir(path)
	return entries, named(path, err)
}
