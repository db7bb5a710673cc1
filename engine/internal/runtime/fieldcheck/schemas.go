package fieldcheck

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/kube"
)

// keepFor is how long schemas are kept after their last use, so that workflows which load together share one download.
const keepFor = 30 * time.Second

// A schemaCache holds the schemas that were read lately. Each use asks the server whether they still stand.
type schemaCache struct {
	server Server
	latest latestTags

	mu     sync.Mutex
	groups map[string]*group
}

type group struct {
	expiry *time.Timer
	// lock guards the other fields. It is a channel so that a context can end the wait.
	lock    chan struct{}
	kinds   []string
	schemas kube.Schemas
}

func (s *schemaCache) group(apiVersion string) *group {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.groups[apiVersion] == nil {
		s.groups[apiVersion] = &group{lock: make(chan struct{}, 1), expiry: time.AfterFunc(keepFor, func() {
			s.mu.Lock()
			defer s.mu.Unlock()
			delete(s.groups, apiVersion)
		})}
	}
	s.groups[apiVersion].expiry.Reset(keepFor)
	return s.groups[apiVersion]
}

func (s *schemaCache) read(ctx context.Context, apiVersion string, wanted []string) (kube.Schemas, error) {
	g := s.group(apiVersion)
	select {
	case g.lock <- struct{}{}:
		defer func() { <-g.lock }()
	case <-ctx.Done():
		return kube.Schemas{}, ctx.Err()
	}
	all := slices.Compact(slices.Sorted(slices.Values(slices.Concat(g.kinds, wanted))))
	tag := g.schemas.Tag
	if len(all) > len(g.kinds) {
		tag = ""
	}
	schemas, err := s.server.Schemas(ctx, groupVersion(apiVersion), all, tag)
	if err != nil {
		return kube.Schemas{}, err
	}
	if s.latest.set(apiVersion, schemas.Tag); !schemas.Unchanged {
		g.kinds, g.schemas = all, schemas
	}
	return g.schemas, nil
}

// answers holds what the cluster has told one check.
type answers struct {
	published kinds.Published
	// tags are by apiVersion.
	tags   map[string]string
	outage error
}

func (s *answers) add(ctx context.Context, from *schemaCache, ids []kinds.ID) {
	wanted := lo.GroupByMap(ids, func(id kinds.ID) (string, string) { return id.APIVersion, id.Kind })
	for _, apiVersion := range slices.Sorted(maps.Keys(wanted)) {
		schemas, err := from.read(ctx, apiVersion, wanted[apiVersion])
		if err != nil {
			s.outage = err
		}
		s.tags[apiVersion] = schemas.Tag
		for _, kind := range wanted[apiVersion] {
			s.published[kinds.ID{APIVersion: apiVersion, Kind: kind}] = schemas.ByKind[kind]
		}
	}
}

func groupVersion(apiVersion string) schema.GroupVersion {
	return schema.FromAPIVersionAndKind(apiVersion, "").GroupVersion()
}
