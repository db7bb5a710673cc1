package object

import (
	"fmt"
	"strconv"
	"strings"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/internal/lazyregexp"
)

// A Path names fields of an object, as in spec.containers[name=app].image.
type Path []Segment

// A Segment is a map's key, or picks items of a list.
type Segment struct {
	Pick Pick
	// Key is the map's key, or the field of an item that must have the text Text.
	Key, Text string
	Index     int
}

// A Pick says what a Segment is.
type Pick int

const (
	ByKey Pick = iota
	ByIndex
	ByField
	EveryItem
)

func Field(key string) Segment { return Segment{Key: key} }
func Item(index int) Segment   { return Segment{Pick: ByIndex, Index: index} }

// Picks reports whether the segment means this item of a list.
func (s Segment) Picks(index int, item any) bool {
	if s.Pick == ByField {
		text, err := value.Text(value.At(item, s.Key))
		return err == nil && text == s.Text
	}
	return s.Pick == EveryItem || s.Pick == ByIndex && s.Index == index
}

const plainKey = `[^\s.\[\]"'=*]+`

var (
	isPlainKey = lazyregexp.New(`^` + plainKey + `$`).MatchString
	segment    = lazyregexp.New(`^(?:\.(?P<key>` + plainKey + `)|\[(?:"(?P<key>[^"]+)"|'(?P<key>[^']+)'|(?P<index>\d{1,9})|\*|` +
		`(?P<field>` + plainKey + `)=(?:"(?P<text>[^"]*)"|'(?P<text>[^']*)'|(?P<text>[^\]"'=]+)))\])`)
)

// ParsePath reads a path that begins at the top of an object.
func ParsePath(text string) (path Path, err error) {
	for rest := "." + strings.TrimPrefix(text, "."); rest != ""; {
		match := segment.FindStringSubmatchIndex(rest)
		if match == nil {
			return nil, fmt.Errorf(`%q is not a path, which is like spec.replicas, metadata.labels["example.com/tier"], `+
				`webhooks[*].clientConfig or spec.containers[name=app].image`, text)
		}
		part := func(name string) string { return string(segment.ExpandString(nil, "$"+name, rest, match)) }
		switch index, notIndex := strconv.Atoi(part("index")); {
		case part("key") != "":
			path = append(path, Field(part("key")))
		case part("field") != "":
			path = append(path, Segment{Pick: ByField, Key: part("field"), Text: part("text")})
		case notIndex == nil:
			path = append(path, Item(index))
		default:
			path = append(path, Segment{Pick: EveryItem})
		}
		rest = rest[match[1]:]
	}
	return path, nil
}

func (p Path) String() string {
	var text strings.Builder
	for _, s := range p {
		switch {
		case s.Pick == ByIndex:
			fmt.Fprintf(&text, "[%d]", s.Index)
		case s.Pick == ByField:
			fmt.Fprintf(&text, "[%s=%s]", s.Key, s.Text)
		case s.Pick == EveryItem:
			text.WriteString("[*]")
		case isPlainKey(s.Key):
			text.WriteString("." + s.Key)
		default:
			fmt.Fprintf(&text, "[%q]", s.Key)
		}
	}
	return strings.TrimPrefix(text.String(), ".")
}

// ParseInitial reads the path of a field that is to be left to others. What says which object this is cannot be.
func ParseInitial(text string) (Path, error) {
	path, err := ParsePath(text)
	switch path.String() {
	case "apiVersion", "kind", "metadata", "metadata.name", "metadata.namespace":
		return nil, fmt.Errorf("%s says which object this is, so it cannot be left to others", path)
	}
	return path, err
}
