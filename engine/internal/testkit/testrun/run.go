// Package testrun runs users' golden tests outside go test, and reports on them. The commands are in package script.
package testrun

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/testkit/crash"
	"flowd.dev/flowd/engine/internal/testkit/sandbox"
	"flowd.dev/flowd/engine/internal/testkit/script"
)

// Options say how to run scripts.
type Options struct {
	Flowd    script.Options
	Binaries sandbox.Binaries
	// Patience is how long an expectation waits for a match.
	Patience        time.Duration
	Update, Verbose bool
	// Crash is nil unless each script is to be crash-tested.
	Crash *crash.Check
	// Progress is told how a crash test is going.
	Progress io.Writer
}

// An Outcome is how a script ended.
type Outcome string

// These are the words of the report.
const (
	Passed  Outcome = "ok"
	Failed  Outcome = "FAIL"
	Skipped Outcome = "skip"
)

// A Result tells how one script went.
type Result struct {
	Path    string
	Outcome Outcome
	Took    time.Duration
	Log     string
	// Covered says what a crash test that passed has tried.
	Covered string
	// Updated names the files that were rewritten.
	Updated []string
}

type runner struct {
	Options
	pool    *sandbox.Pool
	updater *script.Updater
	// scratch holds the copy of the script that is running, and the folder bin.
	scratch string
}

// Run runs the scripts one by one, and reports each as it ends. If ctx ends, the one that is running is not reported.
func Run(ctx context.Context, paths []string, options Options, report func(Result)) (err error) {
	r := &runner{Options: options}
	if r.scratch, err = os.MkdirTemp("", "flowd-test-"); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(r.scratch)) }()
	if err := r.linkPrograms(); err != nil {
		return err
	}
	if options.Update {
		r.updater = script.NewUpdater()
	}
	r.pool = sandbox.NewPool(ctx, options.Binaries)
	defer r.pool.Close()
	for i, path := range paths {
		if i == len(paths)-1 && options.Crash == nil {
			r.pool.NoSpares()
		}
		result, began := Result{Path: path}, time.Now()
		if err := r.run(ctx, &result); err != nil {
			result.Outcome, result.Log = Failed, result.Log+"FAIL: "+err.Error()+"\n"
		}
		if ctx.Err() != nil {
			return errors.New("interrupted")
		}
		result.Took = time.Since(began)
		report(result)
	}
	return nil
}

func (r *runner) bin() string { return filepath.Join(r.scratch, "bin") }

// linkPrograms lets a script exec this flowd and the sandbox's kubectl.
func (r *runner) linkPrograms() error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	return errors.Join(r.Binaries.LinkKubectl(r.bin()), os.Symlink(self, filepath.Join(r.bin(), "flowd")))
}

func (r *runner) run(ctx context.Context, result *Result) error {
	file, err := openScript(result.Path, filepath.Join(r.scratch, "test.txtar"))
	if err != nil {
		return err
	}
	if r.updater != nil {
		r.updater.Save = file.stage
	}
	user := script.UserScript{Folder: file.folder, Patience: r.Patience, Updater: r.updater}
	params := user.Params(ctx, script.Params(r.Flowd, r.pool, r.bin()))
	if r.Crash != nil {
		return r.crashTest(ctx, params, result)
	}
	result.Outcome, result.Log = file.run(params, r.Verbose)
	if r.updater != nil && ctx.Err() == nil {
		result.Updated, err = file.save()
	}
	return err
}

// Find lists the named scripts, and the .txtar files in and under the named folders, whose paths match.
// It skips hidden files and folders. Finding none is an error.
func Find(paths []string, match *regexp.Regexp) ([]string, error) {
	var found []string
	for _, path := range paths {
		scripts, err := scriptsIn(path)
		if err != nil {
			return nil, err
		}
		found = lo.Union(found, scripts)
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
