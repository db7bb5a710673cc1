package cli

import (
	"fmt"
	"math"
	"runtime"
	"runtime/debug"
	"sync"

	"github.com/KimMachineGun/automemlimit/memlimit"

	"flowd.dev/flowd/engine/internal/data/capacity"
	"flowd.dev/flowd/internal/boot"
)

// collectorPercent leaves room for the program's own pages, and for a large value that is made before a collection ends.
const collectorPercent = 75

// processMemory is GOMEMLIMIT, else the limit of the container, else the machine's memory. It has the collector keep
// well below that, and so must read GOMEMLIMIT only once.
var processMemory = sync.OnceValues(func() (int64, error) {
	bytes := debug.SetMemoryLimit(-1)
	if bytes == math.MaxInt64 {
		found, err := memlimit.ApplyFallback(memlimit.FromCgroup, memlimit.FromSystem)()
		if err != nil {
			return 0, fmt.Errorf("cannot tell how much memory flowd has; set GOMEMLIMIT: %w", err)
		}
		bytes = int64(found)
	}
	debug.SetMemoryLimit(bytes / 100 * collectorPercent)
	return bytes, nil
})

func newPool() (*capacity.Pool, error) {
	boot.End()
	bytes, err := processMemory()
	return capacity.NewPool(bytes, runtime.GOMAXPROCS(0)), err
}
