package interpreter

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"slices"

	"github.com/samber/lo"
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

// fingerprints makes digests of what a once depended on. A once that failed before it changed anything begins anew
// when one of them changes.
type fingerprints struct{ vars *variables }

func digest(v any) string {
	sum := sha256.Sum256(progress.Encode(v, nil))
	return base64.RawURLEncoding.EncodeToString(sum[:12])
}

// essence leaves out of an object what the engine itself changes when it reports a failure.
func (f fingerprints) essence(o plugin.Object) any {
	metadata := map[string]any{"resourceVersion": nil, "finalizers": nil}
	trimmed := compare.Patched(o, map[string]any{"metadata": metadata, "status": nil})
	status, ready := value.Map(o, "status"), f.vars.program.Ready
	others := slices.DeleteFunc(slices.Clone(value.List(status, "conditions")), func(condition any) bool {
		return ready != nil && value.String(condition, "type") == ready.Type
	})
	return []any{trimmed, compare.Patched(status, map[string]any{"conditions": nil}), others}
}

// ofVariables covers the workflow's text and all that a once would begin with, apart from self.
func (f fingerprints) ofVariables(s *program.Step, at place) string {
	captured, _ := f.vars.capture(s.Once.Reads, at, f.vars.visible, false) // Too much is refused when the once begins.
	var values []any
	for _, stored := range []map[string]progress.Value{captured.Named, captured.Steps, captured.Errors} {
		decoded := lo.MapValues(stored, func(v progress.Value, _ string) any { return progress.Decode(v, nil) })
		values = append(values, decoded)
	}
	return digest([]any{f.vars.program.Digest, values})
}

func (f fingerprints) ofAnswer(found []plugin.Object) string {
	return digest(lo.Map(found, func(o plugin.Object, _ int) any { return f.essence(o) }))
}

// noteRead remembers a read by a once that has changed nothing yet.
func (f fingerprints) noteRead(cluster plugin.Remote, q plugin.Query, found []plugin.Object) {
	seen := f.vars.firing.Seen
	if seen == nil {
		return
	}
	read := progress.Read{
		APIVersion: q.APIVersion, Kind: q.Kind, Namespace: q.Namespace, AllNamespaces: q.AllNamespaces, Name: q.Name,
		Owned: q.Owned, Cluster: cluster,
	}
	if q.Selector != nil {
		if _, selectable := q.Selector.Requirements(); !selectable {
			return
		}
		read.Selector = q.Selector.String()
	}
	seen.Reads = slices.DeleteFunc(seen.Reads, func(earlier progress.Read) bool { earlier.Answer = ""; return earlier == read })
	if read.Answer = f.ofAnswer(found); len(seen.Reads) < mostReads {
		seen.Reads = append(seen.Reads, read)
	}
}

// changedSince reads again what a failed once had read. The reads are tracked, so a later change wakes the run.
func (f fingerprints) changedSince(ctx context.Context, seen *progress.Seen, s *program.Step, at place) (bool, error) {
	if seen == nil {
		return false, nil
	}
	changed := seen.Variables != f.ofVariables(s, at) || seen.Self != digest(f.essence(f.vars.session.Self()))
	for _, read := range seen.Reads {
		selector, err := labels.Parse(read.Selector)
		if err != nil {
			continue
		}
		var found []plugin.Object
		session, err := sessionIn(ctx, f.vars.session, read.Cluster)
		if err == nil {
			found, err = session.Read(ctx, plugin.Query{
				APIVersion: read.APIVersion, Kind: read.Kind, Namespace: read.Namespace,
				AllNamespaces: read.AllNamespaces, Name: read.Name, Selector: selector, Owned: read.Owned,
			})
		}
		if outcome.IsPending(err) {
			return false, err
		}
		changed = changed || err == nil && f.ofAnswer(found) != read.Answer
	}
	return changed, nil
}
