package cli_test

import (
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

const goodWorkflow = `apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata: {name: good}
spec:
  triggers:
    - watch: {apiVersion: v1, kind: Namespace}
  steps:
    - uses: emit-event
      with: {reason: Seen, message: Hello}
`

func closedPort(t *testing.T) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	defer listener.Close()
	return "https://" + listener.Addr().String()
}

func TestMessagesAndExitCodes(t *testing.T) {
	t.Parallel()
	c, dir := newCluster(t), t.TempDir()
	website := httptest.NewServer(http.NotFoundHandler())
	defer website.Close()
	kubeconfig, config := read(t, c.Kubeconfig()), c.Config()
	for name, text := range map[string]string{
		"good.yaml":   goodWorkflow,
		"bad.yaml":    strings.NewReplacer("good", "bad", "emit-event", "emit-evnt").Replace(goodWorkflow),
		"sandbox":     kubeconfig,
		"closed":      strings.ReplaceAll(kubeconfig, config.Host, closedPort(t)),
		"website":     strings.ReplaceAll(kubeconfig, config.Host, website.URL),
		"wrong-token": strings.ReplaceAll(kubeconfig, config.BearerToken, "wrong"),
		"no-current":  regexp.MustCompile(`current-context:.*`).ReplaceAllString(kubeconfig, ""),
		"malformed":   "clusters: [\n",
		"empty":       "",
	} {
		write(t, filepath.Join(dir, name), text)
	}

	// Each pattern is the whole of stdout after a success, and else of stderr. A dot matches no newline.
	const seeHelp = `\nSee 'flowd.* --help'\.`
	tests := []struct {
		args   string
		code   int
		output string
	}{
		{"version", 0, `flowd \S+ go1\S+ \w+/\w+`},
		{"--help", 0, `(?s)Run Kubernetes controllers.*release.*run.*`},
		{"run --help", 0, `(?s).*--state-namespace NAME.*`},

		{"run good.yaml --kubeconfig closed", 1, `flowd: cannot reach the API server at https://127.0.0.1:\d+: .*connection refused`},
		{"release good --kubeconfig closed", 1, `flowd: cannot reach the API server at .*`},
		{"run good.yaml --kubeconfig website", 1, `flowd: http://127.0.0.1:\d+ does not answer like a Kubernetes API server: .*`},
		{"run good.yaml --kubeconfig wrong-token", 1, `flowd: the API server at \S+ does not accept the kubeconfig's credentials: Unauthorized`},
		{"run good.yaml --kubeconfig missing", 1, `flowd: bad kubeconfig: .*missing: no such file or directory`},
		{"run good.yaml --kubeconfig malformed", 1, `flowd: bad kubeconfig: .*"malformed": yaml: line 1: .*`},
		{"run good.yaml --kubeconfig empty", 1, `flowd: no cluster is configured in empty: give --kubeconfig.*`},
		{"run good.yaml --kubeconfig no-current", 1, `flowd: no-current has no current context: give --context, one of flowd-sandbox`},
		{"run good.yaml", 1, `flowd: no cluster is configured in \S+/.kube/config: give --kubeconfig.*`},
		{"run good.yaml --kubeconfig sandbox --context other", 1, `flowd: bad kubeconfig: context "other" does not exist`},

		{"run good.yaml bad.yaml --kubeconfig sandbox", 1, `(?s)bad.yaml:8:13: unknown step "emit-evnt".*did you mean "emit-event"\?`},
		{"run bad.yaml --kubeconfig missing", 1, `(?s)bad.yaml:8:13: .*`},
		{"run bad.yaml other.yaml --kubeconfig sandbox", 1, `flowd: other.yaml: no such file or directory`},
		{"run good.yaml ./good.yaml --kubeconfig sandbox", 1, `flowd: ./good.yaml: workflow default/good is also in good.yaml`},
		{"run builtin:nothing --kubeconfig sandbox", 1, `flowd: builtin:nothing: no such built-in workflow; there are .*`},
		{"run good.yaml --kubeconfig sandbox --param size=1", 1, `flowd: .*size.*`},
		{"release nothing --kubeconfig sandbox", 1, `flowd: no file is called nothing, and no workflow default/nothing has state in namespace default`},

		{"rnu", 2, `(?s)flowd: unknown command "rnu".*run.*` + seeHelp},
		{"release", 2, `flowd: name a workflow.*` + seeHelp},
		{"run good.yaml --nothing", 2, `flowd: unknown flag: --nothing` + seeHelp},
		{"run good.yaml --param size", 2, `flowd: .*--param.*` + seeHelp},
		{"run good.yaml --kubeconfig sandbox --state-namespace Not_Valid", 2, `flowd: "Not_Valid" is not a valid namespace` + seeHelp},
		{"run --shards 0", 2, `flowd: --shards must be from 1 to 32` + seeHelp},
		{"run --shards 2 --leader-elect=false", 2, `flowd: --shards needs --leader-elect.*` + seeHelp},
		{"run --param size=1", 2, `flowd: --param needs a workflow's file.*` + seeHelp},
		{"run good.yaml --allow-host example.com", 2, `flowd: --allow-host and --allow-hosts-file are for Workflow resources.*` + seeHelp},
		{"run --log-format xml", 2, `flowd: --log-format must be text or json, not "xml"` + seeHelp},
		{"run --allow-host https://example.com", 2, `flowd: .*"https://example.com" is not a host: .*` + seeHelp},
		{"run --allow-hosts-file missing", 1, `flowd: open missing: no such file or directory`},
		{"run --kubeconfig sandbox --listen nowhere", 1, `flowd: --listen: .*missing port.*`},
		{"status nothing --kubeconfig sandbox", 1, `flowd: workflow default/nothing has no state in namespace default, .*`},
		{"version now", 2, `flowd: .*"now".*` + seeHelp},
	}
	for _, test := range tests {
		t.Run(test.args, func(t *testing.T) {
			p := start(t, dir, strings.Fields(test.args)...)
			if code := p.exitCode(); code != test.code {
				t.Errorf("exit code %d, want %d", code, test.code)
			}
			output, other := read(t, p.stderr), read(t, p.stdout)
			if test.code == 0 {
				output, other = other, output
			}
			if !regexp.MustCompile(`^(?:` + test.output + `)\n$`).MatchString(output) {
				t.Errorf("printed %q, want %s", output, test.output)
			}
			if other != "" {
				t.Errorf("printed %q on the wrong stream", other)
			}
		})
	}
	if requests := c.requests(); len(requests) == 0 || slices.ContainsFunc(requests, request.writes) {
		t.Errorf("want some reads and no write, got %v", tally(requests))
	}
}
