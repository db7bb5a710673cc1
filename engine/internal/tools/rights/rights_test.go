package rights_test

import (
	"context"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/compile"
	"flowd.dev/flowd/engine/internal/tools/bundle"
	"flowd.dev/flowd/engine/internal/tools/rights"
	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/internal/textdiff"
	"flowd.dev/flowd/steps"
)

var update = flag.Bool("update", false, "rewrite the expected rights")

type silent struct{}

func (silent) Run(context.Context, *step.Call) (any, error) { return nil, nil }

type panics struct{ silent }

func (panics) Needs(*step.Needs) { panic("oops") }

// A tree's input contains itself.
type tree struct {
	silent
	Secret   string `json:"secret"`
	Children []tree `json:"children"`
	Next     *tree  `json:"next"`
}

func (t tree) Needs(n *step.Needs) {
	if t.Secret != "" {
		n.Read(step.Address{APIVersion: "v1", Kind: "Secret", Name: "tree-" + t.Secret})
	}
	for _, child := range t.Children {
		child.Needs(n)
	}
}

var definitions = append(steps.Builtin(),
	step.Definition{Name: "example.com/silent", New: func() step.Step { return &silent{} }},
	step.Definition{Name: "example.com/panics", New: func() step.Step { return &panics{} }},
	step.Definition{Name: "example.com/tree", New: func() step.Step { return &tree{} }},
)

// Each archive has w.yaml, the files that it uses, and last the rules and notes that it gives.
func TestGolden(t *testing.T) {
	paths, _ := filepath.Glob("testdata/*.txtar")
	if len(paths) == 0 {
		t.Fatal("found no archive")
	}
	for _, path := range paths {
		t.Run(filepath.Base(path), func(t *testing.T) {
			archive, err := txtar.ParseFile(path)
			if err != nil {
				t.Fatal(err)
			}
			folder := t.TempDir()
			if err := txtar.Write(archive, folder); err != nil {
				t.Fatal(err)
			}
			got := strings.ReplaceAll(describe(filepath.Join(folder, "w.yaml")), folder+string(filepath.Separator), "")
			want := &archive.Files[len(archive.Files)-1].Data
			if *update {
				*want = []byte(got)
				if err := os.WriteFile(path, txtar.Format(archive), 0o644); err != nil {
					t.Fatal(err)
				}
			}
			if difference := textdiff.Unified("want", string(*want), "got", got); difference != "" {
				t.Error(string(difference))
			}
		})
	}
}

func describe(workflow string) string {
	result, err := bundle.Roles(workflow, bundle.Options{Compile: compile.Options{Steps: definitions}, Rights: rights.Options{InstallsCRDs: true}})
	if err != nil {
		return err.Error() + "\n"
	}
	var out strings.Builder
	for _, role := range result.Objects {
		fmt.Fprintln(&out, strings.TrimSpace(value.String(role, "kind")+" "+value.String(role, "metadata", "namespace")))
		for _, rule := range role["rules"].([]any) {
			lists := slices.DeleteFunc([]string{"apiGroups", "resources", "resourceNames", "nonResourceURLs", "verbs"}, func(field string) bool {
				return rule.(map[string]any)[field] == nil
			})
			for _, field := range lists {
				fmt.Fprint(&out, " ", rule.(map[string]any)[field])
			}
			fmt.Fprintln(&out)
		}
	}
	for _, note := range result.Notes {
		fmt.Fprintln(&out, note)
	}
	return out.String()
}
