package schema

import (
	"sort"
	"strconv"
	"strings"
	"unicode"
)

type scalarStyle int

const (
	plain scalarStyle = iota
	singleQuoted
	doubleQuoted
	block
)

// Span returns the node's place: all of a scalar, or the first line of a list or map.
func (n *Node) Span() Span {
	switch {
	case len(n.Entries) > 0 && n.Entries[0].Key.start == n.start:
		return n.Entries[0].Key.Span()
	case n.Kind == List || n.Kind == Map:
		_, end := n.file.lineAround(n.start)
		return Span{n.file, n.start, end}
	}
	whole := n.Within(0, len(n.written))
	if n.style == singleQuoted || n.style == doubleQuoted {
		return Span{n.file, n.start, min(whole.end+1, len(n.file.runes))}
	}
	return whole
}

// Within returns the place of a part of a scalar, given as byte offsets into its text.
//
// Quoting, folding and indenting change only white space and escapes, so each other character of the
// text is the next such character of the file.
func (n *Node) Within(from, to int) Span {
	begin := milestone{offset: n.textStart()}
	if passed := sort.Search(len(n.milestones), func(i int) bool { return n.milestones[i].index > from }); passed > 0 {
		begin = n.milestones[passed-1]
	}
	span, offset := Span{n.file, -1, -1}, begin.offset
	for i, r := range n.written[begin.index:] {
		if i += begin.index; unicode.IsSpace(r) {
			continue
		}
		if i >= to && span.start >= 0 {
			break
		}
		var start int
		if start, offset = n.nextUnit(offset); i >= from && span.start < 0 {
			span.start = start
		}
	}
	span.end = min(offset, len(n.file.runes))
	if span.start < 0 || span.start > span.end {
		span.start = span.end
	}
	return span
}

// A milestone pairs a byte index in a scalar's text with the file's offset after all that comes before it.
type milestone struct{ index, offset int }

const milestoneGap = 256

func (n *Node) placeMilestones() {
	if len(n.written) <= milestoneGap {
		return
	}
	last, offset := 0, n.textStart()
	for i, r := range n.written {
		if i-last >= milestoneGap {
			last, n.milestones = i, append(n.milestones, milestone{i, offset})
		}
		if !unicode.IsSpace(r) {
			_, offset = n.nextUnit(offset)
		}
	}
}

// textStart passes over a quote, or the head of a block.
func (n *Node) textStart() int {
	offset := n.start
	switch n.style {
	case singleQuoted, doubleQuoted:
		offset++
	case block:
		_, offset = n.file.lineAround(offset)
	case plain:
	}
	return offset
}

// nextUnit gives the bounds of the first character or escape from an offset on that is no white space.
func (n *Node) nextUnit(offset int) (start, end int) {
	size, blank := n.unit(offset)
	for blank {
		offset += size
		size, blank = n.unit(offset)
	}
	return offset, offset + size
}

// unit measures the character or escape at an offset, and says whether it stands for white space.
func (n *Node) unit(offset int) (size int, blank bool) {
	r := n.file.at(offset)
	switch {
	case r == '\'' && n.style == singleQuoted:
		return 2, false
	case r != '\\' || n.style != doubleQuoted:
		return 1, unicode.IsSpace(r)
	}
	letter := n.file.at(offset + 1)
	digits := map[rune]int{'x': 2, 'u': 4, 'U': 8}[letter]
	if digits == 0 || offset+2+digits > len(n.file.runes) {
		return 2, unicode.IsSpace(letter) || strings.ContainsRune("ntrvfNLP_", letter)
	}
	code, err := strconv.ParseInt(string(n.file.runes[offset+2:offset+2+digits]), 16, 32)
	return 2 + digits, err == nil && unicode.IsSpace(rune(code))
}

// skipProperties passes over the anchor and tag at which yaml.v3 says that a node starts, and returns the tag.
func (f *sourceFile) skipProperties(offset int) (start int, tag Span) {
	for f.at(offset) == '&' || f.at(offset) == '!' {
		first := offset
		for f.at(offset) != 0 && !unicode.IsSpace(f.at(offset)) && !strings.ContainsRune(",]}", f.at(offset)) {
			offset++
		}
		if f.at(first) == '!' {
			tag = Span{f, first, offset}
		}
		for unicode.IsSpace(f.at(offset)) || f.at(offset) == '#' {
			if f.at(offset) == '#' {
				_, offset = f.lineAround(offset)
			} else {
				offset++
			}
		}
	}
	return offset, tag
}
