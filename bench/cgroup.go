package main

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"github.com/prometheus/procfs"
)

// capped returns the words that run a command under a limit on memory that the kernel enforces. Call remove once the
// command has ended.
func capped(bytes int64) (prefix []string, remove func()) {
	limit := strconv.FormatInt(bytes, 10)
	groups := must(must(procfs.Self()).Cgroups())
	at := slices.IndexFunc(groups, func(group procfs.Cgroup) bool { return slices.Contains(group.Controllers, "memory") })
	if at < 0 {
		// Under cgroup v2 a group that has processes can have no children with limits, so systemd is asked for one.
		return []string{"systemd-run", "--user", "--scope", "--quiet", "-p", "MemoryMax=" + limit, "-p", "MemorySwapMax=0"}, func() {}
	}
	group := filepath.Join("/sys/fs/cgroup/memory", groups[at].Path, fmt.Sprint("flowd-bench-", os.Getpid()))
	check(os.Mkdir(group, 0o755))
	remove = func() {
		if err := os.Remove(group); err != nil {
			fmt.Fprintln(os.Stderr, err)
		}
	}
	for file, text := range map[string]string{"memory.limit_in_bytes": limit, "memory.swappiness": "0"} {
		if err := os.WriteFile(filepath.Join(group, file), []byte(text), 0); err != nil {
			remove()
			check(err)
		}
	}
	return []string{"sh", "-c", `echo $$ > "$0/cgroup.procs" && exec "$@"`, group}, remove
}
