// Command flowd runs Kubernetes controllers that are written as YAML workflows.
package main

import (
	"flowd.dev/flowd/engine/cli"
	"flowd.dev/flowd/steps"
	"flowd.dev/flowd/workflows"
)

func main() {
	cli.Main(cli.Options{Steps: steps.Builtin(), Workflows: workflows.Builtin()})
}
