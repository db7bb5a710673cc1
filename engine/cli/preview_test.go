package cli_test

import (
	"errors"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"k8s.io/client-go/tools/clientcmd"
)

var updateRender = flag.Bool("update-render", false, "rewrite the output that the scripts in testdata/render expect")

// These scripts have no cluster, and no kubeconfig.
func TestRender(t *testing.T) {
	t.Parallel()
	install(t)
	testscript.Run(t, testscript.Params{Dir: "testdata/render", UpdateScripts: *updateRender, Setup: func(env *testscript.Env) error {
		env.Setenv("PATH", binDir+string(os.PathListSeparator)+env.Getenv("PATH"))
		return nil
	}})
}

func TestRenderTakesObjectsAsTheyAreSaved(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	render := func(objects string) string {
		write(t, filepath.Join(dir, "objects.yaml"), objects)
		crds, err := filepath.Abs(fixtures + "sriov-network/crds")
		check(t, err)
		p := start(t, dir, "render", "builtin:sriov-network", "--objects", "objects.yaml", "--crds", crds)
		if code := p.exitCode(); code != 0 {
			t.Fatalf("exit code %d", code)
		}
		return read(t, p.stdout)
	}
	const clean = `apiVersion: sriovnetwork.openshift.io/v1
kind: SriovNetwork
metadata:
  name: a
  namespace: shop
spec:
  resourceName: a
  vlan: 10
  ipam: |
    {"type": "static"}
`
	const asJSON = "{\n\t\"apiVersion\": \"sriovnetwork.openshift.io\\/v1\", \"kind\": \"SriovNetwork\", \"metadata\": {\"name\": \"a\", \"namespace\": \"shop\"},\n" +
		"\t\"spec\": {\"resourceName\": \"a\", \"vlan\": 10, \"ipam\": \"{\\\"type\\\": \\\"static\\\"}\\n\"}\n}\n"
	utf16 := "\xff\xfe"
	for _, r := range strings.ReplaceAll(clean, "\n", "\r\n") {
		utf16 += string(r) + "\x00"
	}
	want := render(clean)
	if !strings.Contains(want, `"ipam":{"type":"static"}`) || !strings.Contains(want, `"vlan":10`) {
		t.Fatalf("the clean file gives:\n%s", want)
	}
	for name, objects := range map[string]string{
		"CRLF":             strings.ReplaceAll(clean, "\n", "\r\n"),
		"CR":               strings.ReplaceAll("# first\n---\n{apiVersion: v1, kind: Namespace, metadata: {name: shop}}\n---\n"+clean, "\n", "\r"),
		"a BOM":            "\ufeff" + clean,
		"UTF-16":           utf16,
		"empty documents":  "---\n# nothing\n---\n" + clean + "---\n\n--- # nor here\n",
		"anchors":          strings.NewReplacer("  name: a", "  name: &name a", "resourceName: a", "<<: {resourceName: *name}").Replace(clean),
		"a repeat":         clean + "---\n" + clean,
		"JSON":             asJSON,
		"JSON with a BOM":  "\ufeff" + asJSON,
		"a stream of JSON": `{"apiVersion": "v1", "kind": "List", "items": []}` + "\n" + asJSON,
		"kubectl's List": `apiVersion: v1
items:
- apiVersion: sriovnetwork.openshift.io/v1
  kind: SriovNetwork
  metadata:
    annotations:
      kubectl.kubernetes.io/last-applied-configuration: |
        {"kind":"SriovNetwork"}
    creationTimestamp: "2031-05-06T07:08:09Z"
    generation: 4
    managedFields:
    - {apiVersion: sriovnetwork.openshift.io/v1, fieldsType: FieldsV1, fieldsV1: {"f:spec": {}}, manager: kubectl, operation: Update}
    name: a
    namespace: shop
    resourceVersion: "1"
    uid: 0b3f3c1e-8a53-4c0e-9d55-0c8c7d1a2b3c
  spec:
    ipam: |
      {"type": "static"}
    logLevel: info
    resourceName: a
    vlan: 10
  status:
    conditions:
    - {lastTransitionTime: "2031-05-06T07:08:09Z", message: "", observedGeneration: 3, reason: Failed, status: "False", type: Ready}
kind: List
metadata:
  resourceVersion: ""
`,
	} {
		if got := render(objects); got != want {
			t.Errorf("with %s the output is:\n%s\nwant:\n%s", name, got, want)
		}
	}
}

func TestDiffSendsOnlyReadsAndDryRuns(t *testing.T) {
	t.Parallel()
	c, dir := newCluster(t), t.TempDir()
	c.installCRD("widgets.yaml")
	check(t, c.apply(`{apiVersion: example.com/v1, kind: Widget, metadata: {name: a, namespace: default}}`))
	check(t, c.apply(`{apiVersion: v1, kind: ConfigMap, metadata: {name: old, namespace: default}}`))
	check(t, c.apply(`{apiVersion: apps/v1, kind: ReplicaSet, metadata: {name: web, namespace: default},
		spec: {replicas: 0, selector: {matchLabels: {a: b}}, template: {metadata: {labels: {a: b}}, spec: {containers: [{name: c, image: c}]}}}}`))
	write(t, filepath.Join(dir, "all.yaml"), `apiVersion: flowd.dev/v1alpha1
kind: Workflow
metadata: {name: all}
spec:
  readyCondition: Ready
  triggers:
    - watch: {apiVersion: example.com/v1, kind: Widget}
  steps:
    - uses: apply-object
      with:
        object: {apiVersion: v1, kind: ConfigMap, metadata: {name: new, namespace: kube-public}}
    - uses: delete-object
      with: {apiVersion: v1, kind: ConfigMap, name: old}
    - id: more
      once: true
      uses: scale
      with: {apiVersion: apps/v1, kind: ReplicaSet, name: web, by: 2}
    - uses: emit-event
      with: {reason: Seen, message: Hello}
`)
	p := start(t, dir, "diff", "all.yaml", "--kubeconfig", c.Kubeconfig())
	if code, out := p.exitCode(), read(t, p.stdout); code != 1 || !strings.Contains(out, "-  replicas: 0\n+  replicas: 2\n") {
		t.Fatalf("exit code %d, and the output:\n%s", code, out)
	}
	var writes []string
	await(t, c.Done(), func() error {
		writes = nil
		for _, r := range c.requests() {
			if r.writes() && !strings.Contains(r.RequestURI, "dryRun=All") {
				t.Fatalf("diff sent %s %s", r.Verb, r.RequestURI)
			} else if r.writes() {
				writes = append(writes, r.String())
			}
		}
		if !slices.Contains(writes, "patch widgets status") {
			return errors.New("the audit log has no dry run of the status")
		}
		return nil
	})
	if want := []string{"patch widgets", "patch configmaps", "delete configmaps", "patch replicasets scale", "patch widgets status"}; !slices.Equal(writes, want) {
		t.Errorf("the dry runs are %q, want %q", writes, want)
	}
	// A delete's options count only in its body, which the audit log does not have.
	check(t, c.has(configMaps, "old", "old", "metadata", "name")())

	// One who may read nothing, not even events, is not told that nothing would change.
	kubeconfig, err := clientcmd.LoadFromFile(c.Kubeconfig())
	check(t, err)
	for _, user := range kubeconfig.AuthInfos {
		user.Impersonate = "nobody"
	}
	check(t, clientcmd.WriteToFile(*kubeconfig, filepath.Join(dir, "nobody")))
	p = start(t, dir, "diff", "all.yaml", "--kubeconfig", "nobody")
	if code, messages := p.exitCode(), read(t, p.stderr); code != 1 || !strings.Contains(messages, "forbidden") {
		t.Errorf("exit code %d, and the messages:\n%s", code, messages)
	}
}

// BenchmarkRender times the installed binary from launch to exit, against the same binary printing its version.
func BenchmarkRender(b *testing.B) {
	run := func(b *testing.B, args ...string) {
		if code := start(b, fixtures, args...).exitCode(); code != 0 {
			b.Fatalf("exit code %d", code)
		}
	}
	install(b)
	for name, args := range map[string]string{
		"sriov-network": "render builtin:sriov-network --objects sriov-network/samples --crds sriov-network/crds",
		"launch-only":   "version",
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				run(b, strings.Fields(args)...)
			}
			b.ReportMetric(b.Elapsed().Seconds()*1000/float64(b.N), "ms/op")
		})
	}
}
