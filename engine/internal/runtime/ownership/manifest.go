package ownership

import (
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/mark"
)

// LastApplied reports whether content is what was last applied to an object. If so it returns content as it was sent,
// but without the signs of ownership.
func LastApplied(content plugin.Object, live *kube.Object, resource kube.Resource) (plugin.Object, mark.Mark, bool) {
	m, marked := mark.Of(live)
	d, err := newDesired(content, resource, live.Key)
	if err != nil || !marked || m.Hash != d.hash() {
		return nil, m, false
	}
	return d.content, m, true
}
