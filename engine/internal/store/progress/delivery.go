package progress

import (
	"net/url"
	"strings"
	"time"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/data/value"
)

// A Delivery is a verified request to a webhook, without its credentials.
type Delivery struct {
	ID         string    `json:"id"`
	VerifiedBy string    `json:"verifiedBy"`
	Time       time.Time `json:"time"`
	// Headers have their names in lower case.
	Headers map[string]string `json:"headers,omitempty"`
	Body    Value             `json:"body,omitempty"`
}

// Size is about how many bytes it takes.
func (d *Delivery) Size() int {
	size := len(d.ID) + len(d.Body)
	for name, text := range d.Headers {
		size += len(name) + len(text)
	}
	return size
}

// Variable is what expressions see as request.
func (d *Delivery) Variable() map[string]any {
	body := value.String(Decode(d.Body, nil))
	text := body
	// GitHub's default is to send its JSON as a field of a form.
	if strings.HasPrefix(body, "payload=") {
		form, _ := url.ParseQuery(body) // What is malformed is left out.
		text = form.Get("payload")
	}
	parsed, err := value.FromJSON(text)
	if err != nil {
		parsed = nil
	}
	return map[string]any{
		"id": d.ID, "verifiedBy": d.VerifiedBy, "time": d.Time.UTC(), "body": body, "json": parsed,
		"headers": lo.MapValues(d.Headers, func(text, _ string) any { return text }),
	}
}
