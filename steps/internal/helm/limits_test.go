package helm

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"context"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/samber/lo"

	"flowd.dev/flowd/steps/internal/gotemplate"
)

const chartYAML = "{apiVersion: v2, name: c, version: 1.0.0}"

// renderAlone renders a chart that asks nothing of a cluster, with little of its allowance of work left.
func renderAlone(source Source, values map[string]any) (*rendering, error) {
	const spent = 3.7e9
	guard := gotemplate.NewGuard(context.Background(), noRun{})
	result := &rendering{draws: &gotemplate.Draws{Kept: map[string]gotemplate.Draw{}}}
	guard.Draws = result.draws
	release := Release{Source: source, Name: "r", Namespace: "n", Values: values, CRDs: "create"}
	return result, guard.Do(func() error {
		guard.Charge(spent, 0)
		return release.renderInto(result, &cluster{ctx: context.Background(), guard: guard}, revision{})
	})
}

func with(files Source) Source {
	source := Source{"Chart.yaml": chartYAML}
	maps.Copy(source, files)
	return source
}

func templated(text string) Source { return with(Source{"templates/t.yaml": text}) }

func packed(files Source) string {
	var out bytes.Buffer
	zipped := lo.Must(gzip.NewWriterLevel(&out, gzip.BestSpeed))
	entries := tar.NewWriter(zipped)
	for name, content := range files {
		lo.Must0(entries.WriteHeader(&tar.Header{Name: "c/" + name, Size: int64(len(content))}))
		lo.Must(entries.Write([]byte(content)))
	}
	lo.Must0(entries.Close())
	lo.Must0(zipped.Close())
	return out.String()
}

func TestChartsThatAreRefused(t *testing.T) {
	const (
		steps, memory, either = "too many steps", "more than 256 MiB", "the template "
		doubled               = `{{ $v := list 1 }}{{ range 60 }}{{ $v = list $v $v }}{{ end }}`
	)
	large := strings.Repeat("x", 1<<20)
	aliases := Source{}
	for depth := range 8 {
		dependencies := lo.Times(9, func(i int) string { return fmt.Sprintf("{name: c, version: 1.0.0, alias: a%d}", i) })
		aliases[strings.Repeat("charts/c/", depth)+"Chart.yaml"] = "{apiVersion: v2, name: c, version: 1.0.0, dependencies: [" + strings.Join(dependencies, ", ") + "]}"
	}
	aliases[strings.Repeat("charts/c/", 8)+"Chart.yaml"] = chartYAML
	references := lo.Times(50, func(i int) string {
		return fmt.Sprintf(`"d%d": {"anyOf": [{"$ref": "#/$defs/d%d"}, {"$ref": "#/$defs/d%[2]d"}]}`, i, i+1)
	})
	laughs := "a0: &a0 [x, x]\n" + strings.Join(lo.Times(30, func(i int) string { return fmt.Sprintf("a%d: &a%[1]d [*a%d, *a%[2]d]\n", i+1, i) }), "")
	zeros := packed(with(Source{"zeros": strings.Repeat("0", 12<<20)}))

	for name, c := range map[string]struct {
		source Source
		want   string
	}{
		"an endless range":         {templated(`{{ range 1000000000000 }}{{ end }}`), steps},
		"the same within tpl":      {templated(`{{ tpl "{{ tpl \"{{ range 1000000000000 }}{{ end }}\" . }}" . }}`), steps},
		"a long list":              {templated(`{{ until 1000000000 }}`), memory},
		"a long text":              {templated(`{{ repeat 1000000000 "x" }}`), memory},
		"a long random text":       {templated(`{{ randAlpha 1000000000 }}`), either},
		"many keys":                {templated(`{{ range 100 }}{{ $_ := genPrivateKey "rsa" }}{{ end }}`), steps},
		"text in a loop":           {templated(`{{ range 100000 }}` + large + `{{ end }}`), memory},
		"space in a loop":          {templated(`{{ define "s" }}` + strings.Repeat(" ", 1<<20) + `{{ end }}{{ range 100000 }}{{ template "s" }}{{ end }}`), memory},
		"a plain file in a loop":   {with(Source{"templates/_a": large, "templates/t.yaml": `{{ range 100000 }}{{ $_ := include "c/templates/_a" . }}{{ end }}`}), memory},
		"a file read in a loop":    {with(Source{"a": large, "templates/t.yaml": `{{ range 100000 }}{{ $_ := $.Files.Get "a" }}{{ end }}`}), either},
		"too much output":          {with(Source{"templates/NOTES.txt": `{{ range 17 }}` + large + `{{ end }}`}), "renders more than 16 MiB"},
		"endless recursion":        {templated(`{{ define "r" }}{{ template "r" }}{{ end }}{{ template "r" }}`), "nested more than"},
		"endless tpl":              {with(Source{"values.yaml": `t: "{{ tpl .Values.t . }}"`, "templates/t.yaml": `{{ tpl .Values.t . }}`}), "templates/t.yaml:1"},
		"a doubled value":          {templated(doubled + `{{ $v }}`), either},
		"the same for toYaml":      {templated(doubled + `{{ $v | toYaml }}`), either},
		"the same for toToml":      {templated(doubled + `{{ toToml (dict "a" $v) }}`), either},
		"the same for a method":    {templated(doubled + `{{ $_ := set .Values "a" $v }}{{ len .Values.YAML }}`), either},
		"a value in itself":        {templated(`{{ $d := dict }}{{ $_ := set $d "d" $d }}{{ toYamlPretty $d }}`), "holds itself"},
		"a slow pattern of files":  {with(Source{strings.Repeat("a", 200): "", "templates/t.yaml": `{{ .Files.Glob "*a*a*a*a*a*a*a*a*b" }}`}), steps},
		"a call of the guard":      {templated(`{{ _enter 0 -5 }}`), `t.yaml:1: function "_enter" not defined`},
		"the same from tpl":        {templated(`{{ tpl "{{ _close }}" . }}`), `function "_close" not defined`},
		"the environment":          {templated(`{{ env "HOME" }}`), `function "env" not defined`},
		"the same by expandenv":    {templated(`{{ expandenv "$HOME" }}`), `function "expandenv" not defined`},
		"aliases in values":        {with(Source{"values.yaml": laughs}), "aliases expand"},
		"aliases for fromYaml":     {with(Source{"a": laughs, "templates/t.yaml": `{{ .Files.Get "a" | fromYaml }}`}), "aliases expand"},
		"aliases in the output":    {templated(laughs), "aliases expand"},
		"aliases of subcharts":     {aliases, "more than 500 subcharts"},
		"archives that grow":       {Source{"": packed(with(Source{"charts/a.tgz": zeros, "charts/b.tgz": zeros, "charts/c.tgz": zeros}))}, "unpacks to more than 32 MiB|" + steps},
		"no archive":               {Source{"": "a: b"}, "the file is no chart's archive"},
		"a schema that doubles":    {with(Source{"values.schema.json": `{"$ref": "#/$defs/d0", "$defs": {` + strings.Join(references, ",") + `, "d50": false}}`}), either},
		"a schema from the disk":   {with(Source{"values.schema.json": `{"$ref": "file:///etc/hostname"}`}), "never to a file"},
		"the same by a short path": {with(Source{"values.schema.json": `{"$ref": "etc/hostname"}`}), "never to a file"},
		"a missing subchart":       {Source{"Chart.yaml": "{apiVersion: v2, name: c, version: 1.0.0, dependencies: [{name: db}]}"}, "names db, which charts/ does not hold"},
		"a library":                {Source{"Chart.yaml": "{apiVersion: v2, name: c, version: 1.0.0, type: library}"}, "is a library chart"},
	} {
		t.Run(name, func(t *testing.T) {
			_, err := renderAlone(c.source, nil)
			if err == nil || !lo.SomeBy(strings.Split(c.want, "|"), func(want string) bool { return strings.Contains(err.Error(), want) }) {
				t.Errorf("got %.500v, want %q", err, c.want)
			}
		})
	}
}

func TestErrorsAreInTheWordsOfTheSource(t *testing.T) {
	const above = "{{- /* A comment\nof two lines. */ -}}\n\n{{- define \"inner\" -}}\n\n{{ toYaml .a.b.c }}\n{{- end -}}\n\n"
	for source, want := range map[string]string{
		above + `{{ required "give a name" .Values.name }}`: "execution error at (c/templates/t.yaml:9): give a name",
		above + `{{ include "inner" (dict "a" dict) }}`: `c/templates/t.yaml:9 executing "c/templates/t.yaml" at <include "inner" (dict "a" dict)>: ` +
			`error calling include: c/templates/t.yaml:6 executing "inner" at <.a.b.c>: nil pointer evaluating interface {}.c`,
		above + `{{ absent }}`: `parse error at (c/templates/t.yaml:9): function "absent" not defined`,
		above + `{{ if }}`:     "template: c/templates/t.yaml:9: missing value for if",
		"kind: A\n":            "what c/templates/t.yaml renders:1: the document has no apiVersion",
	} {
		if _, err := renderAlone(templated(source), nil); fmt.Sprint(err) != want {
			t.Errorf("got  %v\nwant %s", err, want)
		}
	}
}
