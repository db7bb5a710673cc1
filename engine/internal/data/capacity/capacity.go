// Package capacity divides one process's memory and cores among its tenants. It knows nothing of what they do.
//
// Each workflow has a Share. A visit takes a Claim from it, which makes it wait for memory and for its turn on a core.
// What outlasts a visit, such as a watch or a program, is a Holding. A tenant may use what others leave free, and must
// give it up when they need it. Sizes are counted by the callers, and are not measured.
package capacity

import "fmt"

// The parts of the memory, in percent. The rest is for garbage, for what is not counted, and for the program itself.
const (
	runsPercent     = 30
	holdingsPercent = 35
	entriesPercent  = 4
	// mostForRuns is enough for one run at its limit beside many small ones.
	mostForRuns = 640 << 20
)

// A Pool is all that the process has. It is safe for concurrent use.
type Pool struct {
	workspace        workspace
	storage, entries storage
	turns            turns
}

// NewPool leaves one core, if there are several, to the watches and to the tenants that have asked for little.
func NewPool(bytes int64, cores int) *Pool {
	return &Pool{
		workspace: workspace{size: min(bytes/100*runsPercent, mostForRuns), held: map[user]int64{}},
		storage:   newStorage(bytes / 100 * holdingsPercent),
		entries:   newStorage(bytes / 100 * entriesPercent),
		turns:     turns{free: max(1, cores-1), recent: map[user]usage{}},
	}
}

// A user is one workflow of a tenant or, with no workflow, the whole tenant.
type user struct {
	tenant, workflow string
	trusted          bool
}

func (u user) whole() user { return user{tenant: u.tenant} }

// A Share is one workflow's access to the pool. The zero value has no limits.
type Share struct {
	pool *Pool
	user user
}

// Share gives the zero value for a nil pool. All workflows of one tenant together get what a single one would.
func (p *Pool) Share(tenant, workflow string) Share {
	if p == nil {
		return Share{}
	}
	return Share{p, user{tenant: tenant, workflow: workflow}}
}

func mebibytes(bytes int64) string { return fmt.Sprintf("%d MiB", bytes>>20) }
