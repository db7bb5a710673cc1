package cli_test

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"flowd.dev/flowd/engine/internal/kube"
)

func (c *cluster) leaseVersions() map[string]string {
	list, err := c.client.List(c.t.Context(), kube.Leases, "default", metav1.ListOptions{})
	check(c.t, err)
	versions := map[string]string{}
	for _, lease := range list.Objects {
		versions[lease.Key.Name] = lease.Version
	}
	return versions
}

func TestOneLeaseIsRenewedForAnyNumberOfFiles(t *testing.T) {
	t.Parallel()
	const files = 20
	var all []string
	for i := range files {
		all = append(all, strings.Replace(signed, "name: signed", fmt.Sprint("name: signed", i), 1))
	}
	w := newWorkload(t, strings.Join(all, "---\n"))
	p := w.run("--param", "who=me", "--shards", "2")
	p.awaitLog(tookLease, 2*files)
	before, renewals := w.leaseVersions(), map[string]map[string]bool{}
	p.await(func() error {
		for name, version := range w.leaseVersions() {
			if version != before[name] {
				if renewals[name] == nil {
					renewals[name] = map[string]bool{}
				}
				if renewals[name][version] = true; len(renewals[name]) == 2 {
					return nil
				}
			}
		}
		return fmt.Errorf("no Lease has been renewed twice: %v", renewals)
	})
	if len(renewals) != 1 {
		t.Errorf("%d of %d Leases are renewed, want one", len(renewals), len(before))
	}
	if p.stop(); len(w.leaseVersions()) > 0 {
		t.Errorf("these outlive a clean stop: %v", w.leaseVersions())
	}
}

func TestStatusAndRestartAfterAKill(t *testing.T) {
	t.Parallel()
	w := newWorkload(t, signed)
	// Each process has a temporary folder of its own unless it is given one, as if it were on another machine.
	machine := []string{"TMPDIR=" + t.TempDir()}
	run := func() *process {
		return startWith(t, machine, w.dir, "run", "workflow.yaml", "--param", "who=me", "--kubeconfig", w.Kubeconfig())
	}
	says := func(env []string, pattern string) func() error {
		return func() error {
			status := startWith(t, env, w.dir, "status", "--kubeconfig", w.Kubeconfig())
			if code, out := status.exitCode(), read(t, status.stdout); code != 0 || !regexp.MustCompile(pattern).MatchString(out) {
				return fmt.Errorf("flowd status exits with %d, and does not match %s:\n%s%s", code, pattern, out, read(t, status.stderr))
			}
			return nil
		}
	}
	const stopped = `(?s)Ready=Unknown, NotRunning\n  no flowd runs this.*\(0 ready.*w0: unknown.*w1: unknown`
	check(t, w.addWidget(0))
	p := run()
	p.await(says(nil, `(?s)Ready=True, Running.*w0: ready`))

	check(t, p.cmd.Process.Kill())
	p.exitCode()
	check(t, w.addWidget(1))
	check(t, says(machine, stopped)())

	// The dead process's heartbeat is made to last an hour, so only the certainty of its death lets the next one work.
	for name := range w.leaseVersions() {
		check(t, w.apply(`{apiVersion: coordination.k8s.io/v1, kind: Lease, metadata: {namespace: default, name: `+name+`}, spec: {leaseDurationSeconds: 3600}}`))
	}
	await(t, w.Done(), says(nil, stopped))
	p = run()
	p.await(says(nil, `(?s)Ready=True, Running.*w0: ready.*w1: ready`))

	// One that is alive is not taken for dead.
	second := run()
	second.awaitLog(standingBy, 1)
	second.stop()
	if p.stop(); p.logged(`lost the Lease`) > 0 {
		t.Error("a second process on the machine took the Lease")
	}
	check(t, says(nil, stopped)())
}
