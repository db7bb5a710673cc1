package script

import (
	"testing"

	"flowd.dev/flowd/engine/internal/data/value"
)

func TestAnUpdatedPatternKeepsItsFieldsAndForm(t *testing.T) {
	live, err := value.FromYAML(`{size: 2, name: web-1, on_: "yes", uid: x, labels: {a: b, c: d}, config: '{"a":2}', token: Yg==,
ports: [{port: 80, protocol: TCP}, {port: 443, protocol: TCP}],
conditions: [{type: Other, status: "True", at: now}, {type: Ready, status: "False", at: now}]}`)
	if err != nil {
		t.Fatal(err)
	}
	tests := []struct{ name, old, want string }{
		{"comments and order", "# Why.\nsize: 1 # Two.\nlabels: {a: x}\n", "# Why.\nsize: 2 # Two.\nlabels: {a: b}\n"},
		{"other documents", "---\nsize:   2\n\n--- # next\n---\nsize: 1\n", "---\nsize:   2\n\n--- # next\n---\nsize: 2\n"},
		{"a matcher that fits", "name: {$matches: ^web}\nsize: 1\n", "name: {$matches: ^web}\nsize: 2\n"},
		{"one that does not", "name: {$matches: ^db}\n", "name: web-1\n"},
		{"exactly", "labels:\n  $exactly: {a: b}\n", "labels:\n  $exactly:\n    a: b\n    c: d\n"},
		{"encoded", "config: {$json: {a: 1}}\ntoken: {$base64: a}\n", "config: {$json: {a: 2}}\ntoken: {$base64: b}\n"},
		{"YAML in a string", "config: {$yaml: {a: 1}}\n", "config: {$yaml: {a: 2}}\n"},
		{"a field that went or came", "gone: 1\nsize: null\n", "gone: null\nsize: 2\n"},
		{"a string like a boolean", "on_: a\n", "on_: \"yes\"\n"},
		{"a longer list", "ports:\n  - port: 80\n", "ports:\n  - port: 80\n  - port: 443\n"},
		{"a shorter list", "ports: [{port: 80}, {port: 8}, {port: 9}]\n", "ports: [{port: 80}, {port: 443}]\n"},
		{"conditions", "conditions: [{type: Ready, status: \"True\"}]\n", "conditions: [{type: Ready, status: \"False\"}]\n"},
		{"a lost condition", "conditions:\n  - type: Old\n", "conditions:\n  - type: Other\n  - type: Ready\n"},
		{"JSON", `{"size": 1}`, "{\n  \"size\": 2\n}\n"},
		{"an alias", "size: &n 2\nname: *n\n", "size: &n 2\nname: web-1\n"},
		{"an anchor that others need", "name: &n 2\nsize: *n\n", "name: web-1\nsize: 2\n"},
	}
	for _, test := range tests {
		got, err := rewriteDocuments(test.old, func(pattern any) (any, error) {
			fresh := refit(pattern, live)
			if difference := mismatch(fresh, live); difference != "" {
				t.Errorf("%s: the new pattern does not fit:\n%s", test.name, difference)
			}
			return fresh, nil
		})
		if err != nil || got != test.want {
			t.Errorf("%s: %v\n%s", test.name, err, difference(test.want, got))
		}
	}
}
