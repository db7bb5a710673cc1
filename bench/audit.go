package main

import (
	"encoding/json"
	"os"
	"slices"
	"strings"
	"time"
)

// A request is a line of the API server's audit log.
type request struct {
	Verb, UserAgent string
	ObjectRef       struct{ Resource string }
	Received        time.Time `json:"requestReceivedTimestamp"`
}

type requests []request

// requestsSince gives what the controller under test has asked for, apart from watches and Leases.
func (c *cluster) requestsSince(since time.Time) (found requests) {
	file := must(os.Open(c.path("audit.log")))
	defer file.Close()
	// The last line may be half written.
	for lines := json.NewDecoder(file); ; {
		var r request
		if lines.Decode(&r) != nil {
			return found
		}
		controller := strings.HasPrefix(r.UserAgent, "flowd/") || strings.HasPrefix(r.UserAgent, "operator/")
		if controller && r.Received.After(since) && r.Verb != "watch" && r.ObjectRef.Resource != "leases" {
			found = append(found, r)
		}
	}
}

func (all requests) count(verbs ...string) (n float64) {
	for _, r := range all {
		if slices.Contains(verbs, r.Verb) {
			n++
		}
	}
	return n
}

func (all requests) writes() float64 { return all.count("create", "update", "patch", "delete") }
