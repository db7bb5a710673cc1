//go:build linux

package node

import (
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"strings"
	"time"

	"github.com/rogpeppe/go-internal/testscript"
	"k8s.io/apimachinery/pkg/util/wait"
)

// commands are what the scripts have beside testscript's own:
//
//	await REGEXP PROGRAM ARG...   runs the program until it succeeds and prints a match
//	capture VARIABLE REGEXP       sets the variable to the first group of a match in the last output
//	tenant NAMESPACE              makes a restricted namespace, which the user editor and its account worker may edit
func commands(ctx context.Context) map[string]func(*testscript.TestScript, bool, []string) {
	return map[string]func(*testscript.TestScript, bool, []string){
		"await": func(ts *testscript.TestScript, negated bool, args []string) {
			if negated || len(args) < 2 {
				ts.Fatalf("usage: await REGEXP PROGRAM ARG...")
			}
			await(ctx, ts, pattern(ts, args[0]), args[1], args[2:])
		},
		"capture": func(ts *testscript.TestScript, negated bool, args []string) {
			if negated || len(args) != 2 {
				ts.Fatalf("usage: capture VARIABLE REGEXP")
			}
			match := pattern(ts, args[1]).FindStringSubmatch(ts.ReadFile("stdout"))
			if len(match) < 2 {
				ts.Fatalf("no match with a group for %s", args[1])
			}
			ts.Setenv(args[0], match[1])
		},
		"tenant": func(ts *testscript.TestScript, negated bool, args []string) {
			if negated || len(args) != 1 {
				ts.Fatalf("usage: tenant NAMESPACE")
			}
			for _, line := range []string{
				"create namespace NAME",
				"label namespace NAME pod-security.kubernetes.io/enforce=restricted",
				"create serviceaccount worker --namespace=NAME",
				"create rolebinding edit --namespace=NAME --clusterrole=edit --user=editor --serviceaccount=NAME:worker",
			} {
				ts.Check(ts.Exec("kubectl", strings.Fields(strings.ReplaceAll(line, "NAME", args[0]))...))
			}
		},
	}
}

// await does not use ts.Exec, which would log every try.
func await(ctx context.Context, ts *testscript.TestScript, wanted *regexp.Regexp, program string, args []string) {
	var stdout, stderr strings.Builder
	err := wait.PollUntilContextTimeout(ctx, time.Second, patience, true, func(ctx context.Context) (bool, error) {
		stdout.Reset()
		stderr.Reset()
		cmd := exec.CommandContext(ctx, program, args...)
		cmd.Dir, cmd.Stdout, cmd.Stderr = ts.MkAbs("."), &stdout, &stderr
		cmd.Env = []string{"KUBECONFIG=" + ts.Getenv("KUBECONFIG"), "HOME=" + ts.Getenv("HOME")}
		return cmd.Run() == nil && wanted.MatchString(stdout.String()), nil
	})
	fmt.Fprint(ts.Stdout(), stdout.String())
	fmt.Fprint(ts.Stderr(), stderr.String())
	if err != nil {
		ts.Fatalf("no match for %s: %v", wanted, err)
	}
}

func pattern(ts *testscript.TestScript, text string) *regexp.Regexp {
	compiled, err := regexp.Compile("(?m)" + text)
	ts.Check(err)
	return compiled
}
