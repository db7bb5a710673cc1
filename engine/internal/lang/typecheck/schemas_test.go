package typecheck

import (
	"encoding/json"
	"maps"
	"math/rand"
	"reflect"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/api/apitesting/fuzzer"
	metafuzzer "k8s.io/apimachinery/pkg/apis/meta/fuzzer"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"sigs.k8s.io/randfill"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/schema"
)

func literalOf(v any) *Type {
	t := &Type{Sort: SortOf(v), Fields: map[string]*Type{}, Literal: &Literal{}}
	switch v := v.(type) {
	case string:
		t.Literal.Text = v
	case []any:
		for _, item := range v {
			t.Literal.Items = append(t.Literal.Items, literalOf(item))
		}
	case map[string]any:
		for name, field := range v {
			t.Fields[name] = literalOf(field)
		}
	}
	return t
}

// Whatever Kubernetes' own types encode to fits the schema that is made from them, and one more field does not.
func TestEveryBuiltinKindTakesItsOwnObjects(t *testing.T) {
	filler := fuzzer.FuzzerFor(metafuzzer.Funcs, rand.NewSource(1), serializer.NewCodecFactory(runtime.NewScheme())).NilChance(0).NumElements(1, 1).
		Funcs(func(raw *runtime.RawExtension, _ randfill.Continue) { raw.Raw = []byte(`{"any": ["thing"]}`) })
	_, anywhere := schema.ParseSteps("w.yaml", []byte("- uses: a"), &schema.Problems{})
	catalog, count := kinds.NewCatalog(nil), 0
	for _, apiVersion := range slices.Sorted(maps.Keys(kinds.GoTypes())) {
		for _, kind := range slices.Sorted(maps.Keys(kinds.GoTypes()[apiVersion])) {
			count++
			typed := reflect.New(kinds.GoTypes()[apiVersion][kind]).Interface()
			filler.Fill(typed)
			encoded, err := json.Marshal(typed)
			if err != nil {
				t.Fatal(err)
			}
			object, err := value.FromJSON(string(encoded))
			if err != nil {
				t.Fatal(err)
			}
			object.(map[string]any)["surplus"] = true
			var messages []string
			checker := NewChecker(catalog)
			checker.Fit(literalOf(object), checker.Object(kinds.ID{APIVersion: apiVersion, Kind: kind}), anywhere.Span())
			for _, problem := range checker.problems.Sorted() {
				messages = append(messages, problem.Message)
			}
			if !slices.Equal(messages, []string{kind + ` has no field "surplus"`}) {
				t.Errorf("%s %s: %q", apiVersion, kind, messages)
			}
		}
	}
	if count < 60 {
		t.Errorf("there are only %d built-in kinds", count)
	}
}
