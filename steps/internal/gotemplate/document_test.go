package gotemplate

import (
	"fmt"
	"strings"
	"testing"
)

func TestAValueCannotAddToADocument(t *testing.T) {
	data := map[string]any{"lines": "a\nadmin: true", "double": `a", "admin": "true`, "single": "it's", "line": "a\n"}
	for source, want := range map[string]string{
		`name: {{ .lines }}`:                    "{{.lines}} holds a line break",
		"name: |\n  {{ .lines | upper }}":       "holds a line break",
		`{"a": "\"", "name": "x{{ .double }}"}`: "holds a quote",
		`name: 'it''s {{ .single }}'`:           "holds a quote",

		"{{ .lines }}":                                  "",
		"name: {{ .line }}":                             "",
		`name: it's {{ .single }} {{ .double }}`:        "",
		`{"a": "b", "name": {{ .lines | toJson }}}`:     "",
		"name: |{{ .lines | nindent 2 }}":               "",
		`name: "{{ .double | replace "\"" "\\\"" }}"`:   "",
		`name: '{{ .single | replace "'" "''" }}, too'`: "",
	} {
		_, _, err := RenderDocument(t.Context(), &fakeRun{}, "t", source, data)
		if (err == nil) != (want == "") || !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", source, err, want)
		}
		if _, err := Render(t.Context(), &fakeRun{}, "t", source, data); err != nil {
			t.Errorf("%s as plain text: %v", source, err)
		}
	}
}
