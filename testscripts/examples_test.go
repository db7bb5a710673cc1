package testscripts

import (
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
)

// exampleScripts are the golden tests of the cookbook.
func exampleScripts(t *testing.T) (scripts []string) {
	folders, err := os.ReadDir("../workflows/examples")
	if err != nil || len(folders) == 0 {
		t.Fatalf("found no example: %v", err)
	}
	for _, folder := range folders {
		scripts = append(scripts, filepath.Join("../workflows/examples", folder.Name(), "workflow.txtar"))
	}
	return scripts
}

// beside lets a script use the files in its folder, as under flowd test.
func beside(t *testing.T, params testscript.Params, script string) testscript.Params {
	setUp, folder := params.Setup, absolute(t, filepath.Dir(script))
	params.Files = []string{script}
	params.Setup = func(env *testscript.Env) error {
		env.Setenv("HERE", folder)
		return setUp(env)
	}
	return params
}

func TestExamples(t *testing.T) {
	params := newParams(t, absolute(t, "fixtures"))
	for _, script := range exampleScripts(t) {
		t.Run(filepath.Base(filepath.Dir(script)), func(t *testing.T) {
			t.Parallel()
			mustSucceed(t, "validate", "--warnings-as-errors", filepath.Dir(script))
			testscript.Run(t, beside(t, params, script))
		})
	}
}

func TestCookbookPage(t *testing.T) {
	skipIfShort(t) // The page shows flowd test.
	t.Parallel()
	page, err := os.ReadFile("../docs/cookbook.md")
	if err != nil {
		t.Fatal(err)
	}
	for _, script := range exampleScripts(t) {
		if link := "(" + filepath.Dir(script) + "/workflow.yaml)"; !strings.Contains(string(page), link) {
			t.Errorf("the page lacks the link %s", link)
		}
	}
	commands := regexp.MustCompile(`(?m)^flowd (\w+) (workflows/.*)$`).FindAllStringSubmatch(string(page), -1)
	if commands == nil {
		t.Fatal("the page shows no command")
	}
	for _, command := range commands {
		mustSucceed(t, strings.Fields(command[1]+" ../"+command[2])...)
	}
}

func mustSucceed(t *testing.T, args ...string) {
	// TestMain has put this binary on the path as flowd.
	if output, err := exec.Command("flowd", args...).CombinedOutput(); err != nil {
		t.Errorf("flowd %s: %v\n%s", strings.Join(args, " "), err, output)
	}
}
