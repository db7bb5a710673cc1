package validate

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/value"
	"flowd.dev/flowd/schema"
)

// readCRDs returns those in a file, or anywhere under a folder. Other documents are passed over, so that an
// operator's whole manifest will do.
func readCRDs(path string, report *Report) (crds []map[string]any) {
	before := len(report.Findings)
	files, err := filesAt(path)
	if err != nil {
		report.addError(path, withoutPath(err))
	}
	for _, name := range files {
		data, err := os.ReadFile(name)
		if err != nil {
			report.addError(name, withoutPath(err))
			continue
		}
		// A folder may also hold templates, which are not YAML.
		if name != path && !strings.Contains(schema.Text(data), "CustomResourceDefinition") {
			continue
		}
		var problems schema.Problems
		file := schema.Parse(name, data, &problems)
		if file == nil {
			report.add(Error, problems.Sorted())
			continue
		}
		for _, crd := range file.CRDs {
			// Such a document without a spec is a patch of one, as kustomize takes.
			if value.String(crd, "apiVersion") == "apiextensions.k8s.io/v1" && value.String(crd, "spec", "names", "kind") != "" {
				crds = append(crds, crd)
			}
		}
	}
	if len(crds) == 0 && len(report.Findings) == before {
		report.addError(path, errors.New("holds no CustomResourceDefinition of apiextensions.k8s.io/v1"))
	}
	return crds
}

func filesAt(path string) (files []string, err error) {
	if info, err := os.Stat(path); err != nil {
		return nil, err
	} else if !info.IsDir() {
		return []string{path}, nil
	}
	err = fs.WalkDir(os.DirFS(path), ".", func(name string, entry fs.DirEntry, err error) error {
		switch hidden := name != "." && strings.HasPrefix(filepath.Base(name), "."); {
		case err != nil:
			return err
		case hidden && entry.IsDir():
			return fs.SkipDir
		case !hidden && !entry.IsDir() && slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(name))):
			files = append(files, filepath.Join(path, name))
		}
		return nil
	})
	return files, err
}

func withoutPath(err error) error {
	if located, ok := errors.AsType[*fs.PathError](err); ok {
		return located.Err
	}
	return err
}
