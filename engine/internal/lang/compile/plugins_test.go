package compile_test

import (
	"context"
	"errors"

	"flowd.dev/flowd/engine/step"
)

// idle makes a struct a step.
type idle struct{}

func (idle) Run(context.Context, *step.Call) (any, error) { return nil, nil }

type echo struct {
	idle
	Value any `json:"value"`
}

type apply struct {
	idle
	Object  map[string]any   `json:"object" oneof:"what"`
	Objects []map[string]any `json:"objects" oneof:"what"`
	Keep    bool             `json:"keep"`
	Update  string           `json:"update" enum:"always,never,recreate"`
}

func (*echo) Needs(*step.Needs) {}

func (a *apply) Needs(n *step.Needs) { n.Apply(a.Object, step.ApplyOptions{Keep: a.Keep}) }

type remove struct {
	idle
	step.Target
	Oldest int  `json:"oldest"`
	Safe   bool `json:"safe"`
}

func (r *remove) Unrepeatable() string {
	if r.Oldest > 0 && !r.Safe {
		return "oldest"
	}
	return ""
}

type notify struct {
	idle
	Message string            `json:"message" required:"true" doc:"What to say."`
	Headers map[string]string `json:"headers"`
	TLS     *struct {
		CA       string `json:"ca" anyof:"how"`
		Insecure bool   `json:"insecure" anyof:"how"`
	} `json:"tls"`
}

type render struct {
	idle
	File step.File `json:"file" required:"true"`
}

type hold struct {
	idle
	Finalizer step.Finalizer `json:"finalizer" required:"true"`
}

type call struct {
	idle
	Connection step.Connection[server] `json:"connection"`
	Token      token                   `json:"token"`
}

type server struct {
	URL   string `json:"url" required:"true"`
	Token token  `json:"token"`
}

func (s server) Validate() error {
	if s.URL == "gopher:" {
		return errors.New("url is too old")
	}
	return nil
}

type token struct {
	Text   string `json:"text" oneof:"source" nonempty:"true" shorthand:"true"`
	Secret string `json:"secret" oneof:"source" written:"true"`
}

type fragile struct{ idle }

func (fragile) Validate() error { panic(errors.New("out of order")) }

func define[T any, P interface {
	*T
	step.Step
}](name string) step.Definition {
	return step.Definition{Name: name, New: func() step.Step { return P(new(T)) }}
}

var plugins = []step.Definition{
	define[echo]("echo"), define[apply]("apply"), define[remove]("remove"), define[notify]("notify"),
	define[render]("render"), define[hold]("hold"), define[call]("call"), define[fragile]("example.com/fragile"),
}
