package fieldcheck

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
)

// latestTags holds the tag last seen of each OpenAPI document that a check has used, by apiVersion.
type latestTags struct {
	mu      sync.Mutex
	tags    map[string]string
	changed func()
}

func (l *latestTags) get(apiVersion string) string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.tags[apiVersion]
}

func (l *latestTags) set(apiVersion, tag string) {
	l.mu.Lock()
	before, known := l.tags[apiVersion]
	l.tags[apiVersion] = tag
	changed := l.changed
	l.mu.Unlock()
	if known && before != tag && changed != nil {
		changed()
	}
}

// OnChange has a function called whenever some verdict may have become Outdated.
func (c *Checker) OnChange(changed func()) {
	latest := &c.schemas.latest
	latest.mu.Lock()
	defer latest.mu.Unlock()
	latest.changed = changed
}

// Outdated reports whether a schema behind the verdict has been seen to change. It sends no request.
func (c *Checker) Outdated(v Verdict) bool {
	for apiVersion, tag := range v.tags {
		if c.schemas.latest.get(apiVersion) != tag {
			return true
		}
	}
	return false
}

// Confirm asks whether the schemas of a group have changed since they were last seen, and returns their tag if not.
// It sends no request for a group that no check has used, and returns "".
func (c *Checker) Confirm(ctx context.Context, version schema.GroupVersion) (tag string) {
	if tag = c.schemas.latest.get(version.String()); tag == "" {
		return ""
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	now, err := c.schemas.server.Schemas(ctx, version, nil, tag)
	if err == nil && now.Unchanged {
		return tag
	}
	// After an error it is empty, so that the verdicts are checked until the server answers.
	c.schemas.latest.set(version.String(), now.Tag)
	return ""
}
