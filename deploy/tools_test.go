// Package deploy tests the Helm chart and the image, and generates what is derived in them.
package deploy

import (
	"bytes"
	"errors"
	"io"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubeyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"

	"flowd.dev/flowd/engine/cli"
	"flowd.dev/flowd/internal/need"
	"flowd.dev/flowd/steps"
	"flowd.dev/flowd/workflows"
)

var flowd = cli.Options{Steps: steps.Builtin(), Workflows: workflows.Builtin()}

const repository = "registry.example.com/flowd"

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"flowd": func() { cli.Main(flowd) }})
}

func needHelm(t *testing.T) {
	t.Helper()
	if testing.Short() {
		t.Skip("needs helm")
	}
	need.Program(t, "helm")
}

// offline runs a command that needs no cluster. Its error is what it printed.
func offline(stdin []byte, name string, args ...string) ([]byte, error) {
	var stderr strings.Builder
	cmd := exec.Command(name, args...)
	cmd.Env = append(os.Environ(), "KUBECONFIG="+os.DevNull, "GORACE=atexit_sleep_ms=0")
	cmd.Stdin, cmd.Stderr = bytes.NewReader(stdin), &stderr
	stdout, err := cmd.Output()
	if err != nil {
		return nil, errors.Join(err, errors.New(stderr.String()))
	}
	return stdout, nil
}

// template renders the chart with these values, which are YAML.
func template(namespace, values string, flags ...string) ([]byte, error) {
	args := []string{"template", "flowd", "chart", "--kube-version=1.34.0", "-n", namespace, "--set=image.repository=" + repository, "--values=-"}
	return offline([]byte(values), "helm", append(args, flags...)...)
}

// bundle takes a param that is not text as JSON.
func bundle(workflow, namespace string, params map[string]any) ([]unstructured.Unstructured, error) {
	args := []string{"bundle", "builtin:" + workflow, "-n", namespace}
	for name, value := range params {
		text, isText := value.(string)
		if !isText {
			text = string(lo.Must(yaml.Marshal(value)))
		}
		args = append(args, "--param", name+"="+text)
	}
	printed, err := offline(nil, "flowd", args...)
	return objectsIn(printed), err
}

func objectsIn(text []byte) (objects []unstructured.Unstructured) {
	for decoder := kubeyaml.NewYAMLToJSONDecoder(bytes.NewReader(text)); ; {
		var object map[string]any
		if err := decoder.Decode(&object); errors.Is(err, io.EOF) {
			return objects
		} else if lo.Must0(err); object != nil {
			objects = append(objects, unstructured.Unstructured{Object: object})
		}
	}
}

// as converts a value to another type by way of its text.
func as[T any](value any) (converted T) {
	lo.Must0(yaml.Unmarshal(lo.Must(yaml.Marshal(value)), &converted))
	return converted
}
