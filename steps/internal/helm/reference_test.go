package helm

import (
	"fmt"
	"strings"
	"testing"

	"github.com/samber/lo"
	"sigs.k8s.io/yaml"
)

func TestParseReference(t *testing.T) {
	for _, c := range []struct{ chart, version, want string }{
		{"oci://r.example.com:5000/charts/a", "1.2.3+b", "{oci://r.example.com:5000/charts/a  1.2.3+b }"},
		{"oci://r.example.com/a:1.2.3_b", "", "{oci://r.example.com/a  1.2.3+b }"},
		{"oci://r.example.com/a@sha256:00", "", "{oci://r.example.com/a   sha256:00}"},
		{" https://example.com/stable/a/\n", "v1.2.3", "{https://example.com/stable/ a v1.2.3 }"},
		{"https://example.com/a-1.tgz?token=t", "", "{https://example.com/a-1.tgz?token=t   }"},
		{"oci://r.example.com/a:1.2.3", "1.2.4", "chart has the tag 1.2.3, and version is 1.2.4"},
		{"oci://r.example.com/a:latest", "", "needs one exact version"},
		{"https://example.com/a", "1.x", "needs one exact version"},
		{"https://example.com/a", "", "needs one exact version"},
		{"https://example.com", "1.2.3", "must end in the chart's name"},
		{"https://me:word@example.com/a", "1.2.3", "cannot hold a login"},
		{"file:///etc/a.tgz", "", "must be a path, or a valid URL"},
	} {
		r, err := ParseReference(c.chart, c.version)
		got := lo.Ternary(err == nil, fmt.Sprintf("{%s %s %s %s}", r.URL, r.Name, r.Version, r.Digest), fmt.Sprint(err))
		if !strings.Contains(got, c.want) {
			t.Errorf("%s %s: got %s, want %s", c.chart, c.version, got, c.want)
		}
	}
}

func TestFindEntryInALargeIndex(t *testing.T) {
	entries := map[string]any{}
	for _, name := range []string{"a", "ab", "b"} {
		entries[name] = lo.Times(600, func(i int) any {
			return map[string]any{
				"annotations": map[string]any{"changes": "- b:\n  - 1.0.5\n" + strings.Repeat("x", 100)},
				"urls":        []any{fmt.Sprintf("%s-%d.tgz", name, i)}, "version": fmt.Sprintf("1.1.%d", i),
			}
		})
	}
	asYAML := string(lo.Must(yaml.Marshal(map[string]any{"apiVersion": "v1", "entries": entries, "generated": "today"})))
	for form, index := range map[string]string{
		"YAML": asYAML, "CRLF": strings.ReplaceAll(asYAML, "\n", "\r\n"), "JSON": string(lo.Must(yaml.YAMLToJSON([]byte(asYAML)))),
	} {
		if len(index) <= smallIndex {
			t.Fatalf("the index in %s is small", form)
		}
		for name, number := range map[string]int{"a": 0, "ab": 5, "b": 599} {
			entry, err := findEntry(index, name, fmt.Sprintf("v1.1.%d", number))
			if want := fmt.Sprintf("%s-%d.tgz", name, number); err != nil || entry.URLs[0] != want {
				t.Errorf("%s: got %v and %v, want %s", form, entry, err, want)
			}
		}
		if _, err := findEntry(index, "b", "2.0.0"); fmt.Sprint(err) != "index.yaml has no version 2.0.0 of b" {
			t.Errorf("%s: got %v for a version that is not there", form, err)
		}
	}
}
