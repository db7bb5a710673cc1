package cli_test

import (
	"encoding/xml"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestTestNeedsAScript(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.write(".git/hidden.txtar", "stop\n")
	d.write("notes.txt", "stop\n")
	d.shows(d.flowd(1, "test"), `^flowd: there is no .txtar script in \.;`)
	d.shows(d.flowd(1, "test", "missing"), `^flowd: missing: no such file or directory$`)
	d.shows(d.flowd(1, "test", "notes.txt"), `^flowd: notes.txt is no script`)
	d.write("a/b/deep.txtar", "stop\n")
	d.shows(d.flowd(1, "test", ".", "a", "--run", "other"), `^flowd: no script's path matches other, of the 1 found$`)
	d.shows(d.flowd(2, "test", "--run", "("), `^flowd: --run: .*missing closing`)
	d.shows(d.flowd(2, "test", "--junit", "a/b/deep.txtar"), `would overwrite the script`)
}

// asWindowsSaves gives a text a byte order mark and CRLF.
func asWindowsSaves(text string) string { return "\ufeff" + strings.ReplaceAll(text, "\n", "\r\n") }

const formsScript = `# The folder beside the script holds the workflow.
start .
apply beside.yaml beside.json anchors.yaml list.yaml
expect-list ResourceQuota a/a-quota b/b-quota c/c-quota d/c-quota e/e-quota
expect ResourceQuota a/a-quota pattern.yaml
exec kubectl get resourcequota --namespace a --output name
cmp stdout names.txt

# flowd can be run too.
exec flowd schema --crd
cp stdout crd.yaml
apply crd.yaml
expect CustomResourceDefinition workflows.flowd.dev
exec flowd validate $HERE

# A list of hosts is found beside the script too. It is only for Workflow resources.
shutdown
! start --allow-hosts-file hosts.txt
stderr 'hosts.txt:1: "https://example.com" is not a host'
! start . --allow-host example.com
stderr 'are for Workflow resources'

-- anchors.yaml --
---
---
# Only a comment.
---
apiVersion: v1
kind: List
items:
  - &c {apiVersion: v1, kind: Namespace, metadata: {name: c, labels: &labels {team: c}}}
  - {<<: *c, metadata: {name: d, labels: *labels}}
---
-- list.yaml --
{"apiVersion": "v1", "kind": "List", "items": [
	{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "e", "uid": "old", "resourceVersion": "7", "labels": {"team": "e"}}}]}
-- pattern.yaml --
spec: {hard: {pods: "50"}}
-- names.txt --
resourcequota/a-quota
`

func TestTestReportsEachScriptHoweverItWasSaved(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.flowd(0, "init", "demo")
	d.write("demo/workflow.yaml", asWindowsSaves(d.read("demo/workflow.yaml")))
	d.write("demo/beside.yaml", "\ufeff---\r---\r{apiVersion: v1, kind: Namespace, metadata: {name: a, labels: {team: a}}}\r")
	d.write("demo/beside.json", asWindowsSaves(`{"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": "b", "labels": {"team": "b"}}}`))
	d.write("demo/x-forms.txtar", asWindowsSaves(strings.Replace(formsScript, "pattern.yaml --", "pattern.yaml -- ", 1)))
	d.write("demo/hosts.txt", asWindowsSaves("https://example.com\n"))
	d.write("demo/x-empty.txtar", "# Nothing yet.\n-- a.yaml --\n")
	d.write("demo/x-twice.txtar", "stop\n-- a.yaml --\n-- ./a.yaml --\n")
	d.write("demo/x-typo.txtar", "# <&\x1b>\nexpct a.yaml\n")
	d.write("demo/x-unfinished.txtar", "skip 'not yet'\n")

	out := d.flowd(1, "test", "--run", "/x-", "--crash", "--crash-sample", "2", "-v", "--junit", "reports/junit.xml")
	d.shows(out, `^ok    demo/x-forms.txtar`, `x-forms.txtar \(.*\)\n +# The folder`, `> expect-list`, `killed (before|after) apply ResourceQuota`, `^skip  demo/x-unfinished.txtar`, `^flowd: 3 of 5 failed$`,
		`x-empty.txtar has no commands`, `x-twice.txtar holds ./a.yaml twice`, `demo/x-typo.txtar:2: unknown command "expct" \(did you mean "expect"\?\)`)

	var report struct {
		Suite struct {
			Tests    int `xml:"tests,attr"`
			Failures int `xml:"failures,attr"`
			Cases    []struct {
				Name    string `xml:"name,attr"`
				Failure string `xml:"failure"`
				Skipped string `xml:"skipped"`
			} `xml:"testcase"`
		} `xml:"testsuite"`
	}
	check(t, xml.Unmarshal([]byte(d.read("reports/junit.xml")), &report))
	suite := report.Suite
	if suite.Tests != 5 || suite.Failures != 3 || len(suite.Cases) != 5 || suite.Cases[1].Name != "x-forms.txtar" || suite.Cases[1].Failure != "" {
		t.Fatalf("the report is %+v", suite)
	}
	d.shows(suite.Cases[3].Failure, `^# <&.>`, `unknown command`)
	d.shows(suite.Cases[4].Skipped, `not yet`)
}

const staleScript = `start ../workflow.yaml
apply ../samples
expect own.yaml beside.yaml
expect own.yaml
expect ResourceQuota shop/blue-quota pattern.yaml
exec kubectl get resourcequota --namespace shop --output name
cmp stdout names.txt

# One file cannot fit both states.
restart
patch Namespace shop '{metadata: {labels: {team: red}}}'
expect ResourceQuota shop/red-quota pattern.yaml
-- own.yaml --
# The quota.
kind: ResourceQuota
apiVersion: v1
metadata: {name: blue-quota, namespace: shop}
spec: {hard: {pods: "1"}}
-- pattern.yaml --
metadata: {name: stale}
-- names.txt --
stale
`

func TestUpdateRewritesWhatIsExpected(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.flowd(0, "init", "demo")
	const beside = "apiVersion: v1\nkind: List\nitems:\n  - {apiVersion: v1, kind: Namespace, metadata: {name: shop, labels: {team: green}}}\n"
	d.write("demo/tests/beside.yaml", beside)
	d.write("demo/tests/stale.txtar", strings.ReplaceAll(staleScript, "\n", "\r\n"))

	d.shows(d.flowd(1, "test", "demo/tests", "--update", "--patience", "3s"),
		`stale.txtar:12: ResourceQuota shop/red-quota does not match`, `not updated: an earlier command needs pattern.yaml as it is`,
		`updated own.yaml\n +updated pattern.yaml\n +updated names.txt\n +updated beside.yaml$`)
	fresh := strings.NewReplacer(`"1"`, `"50"`, "name: stale", "name: blue-quota", "stale\n", "resourcequota/blue-quota\r\n", "\n", "\r\n")
	if got := d.read("demo/tests/stale.txtar"); got != fresh.Replace(staleScript) {
		t.Errorf("the script is now:\n%q", got)
	}
	if got := d.read("demo/tests/beside.yaml"); got != strings.Replace(beside, "green", "blue", 1) {
		t.Errorf("the file beside it is now:\n%s", got)
	}
}

// commandLines gives those of all processes.
func commandLines() (all string) {
	paths, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	for _, path := range paths {
		line, _ := os.ReadFile(path) // The process may have ended.
		all += string(line)
	}
	return all
}

func TestAnInterruptedTestLeavesNothing(t *testing.T) {
	t.Parallel()
	if runtime.GOOS != "linux" {
		t.Skip("needs /proc")
	}
	d := newDesk(t)
	// The background command keeps the folder of temporary files in its arguments, as the control plane does.
	d.write("long.txtar", "env PATIENCE=1h\nexec kubectl get pods --watch --kubeconfig $KUBECONFIG &\nmkdir $HERE/waiting\nexpect ConfigMap never\n")
	d.write("next.txtar", "stop\n")
	var out strings.Builder
	cmd := d.command("test")
	cmd.Stdout, cmd.Stderr = &out, &out
	check(t, cmd.Start())
	done := make(chan struct{})
	go func() {
		_ = cmd.Wait() // The exit code tells.
		close(done)
	}()
	t.Cleanup(func() { _ = cmd.Process.Kill() }) // It has usually ended.
	await(t, done, func() error {
		_, err := os.Stat(d.path("waiting"))
		return err
	})
	if !strings.Contains(commandLines(), d.temp) {
		t.Fatal("no process shows as the test's")
	}

	check(t, cmd.Process.Signal(syscall.SIGINT))
	select {
	case <-done:
	case <-time.After(patience):
		t.Fatal("flowd does not exit")
	}
	if cmd.ProcessState.ExitCode() != 1 || out.String() != "flowd: interrupted\n" {
		t.Errorf("%v: %s", cmd.ProcessState, &out)
	}
	if left, _ := os.ReadDir(d.temp); len(left) > 0 || strings.Contains(commandLines(), d.temp) {
		t.Errorf("it left the files %v, or a process", left)
	}
}

// BenchmarkOneScript times flowd test on a new workflow, from the command's start to its exit.
func BenchmarkOneScript(b *testing.B) {
	d := newDesk(b)
	d.flowd(0, "init", "demo")
	for b.Loop() {
		d.flowd(0, "test", "demo")
	}
	if each := b.Elapsed() / time.Duration(b.N); each > 15*time.Second {
		b.Errorf("it takes %v, and should take under 15s", each)
	}
}
