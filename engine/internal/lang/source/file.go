package source

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"unicode/utf8"

	"flowd.dev/flowd/internal/spelling"
	"flowd.dev/flowd/internal/textfile"
	"flowd.dev/flowd/schema"
)

// A File is one of a workflow's files: on disk, built in, or in spec.files.
type File struct {
	snapshot *Snapshot
	path     string
	data     []byte
	// inlined is spec.files by clean path, or nil if the workflow has none.
	inlined map[string]*schema.Node
	// stored is the text of each file by clean path, for steps that come from stored progress.
	stored map[string]string
	route  string
}

// Stored returns a file from stored progress, with the other files that it may open. Each is named by its Route.
func Stored(name, text string, others map[string]string) File {
	stored := map[string]string{}
	maps.Copy(stored, others)
	return File{path: name, route: name, data: asYAML(text), stored: stored}
}

// Content is like Text, but does not check that the file is UTF-8, and changes nothing in the snapshot.
func (f File) Content() string { return textfile.Decode(f.data) }

func inlinedFiles(files *schema.Node, problems *schema.Problems) map[string]*schema.Node {
	inlined := map[string]*schema.Node{}
	for _, entry := range files.Entries {
		name := path.Clean(entry.Key.Written())
		if _, taken := inlined[name]; taken {
			problems.Add(entry.Key.Span(), "spec.files has %s twice", name)
		}
		inlined[name] = entry.Value
	}
	return inlined
}

// Route is the file's path from the workflow's folder, as the mentions that led to it spell it out. It must not depend
// on that folder's name, so a route such as ../folder/a.yaml is not shortened.
func (f File) Route() string { return cmp.Or(f.route, path.Base(f.ID())) }

// Open reads the file that this one mentions by a relative name.
func (f File) Open(name string) (File, error) {
	if name == "" || path.IsAbs(name) || filepath.IsAbs(name) {
		return File{}, fmt.Errorf("%q must be a path relative to this file", name)
	}
	other := File{snapshot: f.snapshot, path: beside(f.path, name), inlined: f.inlined, stored: f.stored}
	other.route = path.Join(path.Dir(f.route), name)
	if f.stored != nil {
		text, ok := f.stored[other.ID()]
		if !ok {
			return File{}, fmt.Errorf("%s was not stored", other.ID())
		}
		other.data = []byte(text)
		return other, nil
	}
	if f.inlined == nil {
		var err error
		other.data, err = f.snapshot.source.readFile(other.path)
		return other, err
	}
	node := f.inlined[other.ID()]
	if node == nil {
		hint := spelling.Suggest(other.ID(), slices.Collect(maps.Keys(f.inlined)))
		return File{}, errors.New(strings.TrimSuffix(fmt.Sprintf("spec.files has no %q; %s", other.ID(), hint), "; "))
	}
	other.data = []byte(node.Written())
	return other, nil
}

// beside resolves a name against the folder of a file, and keeps the way in which the user began the path.
func beside(file, name string) string {
	for _, prefix := range []string{builtinPrefix, "./"} {
		if rest, ok := strings.CutPrefix(file, prefix); ok {
			return prefix + filepath.Join(filepath.Dir(rest), name)
		}
	}
	return filepath.Join(filepath.Dir(file), name)
}

// ID is the same for two mentions of one file.
func (f File) ID() string { return filepath.ToSlash(filepath.Clean(f.path)) }

// Text returns the file's content, with plain newlines and no byte order mark.
func (f File) Text() (string, error) {
	if f.inlined == nil && f.stored == nil {
		delete(f.snapshot.unparsed, filepath.Clean(f.path))
	}
	text := f.Content()
	if !utf8.ValidString(text) {
		return "", fmt.Errorf("%s is not valid UTF-8", f.path)
	}
	return text, nil
}

// Node returns the file's text as a string whose parts have places.
func (f File) Node() *schema.Node {
	if node := f.inlined[f.ID()]; node != nil {
		return node
	}
	return schema.NewText(f.path, f.Content())
}

// Parse reads the file as one of steps or functions. The result is nil if it is none, which has then been reported.
func (f File) Parse(problems *schema.Problems) *schema.StepFile {
	if f.inlined == nil {
		return schema.ParseStepFile(f.path, f.data, problems)
	}
	node := f.inlined[f.ID()]
	if _, isText := node.Text(); !isText {
		return nil
	}
	return node.ParseStepFile(problems)
}
