package ownership

import (
	"context"
	"maps"

	"flowd.dev/flowd/engine/internal/kube"
)

// doubt notes a write that had no clear answer. Until a watch reports the object, nothing else leads to it.
func (i *inventory) doubt(subject kube.Key, resource kube.Resource, key kube.Key) {
	i.indexing.Lock()
	defer i.indexing.Unlock()
	if _, known := i.bySubject[subject].find(key); known {
		return
	}
	if i.unconfirmed[subject] == nil {
		i.unconfirmed[subject] = map[kube.Key]kube.Resource{}
	}
	i.unconfirmed[subject][key] = resource
}

// dropDoubt needs the indexing lock.
func (i *inventory) dropDoubt(subject, key kube.Key) {
	if delete(i.unconfirmed[subject], key); len(i.unconfirmed[subject]) == 0 {
		delete(i.unconfirmed, subject)
	}
}

// confirm asks the server about the subject's doubtful objects, and so takes in those that are its own.
func (i *inventory) confirm(ctx context.Context, subject kube.Key) error {
	i.indexing.Lock()
	doubtful := maps.Clone(i.unconfirmed[subject])
	i.indexing.Unlock()
	for key, resource := range doubtful {
		if _, err := i.config.Cache.Refresh(ctx, resource, key); err != nil {
			return failed("look for", resource, key, err)
		}
		i.indexing.Lock()
		i.dropDoubt(subject, key)
		i.indexing.Unlock()
	}
	return nil
}
