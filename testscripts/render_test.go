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
	for name, do := range map[string]func(*testscript.TestScript, []string) error{"dump": dump, "expect-rendered": expectRendered} {
		params.Cmds[name] = func(ts *testscript.TestScript, negated bool, args []string) {
			if len(args) == 0 {
				ts.Fatalf("%s needs a file", name)
			}
			settle(ts)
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
	for _, o := range allObjects(ts) {
		items = append(items, o.Object)
	}
	text, err := yaml.Marshal(map[string]any{"apiVersion": "v1", "kind": "List", "items": items})
	ts.Check(err)
	return os.WriteFile(ts.MkAbs(args[0]), text, 0o600)
}

// expectRendered is `expect-rendered FILE...`, where the files are from flowd render -o json. Together they must hold
// the very objects that flowd has applied. A mark's hash covers all that was sent, except a Secret's values.
func expectRendered(ts *testscript.TestScript, files []string) error {
	rendered, applied := map[string]string{}, map[string]string{}
	for _, file := range files {
		var list unstructured.UnstructuredList
		ts.Check(list.UnmarshalJSON([]byte(ts.ReadFile(file))))
		for _, o := range list.Items {
			values := secretValues(o)
			if values != nil {
				o.Object["data"] = slices.Sorted(maps.Keys(values))
			}
			text, err := json.Marshal(o.Object)
			ts.Check(err)
			sum := sha256.Sum256(text)
			rendered[objectName(o)] = base64.RawURLEncoding.EncodeToString(sum[:12]) + fmt.Sprint(values)
		}
	}
	for _, o := range allObjects(ts) {
		var mark struct{ Hash string }
		if json.Unmarshal([]byte(o.GetAnnotations()["flowd.dev/owner"]), &mark) == nil {
			applied[objectName(o)] = mark.Hash + fmt.Sprint(secretValues(o))
		}
	}
	if len(applied) == 0 || !maps.Equal(rendered, applied) {
		return fmt.Errorf("render gives %v\nand run applied %v", rendered, applied)
	}
	return nil
}

func secretValues(o unstructured.Unstructured) (values map[string]any) {
	if o.GetKind() == "Secret" {
		values, _ = o.Object["data"].(map[string]any)
	}
	return values
}

func objectName(o unstructured.Unstructured) string {
	return o.GetKind() + " " + o.GetNamespace() + "/" + o.GetName()
}

func allObjects(ts *testscript.TestScript) (objects []unstructured.Unstructured) {
	config, err := clientcmd.BuildConfigFromFlags("", ts.Getenv("KUBECONFIG"))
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
