package syntax

import (
	"encoding/json"
	"fmt"
	"strings"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/influence"
	"flowd.dev/flowd/internal/lazyregexp"
)

var (
	documentStart = lazyregexp.New(`^\s*[{\[<]`)
	jsonStart     = lazyregexp.New(`^\s*[{\[]`)
	// surelyJSON holds even if a value stands where none can, or there are several lines of JSON.
	surelyJSON = lazyregexp.New(`^\s*([{\[]\s*)+"`)
	// form takes one field only with no line end, since that may be a file of settings.
	form = lazyregexp.New(`^[^\s=&]+=[^\s&]*((&[^\s=&]+=[^\s&]*)+\s*)?$`)
)

// Body is the syntax of a request's body that is written as JSON, as XML or as a form.
func Body(pieces []Piece) ([]string, error) {
	// A 1 is valid both inside a string and as a value.
	switch written := skeleton(pieces, "1"); {
	case surelyJSON.MatchString(written), jsonStart.MatchString(written) && json.Valid([]byte(written)):
		return inJSON(pieces)
	case isXML(written):
		return inXML(pieces)
	case form.MatchString(written):
		return eachValue(pieces, func(_ string, i int) (string, error) { return escape(pieces[i], EscapeURL), nil })
	}
	return Texts(pieces), nil
}

func inJSON(pieces []Piece) ([]string, error) {
	texts, inString := Texts(pieces), false
	for i, p := range pieces {
		switch {
		case !p.isValue():
			unescaped := strings.NewReplacer(`\\`, "", `\"`, "").Replace(p.Text)
			inString = inString != (strings.Count(unescaped, `"`)%2 == 1)
		case !inString && strings.Trim(p.Text, ", \n") == "" && i > 0 && !strings.HasSuffix(strings.TrimSpace(texts[i-1]), ":"):
			// A loop prints a comma, or nothing, before each item.
		case !inString && !p.Own && !json.Valid([]byte(p.Text)):
			return nil, fmt.Errorf("%s stands for one JSON value, and is none; use toJSON(…)%s", p.Source, orVerbatim)
		case inString && (p.Traits&influence.BackslashEscaped == 0 || !json.Valid([]byte(`"`+p.Text+`"`))):
			quoted, _ := value.ToJSON(p.Text) // A string always encodes.
			texts[i] = quoted[1 : len(quoted)-1]
		}
	}
	return texts, nil
}
