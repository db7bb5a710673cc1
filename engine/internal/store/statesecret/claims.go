package statesecret

import (
	"context"
	"fmt"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// claimPrefix begins a label that a progress Secret has for each thing that it claims. So a claim is stored, backed up
// and deleted along with the record of the thing, and can never be left behind.
const claimPrefix = "owns.flowd.dev/"

func (j *Journal) labels() map[string]any {
	labels := map[string]any{progressLabel: j.store.state.workflow.LabelValue()}
	for name := range j.progress.Things {
		if j.progress.Claims(name) {
			labels[claimPrefix+name] = ""
		}
	}
	return labels
}

// Rival asks the server whether another subject, of any workflow or shard, claims a thing. It names one, or returns "".
// Of two that each store their claim and then ask, at least one finds the other.
func (j *Journal) Rival(ctx context.Context, thing string) (rival string, err error) {
	err = j.store.state.client.Each(ctx, kube.Secrets, j.key.Namespace, claimPrefix+thing, func(secret *kube.Object) {
		var theirs progress.Progress
		content, damage := contentOf(secret)
		if damage == nil {
			_, damage = content.decode(secret.Key, &theirs)
		}
		// A label that came from a backup outlasts its claim, as it belongs to the backup tool.
		if secret.Key == j.key || damage == nil && !theirs.Claims(thing) {
			return
		}
		if rival = "workflow " + secret.Annotation(workflowAnnotation); theirs.Subject.Name != "" {
			rival = theirs.Subject.Key().String() + " of " + rival
		}
	})
	if err != nil {
		return "", fmt.Errorf("look for another owner: %w", err)
	}
	return rival, nil
}

// ReleaseThings loads the store, and gives up all things outside the cluster. It tells done of each.
func (s *ProgressStore) ReleaseThings(ctx context.Context, done func(subject kube.Key, label string)) error {
	subjects, err := s.Load(ctx)
	if err != nil {
		return err
	}
	for _, subject := range subjects {
		journal, err := s.Open(ctx, subject.Key())
		if s.Damaged(subject.Key()) {
			continue
		} else if err != nil {
			return err
		}
		var labels []string
		for _, t := range journal.progress.Things {
			if !t.Released {
				labels = append(labels, t.Label)
			}
		}
		if journal.progress.ReleaseThings(); labels != nil {
			err = journal.Save(ctx)
		}
		if s.Rest(journal); err != nil {
			return err
		}
		for _, label := range labels {
			done(subject.Key(), label)
		}
	}
	return nil
}
