package gotemplate

import (
	"context"
	"errors"
	"maps"
	"os"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"
)

func sample() map[string]any {
	return map[string]any{
		"name": "web", "big": int64(9007199254740993), "float": 21000000.0, "null": nil,
		"sizes": map[string]any{"e": int64(5), "b": int64(2), "d": int64(4), "a": int64(1), "c": int64(3)},
	}
}

// A fakeRun notes what it is told, and refuses work and memory beyond its limits, if it has any.
type fakeRun struct {
	work, mostWork   time.Duration
	bytes, mostBytes int
	concealed        [][]any
}

var errRun = errors.New("over the run's limit")

func (r *fakeRun) Spend(work time.Duration) error {
	if r.work += work; r.mostWork > 0 && r.work > r.mostWork {
		return errRun
	}
	return nil
}

func (r *fakeRun) Reserve(bytes int) error {
	if r.bytes += bytes; r.mostBytes > 0 && r.bytes > r.mostBytes {
		return errRun
	}
	return nil
}

func (r *fakeRun) Conceal(result, source any) {
	r.concealed = append(r.concealed, []any{result, source})
}

func (*fakeRun) ConcealKeys(map[string]any) {}
func (*fakeRun) ConcealSeams(string, []int) {}

func render(source string, data map[string]any) (string, error) {
	return Render(context.Background(), &fakeRun{}, "t", source, data)
}

func TestTheRunsLimitsStopATemplate(t *testing.T) {
	for _, source := range []string{
		`{{ range 100000 }}{{ end }}`,
		`{{ $s := repeat 2000000 "a" }}`,
		`{{ $s := toJson (repeat 100000 "a") }}`,
		`{{ range 100 }}` + strings.Repeat("a", 10_000) + `{{ end }}`,
		strings.Repeat("a", 1<<20),
	} {
		run := &fakeRun{mostWork: 10 * time.Millisecond, mostBytes: 1 << 20}
		if _, err := Render(t.Context(), run, "t", source, nil); !errors.Is(err, errRun) {
			t.Errorf("%.50s gives %v", source, err)
		}
	}
}

func TestRender(t *testing.T) {
	for source, want := range map[string]string{
		``:                                 "",
		`${HOME} {{ .name | upper }}`:      "${HOME} WEB",
		`{{ .big }} {{ .float }}`:          "9007199254740993 21000000",
		`{{ mulf 2.1 1e7 }} {{ 0.5 }}`:     "21000000 0.5",
		`{{ .absent.deeper | default 1 }}`: "1",
		`{{ .null | default 1 }}`:          "1",
		`{{ if .absent }}a{{ end }}{{ range .absent }}b{{ end }}{{ $x := .absent }}`: "",

		`{{ keys .sizes }} {{ values .sizes }}`:                                                                             "[a b c d e] [1 2 3 4 5]",
		`{{ keys (dict "z" 1) (dict "a" 1) }}`:                                                                              "[a z]",
		`{{ "d2Vi" | b64dec }} {{ "O5SWE===" | b32dec }}`:                                                                   "web web",
		`{{ int "42" }} {{ int64 1.9 }} {{ atoi "-7" }}`:                                                                    "42 1 -7",
		`{{ int "010" }} {{ int .absent }} {{ float64 "0.5" }}`:                                                             "10 0 0.5",
		`{{ int64 "9007199254740993" }} {{ int "3.0" }}`:                                                                    "9007199254740993 3",
		`{{ fromJson "[9007199254740993]" | first | quote }}`:                                                               `"9007199254740993"`,
		`{{ dict "b" (list 1) "a" "yes" | toYaml }}`:                                                                        "a: \"yes\"\nb:\n- 1",
		`{{ $d := dict }}{{ merge $d (dict "me" $d) $d | toJson }}`:                                                         `{"me":{}}`,
		`{{ eq .absent "a" }} {{ eq .null nil }} {{ .name | ne "web" }} {{ lt .sizes.a 2 }} {{ index .sizes (print "b") }}`: "false true false true 2",
		`{{ range $i := 3 }}{{ $i }}{{ break }}{{ end }}{{ range $k, $v := .sizes }}{{ $k }}{{ end }}{{ range .null }}{{ else }}!{{ end }}`: "0abcde!",
		`{{ printf "%03d" 7 }}`: "007",
		`{{ $d := dict }}{{ $_ := set $d "a" .sizes }}{{ $d.a.b }}`: "2",
	} {
		if got, err := render(source, sample()); got != want || err != nil {
			t.Errorf("%s gives %q and %v, want %q", source, got, err, want)
		}
	}
}

func TestRenderRefuses(t *testing.T) {
	for source, want := range map[string]string{
		"\n{{ .absent }}": `t:2:3: executing "t": {{.absent}} has no value; give it a default`,
		`{{ .null }}`:     "{{.null}} has no value",
		`{{ if .null }}{{ else }}{{ .absent }}{{ end }}`:             "has no value",
		`{{ range .sizes }}{{ $.absent }}{{ end }}`:                  "has no value",
		`{{ with .sizes }}{{ .absent }}{{ end }}`:                    "has no value",
		`{{ define "d" }}{{ .absent }}{{ end }}{{ template "d" . }}`: "has no value",

		`{{ b64dec "!" }}`:           "illegal base64",
		`{{ b32dec "!" }}`:           "illegal base32",
		`{{ int "abc" }}`:            `"abc" is not a number`,
		`{{ int64 "" }}`:             `"" is not a number`,
		`{{ atoi "1Gi" }}`:           `"1Gi" is not a number`,
		`{{ float64 "abc" }}`:        `"abc" is not a number`,
		`{{ int .sizes }}`:           "is not a number",
		`{{ int "1e30" }}`:           "too large",
		`{{ fromJson "{" }}`:         "unexpected end",
		`{{ fail "no way" }}`:        "no way",
		`{{ last .absent }}`:         "an argument has no value",
		`{{ lt .name 1 }}`:           "at <lt (.name) 1>: error calling lt: incompatible types",
		`{{ range .name }}{{ end }}`: `executing "t": range can't iterate over web`,
		`{{ _enter 0 -9 }}`:          "not defined",
		`{{ div 1 0 }}`:              "divide by zero",
		`{{ range 17 }}{{ repeat 1048576 "x" }}{{ end }}`:                "more than 16 MiB",
		`{{ $d := dict }}{{ set $d "me" $d }}`:                           "holds itself",
		`{{ $d := dict }}{{ merge $d (dict "me" (chunk 1 (list $d))) }}`: "holds itself",
	} {
		if got, err := render(source, sample()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s gives %q and %v, want an error with %q", source, got, err, want)
		}
	}
}

func TestRenderLeavesItsDataAlone(t *testing.T) {
	data := sample()
	got, err := render(`{{ $_ := set .sizes "a" 9 }}{{ $_ = unset .sizes "b" }}{{ $_ = merge .sizes (dict "f" 6) }}{{ values .sizes }}`, data)
	if want := "[9 3 4 5 6]"; got != want || err != nil {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
	if !reflect.DeepEqual(data, sample()) {
		t.Errorf("the data became %v", data)
	}
}

func TestRenderTellsWhatFunctionsMade(t *testing.T) {
	run := &fakeRun{}
	_, err := Render(context.Background(), run, "t", `{{ .name | b64enc | printf "%.2s" }}`, sample())
	calls := run.concealed
	want := [][]any{{"d2Vi", []any{"web"}}, {"d2", []any{"%.2s", []any{"d2Vi"}}}}
	if err != nil || !reflect.DeepEqual(calls, want) {
		t.Errorf("got %v and %v, want %v", calls, err, want)
	}
}

func TestPrintMakesNewTextOnlyByRunningWordsTogether(t *testing.T) {
	for source, want := range map[string]bool{
		`{{ print "as " .name }}`: false, `{{ println "as" .name }}`: false,
		`{{ print "as" .name }}`: true, `{{ print .name "" "s" }}`: true,
	} {
		run := &fakeRun{}
		_, err := Render(context.Background(), run, "t", source, sample())
		if told := run.concealed != nil; err != nil || told != want {
			t.Errorf("%s: told is %t with the error %v, want %t", source, told, err, want)
		}
	}
}

func TestRenderStopsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(context.Background())
	cancel()
	if _, err := Render(ctx, &fakeRun{}, "t", "text", nil); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
}

func TestCheck(t *testing.T) {
	if err := Check("t", `{{ .absent | upper }}`); err != nil {
		t.Errorf("a sound template is refused: %v", err)
	}
	if err := Check("t", "\n{{ if .a }}"); err == nil || !strings.Contains(err.Error(), "t:2") {
		t.Errorf("an unclosed if gives %v", err)
	}
	for _, name := range strings.Fields(`env expandenv getHostByName now date uuidv4 randAlpha randBytes randInt shuffle bcrypt
		htpasswd encryptAES genCA genPrivateKey ago durationRound toDate mustToDate`) {
		if Check("t", "{{ "+name+" }}") == nil {
			t.Errorf("%s is allowed, and is not repeatable", name)
		}
	}
}

// A function that a new Sprig brings must be looked at before workflows can use it.
func TestFunctionNames(t *testing.T) {
	text, err := os.ReadFile("testdata/functions.txt")
	if err != nil {
		t.Fatal(err)
	}
	pinned := strings.Fields(string(text))
	for _, name := range slices.Sorted(maps.Keys(functions())) {
		if !slices.Contains(pinned, name) {
			t.Errorf("%s is new; if it is repeatable and does no I/O, add it to testdata/functions.txt", name)
		}
	}
	for _, name := range pinned {
		if functions()[name] == nil {
			t.Errorf("%s is gone, and workflows may use it", name)
		}
	}
}
