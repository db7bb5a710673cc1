package template

import (
	"regexp"
	"strings"

	"flowd.dev/flowd/schema"
)

// placeholder matches ${a.b} and {{ a.b }}, and captures the path's first name.
var placeholder = regexp.MustCompile(`(?:\$\{|\{\{-?)\s*(\.?[A-Za-z_]\w*)\.[A-Za-z_][^{}\n]*\}\}?`)

// foreignNames are what the templates of Helm, kro, Kyverno and Argo begin with, and what flowd has in their place.
var foreignNames = map[string]string{
	".Values": "params", ".Release": "workflow", "schema": "self", "request": "self", "inputs": "params",
}

// warnOfPlaceholders finds other tools' expressions in a value of one line. A longer one may well be a script or a template.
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
