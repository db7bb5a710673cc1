// Package scaffold makes the folder of a new workflow.
package scaffold

import (
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"flowd.dev/flowd/engine/internal/data/value"
)

//go:embed files
var embedded embed.FS

// SchemaFile is hidden, and in a folder of its own, so that neither flowd nor kubectl reads it as a manifest.
const SchemaFile = ".flowd/workflow.schema.json"

// A Sample is a workflow to start from.
type Sample string

const (
	// Watch acts on a kind that exists, and API has a kind of its own.
	Watch Sample = "watch"
	API   Sample = "api"
)

// Write fills a folder that is new or empty. The workflow is named after it.
func Write(folder string, sample Sample, jsonSchema []byte) error {
	full, err := filepath.Abs(folder)
	if err != nil {
		return err
	}
	entries, err := os.ReadDir(folder)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return fmt.Errorf("%s: %w", folder, errors.Unwrap(err))
	}
	for _, entry := range entries {
		if entry.Name() != ".git" {
			return fmt.Errorf("%s is not empty; choose another name", folder)
		}
	}
	// A name such as 2024 or no needs quotes.
	name, err := value.ToYAML(value.DNSName(strings.NewReplacer("_", "-", " ", "-").Replace(strings.ToLower(filepath.Base(full)))))
	if err != nil {
		return err
	}
	root := "files/" + string(sample)
	err = fs.WalkDir(embedded, root, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, _ := embedded.ReadFile(path) // It has just been listed.
		return create(filepath.Join(folder, strings.TrimPrefix(path, root)), strings.Replace(string(text), "NAME\n", name, 1))
	})
	if err != nil {
		return err
	}
	return create(filepath.Join(folder, SchemaFile), string(jsonSchema))
}

func create(path, text string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o666)
	if err != nil {
		return err
	}
	_, err = file.WriteString(text)
	return errors.Join(err, file.Close())
}
