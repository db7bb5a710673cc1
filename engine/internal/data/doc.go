// Package data is the first layer of the engine: plain values, and facts that need neither a workflow nor a cluster.
// Nothing here does I/O or imports a later layer. Values are shared freely, so no function changes its argument
// unless it says so.
//
//	value            users' values, and their forms as text, JSON and YAML
//	partial          the same values as far as they are known before a run
//	secret           the secret text that a run has seen, and masking it
//	object           what holds for any Kubernetes object: its key, conditions and selectors
//	kinds            how each kind is served, where its schema is, and what a CRD says
//	kinds/readiness  whether an object of a kind is ready
//	kinds/structural a CRD's schema, applied as a server applies it
//	kinds/crdedit    what an edit of a CRD would drop or invalidate
//	outcome          how a step or a run ended, as an error
//	capacity         each tenant's share of the memory and the cores
//	plugin           the engine's side of the API in engine/step
//	brake            whether deletes are held, as pure functions
package data
