package testscripts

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

	"flowd.dev/flowd/internal/scripthook"
)

const (
	as3Path       = "/mgmt/shared/appsvcs"
	bigIPUser     = "admin"
	bigIPPassword = "hunter2-f5"
)

type jsonObject = map[string]any

// A bigIP stands in for a device that runs AS3.
type bigIP struct {
	// schema is nil unless F5's is at hand.
	schema *jsonschema.Schema
	hooks  scripthook.Hooks

	mu      sync.Mutex
	tenants map[string]jsonObject
	tasks   map[string]*as3Task
	// mode is up, down, restarting, hung or slow. changed is closed and replaced when it is set.
	mode    string
	changed chan struct{}
	// faults holds, by method, what becomes of the next requests.
	faults map[string][]string
	// refused is a text for which the device refuses a tenant, unless it is empty.
	refused         string
	requests, posts int
	lastPost        []byte
	// mistakes are what no client should have sent. They fail the script.
	mistakes []string
}

// An as3Task is a declaration that the device has taken on. finish is nil once it has results.
type as3Task struct {
	results []jsonObject
	finish  func() []jsonObject
}

func as3Error(code int, message string) (int, any) {
	return code, jsonObject{"code": code, "message": message}
}

func (b *bigIP) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		panic(http.ErrAbortHandler)
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.requests++
	for b.mode == "hung" && r.Context().Err() == nil {
		b.awaitMode(r)
	}
	if b.mode == "down" || b.mode == "hung" {
		// Closing the port instead would let another test's server take it.
		panic(http.ErrAbortHandler)
	}
	status, reply := b.answer(r, body)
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

// awaitMode lets go of the lock until a mode is set or the client leaves.
func (b *bigIP) awaitMode(r *http.Request) {
	changed := b.changed
	b.hooks.Hang(r, changed)
	b.mu.Unlock()
	defer b.mu.Lock()
	select {
	case <-changed:
	case <-r.Context().Done():
	}
}

func (b *bigIP) answer(r *http.Request, body []byte) (status int, reply any) {
	fault := ""
	if queue := b.faults[r.Method]; len(queue) > 0 {
		fault, b.faults[r.Method] = queue[0], queue[1:]
	}
	if r.Method == http.MethodPost {
		b.posts, b.lastPost = b.posts+1, body
	}
	user, password, _ := r.BasicAuth()
	path, query := strings.TrimPrefix(r.URL.Path, as3Path), r.URL.Query()
	tenant, isTenant := strings.CutPrefix(path, "/declare/")
	task, isTask := strings.CutPrefix(path, "/task/")
	switch {
	case fault == "drop":
		panic(http.ErrAbortHandler)
	case fault == "401" || user != bigIPUser || password != bigIPPassword:
		return as3Error(401, fmt.Sprintf("no login for %s with %s, from %s", user, password, r.Header.Get("Authorization")))
	case fault == "500":
		return as3Error(500, "internal error")
	case fault == "503":
		return 503, "<html><body>The service is restarting.</body></html>"
	case b.mode == "restarting":
		return as3Error(404, "Public URI path not registered: "+r.URL.Path)
	case len(query) > 1 || len(query) == 1 && !query.Has("async"):
		return as3Error(400, "unknown query parameter")
	case r.Method == http.MethodPost && path == "/declare":
		return b.declare(r, body, query.Get("async") == "true", fault)
	case r.Method == http.MethodGet && isTenant:
		return b.stored(tenant)
	case r.Method == http.MethodGet && isTask && b.tasks[task] != nil:
		return 200, jsonObject{"id": task, "results": b.tasks[task].results, "declaration": jsonObject{}}
	case r.Method == http.MethodGet && isTask:
		return as3Error(404, "no task has this id")
	}
	b.mistakes = append(b.mistakes, "unexpected request "+r.Method+" "+r.URL.Path)
	return as3Error(404, "Public URI path not registered: "+r.URL.Path)
}

func (b *bigIP) stored(tenant string) (status int, reply any) {
	switch {
	case len(b.tenants) == 0:
		return 204, nil
	case b.tenants[tenant] == nil:
		return as3Error(404, "no such tenant")
	}
	return 200, jsonObject{"class": "ADC", "schemaVersion": "3.19.0", tenant: b.tenants[tenant]}
}

func (b *bigIP) declare(r *http.Request, body []byte, async bool, fault string) (status int, reply any) {
	declaration, problems := checkDeclaration(body, b.schema)
	b.mistakes = append(b.mistakes, problems...)
	if len(problems) > 0 || fault == "invalid" {
		return 422, jsonObject{"code": 422, "message": "declaration is invalid", "errors": append(problems, "/bigip: is not right")}
	}
	for _, task := range b.tasks {
		if task.finish != nil {
			return as3Error(503, "a configuration operation is in progress")
		}
	}
	apply := func() []jsonObject { return b.apply(declaration, fault == "207" || fault == "task-failed") }
	if async || b.mode == "slow" || strings.HasPrefix(fault, "task-") {
		return b.startTask(apply, fault)
	}
	var results []jsonObject
	if fault == "late" {
		// It is applied when the device is next set to up, whether or not the client has waited.
		task := &as3Task{finish: apply}
		b.tasks[fmt.Sprint("late-", len(b.tasks))] = task
		b.awaitMode(r)
		results = task.results
	} else {
		results = apply()
	}
	failed := 0
	for _, result := range results {
		if result["code"] != 200 {
			failed++
		}
	}
	switch status = 200; {
	case fault == "207" || failed > 0 && failed < len(results):
		status = 207
	case failed > 0:
		status = 422
	}
	return status, jsonObject{"results": results, "declaration": declaration}
}

func (b *bigIP) startTask(apply func() []jsonObject, fault string) (status int, reply any) {
	id := fmt.Sprintf("task-%d", len(b.tasks)+1)
	switch {
	case fault == "task-unknown":
		id += "-lost"
	case fault == "task-cancelled":
		b.tasks[id] = &as3Task{results: []jsonObject{{"code": 0, "message": "task cancelled"}}}
	case b.mode == "slow":
		b.tasks[id] = &as3Task{results: []jsonObject{{"code": 0, "message": "in progress"}}, finish: apply}
	default:
		b.tasks[id] = &as3Task{results: apply()}
	}
	return 202, jsonObject{
		"id": id, "declaration": jsonObject{}, "selfLink": "https://localhost" + as3Path + "/task/" + id,
		"results": []jsonObject{{"code": 0, "message": "Declaration successfully submitted"}},
	}
}

// apply takes or refuses each tenant whole. A refusal quotes the password and the private keys.
func (b *bigIP) apply(declaration jsonObject, refuse bool) (results []jsonObject) {
	tenants := ofClass(declaration, "Tenant")
	for _, name := range slices.Sorted(maps.Keys(tenants)) {
		tenant, result := tenants[name], jsonObject{"code": 200, "message": "success", "tenant": name, "host": "localhost", "runTime": 1}
		switch {
		case refuse || b.refused != "" && strings.Contains(asJSON(tenant), b.refused):
			response := "not for password " + bigIPPassword
			for _, certificate := range ofClass(tenant["serviceMain"], "Certificate") {
				response += fmt.Sprintf(" and key %v, or %q", certificate["privateKey"], certificate["privateKey"])
			}
			result = jsonObject{"code": 422, "message": "declaration failed", "response": response, "tenant": name}
		case asJSON(tenant) == asJSON(b.tenants[name]), len(tenant) == 1 && b.tenants[name] == nil:
			result["message"] = "no change"
		case len(tenant) == 1:
			delete(b.tenants, name)
		default:
			b.tenants[name] = tenant
		}
		results = append(results, result)
	}
	return results
}

// setMode also finishes the tasks of a device that is slow no longer. The caller holds the lock.
func (b *bigIP) setMode(mode string) {
	close(b.changed)
	b.mode, b.changed = mode, make(chan struct{})
	for _, task := range b.tasks {
		if task.finish != nil && mode == "up" {
			task.results, task.finish = task.finish(), nil
		}
	}
}

func asJSON(v any) string {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(v) // It was decoded from JSON.
	return strings.TrimSpace(text.String())
}

// ofClass returns the members of an AS3 object whose class begins with this.
func ofClass(parent any, class string) map[string]jsonObject {
	members, _ := parent.(jsonObject)
	found := map[string]jsonObject{}
	for name, member := range members {
		object, _ := member.(jsonObject)
		if its, ok := object["class"].(string); ok && strings.HasPrefix(its, class) {
			found[name] = object
		}
	}
	return found
}
