package fieldcheck

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/lang/compile"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/steps"
)

// A server publishes, for each kind, a spec with some fields.
type server struct {
	fields    map[string]string
	serves    bool
	down      error
	downloads []string
}

func (s *server) Schemas(_ context.Context, version schema.GroupVersion, kinds []string, tag string) (kube.Schemas, error) {
	now := kube.Schemas{Tag: fmt.Sprint(s.fields), ByKind: map[string]map[string]any{}}
	if s.down != nil || tag == now.Tag {
		return kube.Schemas{Tag: tag, Unchanged: true}, s.down
	}
	s.downloads = append(s.downloads, version.String())
	for _, kind := range kinds {
		if fields, published := s.fields[kind]; published {
			now.ByKind[kind] = withSpec(fields)
		}
	}
	return now, nil
}

func (s *server) Resolve(_ context.Context, kind schema.GroupVersionKind) (kube.Resource, error) {
	if !s.serves {
		return kube.Resource{}, &kube.NotServedError{Kind: kind}
	}
	return kube.Resource{}, nil
}

func withSpec(fields string) map[string]any {
	properties := map[string]any{}
	for field := range strings.FieldsSeq(fields) {
		properties[field] = map[string]any{}
	}
	return map[string]any{"properties": map[string]any{"spec": map[string]any{"type": "object", "properties": properties}}}
}

func newChecker(s *server, duringPause func()) *Checker {
	c := New(s)
	c.pause = func(context.Context, time.Duration) { duringPause() }
	return c
}

const shop = "apiVersion: example.com/v1, kind: Shop"

// load takes steps in flow style, in which <…> is an expression.
func load(t *testing.T, watch, written string) *program.Program {
	t.Helper()
	text := "{apiVersion: flowd.dev/v1alpha1, kind: Workflow, metadata: {name: w, namespace: shop}, spec: {triggers: [{watch: {" + watch + "}}], steps: [" + written + "]}}"
	object, err := value.FromYAML(strings.NewReplacer("<", `"${{ `, ">", ` }}"`).Replace(text))
	if err != nil {
		t.Fatal(err)
	}
	object.(map[string]any)["spec"].(map[string]any)["files"] = map[string]any{
		"gate.yaml": "- if: ${{ open != nil }}\n  let: {x: 1}\n- let:\n    z: ${{ note }}\n",
	}
	object.(map[string]any)["spec"].(map[string]any)["functions"] = map[string]any{
		"level(shop)": "${{ shop.spec.itmes }}", "both(x)": map[string]any{"given": "${{ x }}", "fixed": "a"},
	}
	p, err := compile.Resource(object.(map[string]any), compile.Options{Steps: steps.Builtin()})
	if err != nil {
		t.Fatal(err)
	}
	return p
}

func TestWhatIsRefused(t *testing.T) {
	const (
		typo     = "<self.spec.teir ?? 'a'>"
		nothing  = "let: {z: 1}"
		manifest = "apiVersion: v1, kind: ConfigMap"
		listed   = "id: all, uses: list-objects, with: {apiVersion: other.example.com/v1, kind: Till}"
		overList = "{for: till in steps.all, steps: [{if: <till.spec.opne>, " + nothing + "}]}"
	)
	apply := func(rest string) string {
		return "{uses: apply-object, with: {object: {" + manifest + ", " + rest + "}}}"
	}
	for _, c := range []struct {
		name, watch, steps string
		// refused is the field at fault.
		refused, downloads string
	}{
		{"a sound if", shop, "{if: <self.spec.tier == 'gold'>, " + nothing + "}", "", "example.com/v1"},
		{"if", shop, "{if: <self.spec.teir == 'gold'>, " + nothing + "}", "teir", "example.com/v1"},
		{"for, with a default", shop, "{for: 'x in self.spec.itmes ?? []', steps: [{" + nothing + "}]}", "itmes", "example.com/v1"},
		{"a field like no other", shop, "{if: <self.spec.colour == 'red'>, " + nothing + "}", "colour", "example.com/v1"},
		{"the same, with a default", shop, "{if: <self.spec.colour ?? false>, " + nothing + "}", "", "example.com/v1"},
		{"get", shop, "{if: \"${{ get(self.spec, 'teir') == 1 }}\", " + nothing + "}", "", "example.com/v1"},
		{"where", shop + ", where: <self.spec.teir == 'gold'>", "{" + nothing + "}", "teir", "example.com/v1"},
		{"$if", shop, apply("metadata: {name: a}, data: {$if: <self.spec.teir == 'gold'>}"), "teir", "example.com/v1"},
		{"$for", shop, "{let: {a: [{$for: x in self.spec.itmes, b: 1}]}}", "itmes", "example.com/v1"},
		{"metadata", shop, "{if: <self.metadata.lables != nil>, " + nothing + "}", "lables", "example.com/v1"},

		{"through lets", shop, "{let: {a: " + typo + ", b: <a>}}, {let: {c: {d: [<b>]}}}, {if: \"${{ c.d[0] == 'gold' }}\", " + nothing + "}", "teir", "example.com/v1"},
		{"through a let that may be skipped", shop, "{let: {a: " + typo + "}}, {if: <self.spec.tier == 1>, let: {a: b}}, {if: <a == 'gold'>, " + nothing + "}", "teir", "example.com/v1"},
		{"a let that is hidden", shop, "{let: {a: " + typo + "}}, {let: {a: b}}, {if: <a == 'gold'>, " + nothing + "}", "", ""},
		{"another key of a let", shop, "{let: {a: {b: " + typo + ", c: true}}}, {let: {d: <a>}}, {if: <d.c>, " + nothing + "}", "", ""},
		{"through with", shop, "{uses: ./gate.yaml, with: {open: " + typo + ", note: 1}}", "teir", "example.com/v1"},
		{"through a template", shop, "{id: t, uses: render-template, with: {template: {a: " + typo + "}}}, {if: <steps.t.a == 'gold'>, " + nothing + "}", "teir", "example.com/v1"},
		{"through a group's output", shop, "{id: g, steps: [{id: out, let: {a: " + typo + "}}]}, {if: <steps.g.out.a == 'gold'>, " + nothing + "}", "teir", "example.com/v1"},
		{"another key of an output", shop, "{id: t, uses: render-template, with: {template: {a: " + typo + ", b: true}}}, {if: <steps.t.b>, " + nothing + "}", "", ""},
		{"another name in with", shop, "{uses: ./gate.yaml, with: {open: 1, note: " + typo + "}}", "", ""},

		{"a kind that an output holds", shop, "{id: out, let: {shop: <self>}}, {if: <steps.out.shop.spec.teir == 1>, " + nothing + "}", "teir", "example.com/v1"},
		{"in a function", shop, "{if: <level(self) == 1>, " + nothing + "}", "itmes", "example.com/v1"},
		{"through a function", shop, "{if: <both(" + strings.Trim(typo, "<>") + ").given == 1>, " + nothing + "}", "teir", "example.com/v1"},
		{"a function that decides nothing", shop, "{let: {a: <level(self)>}}", "", ""},
		{"a key of the author's", shop, "{let: {a: {open: true}}}, {if: <a.opne>, " + nothing + "}", "opne", ""},
		{"where it is defined", shop, "{let: {a: {opne: true}}}, {if: <a.open != nil>, " + nothing + "}", "open", ""},
		{"an optional key", shop, "{let: {a: {mode: 1}}}, {if: <(a.node ?? a.mode) == 1>, " + nothing + "}", "", ""},
		{"one like a key that is sent away", shop, "{let: {a: {mode: 1}, b: <toJSON(a)>}}, {if: <a.node>, " + nothing + "}", "", ""},
		{"a name that a let lacks", shop, "{id: out, let: {a: 1}}, {if: <steps.out.quiet>, " + nothing + "}", "", ""},

		{"a name", shop, apply("metadata: {name: " + typo + "}"), "teir", "example.com/v1"},
		{"the objects", shop, "{uses: apply-object, with: {objects: \"${{ self.spec.itmes ?? [] }}\"}}", "itmes", "example.com/v1"},
		{"an address", shop, "{uses: get-object, with: {" + manifest + ", name: " + typo + "}}", "teir", "example.com/v1"},
		{"a value", shop, apply("metadata: {name: <self.metadata.name>}, data: {a: " + typo + "}"), "", ""},
		{"a value in a let", shop, "{let: {o: {" + manifest + ", metadata: {name: a}, data: {a: " + typo + "}}}}, {uses: apply-object, with: {object: <o>}}", "", ""},

		{"a step's output", shop, "{" + listed + "}, " + overList, "opne", "other.example.com/v1"},
		{"another cluster's", shop, "{cluster: {secret: {name: far}}, " + listed + "}, " + overList, "", ""},
		{"a built-in kind", "apiVersion: apps/v1, kind: Deployment", "{if: <self.spec.paused>, " + nothing + "}", "", ""},
		{"misspelt", "apiVersion: apps/v1, kind: Deployment", "{if: <self.spec.pasued>, " + nothing + "}", "pasued", "apps/v1"},
		{"newer than flowd", "apiVersion: apps/v1, kind: Deployment", "{if: <self.spec.hovering>, " + nothing + "}", "", "apps/v1"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := &server{fields: map[string]string{"Shop": "tier items", "Till": "open", "Deployment": "paused hovering"}}
			v := newChecker(s, func() {}).Check(t.Context(), load(t, c.watch, c.steps), nil)
			if c.refused == "" && !v.Final() || c.refused != "" && !regexp.MustCompile(`has no (field|key) "`+c.refused+`"`).MatchString(fmt.Sprint(v.Refusal)) {
				t.Errorf("got %+v, want a refusal of %q", v, c.refused)
			}
			if got := strings.Join(s.downloads, " "); got != c.downloads {
				t.Errorf("downloaded %q, want %q", got, c.downloads)
			}
		})
	}
}

func readsTier(t *testing.T) *program.Program {
	return load(t, shop, "{if: <self.spec.tier == 'gold'>, let: {z: 1}}")
}

func TestACRDThatAFileBringsComesFirst(t *testing.T) {
	s := &server{fields: map[string]string{"Shop": "level"}}
	bringer := &program.Program{CRDs: []map[string]any{{"apiVersion": "apiextensions.k8s.io/v1", "spec": map[string]any{
		"group": "example.com", "names": map[string]any{"kind": "Shop"},
		"versions": []any{map[string]any{"name": "v1", "schema": map[string]any{"openAPIV3Schema": withSpec("tier")}}},
	}}}}
	if err := New(s).Admit(t.Context(), []*program.Program{readsTier(t), bringer}); err != nil || s.downloads != nil {
		t.Errorf("got %v after downloading %v", err, s.downloads)
	}
}

func TestACheckWaitsForALaggingSchema(t *testing.T) {
	edited := &server{fields: map[string]string{"Shop": "level"}}
	if v := newChecker(edited, func() { edited.fields["Shop"] = "tier" }).Check(t.Context(), readsTier(t), nil); !v.Final() {
		t.Errorf("after an edit of the CRD: %+v", v)
	}
	added := &server{fields: map[string]string{}, serves: true}
	if v := newChecker(added, func() { added.fields["Shop"] = "level" }).Check(t.Context(), readsTier(t), nil); v.Refusal == nil {
		t.Errorf("after a new CRD: %+v", v)
	}
}

func TestAVerdictFollowsTheSchemas(t *testing.T) {
	s, p := &server{down: errors.New("down")}, readsTier(t)
	c := newChecker(s, func() { t.Error("waited") })
	v := c.Check(t.Context(), p, nil)
	for _, then := range []struct {
		change func()
		want   string
	}{
		{func() {}, "refused false, unchecked 1, outage down, downloads 0"},
		{func() { s.down = nil }, "refused false, unchecked 1, outage <nil>, downloads 1"},
		{func() {}, "refused false, unchecked 1, outage <nil>, downloads 0"},
		{func() { s.fields = map[string]string{"Shop": "level"} }, "refused true, unchecked 0, outage <nil>, downloads 2"},
		{func() { s.down = errors.New("down") }, "refused true, unchecked 0, outage <nil>, downloads 0"},
		{func() { s.down, s.fields["Shop"] = nil, "tier" }, "refused false, unchecked 0, outage <nil>, downloads 2"},
	} {
		then.change()
		s.downloads = nil
		v = c.Recheck(t.Context(), p, nil, v)
		if got := fmt.Sprintf("refused %v, unchecked %d, outage %v, downloads %d", v.Refusal != nil, len(v.Unchecked), v.Outage, len(s.downloads)); got != then.want {
			t.Fatalf("got %s, want %s", got, then.want)
		}
	}
}
