package testscripts

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

var (
	fencedBlock = regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```$")
	// shellLine leaves out a comment at the end.
	shellLine = regexp.MustCompile(`(?m)^(\S.*?)(?: +#.*)?$`)
	prompted  = regexp.MustCompile(`(?m)^\$ (.*)$`)
	// building commands are what runs the tests.
	building = regexp.MustCompile(`^(make|go) `)
	typing   = regexp.MustCompile(`(?m)^(?:! )?(?:type|pick) '([^']+)'`)
)

// addManual adds the commands by which manual/NAME.txtar follows the page NAME.md:
//
//	type BEGINNING [OLD NEW]...  runs the page's command that begins so, with those replacements
//	pick BEGINNING [OLD NEW]...  puts it in $COMMAND, to be run in the background
//	block FILE REGEXP [PAGE]     saves the first block that matches
func addManual(params *testscript.Params) {
	setUp := params.Setup
	params.Setup = func(env *testscript.Env) error {
		// A sandbox within the script finds its binaries by these.
		for _, name := range []string{"HOME", "XDG_CACHE_HOME", "FLOWD_SANDBOX_BIN"} {
			env.Setenv("OUTER_"+name, os.Getenv(name))
		}
		return setUp(env)
	}
	pick := func(ts *testscript.TestScript, _ bool, args []string) {
		page, err := manualPage(ts.Name())
		ts.Check(err)
		command := commandThatBegins(shownCommands(page), args[0])
		if command == "" {
			ts.Fatalf("the page shows no such command")
		}
		for pair := range slices.Chunk(args[1:], 2) {
			if !strings.Contains(command, pair[0]) {
				ts.Fatalf("%s has no %s to replace", command, pair[0])
			}
			command = strings.ReplaceAll(command, pair[0], pair[1])
		}
		ts.Setenv("COMMAND", command)
	}
	params.Cmds["pick"] = pick
	params.Cmds["type"] = func(ts *testscript.TestScript, negated bool, args []string) {
		pick(ts, false, args)
		if err := ts.Exec("bash", "-o", "pipefail", "-c", ts.Getenv("COMMAND")); (err != nil) != negated {
			ts.Fatalf("%s ended with the error %v", ts.Getenv("COMMAND"), err)
		}
	}
	params.Cmds["block"] = func(ts *testscript.TestScript, _ bool, args []string) {
		page, err := manualPage(append(args, ts.Name())[2])
		ts.Check(err)
		for _, block := range fencedBlock.FindAllStringSubmatch(page, -1) {
			if regexp.MustCompile(args[1]).MatchString(block[2]) {
				ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(block[2]), 0o600))
				return
			}
		}
		ts.Fatalf("the page has no such block")
	}
}

func manualPage(name string) (string, error) {
	path := filepath.Join("..", "docs", name+".md")
	if name == "README" {
		path = "../README.md"
	}
	text, err := os.ReadFile(path)
	return string(text), err
}

func shownCommands(page string) (commands []string) {
	for _, block := range fencedBlock.FindAllStringSubmatch(page, -1) {
		line := prompted
		if block[1] == "sh" {
			line = shellLine
		}
		for _, found := range line.FindAllStringSubmatch(strings.ReplaceAll(block[2], "\\\n", ""), -1) {
			commands = append(commands, found[1])
		}
	}
	return slices.DeleteFunc(commands, building.MatchString)
}

// commandThatBegins takes the shortest, so that a command which begins another can be named too.
func commandThatBegins(commands []string, beginning string) (found string) {
	for _, command := range commands {
		if strings.HasPrefix(command, beginning) && (found == "" || len(command) < len(found)) {
			found = command
		}
	}
	return found
}

func TestEveryCommandInTheManualIsRun(t *testing.T) {
	// TestTutorial, TestInstall and TestCookbookPage run these pages.
	elsewhere := []string{"tutorial", "install", "cookbook"}
	paths, _ := filepath.Glob("../docs/*.md")
	for _, path := range append(paths, "README.md") {
		name := strings.TrimSuffix(filepath.Base(path), ".md")
		page, err := manualPage(name)
		if err != nil {
			t.Fatal(err)
		}
		script, _ := os.ReadFile(filepath.Join("manual", name+".txtar")) // A page with no commands needs none.
		commands, typed := shownCommands(page), map[string]bool{}
		for _, found := range typing.FindAllStringSubmatch(string(script), -1) {
			typed[commandThatBegins(commands, found[1])] = true
		}
		for _, command := range commands {
			if !typed[command] && !slices.Contains(elsewhere, name) {
				t.Errorf("manual/%s.txtar does not run: %s", name, command)
			}
		}
	}
}
