package ownership

import (
	"context"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/mark"
)

// Create implements plugin.Cluster. The object is born released: it has a mark, which says who made it, and no label.
func (s *Session) Create(ctx context.Context, content plugin.Object) (plugin.Object, error) {
	s.run.Secrets.AddObject(content)
	if err := checkIdentity(content); err != nil {
		return nil, err
	}
	key := kube.KeyOf(content)
	resource, err := s.run.Reader.Resource(kube.KindOf(content))
	if err != nil {
		return nil, fmt.Errorf("create %s: %w", key, err)
	}
	key = resource.Key(s.orOwnNamespace(key.Namespace), key.Name)
	d, err := newDesired(content, resource, key)
	if err != nil {
		return nil, err
	}
	m := mark.Mark{Format: mark.Format, Workflow: s.config.ID.String(), Subject: s.run.Owner, Object: key, Scope: s.series(), Released: true, Hash: d.hash()}
	d.setEntry("annotations", mark.Annotation, m.String())

	live := s.run.Reader.Peek(resource, key)
	if live == nil {
		live, err = s.createUnowned(ctx, d)
	}
	if err != nil {
		return nil, failed("create", resource, key, err)
	}
	if theirs, _ := mark.Of(live); theirs.Workflow != m.Workflow {
		return nil, outcome.Terminalf("%s exists and is not this workflow's", key)
	}
	s.see(live)
	return live.Content(), nil
}

func (s *Session) createUnowned(ctx context.Context, d *desired) (*kube.Object, error) {
	if err := s.BeforeEffect(ctx); err != nil {
		return nil, err
	}
	created, refusal := s.config.Cache.Patch(ctx, d.patch(s.manager, "", kube.CreateOnly))
	if refusal == nil {
		s.note("created", d.key)
	}
	if !apierrors.IsConflict(refusal) {
		return created, refusal
	}
	live, err := s.config.Cache.Client().Get(ctx, d.resource, d.key)
	if err == nil && live == nil {
		err = refusal
	}
	return live, err
}

// Kept implements plugin.Cluster.
func (s *Session) isKept(content plugin.Object) bool { return mark.Kept(kube.NewObject(content)) }

// Made implements plugin.Cluster.
func (s *Session) Made(content plugin.Object) bool {
	m, ok := mark.Of(kube.NewObject(content))
	return ok && m.Released && m.Workflow == s.config.ID.String() && m.Scope == s.series() && (m.Scope == "" || m.Subject.Key() == s.run.Key)
}

// series is the scope of what Create makes. It is hashed because a timer's key holds its loop item, which may be secret.
func (s *Session) series() string {
	if s.run.Timer == "" {
		return ""
	}
	return "timer/" + stableHash(s.run.Timer)
}
