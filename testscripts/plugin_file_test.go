package testscripts

import (
	"context"
	"errors"
	"io/fs"
	"os"

	"flowd.dev/flowd/engine/step"
)

// fileStep owns a thing that is not reached by HTTP. docs/plugins.md shows it.
var fileStep = step.Definition{
	Name:     "example.com/file",
	Doc:      "Keeps a file on flowd's own machine.",
	New:      func() step.Step { return &keepFile{} },
	NewThing: func() step.Thing { return &file{} },
}

type keepFile struct {
	Path string `json:"path" required:"true" doc:"Where the file is."`
	Text string `json:"text" doc:"What it holds."`
}

func (s keepFile) Run(ctx context.Context, call *step.Call) (any, error) {
	_, err := call.Own(ctx, file{s.Path}, step.OwnOptions{Desired: map[string]any{"text": s.Text}})
	return nil, err
}

func (keepFile) Needs(needs *step.Needs) { needs.Own(step.OwnOptions{}) }
func (keepFile) Shape() step.Shape       { return step.Shape{Owns: []string{"path"}} }

// A file is both the Thing and its Service, since it needs no credentials.
type file struct{ Path string }

func (f file) Identity() step.Identity                                   { return step.Identity{Kind: "File", Name: f.Path} }
func (f file) Connect(context.Context, *step.Call) (step.Service, error) { return f, nil }

func (f file) Find(context.Context, string) (*step.Found, error) {
	text, err := os.ReadFile(f.Path)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return &step.Found{Value: map[string]any{"text": string(text)}}, err
}

func (f file) Create(ctx context.Context, desired any, _ string) (step.Receipt, error) {
	return f.Update(ctx, "", desired)
}

func (f file) Update(_ context.Context, _ string, desired any) (step.Receipt, error) {
	text, _ := step.Field(desired, "text")
	return step.Receipt{}, os.WriteFile(f.Path, []byte(text.(string)), 0o600)
}

func (f file) Delete(context.Context, string) (step.Receipt, error) {
	if err := os.Remove(f.Path); !errors.Is(err, fs.ErrNotExist) {
		return step.Receipt{}, err
	}
	return step.Receipt{}, nil
}
