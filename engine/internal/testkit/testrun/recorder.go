package testrun

import (
	"fmt"
	"regexp"
	"runtime"
	"strings"

	"github.com/rogpeppe/go-internal/testscript"
)

// A recorder stands in for testing.T, for one script.
type recorder struct {
	verbose bool
	outcome Outcome
	log     strings.Builder
}

// Run gives f a goroutine, for FailNow and Skip to end.
func (r *recorder) Run(_ string, f func(testscript.T)) {
	done := make(chan struct{})
	go func() {
		defer close(done)
		defer func() {
			// testscript panics on a condition that needs go test, such as [short].
			if cause := recover(); cause != nil {
				r.outcome = Failed
				r.Log("FAIL: ", cause)
			}
		}()
		f(r)
	}()
	<-done
}

// environment matches the list of variables with which testscript opens a verbose log.
var environment = regexp.MustCompile(`\AWORK=.*\n(.+\n)*\n`)

func (r *recorder) Log(args ...any) {
	if text := strings.TrimRight(environment.ReplaceAllString(fmt.Sprint(args...), ""), "\n"); text != "" {
		r.log.WriteString(text + "\n")
	}
}

func (r *recorder) Skip(args ...any) {
	r.Log(args...)
	r.outcome = Skipped
	runtime.Goexit()
}

func (r *recorder) Fatal(args ...any) {
	r.Log(args...)
	r.FailNow()
}

func (r *recorder) FailNow() {
	r.outcome = Failed
	runtime.Goexit()
}

func (r *recorder) Parallel()     {}
func (r *recorder) Verbose() bool { return r.verbose }
