package schema

import (
	"encoding/json"
	"errors"
	"io"
	"slices"
	"sort"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"gopkg.in/yaml.v3"

	"flowd.dev/flowd/internal/bounded"
	"flowd.dev/flowd/internal/lazyregexp"
	"flowd.dev/flowd/internal/textfile"
)

// yamlText gives a file's content in the form that is both parsed and shown.
func yamlText(data []byte) string {
	// Files that were joined together each bring their own byte order mark.
	text := strings.ReplaceAll(textfile.Decode(data), "\n\ufeff", "\n")
	if json.Valid([]byte(text)) {
		return jsonEscape.ReplaceAllStringFunc(text, yamlEscape)
	}
	return text
}

// readDocuments returns the documents of a file that are not empty. It reports false if the file is not YAML.
func readDocuments(file *sourceFile, problems *Problems) (documents []*Node, ok bool) {
	text := file.text
	if !utf8.ValidString(text) {
		offset := utf8.RuneCountInString(text[:strings.IndexRune(text, utf8.RuneError)])
		problems.Add(Span{file, offset, offset + 1}, "the file is not valid UTF-8").Hint = "save it as UTF-8"
		return nil, false
	}
	if err := bounded.CheckLength(text); err != nil {
		problems.Add(Span{file: file}, "%v", err)
		return nil, false
	}
	raws, err := parseYAML(text)
	if err != nil {
		reportSyntax(file, err, problems)
		return nil, false
	}
	builder := &treeBuilder{file: file, anchored: map[*yaml.Node]*anchor{}}
	for _, raw := range raws {
		if document := builder.build(raw); document.Kind != Null {
			documents = append(documents, document)
		}
	}
	if builder.overBudget != nil {
		problems.found = append(problems.found, builder.overBudget)
		return nil, false
	}
	for _, document := range documents {
		if deep := tooDeep(document, 0, 0); deep != nil {
			problems.found = append(problems.found, deep)
			return nil, false
		}
	}
	return documents, true
}

// jsonEscape matches every escape, and a surrogate pair as one.
var jsonEscape = lazyregexp.New(`\\u[dD][89abAB]..\\u[dD][c-fC-F]..|\\.`)

// yamlEscape rewrites the two JSON escapes that yaml.v3 refuses.
func yamlEscape(escape string) string {
	var text string
	if len(escape) == 2 && escape != `\/` || json.Unmarshal([]byte(`"`+escape+`"`), &text) != nil {
		return escape
	}
	return text
}

func parseYAML(text string) ([]*yaml.Node, error) {
	var documents []*yaml.Node
	for decoder := yaml.NewDecoder(strings.NewReader(text)); ; {
		document := new(yaml.Node)
		if err := decoder.Decode(document); errors.Is(err, io.EOF) {
			return documents, nil
		} else if err != nil {
			return nil, err
		}
		documents = append(documents, document)
	}
}

func failsAlike(text []rune, err error) bool {
	_, other := parseYAML(string(text) + "\n")
	return other != nil && other.Error() == err.Error()
}

// maxSyntaxErrors bounds the parsing that a broken file can cause.
const maxSyntaxErrors = 20

// reportSyntax places a syntax error. If an unquoted expression caused it, it goes on to the next.
func reportSyntax(file *sourceFile, err error, problems *Problems) {
	text := append([]rune(nil), file.runes...)
	for range maxSyntaxErrors {
		if _, again := parseYAML(string(text) + "\n"); again != nil {
			err = again
		}
		offset := locate(file, text, err)
		expressions := maskExpressions(file, text, offset)
		if len(expressions) == 0 || failsAlike(text, err) {
			reportPlainSyntax(file, offset, err, problems)
			return
		}
		reportExpression(expressions, problems)
		if _, err = parseYAML(string(text)); err == nil {
			return
		}
	}
}

// locate finds the character that brings an error about, as the end of the shortest text that fails alike.
// The error itself has no column, and its line is that of some enclosing construct, or missing.
func locate(file *sourceFile, text []rune, err error) int {
	line := sort.Search(len(file.lines)-1, func(i int) bool { return failsAlike(text[:file.lines[i+1]-1], err) })
	start, end := file.lineAround(file.lines[line])
	if start == len(text) {
		return max(len([]rune(strings.TrimRightFunc(string(text), unicode.IsSpace)))-1, 0)
	}
	return start + sort.Search(max(end-start-1, 0), func(i int) bool { return failsAlike(text[:start+i+1], err) })
}

var roughExpression = lazyregexp.New(`(?s)\$\{\{.*?\}\}`)

// maskExpressions overwrites the expressions that touch the line at an offset with harmless text.
func maskExpressions(file *sourceFile, text []rune, offset int) (masked []Span) {
	lineStart, lineEnd := file.lineAround(offset)
	whole, counted, end := string(text), 0, 0
	for _, match := range roughExpression.FindAllStringIndex(whole, -1) {
		start := end + utf8.RuneCountInString(whole[counted:match[0]])
		counted, end = match[1], start+utf8.RuneCountInString(whole[match[0]:match[1]])
		if start >= lineEnd || end <= lineStart {
			continue
		}
		masked = append(masked, Span{file, start, end})
		for i := start; i < end; i++ {
			if !unicode.IsSpace(text[i]) {
				text[i] = 'x'
			}
		}
	}
	return masked
}

func reportExpression(expressions []Span, problems *Problems) {
	for _, span := range expressions {
		if span.file.at(span.start-1) == '!' {
			problems.Add(Span{span.file, span.start - 1, span.start}, `YAML takes this "!" for a tag`).Hint = "negate inside the expression: ${{ !x }}"
			return
		}
		if before := span.file.at(span.start - 1); before != '"' && before != '\'' {
			problems.Add(span, "YAML cannot read this expression as it stands; quote the value").Hint = `quotes are needed inside {…} or […], and around ": " or " #"`
			return
		}
	}
	problems.Add(expressions[0], "a quote or backslash in this expression breaks the YAML string; quote the value another way").Hint = "use the other kind of quotes, or a >- block"
}

var (
	syntaxPrefix  = lazyregexp.New(`^yaml: (line \d+: )?`)
	goAction      = lazyregexp.New(`^\s*\{\{.*\}\}\s*$`)
	listType      = lazyregexp.New(`: +\[\][\w[]`)
	unknownAnchor = lazyregexp.New(`^unknown anchor '(.*)' referenced$`)
	headsInFlow   = lazyregexp.New(`\bfor: +\[`)
	syntaxHints   = map[string]string{
		"did not find expected key":                      "check the indentation and the quotes",
		"did not find expected '-' indicator":            "check the indentation",
		"could not find expected ':'":                    `a key needs ": " after it`,
		"mapping values are not allowed in this context": `check the indentation, and quote a value that holds ": "`,
		"found character that cannot start any token":    "quote the value",
		"found unexpected end of stream":                 "this quote is never closed",
		"did not find expected node content":             "a value or a closing bracket is missing",
		"did not find expected ',' or ']'":               `a comma or the closing "]" is missing`,
		"did not find expected ',' or '}'":               `a comma or the closing "}" is missing`,
	}
)

func reportPlainSyntax(file *sourceFile, offset int, err error, problems *Problems) {
	message := syntaxPrefix.ReplaceAllString(err.Error(), "")
	span, hint := Span{file, offset, min(offset+1, len(file.runes))}, syntaxHints[message]
	if match := unknownAnchor.FindStringSubmatch(message); match != nil {
		span.start = max(span.end-len(match[1])-1, 0)
		message, hint = "unknown anchor "+strconv.Quote(match[1]), `define it earlier with "&", or quote the value`
	} else if file.at(offset) == '\t' {
		hint = "indent with spaces, not tabs"
	} else if start, end := file.lineAround(offset); goAction.MatchString(string(file.runes[start:end])) {
		for unicode.IsSpace(file.at(start)) {
			start++
		}
		problems.Add(Span{file, start, end}, "a workflow is YAML, not a Go template").Hint = "shape a map or a list with $if, $for and $merge"
		return
	} else if listType.MatchString(string(file.runes[start:end])) {
		hint = `quote a type that begins with "[]"`
	} else if strings.HasPrefix(string(file.runes[start:end]), "```") {
		hint = "remove the lines of a Markdown fence"
	} else if before, _ := file.lineAround(max(start-1, 0)); slices.Contains(file.runes[before:end], '\u00a0') {
		// The parser may stumble only on the next line.
		at := before + slices.Index(file.runes[before:end], '\u00a0')
		span, message, hint = Span{file, at, at + 1}, "this is a no-break space", "replace it with a plain one"
	} else if strings.HasSuffix(message, "']'") && headsInFlow.MatchString(string(file.runes[before:end])) {
		hint = `check the closing "]", and quote a loop's head that holds any of , [ ] { } ? # :`
	} else if file.at(offset) == '*' {
		message, hint = `a value that begins with "*" is taken for an alias`, "quote the value"
	}
	problems.Add(span, "invalid YAML: %s", message).Hint = hint
}
