package statesecret

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"sync/atomic"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/mark"
)

// swapAttempts bounds a race with other shards, and other writers of the same Secret.
const swapAttempts = 8

// A State reads and writes one workflow's Record. It is safe for concurrent use.
type State struct {
	client   *kube.Client
	key      kube.Key
	workflow mark.Workflow
	record   atomic.Pointer[Record]
	// unsure means that the last write had no clear answer, so the Secret may differ from record.
	unsure atomic.Bool

	writing sync.Mutex
	version version
}

// NewState sends no request. Its Record is empty until Load is called.
func NewState(client *kube.Client, namespace string, workflow mark.Workflow) *State {
	s := &State{client: client, workflow: workflow, key: StatusObjectKey(namespace, workflow, false)}
	s.record.Store(&Record{})
	return s
}

// Load reads the Record from the state namespace. One that was never stored is empty.
func (s *State) Load(ctx context.Context) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.load(ctx)
}

// Key names the Secret.
func (s *State) Key() kube.Key { return s.key }

// Record returns the last stored record. It is shared, so change it only through Update.
func (s *State) Record() *Record { return s.record.Load() }

// Sure is false after a write that had no clear answer. The next Update reads the Secret again.
func (s *State) Sure() bool { return !s.unsure.Load() }

// load reads the Secret. If that has been deleted the Record in memory is kept, so that the next write restores all of
// it.
func (s *State) load(ctx context.Context) error {
	secret, err := s.client.Get(ctx, kube.Secrets, s.key)
	if err != nil {
		return fmt.Errorf("read state %s: %w", s.key, err)
	}
	if secret != nil {
		// A workflow can be named so that its Secret has the name of another workflow's progress.
		if owner := secret.Annotation(workflowAnnotation); owner != "" && owner != s.workflow.String() {
			return fmt.Errorf("state %s is that of workflow %s; take another name", s.key, owner)
		}
		stored, err := RecordOn(secret)
		if err != nil {
			return err
		}
		s.record.Store(stored)
	}
	s.version = versionOf(secret)
	s.unsure.Store(false)
	return nil
}

// Follow reads the Record again if a watch shows that another shard has written it.
func (s *State) Follow(ctx context.Context, watched *kube.Object) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if !kube.Newer(watched.Version, s.version.resourceVersion) {
		return nil
	}
	stored, err := RecordOn(watched)
	if err != nil || !s.Sure() || watched.UID != s.version.uid {
		return s.load(ctx)
	}
	s.record.Store(stored)
	s.version = versionOf(watched)
	return nil
}

// RecordOn decodes a workflow's state Secret.
func RecordOn(secret *kube.Object) (*Record, error) {
	var stored Record
	content, err := contentOf(secret)
	if err == nil {
		_, err = content.decode(secret.Key, &stored)
	}
	return &stored, err
}

// Update stores a change before anyone sees it, and writes nothing if it changes nothing.
// It may call change more than once.
func (s *State) Update(ctx context.Context, change func(*Record)) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if !s.Sure() {
		if err := s.load(ctx); err != nil {
			return err
		}
	}
	for attempt := 1; ; attempt++ {
		next := s.Record().clone()
		change(&next)
		before, _ := json.Marshal(s.Record()) // Plain fields always marshal.
		after, _ := json.Marshal(next)
		if bytes.Equal(before, after) {
			return nil
		}
		err := s.write(ctx, after)
		if err == nil {
			s.record.Store(&next)
			return nil
		}
		if !kube.IsStale(err) || attempt == swapAttempts {
			return err
		}
		if err := s.load(ctx); err != nil {
			return err
		}
	}
}

// Retire drops everything except what is needed to read the stored progress.
func (s *State) Retire(ctx context.Context) error {
	if err := s.dropSpec(ctx); err != nil {
		return err
	}
	return s.Update(ctx, func(r *Record) { *r = Record{Progress: r.Progress, Resource: r.Resource, Account: r.Account} })
}

// Restore stores the Record again if its Secret has been deleted.
func (s *State) Restore(ctx context.Context) error {
	s.writing.Lock()
	defer s.writing.Unlock()
	if err := s.load(ctx); err != nil || s.version.uid != "" {
		return err
	}
	content, _ := json.Marshal(s.Record()) // Plain fields always marshal.
	return s.write(ctx, content)
}

func (s *State) write(ctx context.Context, content []byte) error {
	metadata := map[string]any{"annotations": map[string]any{workflowAnnotation: s.workflow.String()}}
	written, err := store(ctx, s.client, s.key, s.version, metadata, pack(content))
	if err == nil {
		s.version = written
	}
	s.unsure.Store(kube.MayHaveLanded(err))
	return err
}

// Stored reports whether the Secret exists.
func (s *State) Stored() bool {
	s.writing.Lock()
	defer s.writing.Unlock()
	return s.version.uid != ""
}
