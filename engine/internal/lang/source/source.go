// Package source finds the workflows that a WORKFLOW argument names, and the files that they mention.
// It does not compile them.
package source

import (
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/samber/lo"

	"flowd.dev/flowd/internal/bounded"
	"flowd.dev/flowd/internal/textfile"
	"flowd.dev/flowd/schema"
)

const builtinPrefix = "builtin:"

// A Source is a file, a folder or a built-in workflow. It is safe for concurrent use.
type Source struct {
	arg string
	// builtin is nil for a source on disk.
	builtin fs.FS

	mu          sync.Mutex
	dirs, files map[string]bool
}

// Open checks that arg names a file, a folder, or as builtin:NAME a folder of builtin, which may be nil.
func Open(arg string, builtin fs.FS) (*Source, error) {
	name, isBuiltin := strings.CutPrefix(arg, builtinPrefix)
	names := folders(builtin)
	switch {
	case isBuiltin && slices.Contains(names, name):
		return &Source{arg: arg, builtin: builtin}, nil
	case isBuiltin && len(names) == 0:
		return nil, fmt.Errorf("%s: this flowd has no built-in workflows", arg)
	case isBuiltin:
		return nil, fmt.Errorf("%s: no such built-in workflow; there are %s", arg, strings.Join(names, ", "))
	}
	if _, err := os.Stat(arg); err != nil {
		if slices.Contains(names, arg) {
			return nil, fmt.Errorf("%w; the built-in workflow is %s%s", named(arg, err), builtinPrefix, arg)
		}
		return nil, named(arg, err)
	}
	return &Source{arg: arg}, nil
}

// folders lists those at the top of builtin that hold a YAML or JSON file.
func folders(builtin fs.FS) (names []string) {
	if builtin == nil {
		return nil
	}
	files, _ := fs.Glob(builtin, "*/*") // The pattern is well formed.
	for _, file := range files {
		if folder, base, _ := strings.Cut(file, "/"); mayHoldWorkflows(base) {
			names = append(names, folder)
		}
	}
	return slices.Compact(names)
}

// String returns the argument as the user gave it.
func (s *Source) String() string { return s.arg }

// Dirs returns the directories on disk in which the last load read or looked for something. Some may not exist.
func (s *Source) Dirs() []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.dirs))
}

// Reads reports whether the last load read a file.
func (s *Source) Reads(path string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.files[absolute(path)]
}

func (s *Source) lookIn(dir string, files ...string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.dirs[filepath.Clean(dir)] = true
	for _, file := range files {
		s.files[absolute(file)] = true
	}
}

func absolute(path string) string {
	full, _ := filepath.Abs(path) // With no working directory, no relative path was read either.
	return full
}

// readFile takes a path as messages show it, which begins with the source's argument.
func (s *Source) readFile(path string) ([]byte, error) {
	if s.builtin != nil {
		data, err := fs.ReadFile(s.builtin, s.inBuiltin(path))
		return data, named(path, err)
	}
	s.lookIn(filepath.Dir(path), path)
	if _, err := os.Readlink(path); err == nil {
		if target, err := filepath.EvalSymlinks(path); err == nil {
			s.lookIn(filepath.Dir(target), target)
		}
	}
	data, err := bounded.ReadFile(path, bounded.TextBytes)
	return data, named(path, err)
}

// list returns the names in the source's folder. It reports false if the source is a file.
func (s *Source) list() (names []string, isFolder bool, err error) {
	var entries []fs.DirEntry
	if s.builtin != nil {
		entries, err = fs.ReadDir(s.builtin, s.inBuiltin(s.arg))
	} else if info, statErr := os.Stat(s.arg); statErr != nil || !info.IsDir() {
		return nil, false, nil
	} else {
		s.lookIn(s.arg)
		entries, err = os.ReadDir(s.arg)
	}
	for _, entry := range entries {
		if !entry.IsDir() && mayHoldWorkflows(entry.Name()) {
			names = append(names, entry.Name())
		}
	}
	return names, true, named(s.arg, err)
}

func mayHoldWorkflows(name string) bool {
	return !strings.HasPrefix(name, ".") && textfile.IsManifest(name)
}

func (s *Source) inBuiltin(path string) string {
	return filepath.ToSlash(filepath.Clean(strings.TrimPrefix(path, builtinPrefix)))
}

// named words a file system's error as `path: cause`.
func named(path string, err error) error {
	if located, ok := errors.AsType[*fs.PathError](err); ok {
		return fmt.Errorf("%s: %w", path, located.Err)
	}
	return err
}

// A Workflow is a document and what belongs to it.
type Workflow struct {
	*schema.Workflow
	CRDs []map[string]any
	// File is the one that holds the document.
	File File
}

// Builtins returns the argument, builtin:NAME, for each workflow in builtin, which may be nil.
func Builtins(builtin fs.FS) []string {
	return lo.Map(folders(builtin), func(name string, _ int) string { return builtinPrefix + name })
}
