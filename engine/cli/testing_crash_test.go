package cli_test

import (
	"regexp"
	"testing"
)

// A crash between this workflow's two writes makes it count twice.
const countingScript = `start counts.yaml
apply counter.yaml
-- counter.yaml --
{apiVersion: v1, kind: ConfigMap, metadata: {name: counter, labels: {counter: "true"}}, data: {count: "0"}}
-- counts.yaml --
apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata: {name: counts}
spec:
  triggers:
    - watch: {apiVersion: v1, kind: ConfigMap, selector: counter}
  steps:
    - if: ${{ self.data.counted == nil }}
      steps:
        - uses: patch-object
          with: {mergePatch: {data: {count: "${{ string(int(self.data.count) + 1) }}"}}}
        - uses: patch-object
          with: {mergePatch: {data: {counted: "true"}}}
`

func TestACrashFailureSaysHowToReplayIt(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.write("my test.txtar", asWindowsSaves(countingScript))
	out := d.flowd(1, "test", "--crash")
	const reason = `^ +\+ data.count: 2$`
	d.shows(out, `^my test.txtar: replay 1 of \d+`, `^FAIL  my test.txtar`, `FAIL: flowd was killed (before|after) .* at line 2`, reason)
	replay := regexp.MustCompile(`(?m)To replay it: flowd test '(my test.txtar)' (--crash-at) '([^']+)'$`).FindStringSubmatch(out)
	if replay == nil {
		t.Fatalf("there is no command with one kill in:\n%s", out)
	}
	d.shows(d.flowd(1, "test", replay[1], replay[2], replay[3]), reason)
}

func TestCrashFlagsThatMakeNoSense(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.shows(d.flowd(2, "test", "--crash", "--update"), `cannot --update`)
	d.shows(d.flowd(2, "test", "--crash-sample", "0"), `must be at least 1`)
	d.shows(d.flowd(2, "test", "--crash-seed", "2"), `needs --crash`)
	d.shows(d.flowd(2, "test", "--crash-at", "3"), `such as "after apply ConfigMap shop/a at line 4"`)
	d.shows(d.flowd(2, "test", "--crash-at", "after a at line 1", "--crash-sample", "1"), `not both`)
}
