package template

import (
	"flowd.dev/flowd/engine/internal/lang/expression"
	"flowd.dev/flowd/engine/internal/lang/influence"
	"flowd.dev/flowd/engine/internal/lang/syntax"
	"flowd.dev/flowd/internal/lazyregexp"
)

// Seams are the places in a workflow where text is put together. Origins name them as they name steps, by number, so
// that text which turns out to reach an input with a syntax can be put together by that syntax's rules.
type Seams struct {
	all []func(syntax.Syntax)
	// uncut are the expressions whose arguments have been given a syntax, with the origins of their variables.
	uncut map[*embedded]*expression.Scope
	// Draws are found on the same walk.
	Draws Draws
}

// Add returns the origin of a new seam, which is given a syntax if its text reaches one. Nil Seams add none.
func (s *Seams) Add(give func(syntax.Syntax)) *influence.Cause {
	if s == nil {
		return nil
	}
	s.all = append(s.all, give)
	return influence.Step(len(s.all))
}

// Give has each of the seams in an origin follow a syntax. It changes their templates, and so is part of compiling.
func (s *Seams) Give(origin *influence.Cause, in syntax.Syntax) {
	for number := range origin.Steps() {
		s.all[number-1](in)
	}
}

// Finish follows the last Give. An expression may have very many arguments, and is compiled once for all of them.
func (s *Seams) Finish() {
	for e, origins := range s.uncut {
		e.cut(origins)
	}
}

func (s *Seams) addArgument(e *embedded, argument expression.Argument, origins *expression.Scope) *influence.Cause {
	return s.Add(func(in syntax.Syntax) {
		if e.followArgument(argument, in); s.uncut == nil {
			s.uncut = map[*embedded]*expression.Scope{}
		}
		s.uncut[e] = origins
	})
}

// Origin says where each part of the value may come from, and adds its seams. The scope's values are those of package
// influence. The template may be nil. Its expressions note whether they may give a secret, so this is part of compiling.
func (t *Template) Origin(scope *expression.Scope, seams *Seams) *influence.Value {
	if t == nil {
		return nil
	}
	return analyse(originTracer{tracer{scope}, seams}, t.root)
}

// Origin returns the scope of any of the loop's items. The loop may be nil.
func (l *Loop) Origin(scope *expression.Scope, seams *Seams) *expression.Scope {
	if l == nil || len(l.names) == 0 {
		return scope
	}
	over := originTracer{tracer{scope}, seams}.expression(whole{embedded: l.over})
	return l.inner.Origin(l.bind(scope, influence.Of(over.Members()), over.Element()), seams)
}

// An originTracer is a tracer that follows values, and not what chooses among them.
type originTracer struct {
	tracer
	// seams is nil if nothing is to be noted or changed.
	seams *Seams
}

func (d originTracer) of(e *embedded) traced {
	if e.compiled == nil {
		return nil
	}
	if d.seams == nil {
		return e.compiled.Origin(d.scope, 0, nil)
	}
	// Text that is put together as an argument has a seam of its own, since each may reach another syntax.
	joins := len(e.compiled.Calls()) > 0 && joining.MatchString(e.compiled.Source())
	calling := func(call *expression.Call, arguments []traced) traced {
		for i := range arguments {
			if joins {
				arguments[i] = arguments[i].With(d.seams.addArgument(e, expression.Argument{Call: call, Index: i}, d.scope))
			}
		}
		return call.Callee.(*callee).origin(arguments, d.seams)
	}
	origin := e.compiled.Origin(d.scope, d.seams.Draws.add(e), calling)
	e.public = !origin.All().Has(influence.Secret)
	return origin
}

func (originTracer) constant(constant) traced { return nil }

// joining matches each expression that may put text together.
var joining = lazyregexp.New(`\+|\b(join|replace|replacePattern)\b`)

func (d originTracer) expression(w whole) traced {
	origin := d.of(w.embedded)
	if w.compiled == nil || !joining.MatchString(w.compiled.Source()) {
		return origin
	}
	return origin.With(d.seams.Add(func(in syntax.Syntax) { w.follow(in, true, d.scope) }))
}

// text passes on only the seams of the values that begin it. The others are values in it, whatever they are made of.
func (d originTracer) text(j joined) traced {
	cause := influence.Join(influence.Having(influence.Composed), d.seams.Add(func(in syntax.Syntax) { j.follow(in, d.scope) }))
	for i, e := range j.expressions {
		part := d.of(e).All()
		if !j.leads(i) {
			part = influence.Having(part.Traits())
		}
		cause = influence.Join(cause, part)
	}
	return influence.Of(cause)
}

// captured is a value that the step computes, with variables of its own. It keeps those to itself.
func (originTracer) captured(captured) traced { return nil }

func (d originTracer) guarded(g guarded) traced { return analyse(d, g.body) }

func (d originTracer) named(b Binding) domain[traced] {
	return originTracer{tracer{d.scope.With(b.Name, b.Value.Origin(d.scope, d.seams))}, d.seams}
}

func (d originTracer) repeat(l *Loop) ([]domain[traced], traced) {
	return []domain[traced]{originTracer{tracer{l.Origin(d.scope, d.seams)}, d.seams}}, nil
}

// mapping takes any entry to be one that may be left out, and so let a merged one show.
func (originTracer) mapping(_ mapping, merged traced, entries []entryOf[traced]) traced {
	var own traced
	for _, e := range entries {
		if name, isKnown := e.written.name(); isKnown {
			own = own.Set(name, e.value)
		} else {
			own = own.SetComputed(influence.Having(e.key.All().Traits()), e.value)
		}
	}
	return influence.Either(influence.Merged(merged), own)
}
