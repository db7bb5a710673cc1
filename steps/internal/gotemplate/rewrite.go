package gotemplate

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/template/parse"
)

// These are the functions that a rewritten source calls, beside those that instrument adds.
const (
	textFunction     = "_text"
	givenFunction    = "_given"
	madeFunction     = "_made"
	receiverFunction = "_receiver"
	sourceFunction   = "_source"
	fileFunction     = "_file"
	atFunction       = "_at"
	openFunction     = "_open"
	itemFunction     = "_item"
	closeFunction    = "_close"
)

const (
	// maxChartSource is larger than maxSource, since a chart's template may hold many CRDs.
	maxChartSource = 5 << 20
	// blankBytes is the most space that a template may print without reporting it. Each call of one pays for that.
	blankBytes = 256
)

var (
	// helmsOwn are the functions of one argument, with a cost in step with it, that only Helm's engine can call.
	helmsOwn = strings.Fields("toYaml mustToYaml toYamlPretty fromYaml fromYamlArray toJson mustToJson fromJson fromJsonArray " +
		"toToml mustToToml fromToml")
	// readers are the methods of Helm's values and files that read all of their receiver.
	readers = strings.Fields("YAML Encode AsConfig AsSecrets Glob")
)

// parseAny parses a source whatever functions it calls, and returns its templates by name.
func parseAny(name, source string) (map[string]*parse.Tree, error) {
	if err := checkSize(source, maxChartSource); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	trees, main := map[string]*parse.Tree{}, parse.New(name)
	main.Mode = parse.SkipFuncCheck
	_, err := main.Parse(source, "", "", trees)
	return trees, err
}

// A rewriter writes a parsed source out again, so that it reports to a Guard. Each action stays on its line.
type rewriter struct {
	name, source string
	out          strings.Builder
	// line is the one that out has reached, and breaks are the offsets at which the source's lines end.
	line   int
	breaks []int
	// sites counts the uses of each label in the template at hand.
	sites map[string]int
	// draws is set by each command that may come to draw something.
	draws bool
}

func rewrite(name, source string, trees map[string]*parse.Tree) (string, error) {
	r := &rewriter{name: name, source: source}
	for at := range len(source) {
		if source[at] == '\n' {
			r.breaks = append(r.breaks, at)
		}
	}
	for _, tree := range trees {
		if err := r.refuseReserved(tree.Root); err != nil {
			return "", err
		}
		// A blank template must stay so, or it would replace another of its name.
		if !isBlank(tree.Root) {
			instrument(tree.Root, strings.Count(source, ":="))
		}
	}
	defined := slices.DeleteFunc(slices.Collect(maps.Values(trees)), func(t *parse.Tree) bool { return t.Name == name })
	slices.SortFunc(defined, func(a, b *parse.Tree) int { return cmp.Compare(a.Root.Pos, b.Root.Pos) })
	defineUpTo := func(at parse.Pos) {
		for ; len(defined) > 0 && defined[0].Root.Pos <= at; defined = defined[1:] {
			outer := r.sites
			r.sites = map[string]int{}
			r.action(0, "define "+strconv.Quote(defined[0].Name))
			r.list(defined[0].Root, nil)
			r.action(0, "end")
			r.sites = outer
		}
	}
	if main := trees[name]; main != nil {
		if r.sites = map[string]int{}; !isBlank(main.Root) {
			r.action(0, fileFunction+" "+strconv.Quote(name))
		}
		r.list(main.Root, defineUpTo)
	}
	defineUpTo(parse.Pos(len(source)))
	return r.out.String(), nil
}

func isBlank(list *parse.ListNode) bool {
	return parse.IsEmptyTree(list) && textBytes(list) <= blankBytes
}

func textBytes(list *parse.ListNode) (bytes int) {
	for _, node := range list.Nodes {
		switch node := node.(type) {
		case *parse.TextNode:
			bytes += len(node.Text)
		case *parse.TemplateNode:
			bytes += blankBytes
		}
	}
	return bytes
}

// refuseReserved keeps a template from calling the Guard's functions by itself.
func (r *rewriter) refuseReserved(root *parse.ListNode) (err error) {
	inspect(root, func(node parse.Node) {
		if function, ok := node.(*parse.IdentifierNode); ok && strings.HasPrefix(function.Ident, "_") {
			err = fmt.Errorf("template: %s:%d: function %q not defined", r.name, r.lineOf(function.Pos)+1, function.Ident)
		}
	})
	return err
}

// inspect visits a node and all that is in it.
func inspect(node parse.Node, visit func(parse.Node)) {
	var parts []parse.Node
	switch node := node.(type) {
	case *parse.ListNode:
		if node != nil {
			parts = node.Nodes
		}
	case *parse.ActionNode:
		parts = []parse.Node{node.Pipe}
	case *parse.TemplateNode:
		parts = []parse.Node{node.Pipe}
	case *parse.ChainNode:
		parts = []parse.Node{node.Node}
	case *parse.CommandNode:
		parts = node.Args
	case *parse.PipeNode:
		for i := 0; node != nil && i < len(node.Cmds); i++ {
			parts = append(parts, node.Cmds[i])
		}
	default:
		if _, branch := branchOf(node); branch != nil {
			parts = []parse.Node{branch.Pipe, branch.List, branch.ElseList}
		}
	}
	visit(node)
	for _, part := range parts {
		inspect(part, visit)
	}
}

func branchOf(node parse.Node) (keyword string, branch *parse.BranchNode) {
	switch node := node.(type) {
	case *parse.IfNode:
		return "if", &node.BranchNode
	case *parse.WithNode:
		return "with", &node.BranchNode
	case *parse.RangeNode:
		return "range", &node.BranchNode
	}
	return "", nil
}

func (r *rewriter) lineOf(at parse.Pos) int {
	line, _ := slices.BinarySearch(r.breaks, int(at))
	return line
}

func (r *rewriter) write(text string) {
	r.out.WriteString(text)
	r.line += strings.Count(text, "\n")
}

// action makes up inside the braces for the line breaks that trimming and comments have taken.
func (r *rewriter) action(at parse.Pos, text string) {
	r.write("{{" + strings.Repeat("\n", max(0, r.lineOf(at)-r.line)) + " " + text + "}}")
}

// list calls before, if that is set, with the position of each node.
func (r *rewriter) list(list *parse.ListNode, before func(parse.Pos)) {
	if bytes := textBytes(list); bytes > 0 && !isBlank(list) {
		r.action(0, textFunction+" "+strconv.Itoa(bytes))
	}
	label := ""
	for _, node := range list.Nodes {
		if before != nil {
			before(node.Position())
		}
		text, isText := node.(*parse.TextNode)
		if !isText {
			r.node(node, label)
			continue
		}
		written := string(text.Text)
		if r.write(written); strings.HasSuffix(written, "{") {
			r.write(` {{- ""}}`) // The brace must not run into one that follows.
		}
		label = strings.TrimSpace(written[strings.LastIndexByte(written, '\n')+1:])
	}
}

func (r *rewriter) node(node parse.Node, label string) {
	switch node := node.(type) {
	case *parse.ActionNode:
		r.action(node.Pos, r.site(node.Pipe, label, false))
	case *parse.TemplateNode:
		r.action(node.Pos, "template "+strconv.Quote(node.Name)+" "+r.site(node.Pipe, label, true))
	case *parse.BreakNode:
		r.action(node.Pos, "break")
	case *parse.ContinueNode:
		r.action(node.Pos, "continue")
	default:
		r.branch(node, label)
	}
}

func (r *rewriter) branch(node parse.Node, label string) {
	keyword, branch := branchOf(node)
	loops := keyword == "range"
	if loops {
		r.action(0, openFunction)
		defer r.action(0, closeFunction)
	}
	r.action(branch.Pos, keyword+" "+r.site(branch.Pipe, label, false))
	if loops && len(branch.Pipe.Decl) == 2 {
		r.action(0, itemFunction+" "+branch.Pipe.Decl[0].String()+" .")
	} else if loops {
		r.action(0, itemFunction+" 0 .")
	}
	r.counted(branch.List)
	if branch.ElseList != nil {
		r.action(0, "else")
		r.counted(branch.ElseList)
	}
	r.action(0, "end")
}

// counted is list for a branch, whose blank text no caller has paid for.
func (r *rewriter) counted(list *parse.ListNode) {
	if bytes := textBytes(list); bytes > 0 && isBlank(list) {
		r.action(0, textFunction+" "+strconv.Itoa(bytes))
	}
	r.list(list, nil)
}

// site returns a pipeline's new text. If that may draw something, it first writes the name of this place: the variable
// that it declares, or else the text before it on its line, such as a YAML key. Edits elsewhere leave that as it is.
func (r *rewriter) site(pipe *parse.PipeNode, label string, draws bool) (text string) {
	const longestLabel = 100
	if r.draws = draws; pipe != nil {
		r.pipe(pipe)
		if text = pipe.String(); len(pipe.Decl) > 0 {
			label = pipe.Decl[0].String()
		}
	}
	if label = label[max(0, len(label)-longestLabel):]; r.draws {
		r.sites[label]++
		r.action(0, atFunction+" "+strconv.Quote(label+"#"+strconv.Itoa(r.sites[label])))
	}
	return text
}

// pipe puts the Guard's functions around the calls that it cannot wrap.
func (r *rewriter) pipe(pipe *parse.PipeNode) {
	var commands []*parse.CommandNode
	for i, cmd := range pipe.Cmds {
		called, isMethod := calledBy(cmd)
		for at, arg := range cmd.Args {
			cmd.Args[at] = r.operand(arg)
		}
		switch {
		case !isMethod && called == "tpl" && len(cmd.Args) > 1:
			cmd.Args[1] = pipeOf(cmd.Pos, command(cmd.Pos, sourceFunction, cmd.Args[1]))
		case isMethod && (len(cmd.Args) > 1 || i > 0), !isMethod && slices.Contains(helmsOwn, called):
			name := &parse.StringNode{NodeType: parse.NodeString, Quoted: strconv.Quote(called)}
			for at := 1; at < len(cmd.Args); at++ {
				// A number takes its type from the parameter.
				if t := cmd.Args[at].Type(); t != parse.NodeNumber && t != parse.NodeNil {
					cmd.Args[at] = pipeOf(cmd.Pos, command(cmd.Pos, givenFunction, name, cmd.Args[at]))
				}
			}
			if i > 0 {
				commands = append(commands, command(cmd.Pos, givenFunction, name))
			}
			commands, cmd = append(commands, cmd), command(cmd.Pos, madeFunction)
		}
		commands = append(commands, cmd)
	}
	pipe.Cmds = commands
}

// calledBy names the function of a command, or its last field, which may be a method.
func calledBy(cmd *parse.CommandNode) (name string, isMethod bool) {
	if function, ok := cmd.Args[0].(*parse.IdentifierNode); ok {
		return function.Ident, false
	}
	if fields := fieldsOf(cmd.Args[0]); len(fields) > 0 {
		return fields[len(fields)-1], true
	}
	return "", false
}

func fieldsOf(node parse.Node) []string {
	switch node := node.(type) {
	case *parse.FieldNode:
		return node.Ident
	case *parse.VariableNode:
		return node.Ident[1:]
	case *parse.ChainNode:
		return node.Field
	}
	return nil
}

func (r *rewriter) operand(node parse.Node) parse.Node {
	var receiver parse.Node = &parse.DotNode{NodeType: parse.NodeDot}
	switch node := node.(type) {
	case *parse.IdentifierNode:
		r.draws = r.draws || node.Ident == "include" || node.Ident == "tpl" || mayDraw(node.Ident)
	case *parse.NumberNode:
		node.Text = cmp.Or(node.Text, strconv.FormatInt(node.Int64, 10)) // Those of instrument have no text.
	case *parse.StringNode:
		node.Quoted = cmp.Or(node.Quoted, `""`)
	case *parse.PipeNode:
		r.pipe(node)
	case *parse.VariableNode:
		receiver = &parse.VariableNode{NodeType: parse.NodeVariable, Ident: node.Ident[:1]}
	case *parse.ChainNode:
		node.Node = r.operand(node.Node)
		receiver = node.Node
	}
	fields, at := fieldsOf(node), node.Position()
	if !slices.ContainsFunc(fields, func(field string) bool { return slices.Contains(readers, field) }) {
		return node
	}
	for _, field := range fields {
		if receiver = pipeOf(at, &parse.CommandNode{NodeType: parse.NodeCommand, Args: []parse.Node{receiver}}); slices.Contains(readers, field) {
			receiver = pipeOf(at, command(at, receiverFunction, receiver))
		}
		receiver = &parse.ChainNode{NodeType: parse.NodeChain, Node: receiver, Field: []string{field}}
	}
	return receiver
}
