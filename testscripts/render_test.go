package testscripts

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"slices"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/yaml"
)

func TestRenderAgreesWithRun(t *testing.T) {
	params := newParams(t, absolute(t, "fixtures"))
	params.Dir = "preview/shipped"
	addRendered(&params)
	testscript.Run(t, params)
}

// addRendered adds the commands that hold flowd render against flowd run.
func addRendered(params *testscript.Params) {
	expectLog := params.Cmds["expect-log"]
	for name, do := range map[string]func(*testscript.TestScript, []string) error{"dump": dump, "expect-rendered": expectRendered} {
		params.Cmds[name] = func(ts *testscript.TestScript, negated bool, args []string) {
			if len(args) == 0 {
				ts.Fatalf("%s needs a file", name)
			}
			expectLog(ts, false, []string{""}) // This matches any log, once flowd has come to rest.
			if err := do(ts, args); negated && err == nil {
				ts.Fatalf("%s succeeded", name)
			} else if !negated {
				ts.Check(err)
			}
		}
	}
}

// dump is `dump FILE`. It saves every object of the cluster, as kubectl get -o yaml --show-managed-fields would.
func dump(ts *testscript.TestScript, args []string) error {
	var items []any
	for _, o := range allObjects(ts, ts.Getenv("KUBECONFIG")) {
		items = append(items, o.Object)
	}
	text, err := yaml.Marshal(map[string]any{"apiVersion": "v1", "kind": "List", "items": items})
	ts.Check(err)
	return os.WriteFile(ts.MkAbs(args[0]), text, 0o600)
}

// expectRendered is `expect-rendered FILE [--once] [KUBECONFIG]`, where the file is from flowd render -o json.
// Its objects must be the very ones that flowd's reconciles last applied, and with --once also those under once.
// A mark's hash covers all that was sent. The kubeconfig is that of the workflow's other cluster.
func expectRendered(ts *testscript.TestScript, args []string) error {
	var list unstructured.UnstructuredList
	ts.Check(list.UnmarshalJSON([]byte(ts.ReadFile(args[0]))))
	rendered, applied := map[string]string{}, map[string]string{}
	for _, o := range list.Items {
		annotations := o.GetAnnotations()
		_, remote := annotations["flowd.dev/rendered-for"]
		if delete(annotations, "flowd.dev/rendered-for"); len(annotations) == 0 {
			annotations = nil
		}
		o.SetAnnotations(annotations)
		text, err := json.Marshal(o.Object)
		ts.Check(err)
		sum := sha256.Sum256(text)
		rendered[objectName(o, remote)] = base64.RawURLEncoding.EncodeToString(sum[:12])
	}
	kubeconfigs := slices.DeleteFunc(append([]string{ts.Getenv("KUBECONFIG")}, args[1:]...), func(arg string) bool { return arg == "--once" })
	for n, kubeconfig := range kubeconfigs {
		for _, o := range allObjects(ts, kubeconfig) {
			var mark struct {
				Scope, Hash string
				Released    bool
				Object      struct{ Kind, Name string }
			}
			_ = json.Unmarshal([]byte(o.GetAnnotations()["flowd.dev/owner"]), &mark) // Most objects have none.
			if mark.Object.Kind == o.GetKind() && mark.Object.Name == o.GetName() && !mark.Released && (mark.Scope == "" || slices.Contains(args, "--once")) {
				applied[objectName(o, n > 0)] = mark.Hash
			}
		}
	}
	if len(applied) == 0 || !maps.Equal(rendered, applied) {
		return fmt.Errorf("render gives %v\nand run applied %v", rendered, applied)
	}
	return nil
}

func objectName(o unstructured.Unstructured, remote bool) string {
	return fmt.Sprint(o.GetKind(), " ", o.GetNamespace(), "/", o.GetName(), map[bool]string{true: " (remote)"}[remote])
}

func allObjects(ts *testscript.TestScript, kubeconfig string) (objects []unstructured.Unstructured) {
	config, err := clientcmd.BuildConfigFromFlags("", kubeconfig)
	ts.Check(err)
	config.QPS, config.WarningHandler = -1, rest.NoWarnings{}
	raw, err := rest.UnversionedRESTClientFor(dynamic.ConfigFor(config))
	ts.Check(err)
	get := func(path string, into any) {
		text, err := raw.Get().AbsPath(path).DoRaw(context.Background())
		ts.Check(err)
		ts.Check(json.Unmarshal(text, into))
	}
	var groups metav1.APIGroupList
	get("/apis", &groups)
	paths := map[string]schema.GroupVersion{"/api/v1": {Version: "v1"}}
	for _, group := range groups.Groups {
		paths["/apis/"+group.PreferredVersion.GroupVersion] = schema.GroupVersion{Group: group.Name, Version: group.PreferredVersion.Version}
	}
	for path, version := range paths {
		var served metav1.APIResourceList
		get(path, &served)
		for _, resource := range served.APIResources {
			if slices.Contains(resource.Verbs, "watch") {
				list, err := dynamic.New(raw).Resource(version.WithResource(resource.Name)).List(context.Background(), metav1.ListOptions{})
				ts.Check(err)
				objects = append(objects, list.Items...)
			}
		}
	}
	return objects
}
