package web

import (
	"fmt"
	"mime"
	"net/http"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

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
	parsed, err := step.FromJSON(r.Body)
	// A broken list must not pass for an empty one.
	if err != nil && r.claimsJSON() && r.Status < http.StatusMultipleChoices && strings.TrimSpace(r.Body) != "" {
		return nil, fmt.Errorf("the reply says that it is JSON and is not: %s", r.Describe())
	}
	return map[string]any{"status": int64(r.Status), "headers": headers, "body": strings.ToValidUTF8(r.Body, "\uFFFD"), "json": parsed}, nil
}

func (r Reply) claimsJSON() bool {
	media, _, _ := mime.ParseMediaType(r.Header.Get("Content-Type"))
	return media == "application/json" || strings.HasSuffix(media, "+json")
}
