package expression

import (
	"cmp"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/expr-lang/expr/ast"

	"flowd.dev/flowd/engine/internal/lang/influence"
	"flowd.dev/flowd/engine/internal/lang/syntax"
	"flowd.dev/flowd/internal/lazyregexp"
)

// replacingPattern checks and charges for a call. It has no body, since that needs the replacement as Pieces.
var replacingPattern = function{params: []param{aString, aString, aString}, effort: 4, derives: true}

// replacePattern patches a call. Only what the author wrote in the replacement may name a group, so a $ in a value
// stays a $. Its values are put into a syntax, unless that is nil.
func (p *patcher) replacePattern(in syntax.Syntax, nodes []ast.Node) ast.Node {
	var fixed *pattern
	if literal, isWritten := nodes[1].(*ast.StringNode); isWritten {
		var err error
		if fixed, err = compilePattern(literal.Value); err != nil {
			return p.fail(literal, "%v", err)
		}
		if written, isWritten := nodes[2].(*ast.StringNode); isWritten {
			if _, err := fixed.parseReplacement(Pieces{{Text: written.Value}}); err != nil {
				return p.fail(written, "%v", err)
			}
		}
	}
	// What a group takes from an outsider's text is a value, unless that text has had its own values placed.
	var group syntax.Piece
	if name, _ := callOf(nodes[0]); name != "verbatim" && p.traits[nodes[0]]&(influence.Foreign|influence.Composed) == influence.Foreign {
		group = p.valueOf(nodes[0])
		group.Source = "a group of " + group.Source
	} else if p.traits[nodes[2]]&influence.Foreign == 0 {
		in = nil
	}
	operands := append(p.patchAll(nodes[:2]...), p.pieces(nodes[2]))
	shared := newSite("replacePattern", replacingPattern, operands)
	_, shared.literal[2] = nodes[2].(*ast.StringNode)
	return p.hook(func(e *evaluation, args []any) (any, error) {
		replacement, isText := args[2].(Pieces)
		if isText {
			args[2] = strings.Join(syntax.Texts(replacement), "")
		}
		call := *shared
		call.run = func(e *evaluation, args []any) (_ any, err error) {
			compiled := fixed
			if compiled == nil {
				if compiled, err = e.pattern(args[1].(string)); err != nil {
					return nil, err
				}
			}
			switch all, err := compiled.replace(e, args[0].(string), replacement, group); {
			case err != nil:
				return nil, err
			case in != nil:
				return all.Join(in, e.env)
			default:
				return strings.Join(syntax.Texts(all), ""), nil
			}
		}
		return call.call(e, args)
	}, operands...)
}

// An insert is a part of a replacement: what a group has matched, or if that is negative, a piece of text.
type insert struct {
	group int
	piece syntax.Piece
}

var groupReference = lazyregexp.New(`\$(?:\$|\d+|\{\w+\}|)`)

func (p *pattern) parseReplacement(replacement Pieces) (inserts []insert, _ error) {
	for _, piece := range replacement {
		if piece.Source != "" {
			inserts = append(inserts, insert{-1, piece})
			continue
		}
		done := 0
		for _, at := range groupReference.FindAllStringIndex(piece.Text, -1) {
			name := strings.Trim(piece.Text[at[0]+1:at[1]], "{}")
			inserts, done = append(inserts, insert{-1, syntax.Piece{Text: piece.Text[done:at[0]]}}), at[1]
			group, err := strconv.Atoi(name)
			if err != nil {
				group = p.regexp.SubexpIndex(name)
			}
			switch {
			case name == "":
				return nil, mistake("write $1 or ${name} for a group, and $$ for a $")
			case name != "$" && (group < 0 || group > p.regexp.NumSubexp()):
				return nil, mistake("the replacement names a group that the pattern does not have")
			}
			inserts = append(inserts, insert{group, syntax.Piece{Text: "$"}})
		}
		inserts = append(inserts, insert{-1, syntax.Piece{Text: piece.Text[done:]}})
	}
	return slices.DeleteFunc(inserts, func(i insert) bool { return i.group < 0 && i.piece == syntax.Piece{} }), nil
}

// replace finds the matches that regexp's ReplaceAllString would. Each group that it inserts is a piece like the last argument.
func (p *pattern) replace(e *evaluation, text string, replacement Pieces, group syntax.Piece) (all Pieces, _ error) {
	inserts, err := p.parseReplacement(replacement)
	if err != nil {
		return nil, err
	}
	// A search may hold the bounds of every group twice for each instruction.
	if err := e.afford(int64(2*p.instructions), int64(itemBytes*(p.regexp.NumSubexp()+2))); err != nil {
		return nil, err
	}
	done := 0
	for from := 0; from <= len(text); {
		match, err := p.find(e, text, from)
		if err != nil {
			return nil, err
		} else if match == nil {
			break
		}
		// An empty match straight after another does not count.
		if match[1] > done || match[0] == 0 {
			before := len(all)
			if before == 0 && (match[0] > 0 || len(inserts) == 0 || inserts[0].group >= 0) {
				group = syntax.Piece{} // The result begins with the text, which is then the syntax, as a base is.
			}
			all, done = append(all, syntax.Piece{Text: text[done:match[0]]}), match[1]
			for _, insert := range inserts {
				if insert.group < 0 {
					all = append(all, insert.piece)
				} else if start := match[2*insert.group]; start >= 0 {
					all = append(all, group.WithText(text[start:match[2*insert.group+1]]))
				}
			}
			// A growing list takes up to twice its length.
			if err := cmp.Or(e.allocate(2*all[before:].size()), e.spend(itemSteps*len(inserts))); err != nil {
				return nil, err
			}
		}
		_, width := utf8.DecodeRuneInString(text[from:])
		from = max(from+max(width, 1), match[1])
	}
	return append(all, syntax.Piece{Text: text[done:]}), nil
}

// find returns the bounds of the first match that begins at or after an offset, and of its groups. Each search may read
// to the end of the text, so it pays for what it reads as it goes.
func (p *pattern) find(e *evaluation, text string, from int) (match []int, err error) {
	search, groups := p.regexp, p.regexp.NumSubexp()
	if from > 0 {
		if search, err = p.afterOne(); err != nil {
			return nil, errLongPattern
		}
		_, width := utf8.DecodeLastRuneInString(text[:from])
		from -= width
	}
	reader := &paidReader{Reader: strings.NewReader(text[from:]), e: e, steps: (p.instructions + 2) * (matchSteps + groups)}
	if match = search.FindReaderSubmatchIndex(reader); reader.err != nil || match == nil {
		return nil, reader.err
	}
	match = match[len(match)-2*(groups+1):]
	for i := range match {
		if match[i] >= 0 {
			match[i] += from
		}
	}
	return match, e.spend(callSteps)
}

// A paidReader charges for each character, and ends when the evaluation may go no further.
type paidReader struct {
	*strings.Reader
	e     *evaluation
	steps int
	err   error
}

func (r *paidReader) ReadRune() (rune, int, error) {
	if r.err = cmp.Or(r.err, r.e.spend(r.steps)); r.err != nil {
		return 0, 0, io.EOF
	}
	return r.Reader.ReadRune()
}
