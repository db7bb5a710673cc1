package template

import (
	"reflect"
	"strings"
	"testing"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/schema"
)

// A value that compiles gives plain JSON or fails for good, and does the same each time.
func FuzzDirectives(f *testing.F) {
	for _, seed := range []string{
		`[{$for: 'i, x in self.ports', $if: '${{ x.open }}', $merge: '${{ x }}', at: '${{ i }}'}]`,
		`{$merge: [{$for: 'k, v in self.labels', '${{ k }}': '${{ v }}'}, '${{ self.none }}'], $$if: 1}`,
		`{a: {$if: false, b: 1}, c: ['${{ omit }}', '${{ null }}'], '${{ self.none ?? omit }}': '$${{ x }}'}`,
		`[{$for: x in 1..3, a: [{$for: x in 1..x, b: 'n${{ x }}'}]}]`, `&a {$if: true, b: [{<<: {$for: x in self.none}, c: 1}]}`,
		`{$for: x in y}`, `{$iff: 1, $merge: 2}`, `[{$for: 1, $if: [], $merge: {$if: 1}}]`, `{$merge: {$if: '${{ self.none }}', a: 1}}`,
	} {
		f.Add(seed)
	}
	subject, _ := value.FromYAML(self)
	f.Fuzz(func(t *testing.T, text string) {
		scope := func() *expression.Scope {
			return expression.NewScope(&expression.Env{Budget: &expression.Budget{Shrink: 1000}})
		}
		c := Context{Problems: &schema.Problems{}, Fixed: scope()}.With("self")
		steps, _ := schema.ParseSteps("f", []byte("- with:\n    "+strings.ReplaceAll(text, "\n", "\n    ")), c.Problems)
		if len(steps) == 0 || steps[0].With == nil {
			return
		}
		compiled := c.Input(steps[0].With, "with", nil)
		if compiled.Sketch(); c.Problems.Len() > 0 {
			return
		}
		result, err := compiled.Eval(scope().With("self", subject))
		if kind, _ := outcome.Of(err); err != nil && kind != outcome.Terminal {
			t.Fatalf("%v may be retried", err)
		}
		if again, errAgain := compiled.Eval(scope().With("self", subject)); !reflect.DeepEqual(result, again) || (err == nil) != (errAgain == nil) {
			t.Fatalf("it gives %v and %v, and then %v and %v", result, err, again, errAgain)
		}
		if plain := value.Plain(result); !reflect.DeepEqual(result, plain) {
			t.Fatalf("%#v is not plain", result)
		}
	})
}
