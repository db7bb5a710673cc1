package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"k8s.io/apimachinery/pkg/util/wait"
)

const mebibyte = 1 << 20

// A process is measured through /proc, as the peak in a child's rusage starts from its parent's.
type process struct{ *exec.Cmd }

func command(name string, args ...string) process {
	cmd := exec.Command(name, args...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Pdeathsig: syscall.SIGTERM}
	return process{cmd}
}

// launch sends the log to a file, as a container's runtime would.
func (c *cluster) launch(name string, args ...string) process {
	p := command(name, args...)
	output := must(os.Create(c.path("controller.log")))
	defer output.Close()
	p.Stderr, p.Env = output, append(os.Environ(), "KUBECONFIG="+c.kubeconfig)
	check(p.Start())
	return p
}

func (p process) stop() {
	check(p.Process.Signal(syscall.SIGTERM))
	check(p.Wait())
}

func (p process) cpuSeconds() float64 {
	stat := must(must(procfs.NewProc(p.Process.Pid)).Stat())
	if stat.State == "Z" {
		check(fmt.Errorf("%s has died", p.Path))
	}
	return stat.CPUTime()
}

func (p process) status() procfs.ProcStatus {
	return must(must(procfs.NewProc(p.Process.Pid)).NewStatus())
}

func (p process) peakMiB() float64 { return float64(p.status().VmHWM) / mebibyte }

// settle returns after two seconds in which the process has used next to no CPU.
func (p process) settle(ctx context.Context) {
	before := -1.0
	check(wait.PollUntilContextCancel(ctx, 2*time.Second, true, func(context.Context) (bool, error) {
		used := p.cpuSeconds()
		quiet := used-before < 0.015
		before = used
		return quiet, nil
	}))
}
