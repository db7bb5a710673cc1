package overlay

import (
	"maps"
	"slices"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/compare"
	"flowd.dev/flowd/engine/internal/kube/fieldset"
	"flowd.dev/flowd/engine/internal/store/mark"
)

func (r *request) apply(e *entry) (err error) {
	manager := r.original.URL.Query().Get("fieldManager")
	if e.after == nil {
		e.creator = manager
	}
	var reply map[string]any
	// The server would take a few fields for the whole of an object that only the overlay has.
	if e.before != nil || e.creator == manager {
		if reply, err = r.dryRun(e, r.body); err != nil {
			return err
		}
	}
	switch last, keys := e.applies[manager], r.listKeys(reply, e.before); {
	case reply == nil:
		// Without the server, a field goes only if an apply in this overlay set it.
		if reply, err = r.admit(e.after, compare.Applied(e.after, last.sent, r.body, keys)); err != nil {
			return err
		}
		e.after = reply
	case last.result != nil:
		// The server knows nothing of the writes since before, so only what this one adds is taken from it.
		e.after = compare.Rebased(e.after, last.result, reply, keys)
	default:
		e.after = compare.Rebased(e.after, e.before, reply, keys)
	}
	applies := map[string]apply{}
	maps.Copy(applies, e.applies)
	applies[manager] = apply{r.body, established(reply)}
	if e.applies, e.after = applies, established(e.after); !mark.SetsFields(manager) {
		e.applied = established(reply)
	}
	return nil
}

// listKeys goes by the managedFields of some versions of the object, and where those do not tell, by its schema.
func (r *request) listKeys(versions ...map[string]any) compare.ListKeys {
	var held fieldset.Set
	for _, o := range versions {
		held = held.Union(fieldset.Of(o).All())
	}
	described := kinds.Schema{
		Go:      kinds.GoTypes()[value.String(r.body, "apiVersion")][kube.KindOf(r.body).Kind],
		OpenAPI: r.cluster.schemaOf(r.resource, r.groupVersion.Version),
	}
	return func(path []string) ([]string, bool) {
		if slices.Equal(path, []string{"metadata", "managedFields"}) {
			return []string{"manager", "operation"}, true
		}
		if keys, byItem := held.ListKeys(path); byItem {
			return keys, true
		}
		return described.ListKeys(path)
	}
}
