package template

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/internal/lazyregexp"
	"flowd.dev/flowd/internal/spelling"
	"flowd.dev/flowd/schema"
)

// otherVariables and otherFunctions hold a hint for each name that an author may know from GitHub Actions, Helm, CEL,
// kro or Kyverno.
var (
	otherVariables = expand(map[string]string{
		"inputs vars env values Values parameters": "settings are params, declared under spec.params",
		"schema request resource instance":         "the watched object is self",
		"object":                                   "the watched object is self; object exists only in a step's where, until and adopt",
		"secrets":                                  "read the Secret in an earlier step",
		"needs jobs outputs":                       "an earlier step's output is steps.<id>",
		"item element matrix":                      `a loop names its item, as in "for: item in LIST"`,
		"spec status metadata":                     "write self.%s",
		"True False":                               "write it in lower case",
		"None undefined":                           "write nil",
	})
	otherFunctions = expand(map[string]string{
		"has hasKey isset":                     "compare with nil, as in x.y != nil",
		"size length lenght":                   "write len(x)",
		"empty is_empty":                       "write isEmpty(x)",
		"regexReplaceAll regex_replace_all":    "write replacePattern(s, pattern, new)",
		"omit unset without":                   "write dropKeys(map, key)",
		"toFixed padLeft":                      `write formatNumber(x, "0.00") or formatNumber(x, "000")`,
		"default orValue coalesce":             "write x ?? default",
		"contains startsWith endsWith matches": `it is an operator: x %s "text"`,
		"includes":                             "write item in list",
		"format printf sprintf":                "join with +, or put several ${{ }} in one string",
		"always success failure cancelled":     "give the earlier step onError: continue, and test errors.<id>",
		"b64enc base64_encode base64":          "write toBase64(x)",
		"b64dec base64_decode":                 "write fromBase64(x)",
		"quote toString to_string str":         "write string(x)",
		"toLower to_lower toLowerCase":         "write lower(x)",
		"toUpper to_upper toUpperCase":         "write upper(x)",
		"exists some":                          "write any(list, .field == value)",
		"eq ne lt le gt ge":                    "compare with an operator, as in a == b",
		"indent nindent":                       "a ${{ }} that is the whole value keeps its type, and needs no indenting",
		"trunc":                                "write x[:63], or dnsName(x) for a name",
		"lookup include tpl":                   "an expression reads nothing itself; do that in an earlier step",
		"sha256sum hashFiles":                  "write sha256(x)",
		"randAlphaNum random uuidv4 randAlpha": "write randomString(n), in a tick or under once",
	})
)

func expand(byNames map[string]string) map[string]string {
	byName := map[string]string{}
	for names, advice := range byNames {
		for name := range strings.FieldsSeq(names) {
			byName[name] = strings.ReplaceAll(advice, "%s", name)
		}
	}
	return byName
}

var (
	lastWord  = lazyregexp.New(`(?:^|[^\w.])([A-Za-z_]\w*)\s+$`)
	pathAtEnd = lazyregexp.New(`\.\w+[-/]$`)
	quotedKey = lazyregexp.New(`\.("[^"]*"|'[^']*')\s*$`)
)

// advise returns a hint for a mistake in an expression. It may also reword the mistake, or move it to its cause.
func (c Context) advise(source string, mistake *expression.Error) (hint string) {
	before, word := source[:mistake.Offset], source[mistake.Offset:][:mistake.Length]
	switch {
	case strings.HasPrefix(mistake.Message, "unknown function"):
		return cmp.Or(otherFunctions[mistake.Unknown], c.Functions.advise(mistake.Unknown))
	case mistake.Unknown != "":
		return c.adviseOnVariable(before, mistake.Unknown)
	case strings.Contains(source, opening):
		return "inside an expression, write no further ${{ }}"
	case strings.HasPrefix(mistake.Message, "unknown method") && otherFunctions[word] != "":
		mistake.Message = fmt.Sprintf("unknown method %q", word)
		return otherFunctions[word]
	case strings.Contains(mistake.Message, "not a method") && slices.Contains([]string{"map", "filter", "all"}, word):
		return fmt.Sprintf("the item needs no name: %s(list, .field)", word)
	case strings.HasPrefix(source[mistake.Offset:], "=>"):
		mistake.Message, mistake.Length = `unexpected "=>"`, 2
		return "the item needs no name: map(list, .field)"
	case strings.HasPrefix(source[mistake.Offset:], ".Values."), strings.HasPrefix(source[mistake.Offset:], ".Release."):
		mistake.Message = `unexpected "."`
		return "a variable has no dot before it, and settings are params"
	case strings.HasSuffix(before, ".?"):
		mistake.Message, mistake.Offset, mistake.Length = `unexpected "?"`, mistake.Offset-1, 1
		return "any field may be absent; write x.y ?? default"
	case mistake.Message == "expected name":
		return adviseOnKey(source, mistake)
	case !strings.HasPrefix(mistake.Message, "unexpected"):
		return ""
	}
	if match := lastWord.FindStringSubmatchIndex(before); match != nil {
		name := before[match[2]:match[3]]
		isFunction := otherFunctions[name] != "" || slices.Contains(expression.Functions(), name)
		if _, isVariable := c.Lookup(name); !isVariable && isFunction && expression.CheckName(name) == nil {
			mistake.Message = name + " is followed by a value, as in a Go template"
			mistake.Offset, mistake.Length = match[2], len(name)
			return cmp.Or(otherFunctions[name], "write "+name+"(…)")
		}
	}
	return otherFunctions[word]
}

func (c Context) adviseOnVariable(before, name string) string {
	if pathAtEnd.MatchString(before) {
		if strings.HasSuffix(before, "/") {
			return `"/" divides; read a key that holds one as x["example.com/a"]`
		}
		return `"-" subtracts; read a key that holds one as x["a-b"]`
	}
	for _, variable := range slices.Backward(c.variables) {
		if variable.BuiltIn && (variable.Name == "steps" || variable.Name == "params") && variable.Type != nil && slices.Contains(variable.Type().FieldNames(), name) {
			return fmt.Sprintf("write %s.%s", variable.Name, name)
		}
	}
	if spelling.Nearest(name, c.names()) != "" {
		return spelling.Suggest(name, c.names())
	}
	return cmp.Or(c.UnknownHint, otherVariables[name], spelling.Suggest(name, c.names()))
}

// adviseOnKey recognises a."b", where the parser reports the mistake only after the key.
func adviseOnKey(source string, mistake *expression.Error) string {
	for _, end := range []int{mistake.Offset, len(source)} {
		if match := quotedKey.FindStringSubmatchIndex(source[:end]); match != nil {
			mistake.Message, mistake.Offset, mistake.Length = "a quoted key cannot follow a dot", match[2], match[3]-match[2]
			return fmt.Sprintf("write x[%s]", source[match[2]:match[3]])
		}
	}
	return ""
}

// placeholder matches ${a.b} and {{ a.b }}, and captures the path's first name.
var placeholder = lazyregexp.New(`(?:\$\{|\{\{-?)\s*(\.?[A-Za-z_]\w*)\.[A-Za-z_][^{}\n]*\}\}?`)

// foreignNames are what the templates of Helm, kro, Kyverno and Argo begin with, and what flowd has in their place.
var foreignNames = map[string]string{
	".Values": "params", ".Release": "workflow", "schema": "self", "request": "self", "inputs": "params",
}

// warnOfPlaceholders warns of another tool's expression in a value of one line. A longer value is left alone, since it
// may be a script or a template for that tool.
func (c Context) warnOfPlaceholders(n *schema.Node, pieces []piece) {
	if c.Checker == nil || strings.Contains(strings.TrimSpace(n.Written()), "\n") {
		return
	}
	for _, p := range pieces {
		match := placeholder.FindStringSubmatch(p.text)
		if p.isExpression || match == nil || strings.Contains(p.text, opening) {
			continue
		}
		if _, declared := c.Lookup(match[1]); !declared && foreignNames[match[1]] == "" {
			continue
		}
		start := strings.Index(n.Written(), match[0])
		warning := c.Checker.Warn(n.Within(start, start+len(match[0])), "%s is plain text here", match[0])
		if warning.Hint = "an expression is written ${{ … }}"; foreignNames[match[1]] != "" {
			warning.Hint += ", and this one would read " + foreignNames[match[1]]
		}
	}
}
