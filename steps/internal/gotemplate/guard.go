package gotemplate

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"math"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"sync"
	"text/template"

	"github.com/Masterminds/sprig/v3"

	"flowd.dev/flowd/engine/step"
)

// A Guard holds one rendering by Helm's engine to the limits of a template. That engine parses its sources itself, and
// takes only functions from its caller. So each source is rewritten to call the Guard as it runs.
type Guard struct {
	meter
	// Draws keeps what the templates draw by chance or from the clock.
	Draws *Draws
	// Asked is told of the argument of each call of a method named Has.
	Asked func(text string)

	trail trail
	// templates counts those that have been defined, which each call of tpl copies.
	templates int
	// given is the last argument of a call that the Guard cannot wrap, and receiver the last value to be read by a method.
	given, receiver any
}

// NewGuard returns one whose work and memory also count towards the run's.
func NewGuard(ctx context.Context, run Run) *Guard {
	return &Guard{meter: meter{ctx: ctx, run: run, steps: maxSteps, bytes: maxBytes, asSprig: true}}
}

// Do runs work that calls the methods of the Guard which panic, or has an engine call its functions. If the Guard has
// stopped that work it says why, and any other error is put in the words of the source as it was written.
func (g *Guard) Do(work func() error) (err error) {
	defer func() {
		switch cause := recover().(type) {
		case nil:
		case error:
			err = cause
		default:
			panic(cause)
		}
		if err != nil && g.stopped == nil {
			err = errors.New(asWritten(err.Error()))
		}
		g.stopped = cmp.Or(g.stopped, g.report())
		err = cmp.Or(g.stopped, g.ctx.Err(), err)
	}()
	return work()
}

// Stop ends the rendering with an error of the run's, if there is one. It panics.
func (g *Guard) Stop(err error) { g.stopIf(err) }

// Stopped reports whether the error of Do is one of the run's, and not the template's.
func (g *Guard) Stopped() bool { return g.stopped != nil || g.ctx.Err() != nil }

// Charge counts steps of about a nanosecond, and bytes that are about to be taken. It may panic.
func (g *Guard) Charge(steps, bytes float64) {
	g.spend(steps)
	g.allocate(bytes)
}

// Weigh returns about how many bytes a copy of v takes. It may panic.
func (g *Guard) Weigh(v any) float64 { return g.weigh(v) + copyBytes(v) }

// ChargeParsing counts reading a text as YAML, JSON or the like, and refuses one that no run may read. It may panic.
func (g *Guard) ChargeParsing(text string) {
	const valueSteps, textSteps = 3000, 50
	if err := step.CheckYAML(text); err != nil {
		panic(err)
	}
	values := 0.0
	for _, mark := range []string{"\n", ",", "[", "{", "- "} {
		values += float64(strings.Count(text, mark))
	}
	g.spend(valueSteps*values + textSteps*float64(len(text)))
	g.afford(mapBytes*values + bufferCopies*float64(len(text)))
}

// CheckOutput refuses more text than one rendering may give.
func CheckOutput(bytes int) error {
	if bytes > maxOutput {
		return errOutput
	}
	return nil
}

// Rewrite returns the source that the engine is to parse in place of this one. It may panic.
func (g *Guard) Rewrite(name, source string) (string, error) {
	// It is parsed here, and again when it has grown.
	const parses, copies = 3, 6
	actions, bytes := float64(strings.Count(source, "{{")), float64(len(source))
	g.Charge(parses*(actions*actionSteps+byteSteps*bytes), actions*actionBytes)
	g.afford(copies * bytes)
	trees, err := parseAny(name, source)
	if err != nil {
		return "", err
	}
	g.templates += len(trees)
	return rewrite(name, source, trees)
}

var sprigFunctions = sync.OnceValue(func() template.FuncMap {
	all := sprig.TxtFuncMap()
	// The engine has its own, or none.
	for _, name := range append([]string{"env", "expandenv", "getHostByName", "fail"}, helmsOwn...) {
		delete(all, name)
	}
	// Sprig gives keys and values in an order that differs each time.
	for _, name := range []string{"keys", "values", "print", "println", "printf", "html", "js", "urlquery"} {
		all[name] = functions()[name]
	}
	return all
})

// Functions returns those that the engine must be given.
func (g *Guard) Functions() template.FuncMap {
	// A reflect.Value passes through with its address, which decides how some values are printed.
	passing := func(see func(any) any) func(reflect.Value) reflect.Value {
		return func(v reflect.Value) reflect.Value {
			see(held(v))
			return v
		}
	}
	all := template.FuncMap{
		printFunction:    func(_ string, v reflect.Value) reflect.Value { return passing(g.printed)(v) },
		comparedFunction: passing(g.compared), rangedFunction: passing(g.ranged), keyedFunction: passing(g.keyed),
		givenFunction: g.give, madeFunction: passing(g.made), receiverFunction: passing(g.read), sourceFunction: g.source,
		textFunction: func(bytes int) string {
			g.allocate(bufferCopies * float64(bytes))
			return ""
		},
		enterFunction: func(steps, nesting int) (string, error) {
			if nesting > 0 {
				g.trail.open()
			} else if nesting < 0 {
				g.trail.close()
			}
			return g.enter(steps, nesting)
		},
		fileFunction: g.trail.begin, atFunction: g.trail.at, openFunction: g.trail.open, itemFunction: g.trail.item, closeFunction: g.trail.close,
	}
	for name, function := range sprigFunctions() {
		if mayDraw(name) {
			function = g.drawn(name, function)
		}
		all[name] = observed(plainName(name), function, &g.meter)
	}
	return all
}

func held(v reflect.Value) any {
	if !v.IsValid() {
		return nil
	}
	return v.Interface()
}

func (g *Guard) printed(v any) any {
	g.spend(callSteps / 2)
	if text, isText := v.(string); isText {
		g.allocate(bufferCopies * float64(len(text)))
	} else {
		g.allocate(bufferCopies * g.weigh(v))
	}
	return v
}

// give sees an argument on its way to a function or a method of the engine's.
func (g *Guard) give(called string, arg reflect.Value) reflect.Value {
	g.given = held(arg)
	weight := g.weigh(g.given)
	text, _ := g.given.(string)
	switch {
	case strings.HasPrefix(called, "from"):
		g.ChargeParsing(text)
		if called == "fromToml" {
			// Its parser copies the path of each nested key.
			depth := float64(strings.Count(text, "{") + strings.Count(text, "[") + strings.Count(text, "."))
			g.Charge(depth*depth, depth*depth/byteSteps)
		}
	case slices.Contains(helmsOwn, called):
		g.spend(10 * byteSteps * weight)
		g.afford(bufferCopies * escapeGrowth * weight)
	case called == "Glob":
		g.chargeGlob(text)
	case called == "Has" && g.Asked != nil:
		g.Asked(text)
	}
	return arg
}

// chargeGlob counts the ways in which a pattern's wildcards may divide each name.
func (g *Guard) chargeGlob(pattern string) {
	bytes := float64(len(pattern))
	choices := math.Pow(2, float64(strings.Count(pattern, ",")))
	g.spend(bytes * bytes * bytes)
	if files := reflect.ValueOf(g.receiver); files.Kind() == reflect.Map {
		for name := range files.Seq() {
			ways := choices
			for n := range strings.Count(strings.ReplaceAll(pattern, "**", "*"), "*") {
				ways *= max(1, float64(name.Len())/float64(n+1))
			}
			g.spend(ways * byteSteps)
		}
	}
}

// made sees what such a call gave.
func (g *Guard) made(result any) any {
	g.spend(callSteps)
	g.allocate(g.Weigh(result))
	g.run.Conceal(result, g.given)
	g.given = nil
	return result
}

func (g *Guard) read(receiver any) any {
	g.receiver = receiver
	if files := reflect.ValueOf(receiver); files.Kind() != reflect.Map || files.Type().Elem().Kind() != reflect.Slice {
		g.give("toYaml", files)
		g.allocate(g.weigh(receiver))
	} else {
		for _, content := range files.Seq2() {
			g.Charge(callSteps+byteSteps*float64(content.Len()), entryBytes+float64(content.Len()))
		}
	}
	return receiver
}

// source rewrites a text on its way to tpl.
func (g *Guard) source(text string) (string, error) {
	const copySteps, functionsSteps = 300, 50_000
	before := g.templates
	defer func() { g.templates = before }()
	g.spend(functionsSteps + copySteps*float64(before))
	// The copy is held for as long as the text runs, which may call tpl again.
	g.afford(float64(len(g.trail.frames)+1) * (functionsSteps + mapBytes*float64(before)))
	return g.Rewrite("tpl", text)
}

var guardsWords = sync.OnceValue(func() *regexp.Regexp {
	return regexp.MustCompile(`(?s:error during tpl function execution for "(?:[^"\\]|\\.)*": )|error calling _\w+: |` +
		`executing "[^"]*" at <_[^>]*>:|\s*\| _\w+( "\w*")?|_given "\w+" |_(source|receiver) `)
})

var columns = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`([^\s:]:\d+):\d+\b`) })

// asWritten takes the Guard's calls out of an error, and the columns, which rewriting has moved. Of a long chain of
// calls it keeps the two ends.
func asWritten(message string) string {
	const endBytes = 600
	words := strings.Fields(guardsWords().ReplaceAllString(message, " "))
	for i, word := range words {
		if strings.Contains(word, "/templates/") || strings.HasPrefix(word, "gotpl:") {
			words[i] = columns().ReplaceAllString(word, "$1")
		}
	}
	var head, tail []string
	for bytes := 0; len(words) > 0 && bytes < endBytes; words = words[1:] {
		head, bytes = append(head, words[0]), bytes+len(words[0])
	}
	for bytes := 0; len(words) > 0 && bytes < endBytes; words = words[:len(words)-1] {
		tail, bytes = slices.Insert(tail, 0, words[len(words)-1]), bytes+len(words[len(words)-1])
	}
	if len(words) > 0 {
		head = append(head, "…")
	}
	return strings.Join(append(head, tail...), " ")
}

// CheckSyntax reports the first mistake in the syntax of some sources, which are by name.
func CheckSyntax(sources map[string]string) error {
	for _, name := range slices.Sorted(maps.Keys(sources)) {
		if _, err := parseAny(name, sources[name]); err != nil {
			return errors.New(strings.TrimPrefix(err.Error(), "template: "))
		}
	}
	return nil
}

// A Regexp is a regular expression whose work a Guard counts.
type Regexp struct {
	*regexp.Regexp
	guard        *Guard
	instructions float64
}

// Regexp compiles one. It may panic, and so may the result's MatchString.
func (g *Guard) Regexp(pattern string) (Regexp, error) {
	instructions := invocation{meter: &g.meter, args: []any{pattern, ""}}.search()
	compiled, err := regexp.Compile(pattern)
	return Regexp{compiled, g, instructions}, err
}

// MatchString reports whether the text holds a match.
func (r Regexp) MatchString(text string) bool {
	r.guard.spend(nodeSteps + r.instructions*byteSteps*float64(len(text)))
	return r.Regexp.MatchString(text)
}
