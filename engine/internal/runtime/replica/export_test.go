package replica

import "flowd.dev/flowd/engine/internal/kube"

const EntryBytes = entryBytes

// Cached follows what flowd's own cache holds of an object. That is nil until it has loaded.
func (r *Replica) Cached(resource kube.Resource, key kube.Key) (get func() *kube.Object, done func()) {
	reader := r.cache().NewReader(func() {})
	return func() *kube.Object { o, _ := reader.Get(resource, key); return o }, reader.Close
}
