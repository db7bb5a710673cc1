package cli_test

import (
	"regexp"
	"strings"
	"testing"

	"flowd.dev/flowd/steps"
)

// completions returns what the shell is offered for the last word, with no descriptions, and cobra's directive.
func (d *desk) completions(words ...string) (offered []string, directive string) {
	for line := range strings.Lines(d.flowd(0, append([]string{"__completeNoDesc"}, words...)...)) {
		if line = strings.TrimSpace(line); strings.HasPrefix(line, ":") {
			return offered, line
		}
		offered = append(offered, line)
	}
	return offered, ""
}

func TestEveryCommandsHelpHasAnExample(t *testing.T) {
	t.Parallel()
	d, seen := newDesk(t), 0
	subcommands := regexp.MustCompile(`(?s)Available Commands:\n(.*?)\n\n`)
	var visit func(path ...string)
	visit = func(path ...string) {
		seen++
		help := d.flowd(0, append(path, "--help")...)
		d.shows(help, `^Examples:\n(.+\n|\n)*?.*flowd `+strings.Join(path, " "))
		// An example uses only flags that the command has.
		_, flags, _ := strings.Cut(help, "\nFlags:")
		own := regexp.MustCompile(`(?m)^  flowd ` + strings.Join(path, " ") + ` .*?( -- | \| |$)`)
		for _, flag := range regexp.MustCompile(` --?[a-z][a-z-]*`).FindAllString(strings.Join(own.FindAllString(help, -1), " "), -1) {
			d.shows(flags, flag+`\b`)
		}
		if list := subcommands.FindStringSubmatch(help); list != nil {
			for line := range strings.Lines(list[1]) {
				visit(append(path, strings.Fields(line)[0])...)
			}
		}
	}
	visit()
	if seen < 15 {
		t.Errorf("found only %d commands", seen)
	}
}

func TestShellCompletion(t *testing.T) {
	t.Parallel()
	const files, noFiles, byExtension, folders = ":0", ":4", ":8", ":16"
	d := newDesk(t)
	for _, test := range []struct{ line, want, directive string }{
		{"run builtin:s", "builtin:sriov-network", files},
		{"run a.yaml builtin:m", "builtin:min-cpu-freq", files},
		{"run b", "", files},
		{"graph builtin:c", "builtin:cnsbench", files},
		{"graph a.yaml ", "", noFiles},
		{"explain set-", "set-finalizer set-status", noFiles},
		{"test ", "txtar", byExtension},
		{"init ", "", folders},
		{"schema ", "", noFiles},
	} {
		offered, directive := d.completions(strings.Split(test.line, " ")...)
		if strings.Join(offered, " ") != test.want || directive != test.directive {
			t.Errorf("%q is completed with %v %s, want %s %s", test.line, offered, directive, test.want, test.directive)
		}
	}
	commands, _ := d.completions("")
	for _, command := range commands {
		if strings.Contains(d.flowd(0, command, "--help"), "-o, --output") {
			if offered, directive := d.completions(command, "-o", ""); len(offered) == 0 || directive != noFiles {
				t.Errorf("%s -o is completed with %v %s", command, offered, directive)
			}
		}
	}
	d.shows(d.flowd(0, "completion", "bash"), `__start_flowd`)
}

func TestExplain(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	index := d.flowd(0, "explain")
	for _, definition := range steps.Builtin() {
		d.shows(index, "^"+definition.Name+"\n    \\S")
		d.shows(d.flowd(0, "explain", definition.Name), `\A`+definition.Name+"\n", `^Inputs`)
	}
	d.shows(d.flowd(0, "explain", "apply-object"),
		`^  update \(always, never or recreate\)$`, `default is\s+always\.`, `^Give exactly one of object and objects\.$`, `^Output.*\n  The live object`)
	d.shows(d.flowd(0, "explain", "http-request"), `^  auth.oauth2.tokenURL \(string, required\)\n      Where to get the token\.$`)
	d.shows(d.flowd(0, "explain", "scripts"), `^expect-no-writes\n    Checks`)
	d.shows(d.flowd(0, "explain", "brake"), `^spec.brake$`, `^  percent \(integer\)$`)
	d.shows(d.flowd(0, "explain", "file"), `^functions$`, `^outputs$`)
	d.shows(d.flowd(0, "explain", "$let"), `^    Names values`)
	d.shows(d.flowd(1, "explain", "patch"), `did you mean "patch-object"`)
	d.shows(d.flowd(1, "explain", "aply-object"), `^flowd: unknown step "aply-object"; did you mean "apply-object"\?$`)
}
