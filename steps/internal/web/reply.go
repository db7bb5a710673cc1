package web

import (
	"errors"
	"fmt"
	"mime"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"

	"flowd.dev/flowd/engine/step"
)

const (
	quoteLimit = 1024
	// longestPause keeps a server's mistake from stopping a workflow for good.
	longestPause = 24 * time.Hour
)

// Describe gives the status and the body for a message. The body is whole or left out, never cut,
// since a part of a secret would not be masked.
func (r Reply) Describe() string {
	text := strings.TrimSpace(fmt.Sprintf("%d %s", r.Status, http.StatusText(r.Status)))
	switch body := strings.TrimSpace(r.Body); {
	case r.TooLarge || body == "":
		return text
	case len(body) > quoteLimit || !utf8.ValidString(body):
		return fmt.Sprintf("%s (a body of %d bytes is not shown)", text, len(r.Body))
	default:
		return text + ": " + body
	}
}

// MayPass reports whether the same request could get another status later.
func (r Reply) MayPass() bool {
	switch r.Status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusNotFound, http.StatusRequestTimeout,
		http.StatusConflict, http.StatusTooEarly, http.StatusTooManyRequests:
		return true
	}
	return r.Status >= http.StatusInternalServerError
}

// RetryAfter is how long from now the server wants to be left alone, or 0.
func (r Reply) RetryAfter(now time.Time) time.Duration {
	text := r.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(text, 10, 64); err == nil {
		return time.Duration(min(seconds, uint64(longestPause/time.Second))) * time.Second
	}
	if date, err := http.ParseTime(text); err == nil {
		return min(max(date.Sub(now), 0), longestPause)
	}
	return 0
}

// Output is the reply as a workflow sees it.
func (r Reply) Output() (map[string]any, error) {
	if r.TooLarge {
		return nil, fmt.Errorf("the reply is over the limit of %d MiB", BodyLimit>>20)
	}
	headers := make(map[string]any, len(r.Header))
	for name, values := range r.Header {
		headers[strings.ToLower(name)] = strings.ToValidUTF8(strings.Join(values, ", "), "\uFFFD")
	}
	body := r.text()
	parsed, err := step.FromJSON(body)
	if err == nil && !utf8.ValidString(body) {
		parsed, err = nil, errors.New("it is no UTF-8") // The parser has replaced each bad byte.
	}
	// A broken list must not pass for an empty one.
	if err != nil && r.claimsJSON() && r.Status < http.StatusMultipleChoices && strings.TrimSpace(r.Body) != "" {
		return nil, fmt.Errorf("the reply says that it is JSON and is not: %s", r.Describe())
	}
	return map[string]any{"status": int64(r.Status), "headers": headers, "body": body, "json": parsed}, nil
}

// text is the body in UTF-8. One that is UTF-8 already, or does not say what else it is, keeps its bytes.
func (r Reply) text() string {
	_, parameters, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	charset, err := htmlindex.Get(parameters["charset"])
	if err != nil || charset == unicode.UTF8 || utf8.ValidString(r.Body) {
		return r.Body
	}
	text, _ := charset.NewDecoder().String(r.Body) // These decoders never fail.
	return text
}

func (r Reply) claimsJSON() bool {
	media, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	return media == "application/json" || strings.HasSuffix(media, "+json")
}
