// Package need skips a test on a machine that lacks what the test needs. In CI it fails the test instead.
package need

import (
	"os"
	"os/exec"
)

// A Test is a Go test or a script.
type Test interface {
	Skip(...any)
	Fatal(...any)
}

// That ends the test unless the machine has what is named.
func That(t Test, have bool, what string) {
	switch {
	case have:
	case os.Getenv("FLOWD_CI") == "":
		t.Skip("needs " + what)
	default:
		t.Fatal("needs " + what)
	}
}

// Program returns the path of a program, and ends the test if there is none.
func Program(t Test, name string) string {
	path, err := exec.LookPath(name)
	That(t, err == nil, name+" on PATH")
	return path
}
