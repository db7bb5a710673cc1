package interpreter

import (
	"cmp"
	"maps"
	"slices"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/program"
)

// clusterOf gives the cluster that a step acts on: its own, else that of the steps around it.
func (r *interpreter) clusterOf(s *program.Step, at place) (plugin.Remote, error) {
	if s.Cluster == nil {
		return at.cluster, nil
	}
	// A firing stays with the cluster that it began on, whatever becomes of self.
	if at.record != nil && at.record.Cluster != (plugin.Remote{}) {
		return at.record.Cluster, nil
	}
	written, err := s.Cluster.Eval(at.scope)
	if err != nil || written == nil {
		return at.cluster, err
	}
	remote, ok := parseRemote(written)
	if !ok {
		return remote, outcome.Terminalf("cluster must be {secret: {namespace, name, key}}, all strings, with at least the name")
	}
	remote.Namespace = cmp.Or(remote.Namespace, value.String(r.self(), "metadata", "namespace"), r.Program.Namespace)
	if at.record != nil {
		at.record.Cluster = remote
	}
	return remote, nil
}

func parseRemote(written any) (remote plugin.Remote, ok bool) {
	outer, _ := written.(map[string]any)
	secret, _ := outer["secret"].(map[string]any)
	fields := map[string]*string{"namespace": &remote.Namespace, "name": &remote.Name, "key": &remote.Key}
	for _, name := range slices.Sorted(maps.Keys(secret)) {
		text, isText := secret[name].(string)
		if fields[name] == nil || !isText {
			return remote, false
		}
		*fields[name] = text
	}
	return remote, len(outer) == 1 && remote.Name != ""
}

func (r *interpreter) doorTo(cluster plugin.Remote) (plugin.Session, error) {
	if cluster == (plugin.Remote{}) {
		return r.Session, nil
	}
	return r.Session.In(r.ctx, cluster)
}
