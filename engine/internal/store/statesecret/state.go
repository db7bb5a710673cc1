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
	l := &State{client: client, workflow: workflow, key: StatusObjectKey(namespace, workflow, false)}
	l.record.Store(&Record{})
	return l
}

// Load reads the Record from the state namespace. One that was never stored is empty.
func (l *State) Load(ctx context.Context) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	return l.load(ctx)
}

// Key names the Secret.
func (l *State) Key() kube.Key { return l.key }

// Record returns the last stored record. It is shared, so change it only through Update.
func (l *State) Record() *Record { return l.record.Load() }

// Sure is false after a write that had no clear answer. The next Update reads the Secret again.
func (l *State) Sure() bool { return !l.unsure.Load() }

// load reads the Secret. If that has been deleted the Record in memory is kept, so that the next write restores all of
// it.
func (l *State) load(ctx context.Context) error {
	secret, err := l.client.Get(ctx, kube.Secrets, l.key)
	if err != nil {
		return fmt.Errorf("read state %s: %w", l.key, err)
	}
	if secret != nil {
		// A workflow can be named so that its Secret has the name of another workflow's progress.
		if owner := secret.Annotation(workflowAnnotation); owner != "" && owner != l.workflow.String() {
			return fmt.Errorf("state %s is that of workflow %s; take another name", l.key, owner)
		}
		stored, err := RecordOn(secret)
		if err != nil {
			return err
		}
		l.record.Store(stored)
	}
	l.version = versionOf(secret)
	l.unsure.Store(false)
	return nil
}

// Follow reads the Record again if a watch shows that another shard has written it.
func (l *State) Follow(ctx context.Context, watched *kube.Object) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	if !kube.Newer(watched.Version, l.version.resourceVersion) {
		return nil
	}
	stored, err := RecordOn(watched)
	if err != nil || !l.Sure() || watched.UID != l.version.uid {
		return l.load(ctx)
	}
	l.record.Store(stored)
	l.version = versionOf(watched)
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
func (l *State) Update(ctx context.Context, change func(*Record)) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	if !l.Sure() {
		if err := l.load(ctx); err != nil {
			return err
		}
	}
	for attempt := 1; ; attempt++ {
		next := l.Record().clone()
		change(&next)
		before, _ := json.Marshal(l.Record()) // Plain fields always marshal.
		after, _ := json.Marshal(next)
		if bytes.Equal(before, after) {
			return nil
		}
		err := l.write(ctx, after)
		if err == nil {
			l.record.Store(&next)
			return nil
		}
		if !kube.IsStale(err) || attempt == swapAttempts {
			return err
		}
		if err := l.load(ctx); err != nil {
			return err
		}
	}
}

// Restore stores the Record again if its Secret has been deleted.
func (l *State) Restore(ctx context.Context) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	if err := l.load(ctx); err != nil || l.version.uid != "" {
		return err
	}
	content, _ := json.Marshal(l.Record()) // Plain fields always marshal.
	return l.write(ctx, content)
}

func (l *State) write(ctx context.Context, content []byte) error {
	metadata := map[string]any{"annotations": map[string]any{workflowAnnotation: l.workflow.String()}}
	written, err := store(ctx, l.client, l.key, l.version, metadata, pack(content))
	if err == nil {
		l.version = written
	}
	l.unsure.Store(kube.MayHaveLanded(err))
	return err
}

// Stored reports whether the Secret exists.
func (l *State) Stored() bool {
	l.writing.Lock()
	defer l.writing.Unlock()
	return l.version.uid != ""
}
