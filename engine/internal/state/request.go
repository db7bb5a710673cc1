package state

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/value"
)

// requestPrefix starts the annotations, on a workflow's state Secret, by which `flowd trigger` and flowd talk.
const requestPrefix = "trigger.flowd.dev/"

// A Request asks for ticks now.
type Request struct {
	// Subject is NAME or NAMESPACE/NAME, and ID that of a cron or a once. Either may be empty for all.
	Subject string `json:"subject,omitempty"`
	ID      string `json:"id,omitempty"`
	// Fired is the answer: how many timers and onces took it.
	Fired *int `json:"fired,omitempty"`
}

// Means reports whether the request is for a subject.
func (r Request) Means(subject kube.Key) bool {
	return r.Subject == "" || r.Subject == subject.Name || r.Subject == subject.Namespace+"/"+subject.Name
}

// RequestsOn returns those on a state Secret, which may be nil, by name.
func RequestsOn(secret *kube.Object) map[string]Request {
	if secret == nil {
		return nil
	}
	found, _ := value.Field(secret.Content, "metadata", "annotations")
	annotations, _ := found.(map[string]any)
	requests := map[string]Request{}
	for key, text := range annotations {
		var request Request
		if name, ok := strings.CutPrefix(key, requestPrefix); ok && json.Unmarshal([]byte(value.String(text)), &request) == nil {
			requests[name] = request
		}
	}
	return requests
}

// RequestPatch sets a request on a state Secret, or with nil removes it.
func RequestPatch(secret kube.Key, name string, request *Request) kube.Patch {
	var text any
	if request != nil {
		encoded, _ := json.Marshal(request) // Plain fields always marshal.
		text = string(encoded)
	}
	body := map[string]any{"metadata": map[string]any{"annotations": map[string]any{requestPrefix + name: text}}}
	return kube.Patch{Resource: kube.Secrets, Key: secret, Manager: kube.ManagerPrefix + "trigger", Body: body}
}

// Post sets or removes a request on the ledger's Secret.
func (l *Ledger) Post(ctx context.Context, name string, request *Request) error {
	if _, err := l.client.Patch(ctx, RequestPatch(l.key, name, request)); err != nil {
		return fmt.Errorf("annotate state %s: %w", l.key, err)
	}
	return nil
}
