package objectfile

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"flowd.dev/flowd/internal/bounded"
	"flowd.dev/flowd/internal/textfile"
	"flowd.dev/flowd/schema"
)

// ReadCRDs reads the CustomResourceDefinitions in files and folders, and passes over other documents.
func ReadCRDs(paths []string) ([]map[string]any, error) {
	var crds []map[string]any
	for _, root := range paths {
		before, walked := len(crds), root
		if info, err := os.Stat(root); err == nil && info.IsDir() {
			// The final separator makes WalkDir follow a link to a folder.
			walked += string(filepath.Separator)
		}
		err := filepath.WalkDir(walked, func(path string, entry fs.DirEntry, err error) error {
			isManifest := textfile.IsManifest(path)
			if err != nil || entry.IsDir() || path != root && !isManifest {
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
