package compile_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/txtar"

	"flowd.dev/flowd/engine/internal/lang/compile"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/source"
	"flowd.dev/flowd/steps"
)

// silent does not say what it needs, and so may apply anything.
type silent struct {
	idle
	Value any `json:"value"`
}

// shorthand spells out the steps of a table. In them <x> stands for ${{ x }}.
var shorthand = strings.NewReplacer(
	"<", "'${{ ", ">", " }}'",
	"READ", "uses: get-object, with: {apiVersion: v1, kind: Secret, name: s}",
	"APPLY", "uses: apply-object, with: {object: {apiVersion: v1, kind: Secret, metadata: {name: s}}}",
	"OBJECT", "uses: apply-object, with: {object: {apiVersion: v1, kind: Secret,",
	"KIND", "apiVersion: v1, kind: Secret",
)

// afterReads compiles steps, one to a line, that follow two reads with the ids a and b.
func afterReads(t *testing.T, lines string) (*program.Program, error) {
	t.Helper()
	text := watching + "  imports: [./functions.yaml]\n  steps:\n"
	for line := range strings.Lines("id: a, READ\nid: b, READ\n" + lines) {
		text += "    - {" + strings.TrimSpace(line) + "}\n"
	}
	text += "-- gated.yaml --\n- {if: <wanted>, OBJECT metadata: {name: s}, data: {x: <content>}}}}\n"
	text += "-- functions.yaml --\nfunctions:\n  up(o): <ready(o)>\n"
	text += "  secret(name, content): {$let: {called: <name>}, KIND, metadata: {name: <called>}, data: <content>}\n"
	text += "-- declared.yaml --\nsteps: [{id: c, READ}]\ninputs: {given: {default: 1}}\noutputs: {own: <steps.c>, passed: <given>}\n"
	text += "-- reads.yaml --\n- {id: a, READ}\n"
	t.Chdir(t.TempDir())
	if err := txtar.Write(txtar.Parse([]byte(shorthand.Replace(text))), "."); err != nil {
		t.Fatal(err)
	}
	from, err := source.Open("w.yaml", nil)
	if err != nil {
		t.Fatal(err)
	}
	programs, err := compile.Load(from, compile.Options{Steps: append(steps.Builtin(), define[silent]("example.com/silent"))})
	if err != nil {
		return nil, err
	}
	return programs[0], nil
}

func TestDecides(t *testing.T) {
	doubling := "let: {v0: <steps.a>}\n"
	for i := range 60 {
		doubling += fmt.Sprintf("let: {v%d: {l: <v%d>, r: <merge(v%[2]d, {x: steps.a})>}}\n", i+1, i)
	}
	for name, c := range map[string]struct{ steps, want string }{
		"content":             {"OBJECT metadata: {name: s, labels: <steps.b.data>}, data: {x: <steps.a.data.x>}}}", ""},
		"directives inside":   {"OBJECT metadata: {name: s}, data: {$if: <steps.a.up>, $merge: <steps.b.data>}}}", ""},
		"computed key inside": {"OBJECT metadata: {name: s}, data: {<steps.a.key>: x}}}", ""},
		"status":              {"uses: set-status, with: {fields: {x: <steps.a.status>}}\nif: <self.spec.x>, APPLY", ""},
		"message and wait": {"if: <steps.a.bad>, uses: fail, with: {message: <steps.a.why>}\n" +
			"uses: wait-for-condition, with: {until: <steps.b.up>}\nreason: <steps.a.why>, timeout: <steps.b.time>, APPLY", ""},
		"if":                  {"if: <steps.a.up>, APPLY", "a"},
		"if around":           {"if: <steps.a.up>, steps: [{steps: [{APPLY}]}]\nif: <steps.b.up>, steps: [{READ}]", "a"},
		"for":                 {"for: x in steps.a.items, APPLY", "a"},
		"several heads":       {"for: [x in steps.a.items, z in self.items, w in steps.b.items], APPLY", "a b"},
		"a later head's item": {"let: {all: [{in: [<steps.a.x>], other: <steps.b.x>}]}\nfor: [x in all, z in x.in], OBJECT metadata: {name: <z>}}}", "a"},
		"for over fixed":      {"let: {all: [{name: p, pw: <steps.a.x>}]}\nfor: x in all, OBJECT metadata: {name: <x.name>}, data: {x: <x.pw>}}}", ""},
		"for over fixed keys": {"let: {all: {p: <steps.a.x>, q: <steps.b.x ?? omit>}}\nfor: 'k, v in all', OBJECT metadata: {name: <k>}, data: {x: <v>}}}", "b"},
		"loop variable":       {"let: {all: [<steps.a.x>]}\nfor: x in all, OBJECT metadata: {name: <x>}}}", "a"},
		"cluster":             {"cluster: {secret: {name: <steps.a.x>}}, APPLY", "a"},
		"name and namespace":  {"OBJECT metadata: {name: 'x-${{ steps.a.x }}', namespace: <steps.b.x>}}}", "a b"},
		"kind":                {"uses: apply-object, with: {object: {apiVersion: <steps.a.x>, kind: <steps.b.x>, metadata: {name: s}}}", "a b"},
		"whole metadata":      {"OBJECT metadata: <steps.a.metadata>}}", "a"},
		"computed key":        {"OBJECT metadata: {name: s, <steps.a.key>: x}}}", "a"},
		"function":            {"uses: apply-object, with: {object: <secret(steps.a.x, steps.b.data)>}", "a"},
		"$value":              {"OBJECT metadata: {name: {$let: {p: <steps.a.x>, q: <steps.b.x>}, $value: <p>}}}}", "a"},
		"declared output":     {"id: f, uses: ./declared.yaml, with: {given: <steps.a>}\nif: <steps.f.own.x>, APPLY", "c"},
		"declared input":      {"id: f, uses: ./declared.yaml, with: {given: <steps.a>}\nif: <steps.f.passed.x>, APPLY", "a"},
		"whole object":        {"uses: apply-object, with: {object: <steps.a>}", "a"},
		"whole input":         {"uses: apply-object, with: <steps.a>", "a"},
		"$merge in metadata":  {"OBJECT metadata: {name: s, $merge: <steps.a.metadata>}}}", "a"},
		"$merge of a list":    {"OBJECT metadata: {name: s, $merge: [{$if: <steps.a.up>, namespace: far}]}}}", "a"},
		"$merge overridden":   {"OBJECT metadata: {name: s}, $merge: <steps.a>}}", ""},
		"$merge shows":        {"OBJECT metadata: {name: <self.x ?? omit>, namespace: far, $merge: <steps.a>}}}", "a"},
		"$if and $for": {"uses: apply-object, with: {objects: [{$if: <steps.a.up>, KIND, metadata: {name: s}}, " +
			"{$for: x in steps.b.items, KIND, metadata: {name: t}}]}", "a b"},
		"list's content": {"uses: apply-object, with: {objects: [{$for: x in self.items, KIND, metadata: {name: <x>}, data: <steps.a.data>}]}", ""},
		"map":            {"uses: apply-object, with: {objects: <map(steps.a.items, ({metadata: {name: .name}, data: steps.b.data}))>}", "a"},
		"filter":         {"uses: apply-object, with: {objects: <filter(self.items, .x == steps.a.x)>}", "a"},
		"ternary":        {"uses: apply-object, with: {objects: <steps.a.up ? self.items : []>}", "a"},
		"merge":          {"uses: apply-object, with: {object: <merge(self.spec.x, {data: steps.a.data}, {metadata: {name: steps.b.x}})>}", "b"},
		"other function": {"uses: apply-object, with: {object: <fromJSON(toJSON({data: steps.a.data}))>}", "a"},
		"local":          {"if: <let x = steps.a; let y = steps.b; x.up>, APPLY", "a"},
		"let":            {"let: {p: <q>, q: <steps.a.x>, r: <steps.b.x>}\nif: <p>, APPLY", "a"},
		"let's object":   {"let: {o: {KIND, metadata: {name: <steps.a.x>}, data: <steps.b.data>}}\nuses: apply-object, with: {object: <o>}", "a"},
		"let skipped":    {"if: <steps.a.up>, let: {p: true}\nif: <p>, APPLY", "a"},
		"let hidden":     {"let: {p: <steps.a.x>}\nlet: {p: <steps.b.x>}\nif: <p>, APPLY", "b"},
		"let's output":   {"id: l, let: {p: <steps.a.x>, q: <steps.b.x>}\nif: <steps.l.q>, APPLY", "b"},
		"file's with":    {"uses: ./gated.yaml, with: {wanted: <steps.a.up>, content: <steps.b.x>}", "a"},
		"file's output":  {"id: f, uses: ./reads.yaml\nif: <steps.f.a.up>, APPLY", "a"},
		"group's output": {"id: g, steps: [{id: c, READ}, {id: d, READ}]\nif: <steps.g.c.up>, APPLY", "c"},
		"loop's output":  {"id: g, for: x in steps.a.items, steps: [{id: c, READ}]\nif: <steps.g[0].c.up>, APPLY", "a c"},
		"all steps":      {"if: <steps[self.x].up>, APPLY", "a b"},
		"error":          {"id: g, onError: continue, steps: [{id: c, READ}, {let: {x: <steps.a.x>}}]\nif: <errors.g == nil>, APPLY", "a c"},
		"through a step": {"id: c, uses: get-object, with: {KIND, name: <steps.a.x>}\nif: <steps.c.up>, APPLY", "a c"},
		"through where":  {"id: c, uses: list-objects, with: {KIND, where: <object.x == steps.a.x>}\nfor: x in steps.c, APPLY", "a c"},
		"applied name":   {"id: c, OBJECT metadata: {name: s}, data: <steps.a.data>}}\nOBJECT metadata: {name: <steps.c.metadata.name>}}}", "c"},
		"applied data":   {"id: c, OBJECT metadata: {name: s}, data: <steps.a.data>}}\nif: <steps.c.data.x>, APPLY", "a c"},
		"once's value":   {"id: c, once: <steps.a.x>, READ\nif: <steps.c.up>, APPLY", "a c"},
		"under once":     {"id: c, once: true, if: <steps.a.up>, APPLY", ""},
		"through self": {"uses: set-status, with: {fields: {p: <steps.a.x>, q: <steps.b.x>}}\n" +
			"if: <self.status.p>, OBJECT metadata: {name: <self.metadata.name>}}}", "a"},
		"patch of self": {"if: <steps.a.up>, uses: patch-object, with: {mergePatch: {metadata: {labels: {x: <steps.b.x>}}}}\n" +
			"OBJECT metadata: {name: <self.metadata.name>}}}", ""},
		"after":          {"after: <ready(steps.a)>, APPLY", ""},
		"after's output": {"id: c, after: <steps.a.up>, APPLY\nif: <steps.c != nil>, APPLY", "a c"},
		"silent plugin":  {"id: c, uses: example.com/silent, with: {value: {data: <steps.a.x>}}", "a c"},
		"doubling lets":  {doubling + "if: <v60.r.x>, APPLY", "a"},
	} {
		t.Run(name, func(t *testing.T) {
			p, err := afterReads(t, c.steps)
			if err != nil {
				t.Fatal(err)
			}
			var got []string
			walk(p.Steps, func(s *program.Step) {
				if s.Decides {
					got = append(got, s.Label)
				}
			})
			if strings.Join(got, " ") != c.want {
				t.Errorf("%q decide, want %q", got, c.want)
			}
		})
	}
}

func TestUnsteady(t *testing.T) {
	for lines, want := range map[string]program.Unsteady{
		"if: <self.x>, for: x in self.items, OBJECT metadata: {name: <x>}, data: <steps.a.data>}}": {},
		"if: <steps.a.x>, APPLY":              {If: true},
		"if: <steps.a.x>, prune: true, APPLY": {},
		"if: <steps.a.x>, READ":               {},
		"for: x in steps.a.items, OBJECT metadata: {name: 'x-${{ x }}', namespace: <x.metadata.name>}}}": {For: true},
		"for: x in steps.a.items, OBJECT metadata: {name: <x.status.host>}}}":                            {For: true, Names: true},
		"cluster: {secret: {name: <steps.a.x>}}, APPLY":                                                  {Names: true},
		"id: c, APPLY\nOBJECT metadata: {name: <steps.c.metadata.name>}}}":                               {},
		"id: c, APPLY\nOBJECT metadata: {name: <steps.c.status.host>}}}":                                 {Names: true},
	} {
		p, err := afterReads(t, lines)
		if err != nil {
			t.Fatal(err)
		}
		if got := p.Steps[len(p.Steps)-1].Unsteady; got != want {
			t.Errorf("%s gives %+v, want %+v", lines, got, want)
		}
	}
}

func TestReadinessMayNotChooseObjects(t *testing.T) {
	for lines, refused := range map[string]bool{
		"if: <ready(steps.a)>, APPLY":                                                                true,
		"if: <self.x && !ready(self)>, steps: [{APPLY}]":                                             true,
		"if: <ready(steps.a)>, after: <ready(steps.b)>, APPLY":                                       true,
		"if: '${{ count(steps.a, ready(#)) == 2 }}', APPLY":                                          true,
		"let: {p: {up: <ready(steps.a)>}}\nif: <p.up>, APPLY":                                        true,
		"if: <ready(steps.a)>, let: {p: true}\nif: <p>, APPLY":                                       true,
		"uses: ./gated.yaml, with: {wanted: <ready(steps.a)>, content: x}":                           true,
		"for: [z in self.items, 'x in filter(steps.a, ready(#))'], APPLY":                            true,
		"for: 'x in filter(steps.a, ready(#))', APPLY":                                               true,
		"uses: apply-object, with: {objects: [{$if: <ready(steps.a)>, KIND, metadata: {name: s}}]}":  true,
		"uses: apply-object, with: {objects: <ready(steps.a) ? self.items : []>}":                    true,
		"uses: apply-object, with: {objects: <concat(self.items, ready(steps.a) ? self.more : [])>}": true,
		`OBJECT metadata: {name: <ready(steps.a) ? "p" : "q">}}}`:                                    true,
		"if: <ready(steps.a)>, uses: apply-object, with: {object: <self.x>, keep: <self.keep>}":      true,
		"if: <ready(steps.a)>, prune: false, APPLY":                                                  true,

		"if: <ready(steps.a)>, prune: true, steps: [{APPLY}]":                                                                      false,
		"if: <ready(steps.a)>, steps: [{prune: true, APPLY}]":                                                                      false,
		"if: <ready(steps.a)>, uses: apply-object, with: {object: <self.x>, keep: true}":                                           false,
		`if: <ready(steps.a)>, OBJECT metadata: {name: s, annotations: {flowd.dev/keep: "true"}}}}`:                                false,
		"if: <ready(steps.a)>, id: c, once: true, APPLY":                                                                           false,
		"if: <up(steps.a)>, APPLY":                                                                                                 true,
		"uses: apply-object, with: {object: <secret(self.x, {up: up(steps.a)})>}":                                                  false,
		"if: <ready(steps.a)>, READ":                                                                                               false,
		"if: <ready(steps.a)>, uses: scale, with: {KIND, name: s, replicas: 1}":                                                    false,
		"if: <ready(steps.a)>, uses: example.com/silent":                                                                           false,
		"let: {ready: <self.x>}\nif: <ready>, APPLY":                                                                               false,
		"uses: ./gated.yaml, with: {wanted: true, content: <ready(steps.a)>}":                                                      false,
		"OBJECT metadata: {name: s}, data: {$if: <ready(steps.a)>, x: z}}}":                                                        false,
		"uses: apply-object, with: {object: <merge(self.x, {spec: {replicas: ready(steps.a) ? 3 : 0}})>}":                          false,
		"for: 'x in map(steps.a, ({name: .name, up: ready(#)}))', OBJECT metadata: {name: <x.name>}, data: {x: <x.up>}}}":          false,
		"id: c, uses: list-objects, with: {KIND, where: <ready(object)>}\nfor: x in steps.c, APPLY":                                true,
		"id: c, uses: list-objects, with: {KIND, where: <ready(object)>}\nOBJECT metadata: {name: s}, data: {x: <len(steps.c)>}}}": false,
		"id: c, uses: list-objects, with: {apiVersion: v1, kind: Namespace, where: <ready(object)>}\nfor: x in steps.c, APPLY":     false,
		"id: c, uses: render-template, with: {template: {up: <ready(steps.a)>}}\nif: <steps.c.up>, APPLY":                          true,
		"id: c, uses: wait-for-condition, with: {KIND, name: s, until: <ready(object)>}\nif: <steps.c.x>, APPLY":                   false,
		"id: c, after: <ready(steps.a)>, APPLY\nif: <steps.c != nil>, APPLY":                                                       false,
	} {
		_, err := afterReads(t, lines)
		if (err != nil) != refused || refused && !strings.Contains(err.Error(), "chooses objects by ready()") {
			t.Errorf("%s: got %v, want refused to be %t", lines, err, refused)
		}
	}
}

func TestFeedback(t *testing.T) {
	for lines, want := range map[string]struct {
		feedback bool
		deciding string
	}{
		"if: <self.status.x>, APPLY\nuses: set-status, with: {fields: {x: <steps.a.x>}}":                           {true, "a"},
		"if: <self.status.x>, APPLY\nuses: set-status, with: {fields: {x: <self.status.next>, next: <steps.b.x>}}": {true, "b"},
		"if: <self.status.x>, APPLY\nuses: set-status, with: {fields: {x: <self.spec.x>}}":                         {true, ""},
		"if: <self.status.x>, APPLY\nuses: set-status, with: {fields: {other: <steps.a.x>}}":                       {false, ""},
		"if: <self.spec.x>, APPLY\nuses: set-status, with: {fields: {x: <steps.a.x>}}":                             {false, ""},
		"OBJECT metadata: {name: s}, data: <self.status.x>}}\nuses: set-status, with: {fields: {x: <steps.a.x>}}":  {false, ""},
	} {
		p, err := afterReads(t, lines)
		if err != nil {
			t.Fatal(err)
		}
		var deciding []string
		walk(p.Steps, func(s *program.Step) {
			if s.Decides {
				deciding = append(deciding, s.Label)
			}
		})
		if got := strings.Join(deciding, " "); p.Feedback.Present != want.feedback || got != want.deciding {
			t.Errorf("%s\nhas %+v and %q decide, want %+v", lines, p.Feedback, got, want)
		}
	}
}

func TestDecidingKeys(t *testing.T) {
	for condition, want := range map[string]string{
		"steps.c.json.on":                          "json",
		"steps.c.status == 200 && steps.c.json.on": "json status",
		"len(toJSON(steps.c)) == 2":                "body headers json status",
		"self.spec.on":                             "",
	} {
		p, err := afterReads(t, "id: c, uses: http-request, with: {url: 'https://example.com'}\nif: <"+condition+">, APPLY")
		if err != nil {
			t.Fatal(err)
		}
		if got := strings.Join(slices.Sorted(slices.Values(p.Steps[2].DecidingKeys)), " "); got != want {
			t.Errorf("%s: got %q, want %q", condition, got, want)
		}
	}
}
