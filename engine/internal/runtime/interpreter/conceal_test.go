package interpreter

import (
	"fmt"
	"strings"
	"testing"

	"flowd.dev/flowd/engine/internal/data/secret"
)

// maskedFailure runs steps that have a Secret's values in pin, text and users, and in doc what text parses to.
// It gives the run's error as it would be shown.
func maskedFailure(t *testing.T, steps string) string {
	w := newWorld(t, `steps: [{id: s, uses: get-object, with: {apiVersion: v1, kind: Secret, name: s}},
		{let: {pin: "${{ steps.s.stringData.pin }}", text: "${{ steps.s.stringData.text }}", users: "${{ steps.s.stringData.users }}"}},
		{let: {doc: "${{ fromJSON(text) }}"}}, `+steps+`]`)
	w.objects["s"] = w.parse(`{apiVersion: v1, kind: Secret, metadata: {name: s}, stringData: {pin: "42", users: "tok-user: carol",
		text: '{"password": "hunter2", "tokens": {"tok-one": "alice", "tok-two": "bob"}, "flags": {"tok-flag": true, "tok-none": {}}}'}}`)
	var secrets *secret.Set
	result := w.run(func(s Setting) Result {
		secrets = s.Env.Secrets
		secrets.AddObject(w.objects["s"])
		return Steps(t.Context(), s, Reconcile)
	})
	if result.Err == nil {
		t.Fatalf("%s did not fail", steps)
	}
	return secrets.Mask(result.Err.Error())
}

// The words come from an expression, since those that the author writes in a message are spared anyway.
func failWith(expression string) string {
	return fmt.Sprintf(`{uses: fail, with: {message: "${{ self.spec.none ?? 'the password:' }} ${{ %s }}"}}`, expression)
}

func rendered(template string) string {
	return fmt.Sprintf(`{id: r, uses: render-template, with: {text: %q,
		vars: {pin: "${{ pin }}", number: "${{ int(pin) }}", text: "${{ text }}", doc: "${{ doc }}"}}}, `, template) + failWith("steps.r")
}

func TestKeysAreSecretOnceTheyAreTakenOut(t *testing.T) {
	parsed := func(template string) string {
		return fmt.Sprintf(`{id: r, uses: render-template, with: {as: value, text: %q, vars: {users: "${{ users }}", own: {host: here}}}}, `, template)
	}
	for steps, want := range map[string]string{
		failWith("doc.password"):                                         "[secret]",
		failWith("keys(doc.tokens)[0]"):                                  "[secret]",
		failWith("toPairs(doc.flags)[1][0]"):                             "[secret]",
		failWith("keys(merge(doc.flags, {a: 1}))[1]"):                    "[secret]",
		failWith("keys(merge(doc.flags, {a: 1}))[0]"):                    "a",
		failWith("toJSON(doc.flags)"):                                    "[secret]",
		failWith("keys({password: 1})[0]"):                               "password",
		failWith("reveal(keys(doc.tokens))[0]"):                          "tok-one",
		failWith("keys(reveal(doc.flags))[0]"):                           "tok-flag",
		`{for: "k, v in doc.flags", if: v == true, ` + failWith("k")[1:]: "[secret] (for [secret])",

		rendered(`{{ range $k, $v := .doc.tokens }}{{ $k }} {{ end }}`):                      "[secret] [secret]",
		rendered(`{{ keys .doc.flags | first }}`):                                            "[secret]",
		rendered(`{{ .doc.flags }}`):                                                         "map[[secret]:true [secret]:map[]]",
		rendered(`{{ toYaml .doc.flags }}`):                                                  "[secret]",
		rendered(`{{ range $k, $v := (fromJson .text).flags }}{{ $k }}{{ break }}{{ end }}`): "[secret]",
		rendered(`{{ (fromJson .text).password }}`):                                          "[secret]",

		parsed("{{ .users }}") + failWith("keys(steps.r)[0] + ' ' + values(steps.r)[0]"):      "[secret] [secret]",
		parsed("a: |\n  {{ .users }}") + failWith("self.spec.none ?? 'carol'"):                "carol",
		parsed("{{ $y := toYaml (list .own .users) }}{{ $y }}") + failWith("steps.r[0].host"): "here",
	} {
		if got := strings.TrimSpace(maskedFailure(t, steps)); got != "the password: "+want {
			t.Errorf("%s:\n got %s\nwant the password: %s", steps, got, want)
		}
	}
}

func TestAnErrorQuotesNoParsedKey(t *testing.T) {
	for steps, want := range map[string]string{
		`{uses: http-request, with: {url: "http://a/", headers: "${{ doc.flags }}"}}`:                                               "headers.[secret]",
		`{uses: set-status, with: {fields: {flags: "${{ doc.flags }}"}}}`:                                                           "a key of status.flags would show",
		`{uses: set-status, with: {fields: {a: "${{ doc.none ?? {tokens: {b: 1} } }}"}}}, {uses: fail, with: {message: published}}`: "published",
		`{uses: render-template, with: {text: "{{ eq .d .d }}", vars: {d: "${{ doc.flags }}"}}}`:                                    "type map[[secret]:",
		`{uses: render-template, with: {text: "{{ .d.password.length }}", vars: {d: "${{ doc }}"}}}`:                                "<.d.password.length>",
	} {
		if got := maskedFailure(t, steps); !strings.Contains(got, want) || strings.Contains(got, "tok-") {
			t.Errorf("%s:\n got %s\nwant %s", steps, got, want)
		}
	}
}

func TestATemplateRunsNoShortSecretIntoAWord(t *testing.T) {
	for template, want := range map[string]string{
		`pin{{ .pin }}`:                      "[secret]",
		`{{ .pin }}nd try`:                   "[secret] try",
		`a b{{ .pin }}{{ .number }}é c`:      "a [secret] c",
		`x{{ .number }}`:                     "[secret]",
		`a{{ print .pin " b " .pin }}c`:      "[secret] b [secret]",
		`{{ range 2 }}{{ $.pin }}{{ end }}.`: "[secret].",
		`pin={{ .pin }}, not 1420{{ 1 }}`:    "pin=[secret], not 14201",
	} {
		if got := maskedFailure(t, rendered(template)); got != "the password: "+want {
			t.Errorf("%s:\n got %s\nwant the password: %s", template, got, want)
		}
	}
}
