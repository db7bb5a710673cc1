package cli_test

import (
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func TestValidate(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	for name, text := range map[string]string{
		"good.yaml":   goodWorkflow,
		"step.yaml":   strings.Replace(goodWorkflow, "emit-event", "emit-evnt", 1),
		"odd.yaml":    strings.Replace(goodWorkflow, "Hello", `"${self.kind}"`, 1),
		"param.yaml":  goodWorkflow + "  params:\n    size: {type: integer}\n",
		"widget.yaml": strings.NewReplacer("v1, kind: Namespace", "example.com/v1, kind: Widget", "Hello", `"${{ self.spec.sise }}"`).Replace(goodWorkflow),
		"broken.yaml": "kind: CustomResourceDefinition\na: [\n",
		"crds.yaml": `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.example.com},
  spec: {group: example.com, names: {kind: Widget}, versions: [{name: v1, schema: {openAPIV3Schema:
    {type: object, properties: {spec: {type: object, properties: {size: {type: string}}}}}}}]}}`,
	} {
		write(t, filepath.Join(dir, name), text)
	}
	const (
		unknownStep = `step.yaml:8:13: unknown step "emit-evnt"
   8 |     - uses: emit-evnt
     |             ^^^^^^^^^ did you mean "emit-event"?
`
		unknownField = `widget.yaml:9:52: Widget spec has no field "sise"
   9 |       with: {reason: Seen, message: "${{ self.spec.sise }}"}
     |                                                    ^^^^ did you mean "size"?
`
		plainText = `odd.yaml:9:38: warning: ${self.kind} is plain text here
   9 |       with: {reason: Seen, message: "${self.kind}"}
     |                                      ^^^^^^^^^^^^ an expression is written ${{ … }}
`
		seeHelp = "\nSee 'flowd validate --help'.\n"
	)
	for _, test := range []struct {
		args           string
		code           int
		stdout, stderr string
	}{
		{"good.yaml", 0, "", "good is valid\n"},
		{"good.yaml param.yaml", 0, "", "2 workflows are valid\n"},
		{"widget.yaml", 0, "", "Only metadata was checked for example.com/v1 Widget; give --crds to check the rest.\ngood is valid\n"},
		{"odd.yaml", 0, plainText, "good is valid, with 1 warning\n"},
		{"odd.yaml --warnings-as-errors", 1, plainText, "flowd: there are warnings, and --warnings-as-errors is set\n"},
		{"widget.yaml missing.yaml step.yaml odd.yaml step.yaml --crds crds.yaml --crds good.yaml --crds nowhere", 1,
			"good.yaml: holds no CustomResourceDefinition\nmissing.yaml: no such file or directory\nnowhere: no such file or directory\n" +
				plainText + unknownStep + unknownField, "flowd: 5 errors, with 1 warning\n"},
		{"good.yaml --crds broken.yaml", 1, `broken.yaml:2:4: invalid YAML: did not find expected node content
   2 | a: [
     |    ^ a value or a closing bracket is missing
`, "flowd: 1 error\n"},
		{"param.yaml --param sise=1", 1, "--param sise: no workflow has this param; did you mean \"size\"?\n", "flowd: 1 error\n"},
		{"param.yaml --param size=big", 1, `param.yaml:11:5: --param size must be a whole number, not "big"
  11 |     size: {type: integer}
     |     ^^^^
`, "flowd: 1 error\n"},
		{"good.yaml -o json", 0, `{
  "valid": true,
  "workflows": [
    "good"
  ],
  "findings": [],
  "uncheckedKinds": []
}
`, ""},
		{"step.yaml -o json", 1, `{
  "valid": false,
  "workflows": [
    "good"
  ],
  "findings": [
    {
      "severity": "error",
      "file": "step.yaml",
      "line": 8,
      "column": 13,
      "endLine": 8,
      "endColumn": 22,
      "message": "unknown step \"emit-evnt\"",
      "hint": "did you mean \"emit-event\"?"
    }
  ],
  "uncheckedKinds": []
}
`, "flowd: 1 error\n"},
		{"", 2, "", "flowd: name a workflow: a file, a folder, or builtin:NAME" + seeHelp},
		{"good.yaml -o xml", 2, "", `flowd: --output must be text or json, not "xml"` + seeHelp},
	} {
		t.Run(test.args, func(t *testing.T) {
			p := start(t, dir, strings.Fields("validate "+test.args)...)
			if code, stdout, stderr := p.exitCode(), read(t, p.stdout), read(t, p.stderr); code != test.code || stdout != test.stdout || stderr != test.stderr {
				t.Errorf("got exit code %d and:\n%s%s\nwant %d and:\n%s%s", code, stdout, stderr, test.code, test.stdout, test.stderr)
			}
		})
	}
}

// BenchmarkValidate runs the installed binary from start to exit. The target is 200 ms.
func BenchmarkValidate(b *testing.B) {
	install(b)
	for name, args := range map[string]string{
		"sriov-network":           "builtin:sriov-network",
		"sriov-network-with-crds": "builtin:sriov-network --crds ../../testscripts/fixtures/sriov-network/crds",
	} {
		b.Run(name, func(b *testing.B) {
			var cpu time.Duration
			for b.Loop() {
				p := start(b, ".", strings.Fields("validate "+args)...)
				if code := p.exitCode(); code != 0 {
					b.Fatalf("exit code %d", code)
				}
				cpu += p.cmd.ProcessState.UserTime() + p.cmd.ProcessState.SystemTime()
			}
			b.ReportMetric(cpu.Seconds()*1000/float64(b.N), "cpu-ms/op")
		})
	}
}
