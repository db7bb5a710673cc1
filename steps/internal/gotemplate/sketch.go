package gotemplate

import (
	"maps"
	"slices"
	"strconv"
	"strings"
	"text/template/parse"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/step"
)

// A Sketch says what templates may print, without running them. It follows each branch that known values do not rule out.
type Sketch struct {
	// Sources are by name, and may call one another's templates.
	Sources map[string]string
	// Field gives the value at a path of fields, and whether that is known. It may be nil.
	Field func(path []string) (_ any, known bool)
	// Called, if set, is told of each call of a function that a run may make, with the texts that each argument may be.
	Called func(function string, args [][]string)

	trees map[string]*parse.Tree
}

// Draws reports whether a function always uses chance or the clock.
func (Sketch) Draws(function string) bool { return alwaysDraws(function) }

// Parsed returns a Sketch whose copies need not parse the sources again.
func (s Sketch) Parsed() Sketch {
	if s.trees != nil {
		return s
	}
	s.trees = map[string]*parse.Tree{}
	// As in Helm, a template of a chart replaces that of its subchart.
	names := slices.Sorted(maps.Keys(s.Sources))
	slices.SortStableFunc(names, func(a, b string) int { return strings.Count(a, "/") - strings.Count(b, "/") })
	for _, name := range slices.Backward(names) {
		trees, _ := parseAny(name, s.Sources[name]) // A template with a mistake is unknown.
		maps.Copy(s.trees, trees)
	}
	return s
}

// Objects returns those that some of the sources may print, as values for [step.Needs.Output].
func (s Sketch) Objects(names ...string) (objects []step.Object) {
	p := &sketcher{Sketch: s.Parsed(), drawn: map[string]string{}}
	for _, name := range names {
		objects = append(objects, p.objectsIn(p.template(name))...)
	}
	return objects
}

// A sketcher makes a text that has the lines of all branches. Within a line, a mark stands for a choice of texts.
type sketcher struct {
	Sketch
	choices [][]string
	// drawn holds the sketch of each template that has been begun.
	drawn     map[string]string
	variables map[string]string
}

const (
	markStart, markEnd = "\x01", "\x02"
	// mostChoices bounds the texts of one line, and longestSketch the bytes of one template. More is unknown.
	mostChoices, longestSketch = 32, 8 << 20
)

func (p *sketcher) template(name string) string {
	if text, begun := p.drawn[name]; begun {
		return text
	}
	p.drawn[name] = step.Unknown
	if tree := p.trees[name]; tree != nil {
		outer := p.variables
		p.variables = map[string]string{}
		p.drawn[name], p.variables = p.list(tree.Root), outer
	}
	return p.drawn[name]
}

func (p *sketcher) list(list *parse.ListNode) string {
	var text strings.Builder
	for i := 0; list != nil && i < len(list.Nodes); i++ {
		if text.WriteString(p.node(list.Nodes[i])); text.Len() > longestSketch {
			return "\n---\n" + step.Unknown + "\n---\n"
		}
	}
	return text.String()
}

func (p *sketcher) node(node parse.Node) string {
	switch node := node.(type) {
	case *parse.TextNode:
		return string(node.Text)
	case *parse.TemplateNode:
		p.pipe(node.Pipe)
		return p.template(node.Name)
	case *parse.ActionNode:
		if text := p.pipe(node.Pipe); len(node.Pipe.Decl) == 0 {
			return text
		}
	}
	keyword, branch := branchOf(node)
	if branch == nil {
		return ""
	}
	if p.pipe(branch.Pipe); keyword == "range" {
		for _, variable := range branch.Pipe.Decl {
			delete(p.variables, variable.Ident[0])
		}
	}
	switch truth, known := p.truth(branch.Pipe); {
	case !known:
		return p.either(p.list(branch.List), p.list(branch.ElseList))
	case truth:
		return p.list(branch.List)
	}
	return p.list(branch.ElseList)
}

// either gives whole lines one after the other, and else a mark.
func (p *sketcher) either(texts ...string) string {
	if texts = lo.Uniq(texts); len(texts) == 1 {
		return texts[0]
	}
	if slices.ContainsFunc(texts, func(text string) bool { return strings.Contains(text, "\n") }) {
		return strings.Join(lo.Compact(texts), "\n")
	}
	var choices []string
	for _, text := range texts {
		choices = append(choices, p.expand(text)...)
	}
	p.choices = append(p.choices, lo.Uniq(choices))
	return markStart + strconv.Itoa(len(p.choices)-1) + markEnd
}

// expand returns the texts that one line may be.
func (p *sketcher) expand(line string) []string {
	texts := []string{""}
	for line != "" {
		before, rest, marked := strings.Cut(line, markStart)
		var number string
		number, line, _ = strings.Cut(rest, markEnd)
		choices := []string{""}
		if n, err := strconv.Atoi(number); marked && err == nil && n >= 0 && n < len(p.choices) {
			choices = p.choices[n]
		}
		if len(texts)*len(choices) > mostChoices {
			return []string{step.Unknown}
		}
		texts = lo.CrossJoinBy2(texts, choices, func(text, choice string) string { return text + before + choice })
	}
	return texts
}

func (p *sketcher) pipe(pipe *parse.PipeNode) string {
	if pipe == nil {
		return ""
	}
	var piped []string
	for _, cmd := range pipe.Cmds {
		args := append(lo.Map(cmd.Args[1:], func(arg parse.Node, _ int) string { return p.operand(arg) }), piped...)
		if function, ok := cmd.Args[0].(*parse.IdentifierNode); ok {
			piped = []string{p.call(function.Ident, args)}
		} else if piped = []string{p.operand(cmd.Args[0])}; len(args) > 0 {
			piped[0] = step.Unknown
		}
	}
	for _, variable := range pipe.Decl {
		// A name may be declared again in an inner block, so it keeps all that it has been.
		if earlier, declared := p.variables[variable.Ident[0]]; declared {
			p.variables[variable.Ident[0]] = p.either(earlier, piped[0])
		} else {
			p.variables[variable.Ident[0]] = piped[0]
		}
	}
	return piped[0]
}

func (p *sketcher) field(node parse.Node) (_ any, known bool) {
	if path := fieldsOf(node); len(path) > 0 && p.Field != nil && node.Type() != parse.NodeChain {
		return p.Field(path)
	}
	return nil, false
}

func (p *sketcher) operand(node parse.Node) string {
	switch node := node.(type) {
	case *parse.StringNode:
		return node.Text
	case *parse.NumberNode:
		return node.Text
	case *parse.PipeNode:
		return p.pipe(node)
	case *parse.IdentifierNode:
		return p.call(node.Ident, nil)
	case *parse.ChainNode:
		p.operand(node.Node)
	case *parse.VariableNode:
		if text, declared := p.variables[node.Ident[0]]; declared && len(node.Ident) == 1 {
			return text
		}
	}
	if found, known := p.field(node); known {
		if text, isText := found.(string); isText || found == nil {
			return text
		}
	}
	return step.Unknown
}

func (p *sketcher) call(function string, args []string) string {
	if p.Called != nil {
		p.Called(function, lo.Map(args, func(arg string, _ int) []string { return p.expand(arg) }))
	}
	last := lo.LastOrEmpty(args)
	switch {
	case function == "include" && len(args) == 2:
		return p.either(lo.Map(p.expand(args[0]), func(name string, _ int) string { return p.template(name) })...)
	case function == "print":
		return strings.Join(args, "")
	case function == "printf" && len(args) == 2 && args[0] == "%s",
		slices.Contains([]string{"toString", "trunc", "required", "verbatim"}, function),
		function == "trimSuffix" && len(args) == 2 && !strings.HasSuffix(last, args[0]):
		return last
	case function == "trim":
		return strings.TrimSpace(last)
	case function == "quote" || function == "squote" || function == "toJson":
		return `"` + last + `"`
	case function == "ternary" && len(args) == 3:
		return p.either(args[:2]...)
	case function == "default" && len(args) == 2:
		given := p.expand(last)
		if !slices.Contains(given, "") && step.Known(lo.ToAnySlice(given)) {
			return last
		}
		return p.either(append(lo.Compact(given), args[0])...)
	case strings.HasSuffix(function, "indent") && len(args) == 2:
		if width, err := strconv.Atoi(args[0]); err == nil && width >= 0 && width < 100 {
			space := strings.Repeat(" ", width)
			return lo.Ternary(function == "nindent", "\n", "") + space + strings.ReplaceAll(last, "\n", "\n"+space)
		}
	}
	return step.Unknown
}

// truth decides a condition that is made of known fields, not, and and or.
func (p *sketcher) truth(node parse.Node) (truth, known bool) {
	pipe, isPipe := node.(*parse.PipeNode)
	if !isPipe {
		found, known := p.field(node)
		return !isEmpty(found), known
	}
	if len(pipe.Cmds) != 1 {
		return false, false
	}
	args := pipe.Cmds[0].Args
	switch function := args[0].String(); {
	case len(args) == 1:
		return p.truth(args[0])
	case function == "not":
		truth, known = p.truth(args[1])
		return !truth, known
	case function == "and" || function == "or":
		decisive, allKnown := function == "or", true
		for _, arg := range args[1:] {
			if truth, known = p.truth(arg); known && truth == decisive {
				return decisive, true
			}
			allKnown = allKnown && known
		}
		return !decisive, allKnown
	}
	return false, false
}

func isEmpty(v any) bool { return sprigFunctions()["empty"].(func(any) bool)(v) }
