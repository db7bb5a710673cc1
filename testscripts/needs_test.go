package testscripts

import (
	"github.com/rogpeppe/go-internal/testscript"

	"flowd.dev/flowd/internal/need"
)

type testKey struct{}

// addNeeds adds `needs PROGRAM...`.
func addNeeds(params *testscript.Params) {
	setUp := params.Setup
	params.Setup = func(env *testscript.Env) error {
		env.Values[testKey{}] = env.T()
		return setUp(env)
	}
	params.Cmds["needs"] = func(ts *testscript.TestScript, _ bool, programs []string) {
		for _, program := range programs {
			needProgram(ts, program)
		}
	}
}

// needProgram skips the rest of the script if the program is missing, except in CI.
func needProgram(ts *testscript.TestScript, program string) {
	need.Program(ts.Value(testKey{}).(testscript.T), program)
}
