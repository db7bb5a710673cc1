package simpleschema

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"flowd.dev/flowd/internal/lazyregexp"
	"flowd.dev/flowd/internal/spelling"
)

const immutableMessage = "field is immutable"

func (s *Schema) add(rule Rule, compares bool) {
	s.Rules, s.demands, s.compares = append(slices.Clone(s.Rules), rule), true, s.compares || compares
}

func setImmutable(s *Schema, _ marker) *mistake {
	if !s.immutable {
		s.add(Rule{Rule: "self == oldSelf", Message: immutableMessage}, true)
	}
	s.immutable = true
	return nil
}

// keepImmutable gives a rule against removing each immutable field under a map. A field's own rule is not looked at
// while the field is absent, so it could otherwise be changed in two writes.
func keepImmutable(s *Schema, path []string, mayBeAbsent bool) (rules []Rule) {
	if s.immutable && mayBeAbsent {
		return []Rule{{
			Rule:    fmt.Sprintf("!(%s) || %s", has("oldSelf", path), has("self", path)),
			Message: immutableMessage, FieldPath: fieldPath(path),
		}}
	}
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		if field := s.Properties[name]; field.compares && !s.immutable && reachableName.MatchString(name) {
			optional := field.Default == nil && !slices.Contains(s.Required, name)
			rules = append(rules, keepImmutable(field, append(slices.Clone(path), name), mayBeAbsent || optional)...)
		}
	}
	return rules
}

var (
	// reachableName matches the fields that a rule can name.
	reachableName = lazyregexp.New(`^[A-Za-z_./-][A-Za-z0-9_./-]*$`)
	escapeName    = strings.NewReplacer("__", "__underscores__", "-", "__dash__", ".", "__dot__", "/", "__slash__")
	reservedWords = strings.Fields(`true false null in as break const continue else for function if import let loop
		package namespace return var void while`)
)

// celName is how a rule spells a field.
func celName(field string) string {
	if slices.Contains(reservedWords, field) {
		return "__" + field + "__"
	}
	return escapeName.Replace(field)
}

func fieldPath(path []string) string {
	return strings.Join(lo.Map(path, func(name string, _ int) string {
		return lo.Ternary(strings.Contains(name, "."), "['"+name+"']", "."+name)
	}), "")
}

func has(variable string, path []string) string {
	return strings.Join(lo.Map(path, func(name string, _ int) string {
		variable += "." + celName(name)
		return "has(" + variable + ")"
	}), " && ")
}

var (
	celText = lazyregexp.New(`(?s)\b[rR](?:"[^"]*"|'[^']*')|""".*?"""|'''.*?'''|"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*'|//[^\n]*`)
	// celRead matches a variable, the fields that are read from it, and the bracket of a call.
	celRead   = lazyregexp.New(`(?:^|[^\w.])(self|oldSelf)\b((?:\.\w+)*)(\s*\()?`)
	celSlip   = lazyregexp.New(`(?:^|[^=!<>])(=)(?:[^=]|$)|(?:^|[^&])(&)(?:[^&]|$)|(?:^|[^|])(\|)(?:[^|]|$)|\s(and|or)\s`)
	celMeant  = map[string]string{"=": "==", "&": "&&", "|": "||", "and": "&&", "or": "||"}
	celOpener = map[rune]rune{')': '(', ']': '[', '}': '{'}
)

// addRule finds the slips that need no compiler. The server finds the rest.
func addRule(s *Schema, m marker) *mistake {
	code := strings.TrimSpace(celText.ReplaceAllStringFunc(m.value.text, func(text string) string {
		return lo.Ternary(strings.HasPrefix(text, "//"), "", "0")
	}))
	switch slip := celSlip.FindStringSubmatch(code); {
	case code == "":
		return mustBe(m, "a rule in CEL")
	case strings.ContainsAny(code, `"'`):
		return wrong(m.value, "", "a quote in this rule is never closed")
	case !balanced(code):
		return wrong(m.value, "", "the brackets of this rule do not match")
	case strings.ContainsAny(code[len(code)-1:], "=<>!&|+-*/%?:.,"):
		return wrong(m.value, "quote a rule that has spaces", "this rule ends too soon")
	case slip != nil:
		operator := strings.Join(slip[1:], "")
		return wrong(m.value, "write "+celMeant[operator], "CEL has no operator %q", operator)
	case strings.ContainsAny(m.message, "\r\n"):
		return wrong(m.key, "", "the message of a rule is one line")
	}
	compares := false
	for _, read := range celRead.FindAllStringSubmatch(code, -1) {
		compares = compares || read[1] == "oldSelf"
		path := strings.Split(read[2], ".")[1:]
		if read[3] != "" && len(path) > 0 {
			path = path[:len(path)-1]
		}
		if i, choices := s.Missing(path); i >= 0 && !strings.Contains(path[i], "__") {
			return wrong(m.value, spelling.Suggest(path[i], choices), "%s has no field %q",
				strings.Join(append([]string{read[1]}, path[:i]...), "."), path[i])
		}
	}
	s.add(Rule{Rule: m.value.text, Message: cmp.Or(strings.TrimSpace(m.message), "validation failed")}, compares)
	return nil
}

func balanced(code string) bool {
	var open []rune
	for _, r := range code {
		switch opener, closes := celOpener[r]; {
		case strings.ContainsRune("([{", r):
			open = append(open, r)
		case closes && (len(open) == 0 || open[len(open)-1] != opener):
			return false
		case closes:
			open = open[:len(open)-1]
		}
	}
	return len(open) == 0
}
