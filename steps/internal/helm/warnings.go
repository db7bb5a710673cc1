package helm

import (
	"io"
	"log"
	"runtime"
	"strings"
	"sync"
)

// silenceWarnings drops what Helm writes to the standard logger, which is the only way that it has to warn. That would
// come with each run, and may quote values with no masking. What others write there is passed on.
var silenceWarnings = sync.OnceFunc(func() { log.SetOutput(withoutHelm{log.Writer()}) })

type withoutHelm struct{ io.Writer }

func (w withoutHelm) Write(line []byte) (int, error) {
	var callers [12]uintptr
	frames := runtime.CallersFrames(callers[:runtime.Callers(2, callers[:])])
	for more := true; more; {
		var frame runtime.Frame
		if frame, more = frames.Next(); strings.HasPrefix(frame.Function, "helm.sh/") {
			return len(line), nil
		}
	}
	return w.Writer.Write(line)
}
