package schema

import (
	"cmp"
	"encoding/json"
	"sort"
)

// A Position is a place in a file. Lines and columns count from 1, columns in characters.
// In a Workflow resource File is the path of a field, and they are zero.
type Position struct {
	File   string `json:"file"`
	Line   int    `json:"line"`
	Column int    `json:"column"`
}

// A Span is a stretch of a file.
type Span struct {
	file       *sourceFile
	start, end int
}

// Start returns where the span begins.
func (s Span) Start() Position {
	s = s.onDisk()
	return s.file.position(s.start)
}

// onDisk maps a span of an inlined file to the file that holds it.
func (s Span) onDisk() Span {
	if s.file.inlinedIn == nil {
		return s
	}
	return s.file.inlinedIn.Within(s.file.indexes[s.start], s.file.indexes[s.end])
}

// A sourceFile is text that is addressed by character offsets.
type sourceFile struct {
	name, text string
	runes      []rune
	isJSON     bool
	// inlinedIn is the string that holds the text, if it is no file of its own.
	inlinedIn *Node
	// indexes then holds the byte index of each offset.
	indexes []int
	// paths holds, by line, the field that is on it, if the text is that of a resource.
	paths []string
	// lines holds the offset of each line as an editor counts them. YAML also breaks at some other characters.
	lines, yamlLines []int
}

func newSourceFile(name, text string) *sourceFile {
	f := &sourceFile{name: name, text: text, runes: []rune(text), lines: []int{0}, yamlLines: []int{0}}
	f.isJSON = json.Valid([]byte(text))
	for i, r := range f.runes {
		switch r {
		case '\n', '\r':
			f.lines = append(f.lines, i+1)
			fallthrough
		case '\u0085', '\u2028', '\u2029':
			f.yamlLines = append(f.yamlLines, i+1)
		}
	}
	return f
}

// at returns the character at an offset, or 0 past the end.
func (f *sourceFile) at(offset int) rune {
	if offset < 0 || offset >= len(f.runes) {
		return 0
	}
	return f.runes[offset]
}

func (f *sourceFile) yamlOffset(line, column int) int {
	if line < 1 || line > len(f.yamlLines) {
		return len(f.runes)
	}
	return min(f.yamlLines[line-1]+column-1, len(f.runes))
}

func (f *sourceFile) position(offset int) Position {
	line := sort.SearchInts(f.lines, offset+1)
	if f.paths != nil {
		return Position{File: cmp.Or(f.paths[line], f.name)}
	}
	return Position{File: f.name, Line: line, Column: offset - f.lines[line-1] + 1}
}

// lineAround returns the bounds of the line that holds an offset, without its newline.
func (f *sourceFile) lineAround(offset int) (start, end int) {
	line := sort.SearchInts(f.lines, offset+1)
	if line == len(f.lines) {
		return f.lines[line-1], len(f.runes)
	}
	return f.lines[line-1], f.lines[line] - 1
}
