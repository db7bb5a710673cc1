package cli_test

import (
	"bufio"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"
	"time"

	"flowd.dev/flowd/internal/textdiff"
)

var rewriteTutorial = flag.Bool("tutorial", false, "rewrite the output that docs/tutorial.md shows")

var (
	tutorialBlock = regexp.MustCompile("(?ms)^```(console|diff)\n(.*?)^```$")
	// varying matches what differs between two runs: times, ages, ports and UIDs.
	varying = regexp.MustCompile(`\b\d+\.\d+ ?s\b|127\.0\.0\.1:\d+|uid: \S+| \d+s\b|since: .*`)
	// reportedLog matches flowd's log in a test's report, where a line may come before or after the next command.
	reportedLog = regexp.MustCompile(`(?m)^( +level=INFO .*\n)+\n?`)
)

// TestTutorial types the commands of each console block into one shell, and makes the edits of each diff block.
func TestTutorial(t *testing.T) {
	t.Parallel()
	const path = "../../docs/tutorial.md"
	d, page, commands := newDesk(t), read(t, path), 0
	shell := d.openShell()
	fresh := tutorialBlock.ReplaceAllStringFunc(page, func(block string) string {
		parts := tutorialBlock.FindStringSubmatch(block)
		if parts[1] == "diff" {
			d.edit(parts[2])
			return block
		}
		session := ""
		for line := range strings.Lines(parts[2]) {
			if command, isCommand := strings.CutPrefix(line, "$ "); isCommand {
				session += line + shell.run(command)
				commands++
			}
		}
		return "```console\n" + session + "```"
	})
	steady := func(text string) []byte {
		return []byte(varying.ReplaceAllString(reportedLog.ReplaceAllString(text, ""), "…"))
	}
	if *rewriteTutorial {
		write(t, path, fresh)
	} else if difference := textdiff.Unified(path, string(steady(page)), "actual", string(steady(fresh))); difference != "" || commands == 0 {
		t.Errorf("ran %d commands; if the change is meant, run go test ./engine/cli -run Tutorial -tutorial:\n%s", commands, difference)
	}
}

// edit applies a diff that has no line numbers.
func (d *desk) edit(change string) {
	name, hunks, _ := strings.Cut(strings.TrimPrefix(change, "--- "), "\n")
	text := d.read(name)
	for hunk := range strings.SplitSeq(hunks, "@@\n") {
		var before, after string
		for line := range strings.Lines(hunk) {
			if line[0] != '+' {
				before += line[1:]
			}
			if line[0] != '-' {
				after += line[1:]
			}
		}
		if strings.Count(text, before) != 1 {
			d.t.Fatalf("%s does not have this exactly once:\n%s", name, before)
		}
		text = strings.Replace(text, before, after, 1)
	}
	d.write(name, text)
}

// A typedShell is a bash that reads from a pipe. A shell that it starts reads the lines that follow.
type typedShell struct {
	t      testing.TB
	input  io.Writer
	output *os.File
	lines  *bufio.Scanner
}

func (d *desk) openShell() *typedShell {
	output, sink, err := os.Pipe()
	check(d.t, err)
	defer sink.Close()
	cmd := exec.Command("bash")
	cmd.Dir, cmd.Stdout, cmd.Stderr = d.dir, sink, sink
	cmd.Env = append(d.env, "PATH="+binDir+":/usr/bin:/bin")
	input, err := cmd.StdinPipe()
	check(d.t, err)
	check(d.t, cmd.Start())
	d.t.Cleanup(func() {
		// After a failure a shell inside may be left, and a job in it.
		fmt.Fprintln(input, "kill $(jobs -p)")
		input.Close()
		_ = cmd.Wait() // Its status is that of the last command.
		output.Close()
	})
	return &typedShell{d.t, input, output, bufio.NewScanner(output)}
}

// run returns what a command prints, on both streams.
func (s *typedShell) run(command string) (printed string) {
	const prompt = "<prompt>"
	fmt.Fprintf(s.input, "%secho '%s'\n", command, prompt)
	check(s.t, s.output.SetReadDeadline(time.Now().Add(patience)))
	for s.lines.Scan() {
		if s.lines.Text() == prompt {
			return printed
		}
		printed += strings.TrimRight(s.lines.Text(), " ") + "\n"
	}
	s.t.Fatalf("%sdoes not end (%v), having printed:\n%s", command, s.lines.Err(), printed)
	return ""
}
