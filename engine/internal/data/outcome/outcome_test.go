package outcome

import (
	"errors"
	"fmt"
	"testing"
)

func TestCombine(t *testing.T) {
	wait := func(name string) error { return Waitf("Wait"+name, "%s waits", name) }
	terminal := func(name string) error {
		return &Error{Kind: Terminal, Reason: "Bad" + name, Err: errors.New(name + " is bad")}
	}
	flaky := errors.New("timed out")
	tests := []struct {
		name            string
		errs            []error
		kind            Kind
		reason, message string
	}{
		{name: "nothing"},
		{name: "all finished", errs: []error{nil, nil}},
		{"one ending", []error{nil, wait("A"), nil}, Waiting, "WaitA", "A waits"},
		{"the first of equals gives the reason", []error{wait("A"), wait("B")}, Waiting, "WaitA", "A waits; B waits"},
		{"a failure hides waits", []error{wait("A"), terminal("B"), wait("C")}, Terminal, "BadB", "B is bad"},
		{"an error that may pass is retried, and hides no failure", []error{terminal("A"), wait("B"), flaky}, Retry, "", "A is bad; timed out"},
		{"a cache that is behind hides all", []error{flaky, ErrSyncing, terminal("A")}, Pending, "", ErrSyncing.Error()},
		{"wrapping keeps the kind", []error{nil, fmt.Errorf("item: %w", terminal("A"))}, Terminal, "BadA", "item: A is bad"},
		{"three are all shown", []error{wait("A"), wait("B"), wait("C")}, Waiting, "WaitA", "A waits; B waits; C waits"},
		{"more are counted", []error{wait("A"), nil, wait("B"), wait("C"), wait("D"), wait("E")}, Waiting, "WaitA", "A waits; B waits; C waits; and 2 more"},
	}
	for _, test := range tests {
		t.Run(test.name, func(t *testing.T) {
			err, message := Combine(test.errs), ""
			if err != nil {
				message = err.Error()
			}
			if kind, reason := Of(err); kind != test.kind || reason != test.reason || message != test.message {
				t.Errorf("got kind %d, reason %q and %q; want %d, %q and %q", kind, reason, message, test.kind, test.reason, test.message)
			}
		})
	}
}

func TestCombineKeepsCausesThatItDoesNotShow(t *testing.T) {
	first, last := errors.New("first"), errors.New("last")
	if err := Combine([]error{first, first, first, last}); !errors.Is(err, first) || !errors.Is(err, last) {
		t.Errorf("%v has lost a cause", err)
	}
}
