package cli

import (
	"context"
	"fmt"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

// A stateSearch refuses to begin afresh what has its state in another namespace, unless the user has named this one
// for the state. A context's namespace is changed for many reasons, and each once would fire again.
type stateSearch struct {
	conn connection
	// first are the files that flowd was started with, and refuse ends flowd. A file that is added later only fails.
	first  []*program.Program
	refuse func(error)

	mu       sync.Mutex
	surveyed bool
	found    []statesecret.Found
}

// survey returns the state in all namespaces or, for a user who may not list that, in the likely ones.
func (s *stateSearch) survey(ctx context.Context) (found []statesecret.Found, _ error) {
	if len(s.conn.likelyNamespaces) == 0 {
		return nil, nil
	}
	for _, namespace := range append([]string{""}, s.conn.likelyNamespaces...) {
		// What this user may not read, it has not written.
		if allowed, err := s.conn.client.May(ctx, "list", kube.Secrets, namespace); !allowed && err == nil {
			continue
		}
		its, err := statesecret.Survey(ctx, s.conn.client, namespace)
		if err != nil && !apierrors.IsForbidden(err) {
			return nil, fmt.Errorf("look for the workflow's state in other namespaces: %w", err)
		}
		if found = append(found, its...); namespace == "" && err == nil {
			break
		}
	}
	return found, nil
}

// mayBeginAfresh is asked about a workflow that has no state here.
func (s *stateSearch) mayBeginAfresh(ctx context.Context, p *program.Program) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.surveyed {
		found, err := s.survey(ctx)
		if err != nil {
			return err
		}
		s.found, s.surveyed = found, true
	}
	id, here, runsFiles := mark.WorkflowOf(p), s.conn.stateNamespace, len(s.first) > 0
	for _, f := range s.found {
		// A file that names no namespace takes that of its state.
		renamed := runsFiles && !f.IsResource && id.Namespace == here && f.Workflow == mark.Workflow{Namespace: f.Key.Namespace, Name: id.Name}
		if f.Key.Namespace == here || !renamed && (f.Workflow != id || !runsFiles && !f.IsResource) {
			continue
		}
		err := fmt.Errorf("flowd has run workflow %s with its state in namespace %s (%s), and would now begin afresh in %s; "+
			"to go on as before give --state-namespace %[2]s, or to run it separately --state-namespace %[4]s", id.Name, f.Key.Namespace, f.Key, here)
		if !runsFiles || slices.ContainsFunc(s.first, func(first *program.Program) bool { return mark.WorkflowOf(first) == id }) {
			s.refuse(err)
		}
		return &outcome.Error{Kind: outcome.Terminal, Reason: "StateElsewhere", Err: err}
	}
	return nil
}
