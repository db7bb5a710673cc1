package syntax

import (
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"

	"flowd.dev/flowd/engine/internal/lang/influence"
	"flowd.dev/flowd/internal/lazyregexp"
)

const cdataStart, cdataEnd = "<![CDATA[", "]]>"

var (
	escapeXML = strings.NewReplacer("&", "&amp;", "<", "&lt;", ">", "&gt;", `"`, "&quot;", "'", "&#39;")
	// escapedTwice matches an entity whose ampersand has been escaped again.
	escapedTwice = lazyregexp.New(`&amp;(#?\w+;)`)
)

// isXML reports whether text is well-formed, and begins and ends with markup.
func isXML(text string) bool {
	if text = strings.TrimSpace(text); !strings.HasPrefix(text, "<") || !strings.HasSuffix(text, ">") {
		return false
	}
	decoder := xml.NewDecoder(strings.NewReader(text))
	decoder.Entity = xml.HTMLEntity
	decoder.CharsetReader = func(_ string, input io.Reader) (io.Reader, error) { return input, nil }
	for {
		if _, err := decoder.Token(); err != nil {
			return errors.Is(err, io.EOF)
		}
	}
}

func inXML(pieces []Piece) ([]string, error) {
	texts, inCDATA := Texts(pieces), false
	for i, p := range pieces {
		switch {
		case !p.isValue():
			if start, end := strings.LastIndex(p.Text, cdataStart), strings.LastIndex(p.Text, cdataEnd); start != end {
				inCDATA = start > end
			}
		case inCDATA:
			// A section has no escapes. Ending it after each ] keeps any value, or two side by side, from ending it.
			texts[i] = strings.ReplaceAll(p.Text, "]", "]"+cdataEnd+cdataStart)
		case isXML(p.Text):
			if !p.Own {
				return nil, fmt.Errorf("%s stands for text, and is XML%s", p.Source, orVerbatim)
			}
		case p.Traits&influence.EntityEscaped != 0:
			texts[i] = escapedTwice.ReplaceAllString(escapeXML.Replace(p.Text), "&$1")
		default:
			texts[i] = escapeXML.Replace(p.Text)
		}
	}
	return texts, nil
}
