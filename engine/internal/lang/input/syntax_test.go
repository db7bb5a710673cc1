package input_test

import (
	"context"
	"fmt"
	"strings"
	"testing"

	"flowd.dev/flowd/engine/internal/data/secret"
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/input"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/schema"
)

type syntactic struct {
	URL      string           `json:"url" syntax:"url"`
	Body     string           `json:"body" syntax:"body"`
	Patch    []map[string]any `json:"patch" syntax:"path=pointer"`
	Selector step.Selector    `json:"selector"`
}

func (syntactic) Run(context.Context, *step.Call) (any, error) { return nil, nil }

// composed gives what a step gets for one input, in which v and params.v are a value and base is a URL.
func composed(t *testing.T, name, text string, v any, secrets *secret.Set) string {
	t.Helper()
	c := template.Context{Problems: &schema.Problems{}, Fixed: expression.NewScope(nil)}.With("v", "base", "params")
	with := fmt.Sprintf("{%s: %q}", name, text)
	if name == "path" {
		with = fmt.Sprintf("{patch: [{path: %q, value: %[1]q}]}", text)
	}
	steps, _ := schema.ParseSteps("f", []byte("- with: "+with), c.Problems)
	in := input.Compile(c, input.Use{Definition: step.Definition{New: func() step.Step { return &syntactic{} }}, With: steps[0].With})
	if err := c.Problems.Err(); err != nil {
		t.Fatal(err)
	}
	built, err := in.Build(expression.NewScope(&expression.Env{Secrets: secrets}).With("v", v).With("params", map[string]any{"v": v}).With("base", "https://h/api"))
	if err != nil {
		return "! " + err.Error()
	}
	got := built.(*syntactic)
	if name == "path" {
		return got.Patch[0]["path"].(string)
	}
	return got.URL + got.Body + strings.TrimPrefix(step.Address{Kind: "Pod", Selector: got.Selector}.String(), "Pod")
}

func TestValuesStayValues(t *testing.T) {
	const noName = `! is empty, "." or ".."`
	for _, c := range []struct {
		input, text string
		// wants are by value. One that begins with ! is a part of the error.
		wants map[any]string
	}{
		{"url", "https://h/teams/${{ v }}/cache", map[any]string{
			"team#1": "https://h/teams/team%231/cache", "a?force=true": "https://h/teams/a%3Fforce=true/cache",
			"../../admin": "https://h/teams/..%2F..%2Fadmin/cache", "%2e%2e": "https://h/teams/%252e%252e/cache",
			`a b\é;`: "https://h/teams/a%20b%5C%C3%A9%3B/cache", int64(7): "https://h/teams/7/cache",
			"": noName, ".": noName, "..": noName,
		}},
		{"url", "https://h/.${{ v }}", map[any]string{"git": "https://h/.git", ".": noName, "/x": "! write urlPath(…)"}},
		{"url", "${{ base }}/${{ v }}?q=${{ v }}&r=1#${{ v }}", map[any]string{"a&b+c #": "https://h/api/a&b+c%20%23?q=a%26b%2Bc%20%23&r=1#a%26b%2Bc%20%23"}},
		{"url", "https://h?q=${{ v }}", map[any]string{"": "https://h?q=", "../x": "https://h?q=..%2Fx"}},
		{"url", "https://h/?${{ v }}", map[any]string{"watch": "https://h/?watch", "a=1&b=2": "! whole parameters"}},
		{"url", "${{ v }}", map[any]string{"https://h/a/b?c=d%20e#f": "https://h/a/b?c=d%20e#f"}},
		{"url", "${{ v }}://h/${{ v }}", map[any]string{"https": "https://h/https"}},

		// A value stays in the user, the host or the port.
		{"url", "https://${{ v }}.example.com/", map[any]string{
			"eu-1": "https://eu-1.example.com/", "other.test/": "! in the URL's host", "other.test#": "! in the URL's host",
			"a@b": "! in the URL's host", `a\`: "! in the URL's host", "": "! in the URL's host",
		}},
		{"url", "https://${{ v }}/x", map[any]string{"h:8443": "https://h:8443/x", "[::1]:80": "https://[::1]:80/x", "h/y": "! in the URL's host"}},
		{"url", "https://h:${{ v }}/x", map[any]string{int64(80): "https://h:80/x", "80@other.test": "! port", "": "! port"}},
		{"url", "https://u:${{ v }}@h/x", map[any]string{"p@ss/:#": "https://u:p%40ss%2F%3A%23@h/x"}},
		{"url", "https://node${{ v }}:80", map[any]string{int64(1): "https://node1:80"}},
		{"url", "https://example.com${{ v }}", map[any]string{
			"/a/b c": "https://example.com/a/b%20c", ":81": "https://example.com:81",
			".other.test": "! follows the host", "@other.test": "! follows the host", "/a/../b": "! has a segment", "/a?b": `! holds "?"`,
		}},
		{"url", `${{ "https://h" }}${{ v }}`, map[any]string{"/a": "https://h/a"}},
		{"url", "${{ trimSuffix(base, '/api') }}${{ v }}", map[any]string{"/a/b": "https://h/a/b", ".other.test": "! follows the host"}},
		{"url", "${{ base }}${{ v }}", map[any]string{"/a/b/": "https://h/api/a/b/", "//b": "! has a segment", "/%2E%2e": "! has a segment", "": noName}},

		// + is no way round, and the author's own strings are no values.
		{"url", `${{ base + "/teams/" + v + "/cache" }}`, map[any]string{"a#b": "https://h/api/teams/a%23b/cache", "..": noName}},
		{"url", `${{ trimSuffix(base + "/" + v + "/", "/") }}/x`, map[any]string{"a/b": "https://h/api/a%2Fb/x"}},
		{"url", `${{ let u = base + "/" + v; u + "/x" }}`, map[any]string{"a/b": "https://h/api/a%2Fb/x"}},
		{"url", `${{ base }}/x${{ v == "" ? "" : "?q=" + v }}`, map[any]string{"": "https://h/api/x", "a&b": "https://h/api/x?q=a%26b"}},
		{"url", `${{ base }}/${{ v ?? "a/b" }}`, map[any]string{nil: "https://h/api/a/b", "a/b": "https://h/api/a%2Fb"}},
		{"url", `${{ base }}/${{ v + 1 }}`, map[any]string{int64(1): "https://h/api/2", "a": "! operator +"}},

		{"url", `${{ join([base, "a/b", v, omit, 1], "/") }}`, map[any]string{"c/d": "https://h/api/a/b/c%2Fd/1", "..": noName}},
		{"url", `${{ base }}/${{ join(split(v, " "), "/") }}`, map[any]string{"a b?": "https://h/api/a/b%3F", "a ..": noName}},
		{"url", `${{ first([join([base, v], "/")]) }}`, map[any]string{"a/b": "https://h/api/a%2Fb"}},

		// Nor is replace.
		{"url", `${{ replace("https://h/teams/{t}/cache?by={t}", "{t}", v) }}`, map[any]string{"a/b#": "https://h/teams/a%2Fb%23/cache?by=a%2Fb%23", "..": noName}},
		{"url", `${{ base + "/{a}/{b}/{b}" | replace("{a}", v) | replace("{b}", v, 1) }}`, map[any]string{"a?": "https://h/api/a%3F/a%3F/{b}"}},
		{"url", `${{ replace(base, "h/", v + ".example.com/") }}`, map[any]string{"a": "https://a.example.com/api"}},
		{"url", `${{ replace(base, "api", verbatim(v)) }}`, map[any]string{"a/b?c": "https://h/a/b?c"}},
		{"url", `${{ base }}/${{ replace("/a-b", "-", v)[1:] }}`, map[any]string{"#": "https://h/api/a%23b"}},
		{"body", `${{ replace('{"a": "NAME"}', "NAME", v) }}`, map[any]string{`"`: `{"a": "\""}`}},

		{"url", `${{ replacePattern("https://h/teams/{t}?by={u}", "[{].[}]", v) }}`, map[any]string{"a/$1#": "https://h/teams/a%2F$1%23?by=a%2F%241%23", "..": noName}},
		{"url", `${{ replacePattern(base, "/(api)$", "/" + v + "/$1") }}`, map[any]string{"a/b": "https://h/a%2Fb/api"}},
		{"url", `${{ replacePattern(v, "^(.*):(.*)$", "https://h/$1/tags/$2") }}`, map[any]string{"a/b:c#": "https://h/a%2Fb/tags/c%23", "..:a": noName}},
		{"url", `${{ replacePattern(verbatim(v), "^(.*):(.*)$", "https://h/$1/tags/$2") }}`, map[any]string{"a/b:c": "https://h/a/b/tags/c"}},
		{"url", `${{ replacePattern(params.v, "^(.*):(.*)$", "https://h/$1/tags/$2") }}`, map[any]string{"a/b:c": "https://h/a/b/tags/c"}},
		{"url", `${{ replacePattern(base + "/" + v, "/api/(.*)", "/v2/$1") }}`, map[any]string{"a/b": "https://h/v2/a%2Fb"}},
		{"url", `${{ replacePattern(base, "^(https://[^/]+).*", "$1/health") }}`, map[any]string{"": "https://h/health"}},
		{"url", `${{ replacePattern(v, "/v1/(.*)", "/v2/$1") }}`, map[any]string{"https://h/v1/a/b?c": "https://h/v2/a/b?c"}},
		{"url", `${{ replacePattern(v, "(.*)/v1/(.*)", "$1/v2/$2") }}`, map[any]string{"https://h/v1/a/b?c": "https://h/v2/a/b?c"}},
		{"url", `${{ replacePattern(base, "^https:", "http:") }}`, map[any]string{"": "http://h/api"}},
		{"body", `${{ replacePattern(v, "^x(.*)$", '{"a": "$1"}') }}`, map[any]string{`x"`: `{"a": "\""}`}},
		{"url", `${{ reduce([v, v], #acc + "/" + #, base) }}`, map[any]string{"a/b#": "https://h/api/a%2Fb%23/a%2Fb%23", "..": noName}},
		{"url", `${{ base }}${{ reduce([v, v], #acc + "/" + #, "") }}`, map[any]string{"a/b": "https://h/api/a%2Fb/a%2Fb"}},
		{"selector", `${{ reduce([v, v], #acc + ",k=" + #, "a=b") }}`, map[any]string{"c": " with a=b,k=c,k=c", "c,d": "! label"}},
		{"body", `${{ reduce([v, v], #acc + "\n" + #, "text") }}`, map[any]string{`"a"`: "text\n\"a\"\n\"a\""}},
		{"url", `${{ dropKeys({a: base + "/" + v}, "b").a }}`, map[any]string{"a/b": "https://h/api/a%2Fb"}},
		{"body", `${{ replacePattern('{"a": "NAME"}', "[A-Z]+", v) }}`, map[any]string{`"`: `{"a": "\""}`}},

		// No outsider chooses a param, so it may hold several parts.
		{"url", "${{ base }}/${{ params.v }}/x", map[any]string{
			"v1/teams": "https://h/api/v1/teams/x", "a%2Fb": "https://h/api/a%2Fb/x", "a#1": "https://h/api/a%231/x",
			"": "! has a segment", "../a": "! has a segment",
		}},
		{"url", "${{ base }}${{ params.v }}/x", map[any]string{"": "https://h/api/x", "/v1": "https://h/api/v1/x"}},
		{"url", "https://example.com${{ params.v }}", map[any]string{"": "https://example.com", "/a?b=c": "https://example.com/a?b=c"}},
		{"url", "https://u:${{ params.v }}@${{ params.v }}/x", map[any]string{"h/v1": "https://u:h%2Fv1@h/v1/x"}},
		{"url", "${{ base }}?${{ params.v }}&q=${{ params.v }}", map[any]string{"a=1&b=2": "https://h/api?a=1&b=2&q=a%3D1%26b%3D2"}},
		{"url", "${{ base }}/${{ params.absent ?? v }}/${{ lower(params.v + v) }}/${{ fromYAML(v) }}", map[any]string{"a/": "https://h/api/a%2F/a%2Fa%2F/a%2F"}},
		{"path", "/a/${{ params.v }}", map[any]string{"a.io/b": "/a/a.io~1b", "a.io~1b": "/a/a.io~1b"}},
		{"selector", "team in (${{ params.v }})", map[any]string{"a,b": " with team in (a,b)"}},

		// The author may say more.
		{"url", "${{ base }}/${{ urlPath(v) }}/${{ v }}", map[any]string{"a/b#%41": "https://h/api/a/b%23%2541/a%2Fb%23%2541", "a/../b": "! has a segment", "": "! has a segment"}},
		{"url", "${{ base }}/${{ verbatim(v) }}", map[any]string{"a/../b?c": "https://h/api/a/../b?c"}},
		{"url", "${{ base }}/${{ urlEscape(v) }}", map[any]string{"a/b %41": "https://h/api/a%2Fb%20%2541", "..": noName}},
		{"url", `${{ base }}/${{ replace(v, "/", "%2F") }}`, map[any]string{"a/b#": "https://h/api/a%2Fb%23", "%2e%2e": noName}},

		{"body", `{"name": "a\"${{ v }}", "n": 1}`, map[any]string{"\", \"admin\": \"\\\n": `{"name": "a\"\", \"admin\": \"\\\n", "n": 1}`}},
		{"body", `{"n": ${{ v }}}`, map[any]string{int64(1): `{"n": 1}`, `[1]`: `{"n": [1]}`, `1, "admin": true`: "! one JSON value", "": "! one JSON value"}},
		{"body", `["a"${{ v }}"b"]`, map[any]string{", ": `["a", "b"]`, `,"c",`: "! one JSON value"}},
		{"body", `{"a": ${{ toJSON(v) }}, "b": "${{ toJSON(v)[1:-1] }}"}`, map[any]string{`"`: `{"a": "\"", "b": "\""}`}},
		{"body", `${{ '{"a": "' + v + '"}' }}`, map[any]string{`"`: `{"a": "\""}`}},
		{"body", `user=${{ v }}&role=guest`, map[any]string{"a&role=admin": "user=a%26role%3Dadmin&role=guest"}},
		{"body", `user=${{ v }}`, map[any]string{"a&role=admin": "user=a%26role%3Dadmin"}},
		{"body", `{"a": 1, ${{ v }}}`, map[any]string{`"b": 2`: "! one JSON value"}},
		{"body", "{\"a\": \"${{ v }}\"}\n{}\n", map[any]string{`"`: "{\"a\": \"\\\"\"}\n{}\n"}},
		{"body", `<?xml version="1.0"?><a b="${{ v }}">${{ v }}</a>`, map[any]string{
			`"&</a>`: `<?xml version="1.0"?><a b="&quot;&amp;&lt;/a&gt;">&quot;&amp;&lt;/a&gt;</a>`, "<admin/>": "! is XML; to let it through",
		}},
		{"body", `<a>${{ replace(v, "&", "&amp;") }}${{ verbatim("<b/>") }}</a>`, map[any]string{"&<": "<a>&amp;&lt;<b/></a>"}},
		{"body", `<a><![CDATA[${{ v }}]]>${{ v }}</a>`, map[any]string{"<]": "<a><![CDATA[<]]]><![CDATA[]]>&lt;]</a>"}},
		{"body", `<https://h|here> is ${{ v }} <b>`, map[any]string{"&": "<https://h|here> is & <b>"}},
		{"body", `[${{ v }}] is "${{ v }}"`, map[any]string{`a"`: `[a"] is "a""`}},

		{"path", "/metadata/labels/${{ v }}", map[any]string{"a.io/b~1": "/metadata/labels/a.io~1b~01"}},
		{"path", `/a/${{ replace(v, "/", "~1") }}`, map[any]string{"b/c": "/a/b~1c"}},
		{"path", "${{ v }}/x", map[any]string{"/a/b": "/a/b/x"}},
		{"path", "/spec${{ v }}", map[any]string{"/a": "! write verbatim(…)"}},

		{"selector", "team in (${{ v }})", map[any]string{"blue": " with team in (blue)", "blue,red": "! a label's key or value"}},
		{"selector", `team in (${{ join(split(v, " "), ",") }})`, map[any]string{"a b": " with team in (a,b)", "a),b": "! a label's key or value"}},
		{"selector", "team=${{ v }}", map[any]string{"": " with team=", "blue,tier": "! a label's key or value"}},
		{"selector", "${{ v }}team", map[any]string{"a.io/": " with a.io/team", "!": "! a label's key or value"}},
		{"selector", "app=web,${{ v }}", map[any]string{"tier in (a,b)": " with app=web,tier in (a,b)"}},
	} {
		for v, want := range c.wants {
			got := composed(t, c.input, c.text, v, nil)
			if part, fails := strings.CutPrefix(want, "! "); got != want && (!fails || got[0] != '!' || !strings.Contains(got, part)) {
				t.Errorf("%s with %#v:\n got %s\nwant %s", c.text, v, got, want)
			}
		}
	}
}

func TestAnEscapedSecretIsMasked(t *testing.T) {
	secrets := &secret.Set{}
	secrets.Add("a/b +%41")
	if got := secrets.Mask(composed(t, "url", `https://h/${{ replace(v, "/", "%2F") }}?q=${{ v }}`, "a/b +%41", secrets)); got != "https://h/[secret]?q=[secret]" {
		t.Errorf("got %s", got)
	}
}

func TestUnknownSyntax(t *testing.T) {
	type wrong struct {
		syntactic
		Text string `json:"text" syntax:"uri"`
	}
	err := input.Check(step.Definition{New: func() step.Step { return &wrong{} }})
	if want := `field Text: syntax: "uri" is none of body, pointer, selector, url`; err == nil || err.Error() != want {
		t.Errorf("got %v", err)
	}
}
