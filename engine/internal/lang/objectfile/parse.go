package objectfile

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"

	"github.com/tidwall/gjson"
	"sigs.k8s.io/yaml"

	"flowd.dev/flowd/internal/bounded"
	"flowd.dev/flowd/internal/lazyregexp"
)

// A parser takes many times the memory of its text. So a file is cut into its documents, a large List into its items,
// and each is kept as JSON.

// largeList is the size from which a YAML List is cut up. Below it, one item may use another's anchor.
const largeList = 1 << 20

// A section is some whole lines of a file.
type section struct {
	file, text string
	// before counts the file's lines above it.
	before int
}

// cut yields the parts of the section, each of which begins with a line that starts one.
func (s section) cut(starts func(line string) bool) iter.Seq[section] {
	return func(yield func(section) bool) {
		from, to, before, lines := 0, 0, s.before, s.before
		for line := range strings.Lines(s.text) {
			if starts(line) && to > from {
				if !yield(section{s.file, s.text[from:to], before}) {
					return
				}
				from, before = to, lines
			}
			to, lines = to+len(line), lines+1
		}
		if to > from {
			yield(section{s.file, s.text[from:], before})
		}
	}
}

// begins reports whether a line starts with a mark that stands by itself.
func begins(line, mark string) bool {
	rest, found := strings.CutPrefix(line, mark)
	return found && (rest == "" || strings.ContainsAny(rest[:1], " \t\n"))
}

// A collector gathers the documents of one file.
type collector struct {
	file      string
	documents []Document
	count     int
	// lenient passes over a document that is no object.
	lenient bool
	// withLines has a place begin with the line of its document, and room then is how much more JSON there may be.
	withLines bool
	room      int
}

// Parse reads the text of a file, which errors call by that name.
func Parse(file, text string) ([]Document, error) { return (&collector{file: file}).parse(text) }

// Objects reads a text that a run has made. Each of its documents must be an object, a List of them, or empty.
func Objects(name, text string) ([]map[string]any, error) {
	if err := bounded.CheckLength(text); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	// Escapes make JSON at most six times as long as its YAML. Only aliases can add more.
	const escapeGrowth, aliasBytes = 6, 1 << 20
	c := collector{file: name, withLines: true, room: escapeGrowth*len(text) + aliasBytes}
	documents, err := c.parse(strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n"))
	if mistakes, ok := errors.AsType[Mistakes](err); ok {
		return nil, mistakes[0]
	} else if err != nil {
		return nil, err
	}
	objects := make([]map[string]any, len(documents))
	for i, d := range documents {
		if objects[i], err = d.Object(); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

func (c *collector) parse(text string) ([]Document, error) {
	// Files that were joined together each bring their own byte order mark.
	text = strings.ReplaceAll(strings.ReplaceAll(text, "\r", "\n"), "\n\ufeff", "\n")
	for document := range (section{file: c.file, text: text}).cut(func(line string) bool { return begins(line, "---") }) {
		if err := c.addDocument(document); err != nil {
			return nil, err
		}
	}
	return c.documents, nil
}

func (c *collector) nextPlace(document section) string {
	if c.count++; c.withLines {
		return fmt.Sprintf("%s:%d: the document", c.file, document.firstLine())
	}
	return fmt.Sprintf("%s: document %d", c.file, c.count)
}

// firstLine is the number of the first line that is more than a separator or a comment.
func (s section) firstLine() int {
	number := s.before + 1
	for line := range strings.Lines(strings.TrimPrefix(s.text, "---")) {
		if line = strings.TrimSpace(line); line != "" && line[0] != '#' {
			break
		}
		number++
	}
	return number
}

func (c *collector) addDocument(document section) error {
	if values := jsonValues(strings.TrimPrefix(document.text, "---")); values != nil {
		for _, text := range values {
			if err := c.add(gjson.Parse(text), c.nextPlace(document)); err != nil {
				return err
			}
		}
		return nil
	}
	place := c.nextPlace(document)
	if items, isList := document.listItems(); isList {
		return c.addItems(items, place)
	}
	parsed, err := document.parse()
	if err != nil {
		return err
	}
	return c.add(parsed, place)
}

// skipped takes a JSON value without keeping it.
type skipped struct{}

func (skipped) UnmarshalJSON([]byte) error { return nil }

// jsonValues returns nil unless the text is JSON objects, one after another.
func jsonValues(text string) (values []string) {
	if text = strings.TrimSpace(text); !strings.HasPrefix(text, "{") {
		return nil
	}
	for decoder := json.NewDecoder(strings.NewReader(text)); ; {
		from := decoder.InputOffset()
		if err := decoder.Decode(&skipped{}); errors.Is(err, io.EOF) {
			return values
		} else if err != nil {
			return nil
		}
		values = append(values, text[from:decoder.InputOffset()])
	}
}

// parse reads a section that is one YAML document.
func (s section) parse() (gjson.Result, error) {
	if err := bounded.CheckLength(s.text); err != nil {
		return gjson.Result{}, fmt.Errorf("%s:%d: this object is too large: %w", s.file, s.before+1, err)
	}
	// Any other error is left to the parser, whose message is better.
	if err := bounded.CheckAliases(s.text); errors.Is(err, bounded.ErrAliases) {
		return gjson.Result{}, fmt.Errorf("%s: %w", s.file, err)
	}
	encoded, err := yaml.YAMLToJSON([]byte(s.text))
	if err != nil {
		return gjson.Result{}, s.explain(err)
	}
	parsed := gjson.ParseBytes(encoded)
	return parsed, cmp.Or(s.checkSpaces(parsed), s.checkSeparated())
}

var (
	itemsKey  = lazyregexp.New(`^items:\s*(#.*)?\n`)
	firstDash = lazyregexp.New(`^(?:\s*(?:#.*)?\n)*( *-)\s`)
)

// listItems returns the lines under items, if the document is a large List in block style.
func (s section) listItems() (items section, isList bool) {
	if len(s.text) < largeList {
		return items, false
	}
	var others strings.Builder
	isKey := func(line string) bool { return !strings.ContainsAny(line[:1], " \t\n#-") }
	for entry := range s.cut(isKey) {
		if key := itemsKey.FindString(entry.text); key != "" && items.text == "" {
			items = section{s.file, entry.text[len(key):], entry.before + strings.Count(key, "\n")}
		} else if others.WriteString(entry.text); others.Len() > largeList {
			return items, false
		}
	}
	list, err := section{text: others.String()}.parse()
	return items, err == nil && isListKind(list) && firstDash.MatchString(items.text)
}

func (c *collector) addItems(items section, place string) error {
	dash, number := firstDash.FindStringSubmatch(items.text)[1], 0
	for item := range items.cut(func(line string) bool { return begins(line, dash) }) {
		list, err := item.parse()
		if err != nil {
			return err
		}
		for _, parsed := range list.Array() {
			if number++; parsed.Type == gjson.Null {
				return fmt.Errorf("%s is empty", itemPlace(place, number))
			}
			if err := c.add(parsed, itemPlace(place, number)); err != nil {
				return err
			}
		}
	}
	return nil
}

func itemPlace(list string, number int) string { return fmt.Sprintf("%s, item %d", list, number) }

func isListKind(o gjson.Result) bool { return strings.HasSuffix(o.Get("kind").Str, "List") }

// add takes an object, or the items of a List.
func (c *collector) add(parsed gjson.Result, place string) (err error) {
	switch items := parsed.Get("items"); {
	case parsed.Type == gjson.Null, !parsed.IsObject() && c.lenient:
	case strings.HasPrefix(parsed.Str, "//"):
		return fmt.Errorf("%s begins with //, which is a comment in neither JSON nor YAML", place)
	case !parsed.IsObject():
		return fmt.Errorf("%s is %s, and must be an object or a List", place, typeName(parsed))
	case items.IsArray() && !isListKind(parsed) && !parsed.Get("metadata.name").Exists() && !c.lenient:
		return fmt.Errorf("%s has items and no name, so its kind must be List", place)
	case !items.Exists() || !isListKind(parsed):
		return c.addObject(parsed.Raw, place)
	case items.IsArray():
		number := 0
		items.ForEach(func(_, item gjson.Result) bool {
			number++
			err = c.add(item, itemPlace(place, number))
			return err == nil
		})
	case items.Type != gjson.Null:
		return fmt.Errorf("%s: items is %s, and must be a list", place, typeName(items))
	}
	return err
}

func (c *collector) addObject(text, place string) error {
	if err := bounded.CheckLength(text); err != nil {
		return fmt.Errorf("%s is too large: %w", place, err)
	}
	if c.room -= len(text); c.withLines && c.room < 0 {
		return fmt.Errorf("%s: %w", c.file, bounded.ErrAliases)
	}
	// Without this, a file of empty maps would take a hundred times its size before the first is refused.
	d := Document{text, place}
	if !gjson.Get(text, "kind").Exists() {
		if c.lenient {
			return nil
		}
		return d.CheckIdentity()
	}
	c.documents = append(c.documents, d)
	return nil
}

func typeName(v gjson.Result) string {
	switch {
	case v.IsObject():
		return "a map"
	case v.IsArray():
		return "a list"
	case v.IsBool():
		return "a boolean"
	case v.Type == gjson.Number:
		return "a number"
	}
	return "a string"
}
