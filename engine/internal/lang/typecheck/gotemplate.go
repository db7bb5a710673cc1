package typecheck

import (
	"maps"
	"slices"
	"strings"
	"text/template/parse"

	"flowd.dev/flowd/schema"
)

// The parser recurses for each block, and searches all the variables for each use of one.
const (
	maxTemplateBytes     = 256 << 10
	maxTemplateVariables = 2000
	// maxCalls bounds the nesting of one template's calls of others, and the types that each is followed with.
	maxCalls = 32
)

// CheckGoTemplate checks the fields that the Go template in a string reads from its data.
// A mistake in its syntax is left to the step.
func (c *Checker) CheckGoTemplate(source *schema.Node, data *Type) {
	text, _ := source.Text()
	trees, top := map[string]*parse.Tree{}, parse.New("")
	top.Mode = parse.SkipFuncCheck
	if len(text) > maxTemplateBytes || strings.Count(text, ":=") > maxTemplateVariables || !c.spend(16*len(text)) {
		c.Escape(data)
		return
	}
	if _, err := top.Parse(text, "", "", trees); err != nil {
		c.Escape(data)
		return
	}
	g := &goTemplate{Checker: c, source: source, text: text, trees: trees, called: map[string][]*Type{}, grown: map[*Type]bool{}}
	g.call("", data)
}

type goTemplate struct {
	*Checker
	source *schema.Node
	text   string
	trees  map[string]*parse.Tree
	// called holds the types that each template has been followed with.
	called map[string][]*Type
	depth  int
	// absent lists the missing fields that have been read, and grown holds the maps that were given unknown keys.
	absent []string
	grown  map[*Type]bool
}

// A goScope is the dot and the variables at a place. A block has a copy.
type goScope struct {
	dot       *Type
	variables map[string]*Type
}

func (g *goTemplate) call(name string, dot *Type) {
	if len(g.called[name]) >= maxCalls || g.depth >= maxCalls {
		g.Escape(dot)
		dot = nil
	}
	if g.trees[name] == nil || slices.Contains(g.called[name], dot) {
		return
	}
	g.called[name] = append(g.called[name], dot)
	g.depth++
	g.list(g.trees[name].Root, goScope{dot, map[string]*Type{"$": dot}})
	g.depth--
}

func (g *goTemplate) list(list *parse.ListNode, s goScope) {
	if list == nil {
		return
	}
	for _, node := range list.Nodes {
		switch n := node.(type) {
		case *parse.ActionNode:
			if t := g.pipeline(n.Pipe, s); len(n.Pipe.Decl) == 0 {
				g.Escape(t)
			}
		case *parse.TemplateNode:
			g.call(n.Name, g.pipeline(n.Pipe, s))
		case *parse.IfNode:
			g.block(&n.BranchNode, s)
		case *parse.WithNode:
			g.block(&n.BranchNode, s)
		case *parse.RangeNode:
			g.block(&n.BranchNode, s)
		}
	}
}

func (g *goTemplate) block(n *parse.BranchNode, s goScope) {
	g.spend(len(s.variables))
	s.variables = maps.Clone(s.variables)
	before := len(g.absent)
	t, body := g.pipeline(n.Pipe, s), s
	if n.NodeType != parse.NodeRange {
		g.noteTests(before)
	}
	body.variables = maps.Clone(s.variables)
	switch n.NodeType {
	case parse.NodeWith:
		body.dot = t
	case parse.NodeRange:
		g.ListKeys(t)
		if body.dot = t.Element(); t.Never(List | Map) {
			body.dot = nil
		}
		for i, variable := range n.Pipe.Decl {
			if g.declare(body, variable, nil); i == len(n.Pipe.Decl)-1 {
				g.declare(body, variable, body.dot)
			}
		}
	default:
	}
	g.list(n.List, body)
	g.list(n.ElseList, s)
}

// declare knows nothing of a variable that is assigned to anywhere, since a loop may carry that value to any use.
func (g *goTemplate) declare(s goScope, variable *parse.VariableNode, t *Type) {
	name := variable.Ident[0]
	g.spend(len(g.text) / 64)
	for _, after := range strings.Split(g.text, name)[1:] {
		if strings.HasPrefix(strings.TrimLeft(after, " \t\r\n"), "=") {
			g.Escape(t)
			t = nil
		}
	}
	s.variables[name] = t
}

func (g *goTemplate) pipeline(pipe *parse.PipeNode, s goScope) (t *Type) {
	if pipe == nil {
		return Nil
	}
	before := len(g.absent)
	for i, command := range pipe.Cmds {
		var args []*Type
		for _, arg := range command.Args {
			args = append(args, g.operand(arg, s))
		}
		if i > 0 {
			args = append(args, t)
		}
		if calls(command, "default", "coalesce", "or", "empty") {
			g.noteTests(before)
		}
		g.noteGrowth(command, args)
		t = g.command(command, args)
	}
	for _, variable := range pipe.Decl {
		g.declare(s, variable, t)
	}
	return t
}

func calls(command *parse.CommandNode, functions ...string) bool {
	function, isCall := command.Args[0].(*parse.IdentifierNode)
	return isCall && slices.Contains(functions, function.Ident)
}

// noteTests notes that the missing fields from a position on are tested or have a default.
func (g *goTemplate) noteTests(from int) {
	for _, name := range g.absent[from:] {
		g.tested[name] = true
	}
	g.absent = g.absent[:from]
}

// noteGrowth notes the map to which a command adds keys that the template does not spell out.
func (g *goTemplate) noteGrowth(command *parse.CommandNode, args []*Type) {
	computesKey := calls(command, "set") && len(command.Args) > 2 && command.Args[2].Type() != parse.NodeString
	if len(args) > 1 && (computesKey || calls(command, "merge", "mergeOverwrite", "mustMerge", "mustMergeOverwrite")) {
		for _, layer := range args[1].layers() {
			g.grown[layer] = layer != anything
		}
	}
}

// command follows Go's own functions. What any other gives is unknown.
func (g *goTemplate) command(command *parse.CommandNode, args []*Type) *Type {
	function, isCall := command.Args[0].(*parse.IdentifierNode)
	switch {
	case len(args) == 1:
		return args[0]
	case !isCall:
	case function.Ident == "and" || function.Ident == "or":
		return Union(args[1:]...)
	case function.Ident == "not" || function.Ident == "len":
		return nil
	case function.Ident == "index" && len(command.Args) == len(args):
		t := args[1]
		for _, index := range command.Args[2:] {
			if name, isText := index.(*parse.StringNode); isText {
				g.use(t, name.Text)
			}
			g.ListKeys(t)
			g.spendOn(t)
			t = t.partsOf(List | Map | String)
		}
		return t
	}
	for _, arg := range args {
		g.Escape(arg)
	}
	return nil
}

func (g *goTemplate) operand(node parse.Node, s goScope) *Type {
	g.spend(1)
	switch n := node.(type) {
	case *parse.DotNode:
		return s.dot
	case *parse.PipeNode:
		return g.pipeline(n, s)
	case *parse.FieldNode:
		return g.path(s.dot, n.Ident, int(n.Pos), min(len(n.Ident)-1, 1))
	case *parse.VariableNode:
		return g.path(s.variables[n.Ident[0]], n.Ident[1:], int(n.Pos), 0)
	case *parse.ChainNode:
		return g.path(g.operand(n.Node, s), n.Field, int(n.Pos), 0)
	}
	return nil
}

// path reads fields in turn. The parser gives the offset of just one of them, which is the second if a dot has several.
func (g *goTemplate) path(t *Type, fields []string, offset, before int) *Type {
	for _, name := range fields[:before] {
		offset -= len(".") + len(name)
	}
	for _, name := range fields {
		at := g.source.Within(offset+len("."), offset+len(".")+len(name))
		offset += len(".") + len(name)
		if g.spendOn(t); g.exhausted() || slices.ContainsFunc(t.layers(), func(layer *Type) bool { return g.grown[layer] }) {
			t = nil
		}
		var miss *finding
		// A function may have added keys to a map, and a value that is no map may have methods.
		if t, miss = g.read(t, name, at); miss != nil && (miss.like == unlike || g.isQuoted(name)) {
			g.judge(at, "field", nil)
		} else if miss != nil && miss.authors {
			g.absent = append(g.absent, miss.absent)
		}
	}
	return t
}

func (g *goTemplate) isQuoted(name string) bool {
	g.spend(len(g.text) / 64)
	return strings.Contains(g.text, `"`+name+`"`) || strings.Contains(g.text, "`"+name+"`")
}
