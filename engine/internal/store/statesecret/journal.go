package statesecret

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/progress"
)

// A Journal is one subject's progress while a worker has the subject. What it does not save is lost, as in a crash.
type Journal struct {
	store    *ProgressStore
	key      kube.Key
	progress progress.Progress
	// saved is the JSON that the Secret holds.
	saved []byte
	dirty bool
	// lost is set once someone else has written the Secret, after which this copy must not be saved.
	lost error
}

// Open decodes a subject's progress. Progress that is damaged, or from a later release, is an error.
func (s *ProgressStore) Open(ctx context.Context, subject kube.Key) (*Journal, error) {
	j := &Journal{store: s, key: s.Key(subject)}
	s.wake(j.key)
	if held := s.get(j.key.Name); held.err != nil || held.unsure {
		if err := s.refresh(ctx, j.key); err != nil {
			return nil, err
		}
	}
	held := s.get(j.key.Name)
	if held.err == nil && held.content.data != nil {
		j.saved, held.err = held.content.decode(j.key, &j.progress)
		if held.err == nil && (j.progress.Subject.Key() != subject || !j.progress.Sound()) {
			held.err = damaged(j.key, errors.New("it is not this subject's progress"))
		}
		s.put(j.key.Name, held)
	}
	if held.err != nil {
		return nil, held.err
	}
	return j, nil
}

// Progress returns the copy that the caller may change, and that Save stores.
func (j *Journal) Progress() *progress.Progress { return &j.progress }

// UnwrittenStatus returns the changes to the subject's status that the progress holds.
func (j *Journal) UnwrittenStatus() (changes []plugin.StatusChange) {
	for _, stored := range j.progress.Status {
		changes = append(changes, progress.DecodeStatus(stored))
	}
	return changes
}

// SetUnwrittenStatus replaces those changes. The next Save or Checkpoint stores them.
func (j *Journal) SetUnwrittenStatus(changes []plugin.StatusChange) {
	j.progress.Status = nil
	for _, change := range changes {
		j.progress.Status = append(j.progress.Status, progress.EncodeStatus(change))
	}
}

// Restored returns the UID of the Secret if that came from a backup, and no subject has claimed it.
func (j *Journal) Restored() (uid string, restored bool) {
	held := j.store.get(j.key.Name)
	return held.uid, held.restored
}

// Claim notes that restored progress has found its subject, so that it is no longer a stray.
func (j *Journal) Claim(ctx context.Context) error {
	held := j.store.get(j.key.Name)
	if !held.restored {
		return nil
	}
	held.restored = false
	j.store.put(j.key.Name, held)
	return j.store.state.Update(ctx, func(r *Record) { r.Progress = true })
}

// Touch says that a change must be stored before the next effect.
func (j *Journal) Touch() { j.dirty = true }

// Checkpoint saves if Touch has been called since the last save.
func (j *Journal) Checkpoint(ctx context.Context) error {
	if !j.dirty {
		return j.lost
	}
	return j.Save(ctx)
}

// Size is how many bytes saving would store, and how many those expand to.
func (j *Journal) Size() (stored, expanded int) {
	text := j.encode()
	return len(pack(text).data), len(text)
}

// StoredSize is how many bytes the last save stored.
func (j *Journal) StoredSize() int { return len(j.store.get(j.key.Name).content.data) }

func (j *Journal) encode() []byte {
	if j.progress.Empty() {
		return nil
	}
	text, _ := json.Marshal(&j.progress) // It is made of plain fields and of JSON.
	return text
}

// Save stores the progress by compare-and-swap, if it has changed. Empty progress has no Secret.
func (j *Journal) Save(ctx context.Context) error {
	text := j.encode()
	if j.lost != nil || bytes.Equal(text, j.saved) {
		j.dirty = false
		return j.lost
	}
	// The origin is added only along with another change, so that older progress, which has none, costs no write.
	if p := &j.progress; p.Origin == "" && p.Subject.UID != "" && len(p.Onces) > 0 {
		p.Origin = p.Subject.UID
		text = j.encode()
	}
	j.dirty = true
	err := j.write(ctx, text)
	if kube.IsStale(err) {
		if j.lost = j.store.refresh(ctx, j.key); j.lost == nil {
			j.lost = outcome.Stale(err)
		}
		return j.lost
	}
	if err == nil {
		j.saved, j.dirty = text, false
	}
	return err
}

func (j *Journal) remove(ctx context.Context) (err error) {
	if j.store.get(j.key.Name).unsure {
		err = j.store.refresh(ctx, j.key)
	}
	if held := j.store.get(j.key.Name); err == nil && held.uid != "" {
		err = remove(ctx, j.store.state.client, j.key, held.version)
	}
	if err == nil {
		j.store.put(j.key.Name, storedProgress{})
	}
	return err
}

func (j *Journal) write(ctx context.Context, text []byte) error {
	if text == nil {
		return j.remove(ctx)
	}
	state, held := j.store.state, j.store.get(j.key.Name)
	if len(text) > expandedLimit {
		return fmt.Errorf("state %s would be over %d MiB before compression, and could not be read back", j.key, expandedLimit>>20)
	}
	if !state.Record().Progress {
		if err := state.Update(ctx, func(r *Record) { r.Progress = true }); err != nil {
			return err
		}
	}
	subject, _ := json.Marshal(j.progress.Subject) // Plain fields always marshal.
	metadata := map[string]any{
		"labels":      j.labels(),
		"annotations": map[string]any{workflowAnnotation: state.workflow.String(), subjectAnnotation: string(subject)},
	}
	content := pack(text)
	written, err := store(ctx, state.client, j.key, held.version, metadata, content)
	if err == nil {
		j.store.put(j.key.Name, storedProgress{version: written, content: content})
	} else if kube.MayHaveLanded(err) {
		held.unsure = true
		j.store.put(j.key.Name, held)
	}
	return err
}
