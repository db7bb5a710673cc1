// Package bigip stands in for an F5 BIG-IP that runs AS3. It takes declarations within the limits that F5 documents, and
// runs their iRules in tclsh.
package bigip

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"sync"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// The login that a Device takes.
const (
	User     = "admin"
	Password = "hunter2-f5"
)

const (
	as3Path       = "/mgmt/shared/appsvcs"
	partitionPath = "/mgmt/tm/auth/partition/"
)

// JSON is an object in a request or a reply.
type JSON = map[string]any

// A Device answers AS3's requests as an http.Handler, and traffic through [Device.Connect].
type Device struct {
	// Schema is F5's for AS3, or nil if that is not at hand.
	Schema *jsonschema.Schema
	// Hanging, if set, is told of each request that gets no answer before the channel is closed.
	Hanging func(*http.Request, <-chan struct{})

	tcl interpreter

	mu sync.Mutex
	// declared is what AS3 remembers, and partitions is what runs. An edit on the device changes only the latter.
	declared   map[string]JSON
	partitions map[string]Partition
	tasks      map[string]*task
	mode       Mode
	// changed is closed and replaced when the mode is set.
	changed chan struct{}
	// faults holds, by method, what becomes of the next requests.
	faults map[string][]string
	// refused is a text for which the device refuses a tenant, unless it is empty.
	refused  string
	usage    Usage
	lastPost []byte
	mistakes []string
}

// New returns a device that is up and empty. Close it when done.
func New() *Device {
	return &Device{
		declared: map[string]JSON{}, partitions: map[string]Partition{}, tasks: map[string]*task{},
		mode: Up, changed: make(chan struct{}), faults: map[string][]string{},
	}
}

// Close ends the device's tclsh.
func (d *Device) Close() { d.tcl.close() }

// Partitions returns what runs. A Partition is replaced, and never changed.
func (d *Device) Partitions() map[string]Partition {
	d.mu.Lock()
	defer d.mu.Unlock()
	return maps.Clone(d.partitions)
}

// Mistakes describes what no client should have sent.
func (d *Device) Mistakes() []string {
	d.mu.Lock()
	defer d.mu.Unlock()
	return slices.Clone(d.mistakes)
}

// LastPost returns the body of the last POST.
func (d *Device) LastPost() []byte {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.lastPost
}

// Usage counts requests to the device's API.
type Usage struct{ Requests, Posts int }

// TakeUsage returns the counts since it was last called.
func (d *Device) TakeUsage() (usage Usage) {
	d.mu.Lock()
	defer d.mu.Unlock()
	usage, d.usage = d.usage, Usage{}
	return usage
}

func (d *Device) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	d.mu.Lock()
	defer d.mu.Unlock()
	d.usage.Requests++
	for d.mode == Hung && r.Context().Err() == nil {
		d.awaitMode(r)
	}
	if d.mode == Down || d.mode == Hung {
		// Closing the port instead would let another test's server take it.
		panic(http.ErrAbortHandler)
	}
	status, reply := d.answer(r, body)
	if page, isHTML := reply.(string); isHTML {
		w.Header().Set("Content-Type", "text/html")
		w.WriteHeader(status)
		fmt.Fprint(w, page)
		return
	}
	w.Header().Set("Content-Type", "application/json")
	if w.WriteHeader(status); reply != nil {
		_ = json.NewEncoder(w).Encode(reply)
	}
}

func failure(code int, message string) (status int, reply any) {
	return code, JSON{"code": code, "message": message}
}

func (d *Device) answer(r *http.Request, body []byte) (status int, reply any) {
	fault := d.nextFault(r.Method)
	if r.Method == http.MethodPost {
		d.usage.Posts, d.lastPost = d.usage.Posts+1, body
	}
	user, password, _ := r.BasicAuth()
	query, isGet := r.URL.Query(), r.Method == http.MethodGet
	tenant, isTenant := strings.CutPrefix(r.URL.Path, as3Path+"/declare/")
	id, isTask := strings.CutPrefix(r.URL.Path, as3Path+"/task/")
	partition, isPartition := strings.CutPrefix(r.URL.Path, partitionPath)
	switch {
	case fault == "drop":
		panic(http.ErrAbortHandler)
	case fault == "401" || user != User || password != Password:
		return failure(401, fmt.Sprintf("no login for %s with %s, from %s", user, password, r.Header.Get("Authorization")))
	case fault == "500":
		return failure(500, "internal error")
	case fault == "503":
		return 503, "<html><body>The service is restarting.</body></html>"
	case d.mode == Restarting || fault == "404":
		return failure(404, "Public URI path not registered: "+r.URL.Path)
	case len(query) > 1 || len(query) == 1 && !query.Has("async"):
		return failure(400, "unknown query parameter")
	case r.Method == http.MethodPost && r.URL.Path == as3Path+"/declare":
		return d.declare(r, body, query.Get("async") == "true", fault)
	case isGet && isTenant:
		return d.stored(tenant)
	case isGet && isTask && d.tasks[id] != nil:
		return 200, JSON{"id": id, "results": d.tasks[id].results, "declaration": JSON{}}
	case isGet && isTask:
		return failure(404, "no task has this id")
	case isGet && isPartition && d.partitions[partition] != nil:
		return 200, JSON{"kind": "tm:auth:partition:partitionstate", "name": partition}
	case isGet && isPartition:
		return failure(404, fmt.Sprintf("01020036:3: The requested partition (%s) was not found.", partition))
	}
	d.mistakes = append(d.mistakes, "unexpected request "+r.Method+" "+r.URL.Path)
	return failure(404, "Public URI path not registered: "+r.URL.Path)
}

// AsJSON gives the text that a workflow's toJSON does.
func AsJSON(v any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v) // It was decoded from JSON.
	return strings.TrimSpace(text.String())
}
