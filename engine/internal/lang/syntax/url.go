package syntax

import (
	"errors"
	"fmt"
	"net/url"
	"strings"

	"flowd.dev/flowd/engine/internal/lang/influence"
	"flowd.dev/flowd/internal/lazyregexp"
)

var (
	urlOrPath = lazyregexp.New(`(?i)^\s*(https?://|/)`)
	// urlStart matches the beginning of a URL that has got past its scheme: the authority, and all after that.
	urlStart = lazyregexp.New(`(?s)^\s*(?:\w+://([^/?#]*)|/)(.*)`)

	hostText      = lazyregexp.New(`^[\pL\pN._:\[\]-]+$`)
	portText      = lazyregexp.New(`^[0-9]+$`)
	hostWithPort  = lazyregexp.New(`^(\[.*\]|[^\[:]*):[0-9]*$`)
	wholeHost     = lazyregexp.New(`\.\pL+$|[0-9](\.[0-9]+){3}$`)
	endOfHost     = lazyregexp.New(`^\s*$|^[:/?#]`)
	stillUserinfo = lazyregexp.New(`^[^/?#]*@`)

	// escapedOrNot matches what escaping has produced, or else a stretch that it has not.
	escapedOrNot = lazyregexp.New(`(%[0-9A-Fa-f]{2}|\+)|[^%+]+|%`)
)

// URL is the syntax of an http or https URL, or of a path that is to become part of one. A value that begins the URL is
// its base, and is taken as it is.
func URL(pieces []Piece) ([]string, error) {
	if !urlOrPath.MatchString(strings.Join(Texts(pieces), "")) {
		return Texts(pieces), nil
	}
	afterBase := -1
	return eachValue(pieces, func(before string, i int) (string, error) {
		p, start := pieces[i], urlStart.FindStringSubmatch(before)
		spot := urlSpot{Piece: p, before: before, after: skeleton(pieces[i+1:], "x"), afterBase: len(before) == afterBase}
		if i > 0 && !pieces[i-1].isValue() {
			spot.written = pieces[i-1].Text
		}
		var text string
		var err error
		switch {
		case start == nil && strings.HasPrefix(p.Text, "/"):
			text, err = spot.continuation()
		case start == nil:
			text, afterBase = p.Text, len(before)+len(p.Text)
		case strings.Contains(start[2], "#"):
			text = escape(p, EscapeURL)
		case strings.Contains(start[2], "?"):
			text, err = spot.inQuery()
		case start[2] != "" || strings.HasPrefix(strings.TrimSpace(before), "/"):
			text, err = spot.inPath()
		default:
			text, err = spot.inAuthority(start[1])
		}
		if err != nil {
			return "", fmt.Errorf("%s %w", p.Source, err)
		}
		return text, nil
	})
}

// A urlSpot is a value and its place in a URL.
type urlSpot struct {
	Piece
	// before is the URL so far, and after is the skeleton of the rest.
	before, after string
	// written is the end of before, if the author wrote it.
	written string
	// afterBase means that nothing stands between the base and the value.
	afterBase bool
}

func (s urlSpot) inAuthority(authority string) (string, error) {
	host := authority[strings.LastIndex(authority, "@")+1:]
	// A value that could lengthen a finished host would choose the server.
	finished := endOfHost.MatchString(s.after) && wholeHost.MatchString(s.written) ||
		s.afterBase && host != "" && !strings.ContainsAny(host[len(host)-1:], ":.-")
	switch inPort := hostWithPort.MatchString(host); {
	case stillUserinfo.MatchString(s.after):
		return escape(s.Piece, EscapeURL), nil
	case s.Own:
	case strings.HasPrefix(s.Text, "/") && host != "" && endOfHost.MatchString(s.after):
		return s.continuation()
	case finished && !inPort && strings.HasPrefix(s.Text, ":") && portText.MatchString(s.Text[1:]):
	case finished:
		return "", errors.New(`follows the host, so it must be a path that begins with "/"` + orVerbatim)
	case inPort && !portText.MatchString(s.Text):
		return "", errors.New("is in the URL's port, and is no number" + orVerbatim)
	case !hostText.MatchString(s.Text):
		return "", errors.New("is in the URL's host, and is empty or holds what no host does" + orVerbatim)
	}
	return s.Text, nil
}

// continuation places a path that stands straight after a host or a base, where it can mean nothing else.
func (s urlSpot) continuation() (string, error) {
	switch {
	case s.Own:
		return s.Text, nil
	case s.Traits&influence.Composed != 0:
		return s.Text, nil // Its own values were placed when it was put together.
	case strings.ContainsAny(s.Text, "?#"):
		return "", errors.New(`is a path, and holds "?" or "#"` + orVerbatim)
	}
	s.Traits |= influence.PercentEscaped
	return escapePath(s.Piece)
}

func (s urlSpot) inPath() (string, error) {
	glued := strings.HasPrefix(s.Text, "/") && !strings.HasSuffix(s.before, "/")
	switch {
	case glued && s.afterBase:
		return s.continuation()
	case s.Own && s.Text == "" && !strings.HasSuffix(s.before, "/"):
		return "", nil
	case s.Own:
		s.Traits |= influence.PercentEscaped
		return escapePath(s.Piece)
	case s.Traits&influence.Path != 0:
		return escapePath(s.Piece)
	case glued:
		return "", errors.New(`is part of one segment of the URL's path, and begins with "/"; for a path of several, write urlPath(…)`)
	}
	text := escape(s.Piece, url.PathEscape)
	rest := s.after[:strings.IndexAny(s.after+"/", "/?#")]
	if isNoName(text) || isNoName(s.before[strings.LastIndex(s.before, "/")+1:]+text+rest) {
		return "", errors.New(`is empty, "." or "..", which in a URL's path would name another resource`)
	}
	return text, nil
}

func (s urlSpot) inQuery() (string, error) {
	parameter := s.before[strings.LastIndexAny(s.before, "?&")+1:]
	if !strings.Contains(parameter, "=") && !strings.HasPrefix(s.after, "=") && strings.ContainsAny(s.Text, "=&") {
		if s.Own {
			return s.Text, nil
		}
		return "", errors.New("is not a parameter's name or value, but whole parameters; give those in a map" + orVerbatim)
	}
	return escape(s.Piece, EscapeURL), nil
}

// EscapeURL makes text fit for one segment of a path, or for one value of a query.
func EscapeURL(text string) string { return strings.ReplaceAll(url.QueryEscape(text), "+", "%20") }

// EscapePath escapes each segment of a path. It may begin and end with a slash.
func EscapePath(path string) (string, error) { return escapePath(Piece{Text: path}) }

var errNotPath = errors.New(`has a segment that is empty, "." or "..", which would name another resource`)

func escapePath(p Piece) (string, error) {
	segments := strings.Split(p.Text, "/")
	for i, segment := range segments {
		segments[i] = escape(Piece{Text: segment, Traits: p.Traits}, url.PathEscape)
		atSlash := segment == "" && p.Text != "" && (i == 0 || i == len(segments)-1)
		if isNoName(segments[i]) && !atSlash {
			return "", errNotPath
		}
	}
	return strings.Join(segments, "/"), nil
}

// isNoName reports whether a server would fold an escaped segment into those around it.
func isNoName(segment string) bool {
	plain, err := url.PathUnescape(segment)
	return err == nil && (plain == "" || plain == "." || plain == "..")
}

// escape leaves the escapes of a value that the author has escaped already, and still escapes what they missed.
func escape(p Piece, with func(string) string) string {
	if p.Traits&influence.PercentEscaped == 0 {
		return with(p.Text)
	}
	var out strings.Builder
	for _, match := range escapedOrNot.FindAllStringSubmatch(p.Text, -1) {
		if match[1] == "" {
			match[1] = with(match[0])
		}
		out.WriteString(match[1])
	}
	return out.String()
}
