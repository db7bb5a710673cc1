package expression

import (
	"encoding/base64"
	"testing"

	"flowd.dev/flowd/engine/internal/data/secret"
	"flowd.dev/flowd/engine/internal/data/value"
)

// maskedResult evaluates source in a run that has read a Secret. A result is masked, and an error is not.
func maskedResult(source string) string {
	data := map[string]any{}
	for key, text := range map[string]string{"password": "hunter2-Xyz", "pin": "4711", "config": `{"token":"tok-123456","port":5432}`} {
		data[key] = base64.StdEncoding.EncodeToString([]byte(text))
	}
	obj := map[string]any{"apiVersion": "v1", "kind": "Secret", "metadata": map[string]any{"name": "db"}, "data": data}
	env := &Env{Secrets: &secret.Set{}, Now: testClock}
	env.Secrets.AddObject(obj)
	result, err := evalWith(env, map[string]any{"s": obj, "password": "hunter2-Xyz", "pin": "4711"}, source)
	if err != nil {
		return show(nil, err)
	}
	text, err := value.Text(result)
	if err != nil {
		text = show(result, nil)
	}
	return env.Secrets.Mask(text)
}

func TestWhatIsMadeFromASecretIsMasked(t *testing.T) {
	for _, source := range []string{
		`upper(password)`, `lower("x" + password)`, `split(password, "-")[1]`, `fromBase64(s.data.password)`, `toBase64("u:" + password)`,
		`fromJSON(fromBase64(s.data.config)).token`, `fromYAML(fromBase64(s.data.config)).port`, `toJSON(s)`, `toYAML(s.data)`,
		`toJSON({(password): 1})`, `sha256(password)`, `sha256(password)[:8]`, `replace(password, "u", "a")`, `replace("a", "a", password)`,
		`password[0:4]`, `password[0]`, `get(password, 1)`, `password[0] + password[1] + password[2]`, `trimPrefix(password, "h")`,
		`int(pin) + 1`, `-int(pin)`, `float(pin) / 2`, `sum([int(pin), 1])`, `quantity(pin + "Ki")`, `dnsName(password)`, `semver(pin)`,
		`duration(pin + "s")`, `date(pin + "-01-01").Unix()`, `join(reverse(split(password, "")))`, `indexOf(password, "X")`,
		`replacePattern(password, "[a-z]", "x")`, `replacePattern(password, "^(.{4}).*", "$1")`, `replacePattern("a", "a", "<" + password)`,
		`formatNumber(int(pin) / 7, "0.0")`, `upper(dropKeys(s.data, "pin").password)`, `unlistedFields({a: password}, {a: []})[0]`,
		`first(map([s], upper(.data.password)))`, `let p = password[2:]; upper(p)`,
	} {
		if got := maskedResult(source); got != secret.Placeholder {
			t.Errorf("%s shows as %s", source, got)
		}
	}
}

func TestTheRestStaysReadable(t *testing.T) {
	for source, want := range map[string]string{
		`"user " + password`:                             `user [secret]`,
		`map([s], .metadata.name)`:                       `["db"]`,
		`upper(first(filter([s], true)).metadata.name)`:  `DB`,
		`merge(s, {}).kind + sortBy([s], .kind)[0].kind`: `SecretSecret`,
		`keys(s.data)`:                                   `["config","password","pin"]`,
		`[len(password), password == "a", ready(s)]`:     `[11,false,true]`,
		`s["meta" + "data"].name`:                        `db`,
		`[4711 + 1, upper("a")]`:                         `[4712,"A"]`,
	} {
		if got := maskedResult(source); got != want {
			t.Errorf("%s shows as %s, want %s", source, got, want)
		}
	}
}

func TestErrorsQuoteNoSecret(t *testing.T) {
	for source, want := range map[string]string{
		`int(password)`:                           `int: [secret] is not a whole number`,
		`float(password[:4])`:                     `float: [secret] is not a number`,
		`fromJSON(password)`:                      `fromJSON: [secret] is not JSON`,
		`fromYAML("*" + password)`:                `fromYAML: [secret] is not YAML`,
		`fromBase64(password)`:                    `fromBase64: [secret] is not base64`,
		`date(password)`:                          `date: [secret] is not a time such as 2026-01-31T12:00:00Z`,
		`duration(password)`:                      `duration: [secret] is not a duration such as 30s, 5m or 1d12h`,
		`now().In(password)`:                      `In: [secret] is not a time zone such as Europe/Berlin`,
		`"a" matches "(" + password`:              `matches: [secret] is not a regular expression`,
		`selects("a in " + password, {})`:         `selects: an argument, which holds a secret, is not valid`,
		`selects({(password): 1}, {})`:            `selects: an argument, which holds a secret, is not valid`,
		`replacePattern("a", "(" + password, "")`: `replacePattern: [secret] is not a regular expression`,
		`[1][password]`:                           `operator []: the index must be a whole number, not a string`,
		`int("plain")`:                            `int: "plain" is not a whole number`,
	} {
		if got := maskedResult(source); got != "! "+want {
			t.Errorf("%s: got %s, want %s", source, got, want)
		}
	}
}
