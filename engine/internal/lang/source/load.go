package source

import (
	"bytes"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/internal/lazyregexp"
	"flowd.dev/flowd/schema"
)

// A Snapshot is one reading of a source.
type Snapshot struct {
	Workflows []Workflow

	source   *Source
	problems schema.Problems
	// unparsed holds, by clean path, the problems of the files in a folder that are not YAML.
	unparsed map[string]*schema.Problems
}

// Load reads the source afresh. It returns an error only for a problem that has no line: an unreadable file, or no
// workflow at all.
func (s *Source) Load() (*Snapshot, error) {
	s.mu.Lock()
	s.dirs, s.files = map[string]bool{}, map[string]bool{}
	s.mu.Unlock()

	snapshot := &Snapshot{source: s, unparsed: map[string]*schema.Problems{}}
	names, isFolder, err := s.list()
	switch {
	case err != nil:
	case isFolder:
		err = snapshot.readFolder(names)
	default:
		err = snapshot.readOne()
	}
	if err != nil {
		return nil, err
	}
	if len(snapshot.Workflows) == 0 && snapshot.Problems().Len() == 0 {
		return nil, fmt.Errorf("%s holds no workflow: a YAML or JSON document with apiVersion %s and kind Workflow",
			s.arg, schema.APIVersion)
	}
	return snapshot, nil
}

// Problems returns the problems of the documents. Call it after compiling: a file that a step reads as text, such as a
// template, need not be YAML whatever its name.
func (s *Snapshot) Problems() *schema.Problems {
	all := &schema.Problems{}
	all.Include(&s.problems)
	for _, problems := range s.unparsed {
		all.Include(problems)
	}
	return all
}

func (s *Snapshot) readOne() error {
	data, err := s.source.readFile(s.source.arg)
	if err != nil {
		return err
	}
	if file := schema.Parse(s.source.arg, data, &s.problems); file != nil {
		s.add(s.source.arg, file)
	}
	return nil
}

func (s *Snapshot) readFolder(names []string) error {
	var shared []map[string]any
	for _, name := range names {
		path := strings.TrimSuffix(s.source.arg, "/") + "/" + name
		data, err := s.source.readFile(path)
		if err != nil {
			return err
		}
		problems := &schema.Problems{}
		switch file := schema.Parse(path, data, problems); {
		case file == nil:
			s.unparsed[filepath.Clean(path)] = problems
		case len(file.Workflows) > 0:
			s.problems.Include(problems)
			s.add(path, file)
		case file.Others == 0:
			s.problems.Include(problems)
			shared = append(shared, file.CRDs...)
		}
	}
	for i := range s.Workflows {
		s.Workflows[i].CRDs = slices.Concat(shared, s.Workflows[i].CRDs)
	}
	return nil
}

func (s *Snapshot) add(path string, file *schema.File) {
	for _, document := range file.Workflows {
		workflow := Workflow{Workflow: document, CRDs: file.CRDs, File: File{snapshot: s, path: path}}
		if files, given := document.Spec.Field("files"); given {
			workflow.File = File{snapshot: s, path: "workflow", inlined: inlinedFiles(files.Value, &s.problems)}
		}
		s.Workflows = append(s.Workflows, workflow)
	}
}

// Resource reads a Workflow resource. Its author is not trusted, so its only files are those in spec.files.
// It reports false if there is nothing to compile.
func Resource(object map[string]any, problems *schema.Problems) (Workflow, bool) {
	var text bytes.Buffer
	// Plain values always encode.
	_ = value.WriteJSON(&text, map[string]any{
		"apiVersion": object["apiVersion"], "kind": object["kind"], "spec": object["spec"],
		"metadata": map[string]any{
			"namespace": value.String(object, "metadata", "namespace"),
			"name":      value.String(object, "metadata", "name"),
		},
	}, " ")
	document := schema.ParseResource(asYAML(text.String()), problems)
	if document == nil {
		return Workflow{}, false
	}
	file := File{path: "workflow", inlined: map[string]*schema.Node{}}
	if files, given := document.Spec.Field("files"); given {
		file.inlined = inlinedFiles(files.Value, problems)
	}
	return Workflow{Workflow: document, File: file}, true
}

// bareOnlyInJSON are characters that YAML refuses, or takes for a line break.
var bareOnlyInJSON = lazyregexp.New(`[\x{7f}-\x{9f}\x{feff}\x{fffe}\x{ffff}]`)

// asYAML makes JSON read the same as YAML.
func asYAML(jsonText string) []byte {
	return []byte(bareOnlyInJSON.ReplaceAllStringFunc(jsonText, func(bare string) string { return fmt.Sprintf(`\u%04x`, []rune(bare)[0]) }))
}
