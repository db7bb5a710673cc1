package kube

import (
	"reflect"
	"runtime"
	"testing"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

const served = `{"kind": "Deployment", "apiVersion": "apps/v1", "metadata": {
	"name": "web", "namespace": "shop", "uid": "u-1", "resourceVersion": "7", "deletionTimestamp": "2030-01-01T00:00:00Z",
	"labels": {"app.kubernetes.io/name": "web", "empty": ""}, "annotations": {"a.b/c*": "{\"x\": \"\u003c\ud83d\ude00\"}"},
	"finalizers": ["one", "two"], "ownerReferences": [{"uid": "u-0"}],
	"managedFields": [
		{"manager": "kubectl", "operation": "Apply", "fieldsV1": {"f:status": {}}},
		{"manager": "flowd.dev/a", "operation": "Update", "fieldsV1": {"f:status": {}}},
		{"fieldsV1": {"f:spec":{}}, "manager": "flowd.dev/a", "operation": "Apply"}]},
	"spec": {"replicas": 9007199254740993, "ratio": 1.0, "huge": 1e21, "none": null, "on": false, "list": [], "map": {},
		"metadata": {"managedFields": "stays"}, "text": "}\\\"{\n"}}`

func TestFactsAboutAnObject(t *testing.T) {
	o, err := parseObject([]byte(served))
	if err != nil {
		t.Fatal(err)
	}
	got := []any{
		o.Key, o.APIVersion, o.UID, o.Version, o.Terminating(), o.Finalizers(), o.OwnedBy("u-0"), o.OwnedBy("u-1"), o.Annotation("a.b/c*"), o.Annotation("a.b/cd"),
		o.Labels().Get("app.kubernetes.io/name"), o.Labels().Has("empty"), o.Labels().Has("app"), string(o.AppliedBy("flowd.dev/a")), string(o.AppliedBy("kubectl")),
	}
	want := []any{
		Key{Group: "apps", Kind: "Deployment", Namespace: "shop", Name: "web"}, "apps/v1", "u-1", "7", true, []string{"one", "two"}, true, false, `{"x": "<😀"}`, "",
		"web", true, false, `{"f:spec":{}}`, "",
	}
	if !reflect.DeepEqual(got, want) {
		t.Errorf("got  %v\nwant %v", got, want)
	}
}

func TestContentIsNotKeptDecoded(t *testing.T) {
	o, _ := parseObject([]byte(served))
	first := o.Content()
	runtime.GC()
	if o.decoded.Value() != nil {
		t.Error("the maps outlive a collection")
	}
	if again := o.Content(); !reflect.DeepEqual(first, again) {
		t.Errorf("got %v, and before %v", again, first)
	}
}

func FuzzContentIsWhatClientGoGives(f *testing.F) {
	for _, seed := range []string{served, served[:200], `[]`, `<html>`, `{"metadata": 1}`, `{"apiVersion":"v1","kind":"A","metadata":{},"n":[-0,1E2,-9223372036854775809,[[]]]}`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		o, err := parseObject([]byte(text))
		var want map[string]any
		if utiljson.Unmarshal([]byte(text), &want) != nil || !utf8.ValidString(text) {
			return
		}
		if (err == nil) != (want != nil) {
			t.Fatalf("got error %v for %v", err, want)
		}
		whole := unstructured.Unstructured{Object: want}
		if _, ok := want["metadata"].(map[string]any); !ok || whole.GetKind() == "" || whole.GetAPIVersion() == "" {
			return
		}
		whole.SetManagedFields(nil)
		if got := o.Content(); !reflect.DeepEqual(got, want) {
			t.Errorf("got  %#v\nwant %#v", got, want)
		}
	})
}

func TestABrokenReplyIsNoObject(t *testing.T) {
	for _, reply := range []string{"", "<html>", "[]", served[:len(served)-1]} {
		if o, err := parseObject([]byte(reply)); err == nil {
			t.Errorf("%q gave %v", reply, o.Key)
		}
	}
}
