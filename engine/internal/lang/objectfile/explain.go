package objectfile

import (
	"fmt"
	"strings"
	"unicode/utf8"

	"github.com/tidwall/gjson"

	"flowd.dev/flowd/schema"
)

// explain gives a parser's error the words that it would have in a workflow's file.
func (s section) explain(cause error) error {
	problems := &schema.Problems{}
	if schema.Parse(s.file, []byte(s.text), problems) != nil {
		return fmt.Errorf("%s:%d: %s", s.file, s.before+1, strings.TrimPrefix(cause.Error(), "yaml: "))
	}
	mistakes := Mistakes(problems.Sorted())
	for _, d := range mistakes {
		d.Start.Line, d.End.Line = d.Start.Line+s.before, d.End.Line+s.before
	}
	return mistakes
}

// Mistakes are the places at which a file is no valid YAML.
type Mistakes []*schema.Diagnostic

func (m Mistakes) Error() string {
	var snippets []string
	for _, d := range m {
		snippets = append(snippets, d.Snippet())
	}
	return strings.Join(snippets, "\n")
}

const noBreakSpace = "\u00a0"

// checkSpaces finds a no-break space that YAML has taken for text where it stands for a plain one.
func (s section) checkSpaces(parsed gjson.Result) error {
	if !strings.Contains(s.text, noBreakSpace) {
		return nil
	}
	misread := misreadText(parsed, true)
	if misread == "" {
		return nil
	}
	// Folding may have changed the text, but not the character before the space.
	before, _, _ := strings.Cut(misread, noBreakSpace)
	lead := before[strings.LastIndexAny(before, " \n")+1:]
	at := strings.Index(s.text, misread)
	if at += len(before); at < len(before) {
		at = strings.Index(s.text, lead+noBreakSpace) + len(lead)
	}
	return s.errorAt(max(at, 0), "invalid YAML: this is a no-break space; replace it with a plain one")
}

// misreadText returns a key that begins or ends with a no-break space, or text that one has kept from being a map or a list.
func misreadText(v gjson.Result, whole bool) (found string) {
	if v.Type == gjson.String {
		first, _, _ := strings.Cut(v.Str, noBreakSpace)
		isKey := strings.HasSuffix(first, ":") && !strings.ContainsAny(first, " \n")
		if first != v.Str && (first == "-" || whole && isKey) {
			return v.Str
		}
		return ""
	}
	if v.Type == gjson.JSON {
		v.ForEach(func(key, item gjson.Result) bool {
			if found = misreadText(item, false); strings.Trim(key.Str, noBreakSpace) != key.Str || strings.Contains(key.Str, ":"+noBreakSpace) {
				found = key.Str
			}
			return found == ""
		})
	}
	return found
}

// checkSeparated finds objects that follow one another with no line between them. All but the last would be lost.
func (s section) checkSeparated() error {
	const key = "\napiVersion:"
	text := "\n" + s.text
	if last := strings.LastIndex(text, key); last > strings.Index(text, key) {
		return s.errorAt(last, `key "apiVersion" is already set; put a line "---" between documents`)
	}
	return nil
}

func (s section) errorAt(offset int, message string) error {
	before := s.text[:offset]
	column := utf8.RuneCountInString(before[strings.LastIndex(before, "\n")+1:]) + 1
	return fmt.Errorf("%s: %s", schema.Position{File: s.file, Line: s.before + strings.Count(before, "\n") + 1, Column: column}, message)
}
