package script

import (
	"bytes"
	"fmt"
	"io"
	"net/http"
	"slices"

	"github.com/rogpeppe/go-internal/testscript"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/runtime/slowcall"
)

const idempotencyKey = "Idempotency-Key"

// Service has a crash test count a stand-in's requests among flowd's writes, except those that only read.
func Service(ts *testscript.TestScript, name string, handler http.Handler) http.Handler {
	return sessionOf(ts).flowd.crashRun.service(name, handler)
}

func (run *CrashRun) service(name string, handler http.Handler) http.Handler {
	if run == nil {
		return handler
	}
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		run.mu.Lock()
		i := run.current
		run.mu.Unlock()
		onlyReads := slices.Contains([]string{http.MethodGet, http.MethodHead, http.MethodOptions}, r.Method)
		if onlyReads || run.session.flowd.calls.callOf(r) == nil {
			handler.ServeHTTP(w, r)
			return
		}
		what := r.Method + " " + name + r.URL.EscapedPath()
		body, err := io.ReadAll(r.Body)
		if err != nil || run.killAt(i, what, false) {
			panic(http.ErrAbortHandler)
		}
		run.received(r, what+" "+string(body))
		r.Body = io.NopCloser(bytes.NewReader(body))
		handler.ServeHTTP(w, r)
		// The reply is not complete until this function returns.
		if run.killAt(i, what, true) {
			panic(http.ErrAbortHandler)
		}
	})
}

// received records a request that must happen exactly once. A reconcile's is not one, since any restart repeats it.
func (run *CrashRun) received(r *http.Request, text string) {
	run.mu.Lock()
	defer run.mu.Unlock()
	key := r.Header.Get(idempotencyKey)
	forFiring := slowcall.IsForFiring(run.session.flowd.calls.callOf(r))
	if key == "" && forFiring && r.Method != http.MethodPut && r.Method != http.MethodDelete {
		run.record.Sent = append(run.record.Sent, fmt.Sprintf("%s, with no %s,", text, idempotencyKey))
	} else if key != "" && !run.keys[key] {
		run.keys[key] = true
		run.record.Sent = append(run.record.Sent, text)
	}
}

// identityOf is the same for a request and its repeats.
func identityOf(request any) (identity string, keyed bool) {
	if key := value.String(request, "headers", "idempotency-key"); key != "" {
		return key, true
	}
	fields := request.(map[string]any)
	return fmt.Sprint(fields["method"], fields["path"], fields["query"], fields["body"]), false
}

// A pastReply is what a stand-in answered, and when.
type pastReply struct {
	reply
	kills, line int
}

// replyAgain repeats the earlier reply if a kill made flowd repeat the request, so that the next reply is not used up.
func (s *server) replyAgain(request map[string]any, fresh func() reply) reply {
	if s.crashRun == nil {
		return fresh()
	}
	identity, keyed := identityOf(request)
	past, known := s.replied[identity]
	kills, line := s.crashRun.kills()
	// After a later action, only a keyed request that has succeeded is a repeat. Any other may be new, or a retry.
	done := keyed && past.Status < http.StatusMultipleChoices
	if repeated := known && !past.Hang && past.kills != kills && (past.line == line || done); !repeated {
		past.reply = fresh()
	}
	s.replied[identity] = pastReply{past.reply, kills, line}
	return past.reply
}

// countFits reports whether there are count requests. After a kill, any repeat may be left out of the count.
func (run *CrashRun) countFits(count int, requests []any) bool {
	if !run.hasKilled() {
		return len(requests) == count
	}
	distinct := map[string]bool{}
	for _, request := range requests {
		identity, _ := identityOf(request)
		distinct[identity] = true
	}
	return len(distinct) <= count && count <= len(requests)
}

// withoutRepeats drops, after a kill, the repeats that a list of patterns does not ask for.
func (run *CrashRun) withoutRepeats(patterns, requests []any) (kept []any) {
	if !run.hasKilled() {
		return requests
	}
	seen := map[string]bool{}
	for _, request := range requests {
		identity, _ := identityOf(request)
		if !seen[identity] || len(kept) < len(patterns) && mismatch(patterns[len(kept)], request) == "" {
			kept = append(kept, request)
		}
		seen[identity] = true
	}
	return kept
}
