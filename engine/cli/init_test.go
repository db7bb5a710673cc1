package cli_test

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"
	"gopkg.in/yaml.v3"
)

func TestInitPassesItsTestUntilTheWorkflowChanges(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.flowd(0, "init", "demo")
	d.shows(d.flowd(0, "test", "demo"), `\Aok    demo/workflow.txtar \(.*s\)\n\z`)

	d.write("demo/workflow.yaml", strings.Replace(d.read("demo/workflow.yaml"), "default: 50", "default: 20", 1))
	d.shows(d.flowd(1, "test", "demo", "--patience", "3s"),
		`^FAIL  demo/workflow.txtar`, `demo/workflow.txtar:4: ResourceQuota shop/blue-quota does not match`,
		`- +pods: "50"\n +\+ +pods: "20"$`, `^flowd: 1 of 1 failed$`)
}

func TestInitWithAnAPIPassesItsTestThroughCrashes(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.flowd(0, "init", "sites", "--api")
	d.shows(d.flowd(0, "validate", "sites", "--warnings-as-errors"), `is valid`)
	d.shows(d.flowd(0, "render", "sites", "--objects", "sites/samples"), `^  replicas: 2$`)
	d.shows(d.flowd(0, "test", "sites", "--crash", "--crash-sample", "1"), `\Aok    sites/workflow.txtar`)
}

func TestInitPointsEditorsAtASchemaThatItsWorkflowPasses(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	for folder, name := range map[string]string{"demo": "demo", "a/My_App v2/": "my-app-v2", "2024": "2024", "no": "no"} {
		d.flowd(0, "init", folder)
		text := d.read(folder + "/workflow.yaml")
		line := regexp.MustCompile(`^# yaml-language-server: \$schema=(\S+)\n`).FindStringSubmatch(text)
		if line == nil {
			t.Fatalf("no line points at the schema:\n%s", text)
		}
		if d.read(filepath.Join(folder, line[1])) != d.flowd(0, "schema") {
			t.Errorf("%s is not what flowd schema prints", line[1])
		}
		compiled, err := jsonschema.NewCompiler().Compile(d.path(filepath.Join(folder, line[1])))
		check(t, err)
		var document map[string]any
		check(t, yaml.Unmarshal([]byte(text), &document))
		check(t, compiled.Validate(document))
		if got := document["metadata"].(map[string]any)["name"]; got != name {
			t.Errorf("the workflow in %s is named %#v, want %q", folder, got, name)
		}
		d.flowd(0, "graph", folder)
	}
}

func TestInitOverwritesNothing(t *testing.T) {
	t.Parallel()
	d := newDesk(t)
	d.write("taken/workflow.txtar", "mine")
	d.write("file", "mine")
	d.shows(d.flowd(1, "init", "taken"), `^flowd: taken is not empty`)
	d.shows(d.flowd(1, "init", "file"), `^flowd: file: not a directory`)
	if entries, _ := os.ReadDir(d.path("taken")); len(entries) != 1 || d.read("taken/workflow.txtar")+d.read("file") != "minemine" {
		t.Errorf("the folder now holds %v", entries)
	}
	d.flowd(2, "init")
	d.flowd(2, "init", "")
	check(t, os.MkdirAll(d.path("cloned/.git"), 0o700))
	d.flowd(0, "init", "cloned")
}
