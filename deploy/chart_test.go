package deploy

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"testing"

	"github.com/samber/lo"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"flowd.dev/flowd/internal/textdiff"
)

// Whatever the params, the chart gives a shipped workflow the same text, account and rights as flowd bundle.
func TestShippedWorkflowsMatchTheirBundles(t *testing.T) {
	needHelm(t)
	// A namespace that YAML would take for a number.
	const namespace = "2024"
	chosen := map[string][]map[string]any{
		"min-cpu-freq": {
			{"namespace": namespace, "publishNamespace": namespace},
			{"namespace": "a", "publishNamespace": "b", "name": "true", "caName": "ca", "caKind": "Secret"},
			{"caKey": "${{ self }} {{ .Values }} \"x\": <y>\n---\né"},
		},
		"cnsbench": {{"reportSeconds": 10_000_000}},
	}
	for _, w := range shipped() {
		t.Run(w.name, func(t *testing.T) {
			t.Parallel()
			cases := append([]map[string]any{{}}, chosen[w.name]...)
			mayBeRefused := len(cases)
			for name, p := range w.Spec.Params {
				if text, isText := p.Default.(string); isText {
					cases = append(cases, map[string]any{name: "other" + strings.Repeat("/other", strings.Count(text, "/"))})
				}
			}
			for i, changed := range cases {
				params := w.required()
				maps.Copy(params, changed)
				bundled, err := bundle(w.name, namespace, params)
				if err != nil && i >= mayBeRefused {
					continue // Such as a schedule.
				}
				want := essence(lo.Must(bundled, err))
				values := map[string]any{"workflows": map[string]any{w.name: map[string]any{"enabled": true, "params": params}}}
				got := essence(objectsIn(lo.Must(template(namespace, string(lo.Must(yaml.Marshal(values))), "--show-only=templates/workflows.yaml"))))
				if difference := textdiff.Unified("bundle", string(want), "chart", string(got)); difference != "" {
					t.Errorf("with %v:\n%s", changed, difference)
				}
			}
		})
	}
}

// essence leaves out the order of objects and how rules are grouped.
func essence(objects []unstructured.Unstructured) []byte {
	var parts []string
	for _, object := range objects {
		for _, rule := range as[rbacv1.Role](object.Object).Rules {
			if rule.ResourceNames == nil {
				rule.ResourceNames = []string{"*"}
			}
			grants := []string{"in " + object.GetNamespace()}
			for _, choices := range [][]string{rule.Verbs, rule.APIGroups, rule.Resources, rule.ResourceNames} {
				var longer []string
				for _, grant := range grants {
					for _, choice := range choices {
						longer = append(longer, grant+" "+choice)
					}
				}
				grants = longer
			}
			parts = append(parts, grants...)
		}
		delete(object.Object, "rules")
		parts = append(parts, string(lo.Must(yaml.Marshal(object.Object))))
	}
	slices.Sort(parts)
	return fmt.Appendln(nil, strings.Join(slices.Compact(parts), "\n"))
}

func TestBadValuesAreRefused(t *testing.T) {
	needHelm(t)
	for set, want := range map[string]string{
		"image.repository=":                      "set image.repository to where you pushed",
		"image.repository=example.com/flowd:1.0": "repository",
		"replicaCount=2":                         "replicaCount",
		"shards=0":                               "shards",
		"logFormat=yaml":                         "logFormat",
		"allowedHosts={https://example.com}":     "allowedHosts",
		"workflows.sriov.enabled=true":           "sriov",
		"workflows.cnsbench.params.collector=x":  "enabled",
		"workflows.cnsbench.enabled=true,workflows.cnsbench.params.colector=x":         "colector",
		"workflows.cnsbench.enabled=true,workflows.cnsbench.params.reportSeconds=x":    "reportSeconds",
		"workflows.min-cpu-freq.enabled=true,workflows.min-cpu-freq.params.namespace=": "params.namespace cannot be empty",
		"metrics.service.enabled=false,metrics.serviceMonitor.enabled=true":            "needs metrics.service.enabled",
	} {
		if _, err := template("flowd", "", "--set", set); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("--set %s: got %v, want an error about %s", set, err, want)
		}
	}
	for _, w := range shipped() {
		if len(w.required()) > 0 {
			want := "set workflows." + w.name + ".params."
			if _, err := template("flowd", "", "--set", "workflows."+w.name+".enabled=true"); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("%s without its required params: got %v", w.name, err)
			}
		}
	}
}

func TestValuesAsWindowsSavesThem(t *testing.T) {
	needHelm(t)
	const clean = "# Ours.\nshards: 3\nallowedHosts:\n  - '*.example.com:443'\n  - 192.0.2.0/24\n"
	want := objectsIn(lo.Must(template("flowd", clean)))
	if got := objectsIn(lo.Must(template("flowd", "\ufeff"+strings.ReplaceAll(clean, "\n", "\r\n")))); !reflect.DeepEqual(got, want) {
		t.Error("a BOM and CRLF change the result")
	}
}
