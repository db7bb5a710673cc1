// Package fieldcheck checks the fields that decide which objects a workflow keeps against a cluster's schemas. A
// misspelt field reads as nil, so a run would report nothing and prune.
package fieldcheck

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/lang/typecheck"
	document "flowd.dev/flowd/schema"
)

const (
	// timeout is for all the requests of one check.
	timeout = 10 * time.Second
	// A server publishes an edit of a CRD almost at once, but looks for a new group only once a second.
	editLag, groupLag = 250 * time.Millisecond, 3 * time.Second
)

// A Server is the part of [kube.Client] that a check uses.
type Server interface {
	Schemas(ctx context.Context, version schema.GroupVersion, kinds []string, tag string) (kube.Schemas, error)
	Resolve(ctx context.Context, kind schema.GroupVersionKind) (kube.Resource, error)
}

// A Checker is safe for concurrent use.
type Checker struct {
	schemas schemaCache
	// pause waits for the server to catch up.
	pause func(context.Context, time.Duration)
	// admitted holds the Verdict of each program that Admit has seen, until Check hands it over.
	admitted sync.Map
}

// New sends no request.
func New(server Server) *Checker {
	c := &Checker{schemas: schemaCache{server: server, groups: map[string]*group{}}, pause: pause}
	c.schemas.latest.tags = map[string]string{}
	return c
}

func pause(ctx context.Context, length time.Duration) {
	select {
	case <-time.After(length):
	case <-ctx.Done():
	}
}

// A Verdict is the result of checking one version of a workflow.
type Verdict struct {
	// Refusal is why it must not run, in the form of an error from compiling.
	Refusal error
	// Mistakes are the other errors that flowd validate would report, as far as the schemas were available.
	Mistakes []*document.Diagnostic
	// Unchecked are the kinds whose schemas were needed and not available, sorted. Outage is the cause, if a request
	// failed.
	Unchecked []kinds.ID
	Outage    error

	// tags identify the versions of the OpenAPI documents that it used, by apiVersion.
	tags map[string]string
}

// Final reports whether the version has passed in full. Otherwise a change of the schemas may change the verdict.
func (v Verdict) Final() bool { return v.Refusal == nil && len(v.Unchecked) == 0 }

// Admit checks the programs that are to start together, and returns their refusals.
func (c *Checker) Admit(ctx context.Context, programs []*program.Program) error {
	var refusals []error
	for _, p := range programs {
		verdict := c.Check(ctx, p, CRDs(programs))
		c.admitted.Store(p, verdict)
		refusals = append(refusals, verdict.Refusal)
	}
	return errors.Join(refusals...)
}

// CRDs returns the CRDs that some programs bring. One program may rely on another's, which is not installed before they
// start.
func CRDs(programs []*program.Program) []map[string]any {
	return lo.FlatMap(programs, func(p *program.Program, _ int) []map[string]any { return p.CRDs })
}

// Check takes a kind's schema from the program's own CRDs, else from crds, else from the cluster.
// Where that may lag behind a CRD that was just applied, it waits a moment.
func (c *Checker) Check(ctx context.Context, p *program.Program, crds []map[string]any) Verdict {
	if verdict, known := c.admitted.LoadAndDelete(p); known {
		return verdict.(Verdict)
	}
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	verdict := c.check(ctx, p, crds)
	for waited := time.Duration(0); waited < c.lag(ctx, verdict); waited += editLag {
		c.pause(ctx, editLag)
		verdict = c.Recheck(ctx, p, crds, verdict)
	}
	return verdict
}

// lag is how long the schemas behind a verdict may yet take to catch up.
func (c *Checker) lag(ctx context.Context, v Verdict) time.Duration {
	served := func(id kinds.ID) bool {
		_, err := c.schemas.server.Resolve(ctx, schema.FromAPIVersionAndKind(id.APIVersion, id.Kind))
		return err == nil && !kinds.BuiltIn(id)
	}
	switch {
	case v.Outage != nil:
		return 0
	case v.Refusal != nil && len(v.tags) > 0:
		return editLag
	case slices.ContainsFunc(v.Unchecked, served):
		return groupLag
	}
	return 0
}

// Recheck returns the last verdict if its schemas are unchanged, or cannot be read now. That costs next to nothing.
func (c *Checker) Recheck(ctx context.Context, p *program.Program, crds []map[string]any, last Verdict) Verdict {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	changed := last.Outage != nil || c.Outdated(last)
	for apiVersion, tag := range last.tags {
		if !changed {
			now, err := c.schemas.server.Schemas(ctx, groupVersion(apiVersion), nil, tag)
			changed = err == nil && !now.Unchanged && (tag != "" || now.ByKind != nil)
		}
	}
	if !changed {
		return last
	}
	next := c.check(ctx, p, crds)
	if next.Outage != nil && next.Refusal == nil && last.Refusal != nil {
		// A refusal stands if the schema that caused it cannot be read now.
		return last
	}
	return next
}

// Follow returns a function that reports whether the schemas, as they are at each call, refuse the program.
func (c *Checker) Follow(ctx context.Context, p *program.Program, crds []map[string]any) (refused func() bool) {
	var mu sync.Mutex
	last := Verdict{Outage: errors.New("not checked yet")}
	return func() bool {
		mu.Lock()
		defer mu.Unlock()
		last = c.Recheck(ctx, p, crds, last)
		return last.Refusal != nil
	}
}

func (c *Checker) check(ctx context.Context, p *program.Program, crds []map[string]any) Verdict {
	if p.Decisions == nil {
		return Verdict{}
	}
	s := &answers{published: kinds.Published{}, tags: map[string]string{}}
	catalog := kinds.NewCatalog(slices.Concat(crds, p.CRDs))
	catalog.Published = s.published
	for {
		found := p.Decisions(catalog)
		wanted := toAskFor(found, catalog)
		s.add(ctx, &c.schemas, wanted)
		if !slices.ContainsFunc(wanted, func(id kinds.ID) bool { return s.published[id] != nil || kinds.BuiltIn(id) }) {
			// Nothing new is known.
			return s.verdict(found)
		}
	}
}

// toAskFor returns the kinds whose schemas are still to be downloaded. A built-in kind is among them only if flowd's
// own schemas would refuse the workflow.
func toAskFor(found *typecheck.Decisions, catalog *kinds.Catalog) (ids []kinds.ID) {
	for id, needsSchema := range found.Kinds {
		_, asked := catalog.Published[id]
		if !asked && !catalog.Defines(id) && (found.Misread.Len() > 0 || needsSchema && !kinds.BuiltIn(id)) {
			ids = append(ids, id)
		}
	}
	return ids
}

func (s *answers) verdict(found *typecheck.Decisions) Verdict {
	v := Verdict{Refusal: found.Misread.Err(), Mistakes: found.Others.Sorted(), Outage: s.outage, tags: s.tags}
	for id, published := range s.published {
		if published == nil {
			v.Unchecked = append(v.Unchecked, id)
		}
	}
	slices.SortFunc(v.Unchecked, func(a, b kinds.ID) int { return cmp.Compare(a.String(), b.String()) })
	return v
}
