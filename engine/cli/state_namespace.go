package cli

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/lang/program"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/statesecret"
)

// checkStateNamespace refuses to begin afresh what has its state in another namespace, unless the user has named this
// one for the state. A context's namespace is changed for many reasons, and each once would fire again.
// With no programs it checks the Workflow resources.
func checkStateNamespace(ctx context.Context, conn connection, programs []*program.Program) error {
	if len(conn.likelyNamespaces) == 0 {
		return nil
	}
	here, err := statesecret.Survey(ctx, conn.client, conn.stateNamespace)
	if err != nil {
		return nil //nolint:nilerr // The engine reports it, and goes on trying.
	}
	sought := map[string]func(statesecret.Found) bool{}
	if len(programs) == 0 {
		sought["the Workflow resources"] = func(f statesecret.Found) bool { return f.IsResource }
	}
	for _, p := range programs {
		sought["workflow "+p.Name] = func(f statesecret.Found) bool {
			// One that names no namespace has taken that of its state.
			followsState := p.Namespace == conn.stateNamespace && f.Workflow == mark.Workflow{Namespace: f.Key.Namespace, Name: p.Name}
			return f.Workflow == mark.WorkflowOf(p) || followsState && !f.IsResource
		}
	}
	maps.DeleteFunc(sought, func(_ string, is func(statesecret.Found) bool) bool { return slices.ContainsFunc(here, is) })
	if len(sought) == 0 {
		return nil
	}
	elsewhere := surveyOthers(ctx, conn)
	var problems []string
	for _, what := range slices.Sorted(maps.Keys(sought)) {
		if at := slices.IndexFunc(elsewhere, sought[what]); at >= 0 {
			key := elsewhere[at].Key
			problems = append(problems, fmt.Sprintf("flowd has run %s with its state in namespace %s (%s), and would now begin afresh in %s; "+
				"to go on as before give --state-namespace %[2]s, or to run it separately --state-namespace %[4]s",
				what, key.Namespace, key, conn.stateNamespace))
		}
	}
	if len(problems) == 0 {
		return nil
	}
	return errors.New(strings.Join(problems, "\n"))
}

// surveyOthers returns the state in all namespaces or, for a user who may not list that, in the likely ones.
func surveyOthers(ctx context.Context, conn connection) []statesecret.Found {
	found, err := statesecret.Survey(ctx, conn.client, "")
	if err == nil {
		return found
	}
	for _, namespace := range conn.likelyNamespaces {
		its, _ := statesecret.Survey(ctx, conn.client, namespace) // What this user may not read, it has not written.
		found = append(found, its...)
	}
	return found
}
