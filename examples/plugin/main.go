// Command plugin is a flowd with one step more than the built-in ones.
package main

import (
	"flowd.dev/flowd/engine/cli"
	"flowd.dev/flowd/steps"
)

func main() { cli.Main(cli.Options{Steps: append(steps.Builtin(), requireKeyStep)}) }
