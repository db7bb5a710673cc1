package interpreter

import (
	"crypto/sha256"
	"encoding/base64"
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube/compare"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// mostReads bounds what a once remembers having read. A change to the rest does not make it begin anew.
const mostReads = 100

func digest(v any) string {
	sum := sha256.Sum256(progress.Encode(v, nil))
	return base64.RawURLEncoding.EncodeToString(sum[:12])
}

// substance leaves out of an object what the engine itself changes around a failure.
func (r *interpreter) substance(o plugin.Object) any {
	trimmed := compare.Patched(o, map[string]any{"metadata": map[string]any{"resourceVersion": nil, "finalizers": nil}, "status": nil})
	status, _ := o["status"].(map[string]any)
	conditions, _ := status["conditions"].([]any)
	others := slices.DeleteFunc(slices.Clone(conditions), func(condition any) bool {
		return r.Program.Ready != nil && value.String(condition, "type") == r.Program.Ready.Type
	})
	return []any{trimmed, compare.Patched(status, map[string]any{"conditions": nil}), others}
}

// fingerprint covers all that a once would begin with, apart from self.
func (r *interpreter) fingerprint(s *program.Step, at place) string {
	variables, _, _ := r.capture(s.Once.Reads, at, r.visible, false) // What does not fit is refused when the once begins.
	var values []any
	for _, stored := range []map[string]progress.Value{variables.Named, variables.Steps, variables.Errors} {
		decoded := map[string]any{}
		for name, v := range stored {
			decoded[name] = progress.Decode(v, nil)
		}
		values = append(values, decoded)
	}
	return digest([]any{r.Program.Digest, values})
}

func (r *interpreter) answer(found []plugin.Object) string {
	parts := make([]any, len(found))
	for i, o := range found {
		parts[i] = r.substance(o)
	}
	return digest(parts)
}

// noteRead remembers a read by a once that has changed nothing yet.
func (r *interpreter) noteRead(cluster plugin.Remote, q plugin.Query, found []plugin.Object) {
	seen := r.firing.Seen
	if seen == nil {
		return
	}
	read := progress.Read{APIVersion: q.APIVersion, Kind: q.Kind, Namespace: q.Namespace, AllNamespaces: q.AllNamespaces, Name: q.Name, Cluster: cluster}
	if q.Selector != nil {
		if _, selectable := q.Selector.Requirements(); !selectable {
			return
		}
		read.Selector = q.Selector.String()
	}
	seen.Reads = slices.DeleteFunc(seen.Reads, func(earlier progress.Read) bool { earlier.Answer = ""; return earlier == read })
	if read.Answer = r.answer(found); len(seen.Reads) < mostReads {
		seen.Reads = append(seen.Reads, read)
	}
}

// changedSince reads again what a failed once had read, which also has a later change wake the run.
func (r *interpreter) changedSince(seen *progress.Seen, s *program.Step, at place) (bool, error) {
	if seen == nil {
		return false, nil
	}
	changed := seen.Variables != r.fingerprint(s, at) || seen.Self != digest(r.substance(r.Session.Self()))
	for _, read := range seen.Reads {
		selector, err := labels.Parse(read.Selector)
		if err != nil {
			continue
		}
		var found []plugin.Object
		door, err := r.doorTo(read.Cluster)
		if err == nil {
			found, err = door.Read(r.ctx, plugin.Query{
				APIVersion: read.APIVersion, Kind: read.Kind, Namespace: read.Namespace,
				AllNamespaces: read.AllNamespaces, Name: read.Name, Selector: selector,
			})
		}
		if outcome.IsPending(err) {
			return false, err
		}
		changed = changed || err == nil && r.answer(found) != read.Answer
	}
	return changed, nil
}
