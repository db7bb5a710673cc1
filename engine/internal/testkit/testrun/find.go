package testrun

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Find lists the named scripts, and the .txtar files in and under the named folders, whose paths match.
// It skips hidden files and folders. Finding none is an error.
func Find(paths []string, match *regexp.Regexp) ([]string, error) {
	var found []string
	for _, path := range paths {
		scripts, err := scriptsIn(path)
		if err != nil {
			return nil, err
		}
		for _, script := range scripts {
			if !slices.Contains(found, script) {
				found = append(found, script)
			}
		}
	}
	all := len(found)
	if found = slices.DeleteFunc(found, func(path string) bool { return !match.MatchString(path) }); len(found) == 0 {
		return nil, fmt.Errorf("no script's path matches %s, of the %d found", match, all)
	}
	return found, nil
}

func scriptsIn(root string) (scripts []string, err error) {
	info, err := os.Stat(root)
	switch {
	case err != nil:
		return nil, fmt.Errorf("%s: %w", root, errors.Unwrap(err))
	case !info.IsDir() && !isScript(root):
		return nil, fmt.Errorf("%s is no script: name a .txtar file, or its folder", root)
	case !info.IsDir():
		return []string{filepath.Clean(root)}, nil
	}
	// With a separator at the end, WalkDir follows a root that is a symbolic link.
	start := root + string(filepath.Separator)
	err = filepath.WalkDir(start, func(path string, entry fs.DirEntry, err error) error {
		hidden := path != start && strings.HasPrefix(entry.Name(), ".")
		switch {
		case hidden && entry.IsDir():
			return fs.SkipDir
		case err == nil && !hidden && !entry.IsDir() && isScript(path):
			scripts = append(scripts, path)
		}
		return err
	})
	if err == nil && scripts == nil {
		err = fmt.Errorf("there is no .txtar script in %s; flowd init makes a workflow that has one", root)
	}
	return scripts, err
}

func isScript(path string) bool { return strings.EqualFold(filepath.Ext(path), ".txtar") }
