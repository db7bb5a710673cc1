// Package boot puts off the first garbage collection. The libraries that flowd is built with allocate about 6 MB before
// main begins, and collecting twice on the way would take a quarter of a short command's time.
//
// Go initializes packages in the order of their paths, as far as their imports allow, so this one must import little.
package boot

import (
	"runtime"
	"runtime/debug"
	"sync"
)

// firstPercent has the first collection come at 12 MB, and not at 4.
const usualPercent, firstPercent = 100, 300

func init() {
	swapPercent(usualPercent, firstPercent)
	runtime.AddCleanup(new(*byte), func(struct{}) { End() }, struct{}{})
}

// End has the collector work as usual. The first collection calls it too.
var End = sync.OnceFunc(func() { swapPercent(firstPercent, usualPercent) })

// swapPercent leaves alone what GOGC or the program has chosen.
func swapPercent(from, to int) {
	if found := debug.SetGCPercent(to); found != from {
		debug.SetGCPercent(found)
	}
}
