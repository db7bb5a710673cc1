package script

import (
	"fmt"
	"regexp"
	"strings"
	"sync"

	"github.com/rogpeppe/go-internal/testscript"
)

// A logBuffer holds all that flowd has logged in a script.
type logBuffer struct {
	mu    sync.Mutex
	text  strings.Builder
	shown int
}

func (l *logBuffer) Write(p []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.Write(p)
}

func (l *logBuffer) String() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.text.String()
}

// showNew copies what has been logged since the last call to the script's own log.
func (l *logBuffer) showNew(ts *testscript.TestScript) {
	if all := l.String(); len(all) > l.shown {
		ts.Logf("%s", all[l.shown:])
		l.shown = len(all)
	}
}

func (c activity) expectLog() error {
	pattern := c.regexp(c.args[0])
	return c.eventually(func() error {
		if !pattern.MatchString(c.log.String()) {
			return fmt.Errorf("no line of flowd's log matches %s", c.args[0])
		}
		return nil
	})
}

// regexp ends the script on a mistake. If it returned an error, a line with "!" would wrongly pass.
func (c call) regexp(text string) *regexp.Regexp {
	pattern, err := regexp.Compile("(?m)" + text)
	c.ts.Check(err)
	return pattern
}
