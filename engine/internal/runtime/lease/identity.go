package lease

import (
	"crypto/rand"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"flowd.dev/flowd/engine/internal/data/value"
)

// An identity is a process's name on Leases. For as long as it lives it locks a file, so that another process on the
// machine, or in the Pod, can be sure that it has died, and need not wait for its heartbeat to run out.
type identity struct {
	holder string
	lock   *flock.Flock
}

// newIdentity does without the file if it cannot make one. The name is a hash of the file's content, so that nobody can
// make up such a file for a process that runs elsewhere.
func newIdentity() identity {
	proof := rand.Text()
	id := identity{holder: holderFor(proof)}
	lock := flock.New(lockPath(id.holder))
	if locked, _ := lock.TryLock(); locked {
		id.lock = lock
		_ = os.WriteFile(lock.Path(), []byte(proof), 0o600) // Without the proof, others wait as they would elsewhere.
	}
	return id
}

func (id identity) close() {
	if id.lock != nil {
		_ = os.Remove(id.lock.Path()) // What is left is a few bytes in the temporary folder.
		_ = id.lock.Close()
	}
}

func holderFor(proof string) string {
	host, _ := os.Hostname() // A name without it is still unique.
	return host + "_" + shortHash(proof)
}

func lockPath(holder string) string {
	return filepath.Join(os.TempDir(), "flowd-"+shortHash(holder)+".lock")
}

func shortHash(text string) string { return value.Hash(text)[:12] }

// isDead reports whether a holder ran on this machine, and no longer does.
func isDead(holder string) bool {
	if proof, err := os.ReadFile(lockPath(holder)); err != nil || holderFor(string(proof)) != holder {
		return false
	}
	lock := flock.New(lockPath(holder), flock.SetFlag(os.O_RDONLY))
	defer lock.Close()
	free, _ := lock.TryRLock()
	return free
}

// bury removes the file of a holder that isDead.
func bury(holder string) { _ = os.Remove(lockPath(holder)) }
