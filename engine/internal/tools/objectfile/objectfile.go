// Package objectfile reads Kubernetes objects from files, as kubectl does.
package objectfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/yaml"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/internal/bounded"
	"flowd.dev/flowd/internal/textfile"
	"flowd.dev/flowd/schema"
)

// A Document is one document of a file, or one item of a List.
type Document struct {
	Content map[string]any
	// Place is as in "net.yaml: document 2".
	Place string
}

// Read takes files, folders with all the YAML and JSON files under them, and "-" for stdin.
func Read(paths []string, stdin io.Reader) (documents []Document, err error) {
	for _, path := range paths {
		files, err := filesAt(path)
		if err != nil {
			return nil, err
		}
		for _, file := range files {
			var data []byte
			if file == "-" {
				file = "stdin"
				data, err = bounded.ReadAll(file, stdin, bounded.ObjectBytes)
			} else {
				data, err = bounded.ReadFile(file, bounded.ObjectBytes)
			}
			if err != nil {
				return nil, err
			}
			found, err := Parse(file, textfile.Decode(data))
			if err != nil {
				return nil, err
			}
			documents = append(documents, found...)
		}
	}
	return documents, nil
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

// Parse reads the text of a file, which errors call by that name.
func Parse(file, text string) (documents []Document, err error) {
	// Any other error is left to the decoder, whose message is better.
	if err := bounded.CheckAliases(text); errors.Is(err, bounded.ErrAliases) {
		return nil, fmt.Errorf("%s: %w", file, err)
	}
	const lookAhead = 4096
	decoder := yaml.NewYAMLOrJSONDecoder(strings.NewReader(strings.ReplaceAll(text, "\r", "\n")), lookAhead)
	for number := 1; ; number++ {
		var raw json.RawMessage
		var parsed any
		if err = decoder.Decode(&raw); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err == nil && len(raw) > 0 {
			parsed, err = value.FromJSON(string(raw))
		}
		place := fmt.Sprintf("%s: document %d", file, number)
		if err != nil {
			return nil, fmt.Errorf("%s: %s", place, strings.TrimPrefix(err.Error(), "error converting YAML to JSON: yaml: "))
		}
		if documents, err = unwrap(documents, parsed, place); err != nil {
			return nil, err
		}
	}
}

func unwrap(documents []Document, parsed any, place string) (_ []Document, err error) {
	content, isMap := parsed.(map[string]any)
	switch found, hasItems := content["items"]; {
	case parsed == nil:
	case !isMap:
		return nil, fmt.Errorf("%s is %s, and must be an object or a List", place, value.TypeName(parsed))
	case hasItems && strings.HasSuffix(value.String(content, "kind"), "List"):
		items, isList := found.([]any)
		if !isList && found != nil {
			return nil, fmt.Errorf("%s: items is %s, and must be a list", place, value.TypeName(found))
		}
		for i := 0; i < len(items) && err == nil; i++ {
			documents, err = unwrap(documents, items[i], fmt.Sprintf("%s, item %d", place, i+1))
		}
	default:
		documents = append(documents, Document{content, place})
	}
	return documents, err
}

// CheckIdentity refuses a document that names no object.
func (d Document) CheckIdentity() error {
	for _, field := range []string{"apiVersion", "kind", "metadata.name", "metadata.namespace"} {
		found := value.At(d.Content, strings.Split(field, ".")...)
		switch text, isText := found.(string); {
		case !isText && found != nil:
			return fmt.Errorf("%s: %s is %s, and must be a string", d.Place, field, value.TypeName(found))
		case text == "" && field != "metadata.namespace":
			return fmt.Errorf("%s has no %s", d.Place, field)
		}
	}
	return nil
}

// Check refuses a document that no server would take for an object.
func (d Document) Check() error {
	if err := d.CheckIdentity(); err != nil {
		return err
	}
	for _, field := range []string{"labels", "annotations"} {
		found := value.At(d.Content, "metadata", field)
		entries, isMap := found.(map[string]any)
		if !isMap && found != nil {
			return fmt.Errorf("%s: metadata.%s is %s, and must be a map", d.Place, field, value.TypeName(found))
		}
		for _, name := range slices.Sorted(maps.Keys(entries)) {
			if _, isText := entries[name].(string); !isText && entries[name] != nil {
				return fmt.Errorf("%s: metadata.%s.%s is %s, and must be a string: put it in quotes",
					d.Place, field, name, value.TypeName(entries[name]))
			}
		}
	}
	return nil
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
			data, err := bounded.ReadFile(path, bounded.ObjectBytes)
			// What lies beside CRDs need not be YAML, such as a chart's templates.
			if err != nil || !strings.Contains(textfile.Decode(data), "CustomResourceDefinition") {
				return err
			}
			problems := &schema.Problems{}
			file := schema.Parse(path, data, problems)
			if file == nil {
				return problems.Err()
			}
			crds = append(crds, file.CRDs...)
			return nil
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
