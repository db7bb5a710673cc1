//go:build unix

package sandbox

import "syscall"

// processGroup puts a child in the group of leader, or in a new one if leader is 0.
func processGroup(leader int) *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pgid: leader}
}
