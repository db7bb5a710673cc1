package script

import (
	"fmt"
	"regexp"
	"strings"
	"sync"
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

// unshown returns what has been logged since the last call.
func (l *logBuffer) unshown() string {
	all := l.String()
	fresh := all[l.shown:]
	l.shown = len(all)
	return fresh
}

func (c call) expectLog() error {
	if len(c.args) != 1 {
		return errUsage
	}
	pattern := c.regexp(c.args[0])
	return c.eventually(func() error {
		if !pattern.MatchString(c.log.String()) {
			return fmt.Errorf("no line of flowd's log matches %s", c.args[0])
		}
		return nil
	})
}

// regexp ends the script on a mistake, which after "!" would otherwise pass for a failure to match.
func (c call) regexp(text string) *regexp.Regexp {
	pattern, err := regexp.Compile("(?m)" + text)
	c.ts.Check(err)
	return pattern
}
