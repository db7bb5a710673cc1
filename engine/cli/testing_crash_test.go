package cli_test

import (
	"regexp"
	"testing"
)

// A JSON patch happens at least once, so one that appends can be doubled.
const appendingScript = `start appends.yaml
apply list.yaml
-- list.yaml --
{apiVersion: v1, kind: ServiceAccount, metadata: {name: list, labels: {list: "true"}}, imagePullSecrets: [{name: a}]}
-- appends.yaml --
apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata: {name: appends}
spec:
  triggers:
    - watch: {apiVersion: v1, kind: ServiceAccount, selector: list}
  steps:
    - id: append
      once: true
      uses: patch-object
      with:
        jsonPatch: [{op: add, path: /imagePullSecrets/-, value: {name: b}}]
`

func TestACrashFailureSaysHowToReplayIt(t *testing.T) {
	d := newDesk(t)
	d.write("my test.txtar", asWindowsSaves(appendingScript))
	out := d.flowd(1, "test", "--crash")
	const reason = `^ +\+ imagePullSecrets\[2\].name: b$`
	d.shows(out, `^my test.txtar: replay 1 of \d+`, `^FAIL  my test.txtar`, `FAIL: flowd was killed (before|after) .* at line 2`, reason)
	replay := regexp.MustCompile(`(?m)To replay it: flowd test '(my test.txtar)' (--crash-at) '([^']+)'$`).FindStringSubmatch(out)
	if replay == nil {
		t.Fatalf("there is no command with one kill in:\n%s", out)
	}
	d.shows(d.flowd(1, "test", replay[1], replay[2], replay[3]), reason)
}

func TestCrashFlagsThatMakeNoSense(t *testing.T) {
	d := newDesk(t)
	d.shows(d.flowd(2, "test", "--crash", "--update"), `cannot --update`)
	d.shows(d.flowd(2, "test", "--crash-sample", "0"), `must be at least 1`)
	d.shows(d.flowd(2, "test", "--crash-seed", "2"), `needs --crash`)
	d.shows(d.flowd(2, "test", "--crash-at", "3"), `such as "after apply ConfigMap shop/a at line 4"`)
	d.shows(d.flowd(2, "test", "--crash-at", "after a at line 1", "--crash-sample", "1"), `not both`)
}
