package preview

import (
	"testing"

	"flowd.dev/flowd/engine/internal/data/secret"
	"flowd.dev/flowd/engine/internal/data/value"
)

func TestOldValuesThatMayHaveBeenSecretAreHidden(t *testing.T) {
	secrets := &secret.Set{}
	secrets.Add([]any{"swordfish", "5432"})
	for _, test := range []struct{ name, old, next, want string }{
		{"a plain change", `{image: v1, size: 1}`, `{image: v2, size: 2}`, `{image: v1, size: 1}`},
		{"a rotation", `{url: "db://hunter2", port: 5431}`, `{url: "db://swordfish", port: 5432}`, `{url: "[earlier secret]", port: "[earlier secret]"}`},
		{"a secret that stays", `{url: "db://swordfish", swordfish: 1}`, `{url: "db://swordfish", swordfish: 2}`, `{url: "db://[secret]", "[secret]": 1}`},
		{"a secret key that is replaced", `{hunter2: bob}`, `{swordfish: bob}`, `{"[earlier secret]": "[hidden]"}`},
		{"a dropped field", `{auth: {password: hunter2, tries: 3}}`, `{}`, `{auth: {password: "[hidden]", tries: 3}}`},
		{"text that becomes a map", `{auth: hunter2}`, `{auth: {file: login}}`, `{auth: "[hidden]"}`},
		{
			"items with names", `[{name: A, value: hunter2}, {name: B, value: one}]`, `[{name: B, value: two}, {name: A, value: swordfish}]`,
			`[{name: A, value: "[earlier secret]"}, {name: B, value: one}]`,
		},
		{"items that move", `[hunter2, --fast]`, `[--fast, swordfish]`, `["[hidden]", --fast]`},
		{"items that move and change", `[hunter2, --fast]`, `[--slow, swordfish]`, `["[hidden]", "[hidden]"]`},
		{"a plain item that changes", `[swordfish, --fast]`, `[swordfish, --slow]`, `["[secret]", --fast]`},
	} {
		parse := func(text string) any {
			v, err := value.FromYAML(text)
			if err != nil {
				t.Fatal(err)
			}
			return v
		}
		if got := (masker{secrets}).earlier(parse(test.old), parse(test.next)); !value.Equal(got, parse(test.want)) {
			t.Errorf("%s: got %v, want %s", test.name, got, test.want)
		}
	}
}
