// Package objectfile reads Kubernetes objects from files, as kubectl does.
package objectfile

import (
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/internal/bounded"
	"flowd.dev/flowd/internal/textfile"
)

// A Document is one document of a file, or one item of a List.
type Document struct {
	// text is JSON, which takes a fraction of the memory of maps.
	text string
	// Place is as in "net.yaml: document 2".
	Place string
}

// Of makes a document of an object that comes from elsewhere.
func Of(content map[string]any, place string) Document {
	text, _ := value.ToJSON(content) // Plain values always encode.
	return Document{text, place}
}

// Content decodes the document anew. It is nil if that holds a number or a nesting that no object can.
func (d Document) Content() map[string]any {
	parsed, _ := value.FromJSON(d.text)
	return value.Map(parsed)
}

// IsCRD reports whether the document is a CustomResourceDefinition, of any version.
func (d Document) IsCRD() bool {
	return gjson.Get(d.text, "kind").Str == "CustomResourceDefinition" &&
		strings.HasPrefix(gjson.Get(d.text, "apiVersion").Str, "apiextensions.k8s.io/")
}

// Read takes files, folders with all the YAML and JSON files under them, and "-" for stdin.
func Read(paths []string, stdin io.Reader) (documents []Document, err error) {
	for _, path := range paths {
		files, err := filesAt(path)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			var text string
			if file == "-" {
				file = "stdin"
				text, err = bounded.ReadText(file, stdin, bounded.ObjectBytes)
			} else {
				text, err = readText(file)
			}
			if err != nil {
				return nil, err
			}
			found, err := Parse(file, text)
			if err != nil {
				return nil, err
			}
			documents = append(documents, found...)
		}
	}
	return documents, nil
}

func readText(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	return bounded.ReadText(path, file, bounded.ObjectBytes)
}

func filesAt(path string) (files []string, err error) {
	if info, err := os.Stat(path); path == "-" || err != nil || !info.IsDir() {
		return []string{path}, nil //nolint:nilerr // Reading it gives the error.
	}
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return fmt.Errorf("%s: %w", path, err)
		case name != "." && strings.HasPrefix(entry.Name(), "."):
			if entry.IsDir() {
				return fs.SkipDir
			}
		case !entry.IsDir() && textfile.IsManifest(name):
			files = append(files, filepath.Join(path, name))
		}
		return nil
	})
	if err == nil && len(files) == 0 {
		err = fmt.Errorf("%s holds no .yaml, .yml or .json file", path)
	}
	return files, err
}

// ReadValue reads a file that holds one YAML or JSON value of any type.
func ReadValue(file string) (any, error) {
	data, err := bounded.ReadFile(file, bounded.TextBytes)
	if err != nil {
		return nil, err
	}
	whole := section{file: file, text: textfile.Decode(data)}
	if json.Valid([]byte(whole.text)) && bounded.CheckLength(whole.text) == nil {
		return value.FromJSON(whole.text) // YAML lacks some of JSON's escapes.
	}
	if _, err := whole.parse(); err != nil {
		return nil, err
	}
	parsed, err := value.FromYAML(whole.text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	return parsed, nil
}

// CheckIdentity refuses a document that names no object.
func (d Document) CheckIdentity() error {
	_, err := d.identified()
	return err
}

func (d Document) identified() (map[string]any, error) {
	content, err := value.FromJSON(d.text)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", d.Place, err)
	}
	for _, field := range []string{"apiVersion", "kind", "metadata.name", "metadata.namespace"} {
		found := value.At(content, strings.Split(field, ".")...)
		switch text, isText := found.(string); {
		case !isText && found != nil:
			return nil, fmt.Errorf("%s: %s is %s, and must be a string", d.Place, field, value.TypeName(found))
		case text == "" && field != "metadata.namespace":
			return nil, fmt.Errorf("%s has no %s", d.Place, field)
		}
	}
	return value.Map(content), nil
}

// Object is Content, but refuses a document that no server would take for an object.
func (d Document) Object() (map[string]any, error) {
	content, err := d.identified()
	if err != nil {
		return nil, err
	}
	for _, field := range []string{"labels", "annotations"} {
		found := value.At(content, "metadata", field)
		entries, isMap := found.(map[string]any)
		if !isMap && found != nil {
			return nil, fmt.Errorf("%s: metadata.%s is %s, and must be a map", d.Place, field, value.TypeName(found))
		}
		for _, name := range slices.Sorted(maps.Keys(entries)) {
			if _, isText := entries[name].(string); !isText && entries[name] != nil {
				return nil, fmt.Errorf("%s: metadata.%s.%s is %s, and must be a string: put it in quotes",
					d.Place, field, name, value.TypeName(entries[name]))
			}
		}
	}
	return content, nil
}

// ReadCRDs reads the CustomResourceDefinitions in files and folders, and skips other documents.
func ReadCRDs(paths []string) ([]map[string]any, error) {
	var crds []map[string]any
	for _, root := range paths {
		before, walked := len(crds), root
		if info, err := os.Stat(root); err == nil && info.IsDir() {
			// The final separator makes WalkDir follow a link to a folder.
			walked += string(filepath.Separator)
		}
		err := filepath.WalkDir(walked, func(path string, entry fs.DirEntry, err error) error {
			if err != nil || entry.IsDir() || path != root && !textfile.IsManifest(path) {
				return err
			}
			text, err := readText(path)
			// What lies beside CRDs need not be YAML, such as a chart's templates.
			if err != nil || !strings.Contains(text, "CustomResourceDefinition") {
				return err
			}
			documents, err := (&collector{file: path, lenient: true}).parse(text)
			for _, d := range documents {
				if d.IsCRD() {
					crds = append(crds, d.Content())
				}
			}
			return err
		})
		if err != nil {
			return nil, err
		}
		if len(crds) == before {
			return nil, fmt.Errorf("%s holds no CustomResourceDefinition", root)
		}
	}
	return crds, nil
}
