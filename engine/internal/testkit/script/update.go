package script

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"flowd.dev/flowd/engine/internal/data/value"
)

// An Updater makes the files that expect reads fit the cluster. Scripts may share one, one after another.
type Updater struct {
	// Save keeps a file's new text. The path is relative if the file is one of the script's own.
	Save func(path, text string) error

	// used has the files that earlier commands have passed with. reading also has those of the present command.
	used, reading map[string]bool
}

// NewUpdater returns an Updater whose Save is still to be set.
func NewUpdater() *Updater { return &Updater{used: map[string]bool{}, reading: map[string]bool{}} }

type updaterKey struct{}

func (c files) updater() *Updater {
	u, _ := c.ts.Value(updaterKey{}).(*Updater)
	return u
}

// update rewrites the files of an expect that has patterns and has timed out, or says why it cannot.
func (c expectations) update(targets []target) error {
	var cancel context.CancelFunc
	c.ctx, cancel = context.WithTimeout(context.WithoutCancel(c.ctx), defaultPatience)
	defer cancel()
	if !c.inFiles(c.args) {
		if !c.isFile(c.args[2]) {
			return errors.New("only a pattern in a file can be")
		}
		return c.updateFile(c.path(c.args[2]), func(pattern any) (any, error) { return c.refitTo(targets[0], pattern) })
	}
	for _, arg := range c.args {
		for _, path := range c.objectFiles(arg) {
			if err := c.updateFile(path, c.refitObjects); err != nil {
				return err
			}
		}
	}
	return nil
}

func (c expectations) updateFile(path string, change func(document any) (any, error)) error {
	old := c.readFile(path)
	text, err := rewriteDocuments(old, change)
	if err != nil || text == old {
		return err
	}
	u := c.updater()
	if u.used[path] {
		return fmt.Errorf("an earlier command needs %s as it is; give this one a file of its own", filepath.Base(path))
	}
	name, err := filepath.Rel(c.ts.Getenv("WORK"), path)
	if err != nil || !filepath.IsLocal(name) {
		return u.Save(path, text)
	}
	if err := u.Save(name, text); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(text), 0o600)
}

// refitObjects takes a document that readObjects has accepted.
func (c expectations) refitObjects(document any) (any, error) {
	content, _ := document.(map[string]any)
	if content == nil {
		return document, nil
	}
	if value.String(content, "kind") != "List" {
		m, err := c.targetOf(content)
		if err != nil {
			return nil, err
		}
		return c.refitTo(m, content)
	}
	list := value.Copy(content)
	items := value.List(list, "items")
	for i, item := range items {
		var err error
		if items[i], err = c.refitObjects(item); err != nil {
			return nil, err
		}
	}
	return list, nil
}

func (c expectations) refitTo(m target, pattern any) (any, error) {
	live, err := c.live(m)
	if err != nil {
		return nil, err
	}
	return refit(pattern, live.Content()), nil
}
