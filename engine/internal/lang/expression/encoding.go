package expression

import (
	"encoding/base64"
	"strings"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/syntax"
)

var encodingFunctions = map[string]function{
	"toJSON":     encoder(value.ToExactJSON, 20),
	"toYAML":     encoder(value.ToYAML, 100),
	"fromJSON":   decoder(value.FromJSON, "JSON", 40, "{"),
	"fromYAML":   decoder(value.FromYAML, "YAML", 200, "{:"),
	"toBase64":   conversion(aString, 10, toBase64),
	"sha256":     {params: []param{textOrCollection}, reach: everything, effort: 20, derives: true, run: digest},
	"fromBase64": {params: []param{aString}, effort: 4, derives: true, run: ofFirst(fromBase64)},

	"urlEscape": {params: []param{aScalar}, effort: 10, derives: true, run: ofFirst(urlEscape)},
	"urlPath":   {params: []param{aString}, effort: 10, derives: true, run: ofFirst(urlPath)},
	// What verbatim says is for the text around it: see Pieces.
	"verbatim": {params: []param{aScalar}, run: ofFirst(value.Text)},
	"reveal":   {params: []param{asGiven}, reach: everything, effort: secretEffort, run: reveal},
}

var asGiven = param{"a value", func(v any) (any, bool) { return v, true }}

func reveal(e *evaluation, args []any) (any, error) {
	e.env.Secrets.Reveal(args[0])
	return args[0], nil
}

func urlEscape(v any) (string, error) {
	text, err := value.Text(v)
	return syntax.EscapeURL(text), err
}

func urlPath(path string) (string, error) {
	escaped, err := syntax.EscapePath(path)
	if err != nil {
		return "", mistake("the path " + err.Error())
	}
	return escaped, nil
}

func toBase64(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }

func fromBase64(text string) (any, error) {
	decoded, err := base64.StdEncoding.DecodeString(text)
	if err != nil {
		return nil, unreadable{text: text, want: "base64"}
	}
	return string(decoded), nil
}

var textOrCollection = param{"a string, list or map", func(v any) (any, bool) {
	switch v.(type) {
	case string, []any, map[string]any:
		return v, true
	}
	return v, false
}}

// digest encodes a list or map itself. If the author had to call toJSON, one secret in the value would make the whole
// JSON text a secret to search for.
func digest(_ *evaluation, args []any) (_ any, err error) {
	text, isText := args[0].(string)
	if !isText {
		text, err = value.ToJSON(args[0])
	}
	return value.Hash(text), err
}

func encoder(encode func(any) (string, error), effort int) function {
	return function{params: []param{written}, reach: everything, effort: effort, derives: true, run: ofFirst(encode)}
}

const parserBytes = 300

// decoder estimates the memory beforehand, from the marks in the text that may begin a map or an item.
func decoder(decode func(string) (any, error), format string, effort int, mapMarks string) function {
	run := func(e *evaluation, args []any) (any, error) {
		text := args[0].(string)
		if err := e.allocate(len(text) + mapBytes*countAny(text, mapMarks) + entryBytes*countAny(text, ",[\n")); err != nil {
			return nil, err
		}
		// A parser takes far more for each value than the value itself does.
		if err := e.borrow(int64(parserBytes * countAny(text, ",[{\n"))); err != nil {
			return nil, err
		}
		decoded, err := decode(text)
		if err != nil {
			return nil, unreadable{text, format, err}
		}
		e.mayRepeat = true // By a YAML alias.
		return decoded, nil
	}
	return function{params: []param{aString}, effort: effort, derives: true, run: run}
}

func countAny(text, marks string) int {
	return lo.SumBy([]rune(marks), func(mark rune) int { return strings.Count(text, string(mark)) })
}
