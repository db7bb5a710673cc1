package objectfile

import (
	"fmt"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"flowd.dev/flowd/engine/internal/data/value"
)

const good = "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: a\n"

func TestSlipsAreExplained(t *testing.T) {
	for text, want := range map[string]string{
		"data:\n\ta: b\n":                    "f:2:1: invalid YAML: found character that cannot start any token\n   2 |  a: b\n     | ^ indent with spaces, not tabs",
		"```yaml\n" + good + "```\n":         "f:1:1: invalid YAML: found character that cannot start any token\n   1 | ```yaml\n     | ^ remove the lines of a Markdown fence",
		good + "```\n":                       "remove the lines of a Markdown fence",
		"status:\u00a0200\nbody: a\n":        "f:1:8: invalid YAML: this is a no-break space",
		"status:\u00a0200\n":                 "f:1:8: invalid YAML: this is a no-break space",
		good + "data:\n\u00a0\u00a0a: b\n":   "f:6:1: invalid YAML: this is a no-break space",
		good + "list:\n  -\u00a0a\n":         "f:6:4: invalid YAML: this is a no-break space",
		good + "data: {a:\u00a0b}\n":         "f:5:10: invalid YAML: this is a no-break space",
		good + good:                          `f:5:1: key "apiVersion" is already set; put a line "---" between documents`,
		good + "---\n" + good + "\tx: y\n":   "f:10:1: invalid YAML",
		good + "note: 5\u00a0km, at:\u00a0x": "",
	} {
		path := filepath.Join(t.TempDir(), "f")
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		_, asObjects := Read([]string{path}, nil)
		_, asValue := ReadValue(path)
		if strings.Contains(text, "---") {
			asValue = asObjects // A value is one document.
		}
		for _, err := range []error{asObjects, asValue} {
			if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
				t.Errorf("%q:\n got %v\nwant %s", text, err, want)
			}
		}
	}
}

func TestWhatIsNoObject(t *testing.T) {
	for text, want := range map[string]string{
		`{"kind": "list", "items": []}`: "f: document 1 has items and no name, so its kind must be List",
		"// Pods\n{}":                   "f: document 1 begins with //, which is a comment in neither JSON nor YAML",
		good + "---\n- a\n":             "f: document 2 is a list, and must be an object or a List",
	} {
		if _, err := Parse("f", text); fmt.Sprint(err) != want {
			t.Errorf("got %v, want %s", err, want)
		}
	}
}

// largeLists gives one List as kubectl prints it, as an editor indents it, and as JSON.
func largeLists(items int) []string {
	var block, compact []string
	for i := range items {
		block = append(block, fmt.Sprintf("- apiVersion: v1\n  kind: ConfigMap\n  metadata:\n    name: n%d\n  data:\n    a: |\n      - x\n\n      items:\n# next\n", i))
		compact = append(compact, fmt.Sprintf(`{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"n%d"},"data":{"a":"- x\n\nitems:\n"}}`, i))
	}
	all := strings.Join(block, "")
	return []string{
		"apiVersion: v1\nitems:\n" + all + "kind: List\nmetadata:\n  resourceVersion: \"\"\n",
		"---\nkind: List\nitems: # all\n\n  " + strings.ReplaceAll(all, "\n", "\n  "),
		`{"items": [` + strings.Join(compact, ",") + `], "kind": "List"}`,
	}
}

func liveBytes() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestALargeListIsReadItemByItem(t *testing.T) {
	const items = 12_000
	for _, text := range largeLists(items) {
		before := liveBytes()
		documents, err := Parse("f", text)
		if err != nil || len(documents) != items {
			t.Fatalf("%.40q gives %d documents and %v", text, len(documents), err)
		}
		if held := liveBytes() - before; held > 3*len(text) {
			t.Errorf("%d bytes of text take %d", len(text), held)
		}
		last := documents[items-1]
		if last.Place != "f: document 1, item 12000" || value.String(last.Content(), "data", "a") != "- x\n\nitems:\n" {
			t.Errorf("the last is %+v", last)
		}
	}
	// Parsed whole, this would be over the limit of an object, and the tab would not be found.
	text := strings.Replace(largeLists(5 * items)[0], "    name: n2\n", "\tname: n2\n", 1)
	if _, err := Parse("f", text); !strings.HasPrefix(fmt.Sprint(err), "f:26:1: invalid YAML") {
		t.Errorf("got %v", err)
	}
}

func TestOneHugeObjectIsRefused(t *testing.T) {
	numbers := strings.Repeat("1,", 500_000) + "1"
	for _, text := range []string{good + "spec: [" + numbers + "]", `{"kind": "A", "spec": [` + numbers + "]}", strings.Repeat("- 1\n", 300_000)} {
		if _, err := Parse("f", text); !strings.Contains(fmt.Sprint(err), "is too large: the text has more than 500000") {
			t.Errorf("%.40q gives %v", text, err)
		}
	}
}
