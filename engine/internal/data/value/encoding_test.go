package value

import (
	"reflect"
	"testing"

	kubeyaml "sigs.k8s.io/yaml"
)

func TestJSON(t *testing.T) {
	v, err := FromJSON("\ufeff{\"b\": [9007199254740993, 3e6, 0.5],\r\n \"a\": \"<&>\"}\n")
	if err != nil {
		t.Fatal(err)
	}
	if got, err := ToJSON(v); got != `{"a":"<&>","b":[9007199254740993,3000000,0.5]}` {
		t.Errorf("got %s, %v", got, err)
	}
	for _, text := range []string{"", "1 2", "{}}", "[1", "1e999"} {
		if got, err := FromJSON(text); err == nil {
			t.Errorf("%q gives %v", text, got)
		}
	}
}

func TestFromYAMLReadsAsKubectl(t *testing.T) {
	for _, text := range []string{
		"[yes, off, y, 2024-01-01, 2024-01-01T10:00:00Z, 1.0, 1e3, 0644, 1.10, 9007199254740993, ~]",
		"n: 3\n80: x", "a: 1\na: 2", "base: &b {q: 1}\nm: {q: 2, <<: *b}", "\ufeff# note\r\na: |\r\n  b\r\n", "", "a: 1\n---\n",
	} {
		asJSON, err := kubeyaml.YAMLToJSON([]byte(text))
		if err != nil {
			t.Fatal(err)
		}
		want, _ := FromJSON(string(asJSON))
		if got, err := FromYAML(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%q: got %#v, %v; want %s", text, got, err, asJSON)
		}
	}
	for _, text := range []string{".inf", "a: [", "a: 1\n---\nb: 2", "&x [*x]", "[a]: 1"} {
		if got, err := FromYAML(text); err == nil {
			t.Errorf("%q gives %v", text, got)
		}
	}
}

func TestToYAML(t *testing.T) {
	got, err := ToYAML(fields{"a2": list{"yes", "1", 1e6}, "a10": fields{}, "n": "a\nb\n", "t": noon})
	if want := "a10: {}\na2:\n- \"yes\"\n- \"1\"\n- 1000000\n\"n\": |\n  a\n  b\nt: \"2026-03-08T12:00:00Z\"\n"; got != want {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestYAMLGivesBackAnyText(t *testing.T) {
	for _, text := range []string{
		"<<", "<<: x", "a\n<<: b\n", "=", "~", "", " ", "null", "y", "1e3", "0o7", "0b1", "1_000", "1:30", ".inf", "2024-01-01", "---", "- a", "? a", "*a", "!a",
		"#", "a #b", "\ta\n", " a\n", "\n", "a\r\nb", "\u0085", "a\u2028b", "\ufeffa", "\x00", "\x7f", "😀",
	} {
		want := fields{text: fields{"a": text}, "list": list{text, fields{text: list{text}}}}
		written, _ := ToYAML(want)
		if got, err := FromYAML(written); err != nil || !Equal(got, want) {
			t.Errorf("%q: %q reads as %#v, %v", text, written, got, err)
		}
	}
}
