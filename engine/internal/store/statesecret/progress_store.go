package statesecret

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"sync"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/mark"
)

const (
	// progressLabel holds the workflow, and subjectAnnotation the subject, so that even damaged progress has an owner.
	progressLabel     = "flowd.dev/progress-of"
	subjectAnnotation = "flowd.dev/subject"
)

// A ProgressStore holds the progress of a workflow's subjects, a Secret each. It reads them once and is then their only
// writer, so an idle subject costs no request. It is safe for concurrent use, one goroutine to a subject.
type ProgressStore struct {
	state   *State
	mine    func(kube.Key) bool
	mu      sync.Mutex
	held    map[string]storedProgress // by the Secret's name
	found   bool
	resting resting
}

// storedProgress is a progress Secret as last seen. It stays encoded, to save memory.
type storedProgress struct {
	version
	content content
	// err says why it cannot be used.
	err error
	// unsure means that it must be read again: a write since then had no clear answer, or there was no room for it.
	unsure bool
	// restored means that it came from a backup, and no subject has taken it up.
	restored bool
}

func (s storedProgress) exists() bool { return s.uid != "" || s.content.data != nil || s.unsure }

// NewProgressStore sends no request. The store holds the subjects that mine picks, or all if mine is nil.
func NewProgressStore(state *State, mine func(kube.Key) bool) *ProgressStore {
	return &ProgressStore{state: state, mine: mine, held: map[string]storedProgress{}}
}

// Load reads all progress, and returns the subjects that have some.
func (s *ProgressStore) Load(ctx context.Context) ([]mark.Subject, error) {
	s.Close()
	s.mu.Lock()
	clear(s.held)
	s.found = false
	s.mu.Unlock()
	var subjects []mark.Subject
	err := s.state.client.Each(ctx, kube.Secrets, s.state.key.Namespace, s.selector(), func(secret *kube.Object) {
		s.found = true
		var subject mark.Subject
		if json.Unmarshal([]byte(secret.Annotation(subjectAnnotation)), &subject) == nil && s.Key(subject.Key()) == secret.Key {
			if s.mine != nil && !s.mine(subject.Key()) {
				return
			}
			subjects = append(subjects, subject)
		}
		s.put(secret.Key.Name, storedProgressOf(secret))
		s.rest(secret.Key)
	})
	if err != nil {
		return nil, fmt.Errorf("read the progress of ticks: %w", err)
	}
	return subjects, nil
}

// Empty reports whether Load found no progress, of any shard.
func (s *ProgressStore) Empty() bool { return !s.found }

// Unfinished loads the store, and returns a warning for each tick or once that is under way.
func (s *ProgressStore) Unfinished(ctx context.Context) (warnings []string, err error) {
	subjects, err := s.Load(ctx)
	for _, subject := range subjects {
		name := "the workflow"
		if subject.Key() != (kube.Key{}) {
			name = subject.Key().String()
		}
		if journal, err := s.Open(ctx, subject.Key()); err == nil {
			for _, owed := range journal.Progress().Describe() {
				warnings = append(warnings, name+" has a tick or once in progress: "+owed+"; it goes on if the workflow runs again")
			}
			if overdue := journal.Progress().Overdue; overdue != nil && !overdue.Ended {
				warnings = append(warnings, name+" is gone, and its teardown has not ended; it goes on if the workflow runs again")
			}
			s.Rest(journal)
		}
	}
	return warnings, err
}

// OwesFinally loads the store, and reports whether any progress that is not damaged has a finally to run.
func (s *ProgressStore) OwesFinally(ctx context.Context) (bool, error) {
	subjects, err := s.Load(ctx)
	if err != nil {
		return false, err
	}
	for _, subject := range subjects {
		journal, err := s.Open(ctx, subject.Key())
		if s.Rest(journal); err != nil && !s.Damaged(subject.Key()) {
			return false, err
		}
		if err == nil && journal.Progress().OwesFinally() {
			return true, nil
		}
	}
	return false, nil
}

// RemoveAll deletes the progress that Load found, and then the state. Nothing else may be using either.
func (s *ProgressStore) RemoveAll(ctx context.Context) error {
	client, key := s.state.client, s.state.key
	for name, held := range s.held {
		if err := remove(ctx, client, kube.Secrets.Key(key.Namespace, name), held.version); err != nil {
			return err
		}
	}
	if err := s.state.dropSpec(ctx); err != nil {
		return err
	}
	return remove(ctx, client, key, s.state.version)
}

// Selection returns the kubectl arguments that select the Secrets.
func (s *ProgressStore) Selection() string {
	return "-n " + s.state.key.Namespace + " -l " + s.selector()
}

func (s *ProgressStore) selector() string { return progressLabel + "=" + s.state.workflow.LabelValue() }

func storedProgressOf(secret *kube.Object) storedProgress {
	content, err := contentOf(secret)
	return storedProgress{version: versionOf(secret), content: content, err: err, restored: !secret.Firsthand()}
}

// Key names the Secret of a subject's progress.
func (s *ProgressStore) Key(subject kube.Key) kube.Key {
	name, _ := json.Marshal(subject) // Plain fields always marshal.
	sum := sha256.Sum256(name)
	key := s.state.key
	key.Name += fmt.Sprintf(".%x", sum[:10])
	return key
}

func (s *ProgressStore) get(name string) storedProgress {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.held[name]
}

func (s *ProgressStore) put(name string, held storedProgress) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if held.exists() {
		s.held[name] = held
	} else {
		delete(s.held, name)
	}
}

// Look reads a subject's progress from the server, where a restore may have put it since Load.
func (s *ProgressStore) Look(ctx context.Context, subject kube.Key) error {
	return s.refresh(ctx, s.Key(subject))
}

// Has reports whether a subject may have stored progress, even if that is damaged.
func (s *ProgressStore) Has(subject kube.Key) bool {
	s.mu.Lock()
	empty := len(s.held) == 0
	s.mu.Unlock()
	return !empty && s.get(s.Key(subject).Name).exists()
}

// Damaged tells progress that cannot be used from progress that could not be fetched.
func (s *ProgressStore) Damaged(subject kube.Key) bool { return s.get(s.Key(subject).Name).err != nil }

// refresh reads a Secret again. If an undamaged one has been deleted, what it held is kept, so that nothing runs twice.
func (s *ProgressStore) refresh(ctx context.Context, key kube.Key) error {
	secret, err := s.state.client.Get(ctx, kube.Secrets, key)
	switch held := s.get(key.Name); {
	case err != nil:
		return fmt.Errorf("read state %s: %w", key, err)
	case secret != nil:
		s.put(key.Name, storedProgressOf(secret))
	case held.err == nil:
		s.put(key.Name, storedProgress{content: held.content})
	default:
		s.put(key.Name, storedProgress{})
	}
	return nil
}
