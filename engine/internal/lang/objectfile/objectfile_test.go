package objectfile

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/kinds"
)

func TestReadCRDsThroughALinkAndPastOtherFiles(t *testing.T) {
	folder, link := t.TempDir(), filepath.Join(t.TempDir(), "link")
	err := errors.Join(
		os.WriteFile(filepath.Join(folder, "template.yaml"), []byte("{{- if .Values.on }}\n: ["), 0o600),
		os.WriteFile(filepath.Join(folder, "mice.yml"), []byte(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: mice.example.com}
spec: {group: example.com, scope: Cluster, names: {kind: Mouse, plural: mice}}
`), 0o600),
		os.Symlink(folder, link),
	)
	crds, readErr := ReadCRDs([]string{link})
	if err := errors.Join(err, readErr); err != nil {
		t.Fatal(err)
	}
	if got, known := kinds.NewCatalog(crds).Find(schema.GroupKind{Group: "example.com", Kind: "Mouse"}); !known || got.Plural != "mice" || got.Namespaced {
		t.Errorf("got %+v, want cluster-scoped mice", got)
	}
}
