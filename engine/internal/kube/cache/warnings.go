package cache

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Warnings are those that the server gave when a watch of a kind last opened, as that its version is deprecated.
func (c *Cache) Warnings(kind schema.GroupVersionKind) []string {
	if c.WarningChanges() == 0 {
		return nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.warnings[kind]
}

// WarningChanges counts how often the Warnings of any kind have changed.
func (c *Cache) WarningChanges() int64 { return c.warningChanges.Load() }

// noteWarnings tells the users of a working watch if its warnings have changed. Those of any other are about to be told
// that it has loaded.
func (w *watch) noteWarnings(warnings []string) {
	c := w.cache
	if !slices.Equal(c.warnings[w.kind], warnings) {
		c.warnings[w.kind] = warnings
		c.warningChanges.Add(1)
	}
	if !slices.Equal(w.warnings, warnings) && w.err == nil {
		for feed := range w.feeds {
			feed.handler.Health(nil)
		}
		w.wakeReaders()
	}
	w.warnings = warnings
}
