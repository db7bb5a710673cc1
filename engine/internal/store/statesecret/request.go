package statesecret

import (
	"encoding/json"
	"strings"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
)

// requestPrefix starts the annotations on a status object through which `flowd trigger` asks and flowd answers.
const requestPrefix = "trigger.flowd.dev/"

// A Request asks for ticks now.
type Request struct {
	// Subject is NAME or NAMESPACE/NAME, and ID that of a cron or a once. Either may be empty for all.
	Subject string `json:"subject,omitempty"`
	ID      string `json:"id,omitempty"`
	// Fired holds each shard's answer, by its index: how many timers and onces took the request.
	Fired  map[int]int `json:"fired,omitempty"`
	Shards int         `json:"shards,omitempty"`
}

// Requests are by name.
type Requests map[string]Request

// Answer adds up the answers, and reports whether every shard has given one.
func (r Request) Answer() (fired int, complete bool) {
	for _, count := range r.Fired {
		fired += count
	}
	return fired, len(r.Fired) >= max(r.Shards, 1)
}

// Means reports whether the request is for a subject.
func (r Request) Means(subject kube.Key) bool {
	return r.Subject == "" || r.Subject == subject.Name || r.Subject == subject.Namespace+"/"+subject.Name
}

// RequestsOn returns the requests on a status object, by name. The object may be nil.
func RequestsOn(statusObject *kube.Object) Requests {
	if statusObject == nil {
		return nil
	}
	found, _ := value.Field(statusObject.Content(), "metadata", "annotations")
	annotations, _ := found.(map[string]any)
	requests := Requests{}
	for key, text := range annotations {
		var request Request
		if name, ok := strings.CutPrefix(key, requestPrefix); ok && json.Unmarshal([]byte(value.String(text)), &request) == nil {
			requests[name] = request
		}
	}
	return requests
}

// RequestPatch sets a request on a status object, or with nil removes it. The status object's version is optional.
func RequestPatch(statusObject kube.Key, version, name string, request *Request) kube.Patch {
	var text any
	if request != nil {
		encoded, _ := json.Marshal(request) // Plain fields always marshal.
		text = string(encoded)
	}
	metadata := map[string]any{"annotations": map[string]any{requestPrefix + name: text}}
	if version != "" {
		metadata["resourceVersion"] = version
	}
	return kube.Patch{Resource: StatusObjectResource(statusObject), Key: statusObject, Manager: kube.ManagerPrefix + "trigger", Body: map[string]any{"metadata": metadata}}
}
