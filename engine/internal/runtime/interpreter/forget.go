package interpreter

import (
	"cmp"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/lang/template"
)

// absentItems is how many items that have left a loop are still remembered, in case they come back.
const absentItems = 1000

// forgetAbsentItems keeps the memory of onces under a loop from growing for ever as items come and go.
func (r *interpreter) forgetAbsentItems(at place, items []template.Item) {
	if r.Journal == nil || len(r.Journal.Progress().Onces) <= absentItems {
		return
	}
	// Only onces that this loop has just run for another item are known to be under it.
	onces, present, paths := r.Journal.Progress().Onces, keysOf(items), map[string]bool{}
	itemOf := func(key string) (item string, under bool) {
		rest, under := strings.CutPrefix(key, onces[key].Path+at.items+"[")
		item, _, _ = strings.Cut(strings.TrimSuffix(rest, "]"), "][")
		return item, under
	}
	for key := range r.visited {
		if onces[key] != nil {
			if item, under := itemOf(key); under && present[item] {
				paths[onces[key].Path] = true
			}
		}
	}
	var absent []string
	for key, memory := range onces {
		if item, under := itemOf(key); under && paths[memory.Path] && !present[item] && !r.visited[key] && memory.Firing == nil {
			absent = append(absent, key)
		}
	}
	slices.SortFunc(absent, func(a, b string) int { return cmp.Or(onces[a].Ended.Compare(onces[b].Ended), cmp.Compare(a, b)) })
	for _, key := range absent[:max(0, len(absent)-absentItems)] {
		delete(onces, key)
	}
}
