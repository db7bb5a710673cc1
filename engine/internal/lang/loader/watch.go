package loader

import (
	"context"
	"fmt"
	"log/slog"
	"path/filepath"
	"slices"
	"time"

	"github.com/fsnotify/fsnotify"

	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/source"
)

// quiet is how long files must be left alone before they are read. An editor saves in several steps, and half a
// workflow may be valid and apply fewer objects, so that the rest would be pruned.
const quiet = 500 * time.Millisecond

// Watch hands over the programs after each change to their files, until ctx ends. It logs each bad edit once.
func (l *Loader) Watch(ctx context.Context, log *slog.Logger, loaded func([]*program.Program)) error {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return fmt.Errorf("watch the workflow's files: %w", err)
	}
	defer watcher.Close()
	var reported string
	// The first reload covers a change between the caller's load and the start of the watch.
	settled := time.NewTimer(quiet)
	defer settled.Stop()
	due := true
	putOff := func() {
		settled.Reset(quiet)
		due = true
	}
	l.watchDirs(watcher)
	for {
		select {
		case <-ctx.Done():
			return nil
		case err := <-watcher.Errors:
			log.Warn("may have missed a change to a workflow's files", "error", err)
			putOff()
		case event := <-watcher.Events:
			// Editors and ConfigMaps update by replacing files, so any file that comes or goes causes a reload. Only
			// the workflows' own files delay one that is due, or a busy folder would delay it for ever.
			if l.reads(event.Name) || !due && event.Has(fsnotify.Create|fsnotify.Remove|fsnotify.Rename) {
				putOff()
			}
		case <-settled.C:
			due = false
			programs, err := l.Load()
			if err != nil && err.Error() != reported {
				for _, line := range Lines(err) {
					log.Error("bad edit; the last good version goes on", "error", line)
				}
			}
			reported = fmt.Sprint(err)
			loaded(programs)
			if l.watchDirs(watcher) {
				putOff()
			}
		}
	}
}

func (l *Loader) reads(path string) bool {
	return slices.ContainsFunc(l.sources, func(from *source.Source) bool { return from.Reads(path) })
}

// watchDirs watches folders, since saving often replaces a file, and reports whether any is new.
// For one that is missing it watches the nearest above.
func (l *Loader) watchDirs(watcher *fsnotify.Watcher) bool {
	before := len(watcher.WatchList())
	for _, from := range l.sources {
		for _, dir := range from.Dirs() {
			for watcher.Add(dir) != nil && filepath.Dir(dir) != dir {
				dir = filepath.Dir(dir)
			}
		}
	}
	return len(watcher.WatchList()) > before
}
