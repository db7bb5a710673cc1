package compile_test

import (
	"testing"

	"flowd.dev/flowd/engine/internal/lang/compile"
	"flowd.dev/flowd/engine/internal/lang/program"
)

// A finally that cannot be read back would leave undone what it owes.
func TestAStoredFinallyCompilesAgain(t *testing.T) {
	for name, finally := range map[string]string{
		"a file beside it":             `{uses: ./last.yaml}`,
		"a file above it":              `{uses: ../top.yaml}`,
		"out of its folder and back":   `{uses: ../sub/last.yaml}`,
		"a file above that comes back": `{uses: ../back.yaml}`,
		"a key that merges when bare":  `{let: {a: {"<<": text}}}`,
		"text that YAML must escape":   `{let: {a: "\x7f \x85 \x9f \ufffe \u2028 \0 \U0001F600"}}`,
		"numbers":                      `{let: {a: [1.0e+30, 1.0e-9, 9007199254740992]}}`,
	} {
		p := compiled(t, watching+`  steps: [{id: a, once: true, uses: ./sub/group.yaml}]
-- sub/group.yaml --
- steps: [{let: {a: 1}}]
  finally: [`+finally+`]
-- sub/last.yaml --
- let: {a: 1}
-- top.yaml --
- let: {a: 1}
-- back.yaml --
- uses: ./sub/last.yaml
`)
		var source string
		walk(p.Steps, func(s *program.Step) {
			if s.Group != nil && s.Group.Finally != nil {
				source = s.Group.Finally.Source
			}
		})
		if _, err := compile.Finally(source, p); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
