package object

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/labels"

	"flowd.dev/flowd/engine/internal/data/value"
)

func parse(t *testing.T, text string) any {
	t.Helper()
	v, err := value.FromYAML(text)
	if err != nil {
		t.Fatal(err)
	}
	return v
}

func TestSelector(t *testing.T) {
	for text, want := range map[string]bool{
		`null`: false, `{}`: true, `""`: true, `"team in (blue), !tier"`: true, `team=red`: false,
		`{matchLabels: {team: blue}}`: true, `{matchLabels: null, matchExpressions: []}`: true,
		`{matchLabels: {team: blue}, matchExpressions: [{key: tier, operator: Exists}]}`: false,
		`{matchExpressions: [{key: team, operator: NotIn, values: [red]}]}`:              true,
	} {
		selector, err := Selector(parse(t, text))
		if err != nil || selector.Matches(labels.Set{"team": "blue"}) != want {
			t.Errorf("%s: got %v, %v", text, selector, err)
		}
	}
	for text, want := range map[string]string{
		`{team: blue}`:                   `unknown key "team" in a selector; put labels under matchLabels`,
		`[a]`:                            "a selector is a string or a map, not a list",
		`"a in"`:                         "unable to parse",
		`{matchLabels: a}`:               "matchLabels: must be a map",
		`{matchLabels: {team: null}}`:    `matchLabels: the value of label "team" must be a string, not nil`,
		`{matchLabels: {team: "a,b=c"}}`: "Invalid value",
		`{matchExpressions: {key: a}}`:   "matchExpressions: must be a list",
		`{matchExpressions: [{key: a, operator: in}]}`:             "matchExpressions[0]: operator must be",
		`{matchExpressions: [{key: a, operator: In}]}`:             "need values",
		`{matchExpressions: [{key: a, operator: In, value: [b]}]}`: `unknown key "value"`,
	} {
		if _, err := Selector(parse(t, text)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %s", text, err, want)
		}
	}
}
