package ownership

import (
	"context"
	"slices"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/runtime/warning"
	"flowd.dev/flowd/engine/internal/store/workflowstatus"
)

// A listener passes the warnings that one run gets to the workflow's ledger.
type listener struct {
	ledger *warning.Ledger
	task   warning.Task
}

// heeding makes a request, and passes on its warnings. The key has no name if the request is for a whole kind.
func (c *cluster) heeding(ctx context.Context, verb string, resource kube.Resource, key kube.Key, send func(context.Context) error) error {
	ctx, warnings := kube.CollectWarnings(ctx)
	err := send(ctx)
	if len(*warnings) > 0 && !c.isRemote() {
		// What a watch of the kind hears too is reported for as long as that goes on hearing it.
		ofKind := c.cache.Warnings(resource.GroupVersionKind)
		*warnings = slices.DeleteFunc(*warnings, func(text string) bool { return slices.Contains(ofKind, text) })
	}
	// A request that failed may not have got as far as being warned.
	if err == nil || len(*warnings) > 0 {
		c.hear(verb, key, *warnings)
	}
	return err
}

// noteUse has the warnings about a kind reported, as a step has read or applied it.
func (c *cluster) noteUse(step int, resource kube.Resource) {
	if c.isRemote() {
		c.hear("watch", resource.Key("", ""), c.cache.Warnings(resource.GroupVersionKind))
	} else {
		c.listener.ledger.Use(step, resource.GroupVersionKind)
	}
}

func (c *cluster) hear(verb string, key kube.Key, texts []string) {
	var warnings []workflowstatus.Warning
	for _, text := range texts {
		about := key.String()
		if key.Name == "" {
			about = key.Kind + " objects"
		}
		mask := c.secrets.Mask
		if kube.MayBeCut(text) {
			mask = c.secrets.MaskCut
		}
		warnings = append(warnings, workflowstatus.Warning{Message: mask(text), About: c.secrets.Mask(about + inCluster(c.name))})
	}
	c.listener.ledger.Hear(c.listener.task, warning.Request{Cluster: c.name, Object: key, Verb: verb}, warnings)
}

func verbOf(patch kube.Patch) string {
	switch {
	case patch.Status:
		return "status"
	case patch.Apply:
		return "apply by " + patch.Manager
	}
	return "patch"
}

// ReviewWarnings follows a reconcile or tick that has finished. It drops the warnings about objects that the run has
// not seen and the subject does not own.
func (s *Session) ReviewWarnings() {
	home := &s.home
	owned := s.workflow.objects
	home.listener.ledger.Finished(home.listener.task, func(r warning.Request) bool {
		if r.Cluster == "" {
			_, isOwned := owned(home.subject.key).index(r.Object)
			return isOwned || home.seen[r.Object] != nil
		}
		for _, c := range s.clusters.remote {
			if c.name == r.Cluster && c.seen[r.Object] != nil {
				return true
			}
		}
		return false
	})
}
