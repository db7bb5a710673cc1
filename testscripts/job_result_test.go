package testscripts

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/samber/lo"
	"gopkg.in/yaml.v3"

	"flowd.dev/flowd/internal/need"
)

// No Pod runs in the recipe's own test, so this runs its program.
func TestTheProgramOfJobResult(t *testing.T) {
	t.Parallel()
	need.Program(t, "python3")
	var workflow struct {
		Spec struct {
			Steps []struct{ With struct{ Command []string } }
		}
	}
	lo.Must0(yaml.Unmarshal(lo.Must(os.ReadFile("../workflows/examples/job-result/workflow.yaml")), &workflow))
	program := strings.Replace(lo.LastOrEmpty(workflow.Spec.Steps[0].With.Command), "/dev/termination-log", "/dev/stdout", 1)
	for input, want := range map[string]string{
		`"10.0.0.128/25\n2001:db8::/32\n10.0.0.0/25\r\n192.0.2.1\n"`: `["10.0.0.0/24", "192.0.2.1/32", "2001:db8::/32"]`,
		`""`:        `[]`,
		`"nowhere"`: "ValueError: 'nowhere' does not appear to be an IPv4 or IPv6 network",
	} {
		command := exec.CommandContext(t.Context(), "python3", "-c", program)
		command.Env = append(os.Environ(), "INPUT="+input)
		output, err := command.CombinedOutput()
		lastLine := lo.LastOrEmpty(strings.Split(strings.TrimSpace(string(output)), "\n"))
		if lastLine != want || (err != nil) != strings.HasPrefix(want, "ValueError") {
			t.Errorf("for %s it gave %q and %v, want %q", input, output, err, want)
		}
	}
}
