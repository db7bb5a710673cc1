//go:build !race

// These tests count allocations, which the race detector inflates at random by emptying sync.Pools.

package gotemplate

import (
	"fmt"
	"regexp"
	"runtime"
	"strings"
	"testing"
	"text/template"
)

// shrink divides the budgets, so that reaching one is quick.
const shrink = 100

// metered gives the share of the work budget that a template takes, and the bytes that it really allocates.
func metered(t *testing.T, source string, data map[string]any) (work float64, allocated uint64, err error) {
	var before, after runtime.MemStats
	m := &meter{ctx: t.Context(), run: &fakeRun{}, steps: maxSteps / shrink, bytes: maxBytes / shrink}
	runtime.ReadMemStats(&before)
	_, err = m.render("t", source, data, nil)
	runtime.ReadMemStats(&after)
	return 1 - m.steps/(maxSteps/shrink), after.TotalAlloc - before.TotalAlloc, err
}

func TestLimits(t *testing.T) {
	const (
		long    = `{{ $s := repeat 20000 "a" }}`
		doubled = `{{ $x := 1 }}{{ range 60 }}{{ $x = list $x $x }}{{ end }}`
	)
	steps, memory := errSteps.Error(), errMemory.Error()
	for _, c := range [][2]string{
		{`{{ range 1000000000000 }}{{ end }}`, `template: t:1:9: executing "t": ` + steps},
		{`{{ range 1000 }}{{ range 1000 }}{{ end }}{{ end }}`, steps},
		{`{{ define "a" }}{{ if . }}{{ template "a" rest . }}{{ template "a" rest . }}{{ end }}{{ end }}{{ template "a" until 40 }}`, "the template"},
		{`{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}`, errNesting.Error()},
		{`{{ define "a" }}` + strings.Repeat(`{{ if 1 }}`, 500) + `{{ template "a" }}` + strings.Repeat(`{{ end }}`, 501) + `{{ template "a" }}`, errNesting.Error()},
		{`{{ $d := split "" (repeat 1000 "a") }}{{ range 1000 }}{{ range $d }}{{ break }}{{ end }}{{ end }}`, steps},
		{long + `{{ range 1000 }}{{ if eq $s $s }}{{ end }}{{ end }}`, steps},
		{doubled + `{{ $x }}`, steps},
		{doubled + `{{ print $x }}`, steps},
		{doubled + `{{ eq $x $x }}`, steps},
		{doubled + `{{ $x | ne (list 1) }}`, steps},
		{doubled + `{{ dict $x 1 }}`, steps},
		{doubled + `{{ toJson $x }}`, steps},
		{`{{ $x := 1 }}{{ range 2000 }}{{ $x = list $x }}{{ end }}{{ $x }}`, errTooDeep.Error()},
		{`{{ uniq (until 5000) }}`, steps},
		{`{{ without (until 5000) 1 }}`, steps},
		{`{{ derivePassword 1 "long" "a" "b" "c" }}`, steps},
		{long + `{{ trimAll $s $s }}`, steps},
		{long + `{{ regexMatch "(a?){1000}" $s }}`, steps},
		{long + `{{ regexFindAll "a*b|a" $s -1 }}`, steps},
		{`{{ $s := "a" }}{{ range 60 }}{{ $s = print $s $s }}{{ end }}`, memory},
		{`{{ $l := list 1 }}{{ range 60 }}{{ $l = concat $l $l }}{{ end }}`, memory},
		{`{{ repeat 1000000000000 "a" }}`, memory},
		{`{{ until 1000000000000 }}`, memory},
		{`{{ until -1000000000000 }}`, memory},
		{`{{ untilStep 0 9223372036854775807 9223372036854775806 }}`, memory},
		{`{{ seq 1000000000000 }}`, memory},
		{`{{ seq 1 2 1000000000000 }}`, memory},
		{`{{ nindent 1000000000000 "a" }}`, memory},
		{`{{ printf "%999999d" (until 1000) }}`, memory},
		{`{{ printf "%*d" 999999 (until 1000) }}`, memory},
		{long + `{{ printf (repeat 10000 "%[1]s") $s }}`, memory},
		{long + `{{ replace "" $s $s }}`, memory},
		{long + `{{ join $s (until 10000) }}`, memory},
		{long + `{{ wrapWith 1 $s $s }}`, memory},
		{long + `{{ mustRegexReplaceAll "a" (trunc 2000 $s) $s }}`, memory},
		{`{{ split "" (repeat 100000 "a") }}`, memory},
		{`{{ fromJson (print "[" (repeat 20000 "{},") "1]") }}`, memory},
		{strings.Repeat("a", maxSource+1), "larger than 2 MiB"},
		{strings.Repeat("{{ if 1 }}", maxActions+1), "more than 50000 actions"},
		{strings.Repeat("{{ $a := 1 }}", maxVariables+1), "more than 2000 variables"},
	} {
		_, allocated, err := metered(t, c[0], nil)
		if err == nil || !strings.Contains(err.Error(), c[1]) || allocated > 10*maxBytes/shrink {
			t.Errorf("…%s: got %.200v after %d KiB, want %s", c[0][max(0, len(c[0])-60):], err, allocated>>10, c[1])
		}
	}
}

// At full size this is a configuration file for 40,000 objects.
func TestCostIsInStepWithTheData(t *testing.T) {
	const source = `{{ define "host" }}server {{ .item.name | upper | quote }}:{{ printf "%05d" (.item.port | default 80) }};{{ end }}
{{- $seen := dict }}{{ range .items }}{{ if and (ne .name "") (not (hasKey $seen .name)) }}{{ $_ := set $seen .name . }}
{{ template "host" dict "root" $ "item" . }}{{ end }}{{ end }}`
	cost := func(count int) (float64, float64) {
		items := make([]any, count)
		for i := range items {
			items[i] = map[string]any{"name": fmt.Sprint("host-", i)}
		}
		work, allocated, err := metered(t, source, map[string]any{"items": items})
		if err != nil {
			t.Fatal(err)
		}
		return work, float64(allocated)
	}
	smallWork, smallBytes := cost(100)
	if work, bytes := cost(400); work > 4.2*smallWork || bytes > 4.5*smallBytes {
		t.Errorf("four times the data takes %.1f times the work and %.1f times the memory", work/smallWork, bytes/smallBytes)
	}
}

// Metering rewrites a template, and must not change what it renders.
func FuzzMeteringChangesNoText(f *testing.F) {
	for _, seed := range []string{
		`{{ range $i, $x := .list }}{{ if eq $x "a" "c" }}{{ continue }}{{ end }}{{ $i }}{{ else }}none{{ end }}`,
		`{{ define "d" }}{{ index . 1 | ne "b" }}{{ end }}{{ template "d" .list }}{{ with $v := len .list }}{{ lt 1 $v }}{{ end }}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, source string) {
		data := map[string]any{"list": []any{"a", "b"}, "name": "web"}
		m := &meter{ctx: t.Context(), run: &fakeRun{}, steps: maxSteps / shrink, bytes: maxBytes / shrink}
		got, err := m.render("t", source, data, nil)
		plain, parseErr := template.New("t").Parse(source)
		// Numbers with a fraction or an exponent are printed differently on purpose.
		if err != nil || parseErr != nil || fraction.MatchString(source) {
			return
		}
		var want strings.Builder
		if err := plain.Execute(&want, data); err != nil || want.String() != got {
			t.Errorf("got %q, want %q and %v", got, want.String(), err)
		}
	})
}

var fraction = regexp.MustCompile(`\d[.eEpP]|\.\d`)
