package validate_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"
	"github.com/samber/lo"
)

// Each of these is right, and has far more shapes than could be followed. The check must end, and find no error.
func TestShapesThatMultiplyAreBounded(t *testing.T) {
	// lines repeats a format with the numbers i and i+1.
	lines := func(count int, format string) string {
		return strings.Join(lo.Times(count, func(i int) string { return fmt.Sprintf(format+"%.0[1]s%.0[2]s", fmt.Sprint(i), fmt.Sprint(i+1)) }), "")
	}
	const start = "- let:\n    v0: {port: \"${{ self.spec.vlan }}\"}\n"
	for name, text := range map[string]string{
		"maps": start + lines(60, "    v%[2]s: {a: \"${{ v%[1]s }}\", b: \"${{ v%[1]s }}\"}\n") +
			"    all: ${{ [toJSON(v60), v60.a.b.other] }}\n",
		"lists": start + lines(60, "    v%[2]s: ${{ [v%[1]s, [v%[1]s]] }}\n") + "    all: ${{ flatten(v60)[0].port }}\n",
		"merges": start + lines(300, "    v%[2]s: '${{ merge(v%[1]s, {k%[1]s: v%[1]s}) }}'\n") +
			"    all: ${{ [" + lines(300, "v%[2]s[self.kind][self.kind].port, ") + "] }}\n",
		"reductions": start + "    all: '${{ " + strings.Repeat("reduce(self.spec.ports, ({a: #acc, b: ", 30) + "1" + strings.Repeat("}), v0)", 30) + " }}'\n",
		"alternatives": "- let:\n    all:\n" + lines(250, "      - {name%[1]s: [{a: 1}, {b: 2}], "+lines(8, "key%[1]s: 1, ")+"}\n") +
			"    read: ${{ [" + lines(1000, "all[0].other%[1]s, ") + "] }}\n",
		"keys": "- let:\n    all: {" + lines(5000, "key%[1]s: 1, ") + "}\n    read: ${{ [" + lines(2000, "all.other%[1]sname, ") + "] }}\n",
		"functions": "functions:\n  f0(x): {a: \"${{ x }}\"}\n" + lines(9, "  f%[2]s(x): '${{ f%[1]s({a: f%[1]s({b: x})}) }}'\n") +
			"steps: [{let: {all: \"${{ f9(self) }}\"}}]\n",
		"templates": "- uses: render-template\n  with:\n    vars: {a: [{a: 1}, {b: 2}]}\n    text: |\n" +
			lines(100, `      {{ define "t%[1]s" }}{{ template "t%[2]s" (or . $) }}{{ template "t%[2]s" (or . .a) }}{{ end }}`+"\n") +
			`      {{ template "t0" . }}` + "\n",
	} {
		t.Run(name, func(t *testing.T) {
			s := sample{files: []txtar.File{{Name: "w.yaml", Data: []byte(whole(text))}}}
			if report, _ := s.check(t, absolute(t, "testdata/crds.yaml")); !report.Valid {
				t.Error(lo.Ellipsis(printed(report), 1000))
			}
		})
	}
}
