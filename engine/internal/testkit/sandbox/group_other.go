//go:build !unix

package sandbox

import "syscall"

// processGroup lets the rest of flowd compile where the sandbox cannot run.
func processGroup(int) *syscall.SysProcAttr { return nil }
