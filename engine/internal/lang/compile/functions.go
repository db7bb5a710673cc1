package compile

import (
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/template"
	"flowd.dev/flowd/internal/lazyregexp"
	"flowd.dev/flowd/schema"
)

// A library holds the functions that a workflow and its files define, and knows which of them each place sees.
type library struct {
	problems *schema.Problems
	files    *files
	limits   *limits
	// base is the context that the bodies are checked from.
	base template.Context
	// workflow is what spec.functions and spec.imports give, which every file of steps sees too.
	workflow template.Functions
	// defined holds what each file defines, and seen what it may call, by its ID.
	defined, seen map[string]template.Functions
	// followed holds the files whose imports have been opened.
	followed map[visit]bool

	// count is how many functions have been declared.
	count   int
	checked map[*template.Function]*checked
	// inOrder has each of those after the ones that it calls.
	inOrder []*template.Function
	// trail is the functions that are being checked, each of which calls the next.
	trail []*template.Function
	// called gains a function for each call that is compiled.
	called []*template.Function
}

// A visit is a route to a file, inside a finally or none. Each must open the file's imports, to have them stored.
type visit struct {
	route   string
	finally *storedFinally
}

// checked is what is known of a function once its body has been compiled by itself.
type checked struct {
	done, sound bool
	values      int
	calls       []*template.Function
}

func newLibrary(c *compiler) *library {
	l := &library{
		problems: c.problems, files: c.files, limits: c.limits,
		defined: map[string]template.Functions{}, seen: map[string]template.Functions{},
		followed: map[visit]bool{}, checked: map[*template.Function]*checked{},
	}
	l.workflow.Admit = l.admit
	return l
}

// ofWorkflow declares the workflow's own functions and imports.
func (l *library) ofWorkflow(base template.Context, from surroundings, spec schema.Spec) template.Functions {
	l.base = base
	_, l.workflow = l.declare(l.workflow, l.importAll(from, spec.Origin), spec.Origin)
	return l.workflow
}

// ofStepFile returns what the steps of a file may call. The surroundings are those inside it.
func (l *library) ofStepFile(inside surroundings, file *schema.StepFile) template.Functions {
	l.read(l.workflow, inside, file)
	return l.seen[inside.file.ID()]
}

// read declares a file's functions, the first time that it is met.
func (l *library) read(outer template.Functions, inside surroundings, file *schema.StepFile) {
	id, here := inside.file.ID(), visit{inside.file.Route(), lo.LastOrEmpty(inside.storing)}
	if l.followed[here] {
		return
	}
	l.followed[here] = true
	imported := l.importAll(inside, file.Origin)
	values := valuesIn(file.Functions) + len(outer.ByName)/namesInValue
	if _, known := l.seen[id]; !known && l.limits.grow(values, file.Node.Span()) {
		l.defined[id], l.seen[id] = l.declare(outer, imported, file.Origin)
	}
}

// importAll returns the functions of the files that a part imports, but not of those that they import.
func (l *library) importAll(from surroundings, part schema.Origin) template.Functions {
	all := template.Functions{ByName: map[string]*template.Function{}, Incomplete: unsure(part, "imports", "functions")}
	imports, _ := given(part, "imports")
	for _, n := range lo.FromPtr(imports).Items {
		defined, ok := l.importOne(from, n)
		if !l.limits.grow(len(defined.ByName)/namesInValue, n.Span()) {
			break
		}
		all.Incomplete = all.Incomplete || !ok || defined.Incomplete
		for _, name := range slices.Sorted(maps.Keys(defined.ByName)) {
			if other := all.ByName[name]; other != nil && other != defined.ByName[name] {
				l.problems.Add(n.Span(), "%s defines %s, which is already defined at %s", n.Written(), name, other.Signature.Span().Start())
			}
			all.ByName[name] = defined.ByName[name]
		}
	}
	return all
}

func (l *library) importOne(from surroundings, n *schema.Node) (defined template.Functions, ok bool) {
	name, isText := n.Text()
	if !isText {
		return defined, false
	}
	parsed, err := l.files.readSteps(from, name)
	switch {
	case err != nil:
		l.problems.Add(n.Span(), "%v", err)
	case parsed.StepFile == nil:
	case !parsed.IsDeclared() || has(parsed.Origin, "steps") || has(parsed.Origin, "inputs") || has(parsed.Origin, "outputs"):
		l.problems.Add(n.Span(), "%s is a file of steps, and only a file of functions can be imported", name).Hint =
			`name it in a step's "uses", or move its functions to a file of their own`
	case parsed.Functions == nil && !unsure(parsed.Origin, "functions"):
		l.problems.Add(n.Span(), "%s has no functions", name)
	default:
		l.read(template.Functions{Admit: l.admit}, from.enter(parsed.file), parsed.StepFile)
		return l.defined[parsed.file.ID()], true
	}
	return defined, false
}

// declare returns the functions that a part defines, and all that it sees. Its own and the imported hide the outer ones.
func (l *library) declare(outer, imported template.Functions, part schema.Origin) (defined, seen template.Functions) {
	defined = template.Functions{ByName: map[string]*template.Function{}, Incomplete: unsure(part, "functions")}
	written, ok := given(part, "functions")
	if ok && written.Kind != schema.Map {
		l.problems.Add(written.Span(), "functions must be a map").Hint = signatureHint
		defined.Incomplete = true
	}
	var inOrder []*template.Function
	for _, entry := range lo.FromPtr(written).Entries {
		if l.count++; l.count > maxFunctions {
			if defined.Incomplete = true; l.count == maxFunctions+1 {
				l.problems.Add(entry.Key.Span(), "the workflow has more than %d functions", maxFunctions)
			}
			break
		}
		f := parseSignature(l.problems, entry)
		if f == nil {
			defined.Incomplete = true
		} else if other := lo.CoalesceOrEmpty(defined.ByName[f.Name], imported.ByName[f.Name]); other != nil {
			l.problems.Add(entry.Key.Span(), "%s is already defined at %s", f.Name, other.Signature.Span().Start())
		} else {
			defined.ByName[f.Name], inOrder = f, append(inOrder, f)
		}
	}
	seen = template.Functions{
		ByName:     lo.Assign(outer.ByName, imported.ByName, defined.ByName),
		Incomplete: outer.Incomplete || imported.Incomplete || defined.Incomplete, Admit: l.admit,
	}
	for _, f := range inOrder {
		f.Sees = seen
	}
	for _, f := range inOrder {
		l.check(f)
	}
	return defined, seen
}

const signatureHint = "write name(a, b): VALUE"

var signature = lazyregexp.New(`^([^\s()]+)\s*\(([^()]*)\)$`)

// parseSignature returns nil if the entry's key is none, which has then been reported.
func parseSignature(problems *schema.Problems, entry schema.Entry) *template.Function {
	text, sound := entry.Key.Text()
	match := signature.FindStringSubmatch(text)
	if match == nil {
		if sound {
			hint := signatureHint
			if strings.Contains(text, "(") != strings.Contains(text, ")") {
				hint = "YAML ends a key at a comma inside {…}; quote it, or give each function a line"
			}
			problems.Add(entry.Key.Span(), "%q is not a function's name and parameters", text).Hint = hint
		}
		return nil
	}
	f := &template.Function{Name: match[1], Signature: entry.Key, Body: entry.Value}
	if err := expression.CheckFunctionName(f.Name); err != nil {
		problems.Add(entry.Key.Within(0, len(f.Name)), "%v", err)
		return nil
	}
	if strings.TrimSpace(match[2]) == "" {
		return f
	}
	offset := len(text) - len(match[2]) - 1
	for written := range strings.SplitSeq(match[2], ",") {
		name := strings.TrimSpace(written)
		start := offset + strings.Index(written, name)
		at := entry.Key.Within(start, start+len(name))
		if err := expression.CheckName(name); err != nil {
			problems.Add(at, "%v", err)
			return nil
		} else if slices.Contains(f.Parameters, name) {
			problems.Add(at, "%s has two parameters called %s", f.Name, name)
			return nil
		} else if len(f.Parameters) == maxParameters {
			problems.Add(at, "%s has more than %d parameters", f.Name, maxParameters).Hint = "pass a map"
			return nil
		}
		f.Places = append(f.Places, at)
		f.Parameters, offset = append(f.Parameters, name), offset+len(written)+1
	}
	return f
}

// check compiles a body by itself, so that its mistakes are found even if nothing calls it, and are reported once.
func (l *library) check(f *template.Function) *checked {
	if known := l.checked[f]; known != nil {
		return known
	}
	known := &checked{sound: !l.limits.exhausted(), values: valuesIn(f.Body)}
	l.checked[f], l.trail = known, append(l.trail, f)
	c, before := l.base, l.problems.Len()
	c.Functions.Admit = func(callee *template.Function, _ int, at schema.Span) bool {
		other := l.check(callee)
		if !other.done {
			circle := lo.Map(l.trail[slices.Index(l.trail, callee):], func(f *template.Function, _ int) string { return f.Name })
			l.problems.Add(at, "a function cannot call itself: %s calls %s", strings.Join(circle, " calls "), callee.Name).Hint =
				"go over a list with $for, map or reduce"
		}
		known.sound, known.calls = known.sound && other.done && other.sound, append(known.calls, callee)
		return false
	}
	if known.sound {
		c.Inside(f).Binding(f.Body, f.Name)
	}
	known.done, known.sound, l.trail = true, known.sound && l.problems.Len() == before, l.trail[:len(l.trail)-1]
	l.inOrder = append(l.inOrder, f)
	return known
}

// checkUncalled checks the types in each function that no call has given the types of its arguments. Callers come first.
func (l *library) checkUncalled() {
	for _, f := range slices.Backward(l.inOrder) {
		if !l.limits.exhausted() {
			l.base.CheckUncalled(f)
		}
	}
}

// admit counts the values that a call adds to the workflow.
func (l *library) admit(f *template.Function, copies int, at schema.Span) bool {
	l.called = append(l.called, f)
	known := l.check(f)
	return known.sound && !l.limits.exhausted() && l.limits.grow(copies*(known.values+len(f.Parameters)), at)
}
