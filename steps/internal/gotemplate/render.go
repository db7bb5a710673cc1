// Package gotemplate renders Go templates so that the same input gives the same bytes, and no missing value
// slips into the text.
package gotemplate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"text/template"
	"text/template/parse"

	"flowd.dev/flowd/engine/step"
)

// outputLimit is above what the API server accepts in one request.
const outputLimit = 16 << 20

// printFunction ends every pipeline that prints.
const printFunction = "_print"

// withoutPrintFunction keeps what the author did not write out of an error.
var withoutPrintFunction = strings.NewReplacer("error calling "+printFunction+": ", "", " at <"+printFunction+" >", "")

// Check reports a mistake in a template's syntax or in the name of a function.
func Check(name, source string) error {
	_, err := template.New(name).Funcs(functionsFor(source, nil)).Parse(source)
	return err
}

// Render executes a template on a copy of data. It tells derived of what each function made from what.
func Render(ctx context.Context, name, source string, data map[string]any, derived func(result, source any)) (string, error) {
	parsed, err := template.New(name).Funcs(functionsFor(source, derived)).Funcs(template.FuncMap{printFunction: printable}).Parse(source)
	if err != nil {
		return "", err
	}
	for _, defined := range parsed.Templates() {
		checkPrints(defined.Root)
	}
	out := &limitedText{ctx: ctx}
	// Sprig's set and merge change their argument.
	if err := parsed.Execute(out, step.Copy(data)); err != nil {
		return "", cmp.Or(ctx.Err(), errors.New(withoutPrintFunction.Replace(err.Error())))
	}
	return out.text.String(), nil
}

// checkPrints sends all that is printed through printable. The package's own option for missing keys would
// also break `.x | default 1`, and misses nil.
func checkPrints(list *parse.ListNode) {
	if list == nil {
		return
	}
	branch := func(b parse.BranchNode) {
		checkPrints(b.List)
		checkPrints(b.ElseList)
	}
	for _, node := range list.Nodes {
		switch node := node.(type) {
		case *parse.ActionNode:
			if len(node.Pipe.Decl) > 0 {
				continue
			}
			written := &parse.StringNode{NodeType: parse.NodeString, Pos: node.Pos, Text: node.String()}
			check := parse.NewIdentifier(printFunction).SetPos(node.Pos)
			node.Pipe.Cmds = append(node.Pipe.Cmds, &parse.CommandNode{NodeType: parse.NodeCommand, Pos: node.Pos, Args: []parse.Node{check, written}})
		case *parse.IfNode:
			branch(node.BranchNode)
		case *parse.RangeNode:
			branch(node.BranchNode)
		case *parse.WithNode:
			branch(node.BranchNode)
		}
	}
}

func printable(written string, v any) (any, error) {
	if v == nil {
		return nil, fmt.Errorf("%s has no value; give it a default", written)
	}
	if number, ok := v.(float64); ok {
		return step.ToJSON(number) // 21000000, not 2.1e+07
	}
	return v, nil
}

type limitedText struct {
	ctx  context.Context
	text strings.Builder
}

func (l *limitedText) Write(p []byte) (int, error) {
	if l.text.Len()+len(p) > outputLimit {
		return 0, fmt.Errorf("the template renders more than %d MiB", outputLimit>>20)
	}
	if err := l.ctx.Err(); err != nil {
		return 0, err
	}
	return l.text.Write(p)
}
