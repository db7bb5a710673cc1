package statesecret

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/mark"
)

const (
	// largestSpec leaves half of the state Secret for the rest. A larger spec is cut into parts, a Secret each.
	largestSpec, largestPart = 512 << 10, 768 << 10
	// specLabel holds the workflow on each part.
	specLabel = "flowd.dev/spec-of"
)

// A Spec is that of a Workflow resource, in the form in which it is stored. It is zero for a file.
type Spec struct {
	// inline is the compressed JSON, if the Record can hold it. Otherwise parts do, under these names.
	inline []byte
	parts  [][]byte
	names  []string
}

// packSpec names each part by its content, so that storing a new spec never damages the one that is recorded.
func packSpec(workflow mark.Workflow, text []byte) (spec Spec) {
	if len(text) == 0 {
		return Spec{}
	}
	packed := compress(text)
	if len(packed) <= largestSpec {
		return Spec{inline: packed}
	}
	for part := range slices.Chunk(packed, largestPart) {
		sum := sha256.Sum256(slices.Concat([]byte(workflow.String()+"\n"), part))
		spec.parts, spec.names = append(spec.parts, part), append(spec.names, fmt.Sprintf("flowd-spec.%x", sum[:16]))
	}
	return spec
}

// PrepareSpec stores whatever must exist before a Record can name the spec with this JSON, which may be empty.
func (s *State) PrepareSpec(ctx context.Context, text []byte) (Spec, error) {
	spec := packSpec(s.workflow, text)
	if spec.parts == nil {
		return spec, nil
	}
	if err := s.Update(kube.Bookkeeping(ctx), func(record *Record) { record.SpecApart = true }); err != nil {
		return Spec{}, err
	}
	stored, err := s.storedParts(ctx)
	if err != nil {
		return Spec{}, err
	}
	return spec, s.storeParts(ctx, spec, stored)
}

// SetLastSpec takes what PrepareSpec gave. TidySpec must follow once the Record is stored.
func (r *Record) SetLastSpec(spec Spec) {
	r.Spec, r.SpecParts, r.SpecApart = spec.inline, spec.names, r.SpecApart || spec.parts != nil
}

// TidySpec deletes the parts of earlier specs. It also brings back any of this one that a shard which was still
// starting an earlier version has taken for such.
func (s *State) TidySpec(ctx context.Context, spec Spec) error {
	if !s.Record().SpecApart {
		return nil
	}
	stored, err := s.storedParts(ctx)
	if err == nil {
		// Another shard may have recorded a later spec, whose parts must stay.
		err = s.Load(ctx)
	}
	if err != nil {
		return err
	}
	recorded := s.Record().SpecParts
	if err := s.removeParts(ctx, stored, recorded); err != nil || !slices.Equal(recorded, spec.names) {
		return err
	}
	return s.storeParts(ctx, spec, stored)
}

// dropSpec deletes all parts. It comes before the Record forgets that there may be any.
func (s *State) dropSpec(ctx context.Context) error {
	if !s.Record().SpecApart {
		return nil
	}
	stored, err := s.storedParts(ctx)
	if err != nil {
		return err
	}
	return s.removeParts(ctx, stored, nil)
}

// LastSpec returns the JSON of the recorded spec, or nil if there is none or it is damaged.
func (s *State) LastSpec(ctx context.Context) (json.RawMessage, error) {
	record := s.Record()
	packed := slices.Clone(record.Spec)
	for _, name := range record.SpecParts {
		secret, err := s.client.Get(ctx, kube.Secrets, s.partKey(name))
		if secret == nil {
			return nil, err
		}
		part, _ := contentOf(secret) // Without it the whole does not decode.
		packed = append(packed, part.data...)
	}
	text, _ := content{packed, true}.decode(kube.Key{}, new(json.RawMessage))
	return text, nil
}

func (s *State) partKey(name string) kube.Key { return kube.Secrets.Key(s.key.Namespace, name) }

// storedParts are by name.
func (s *State) storedParts(ctx context.Context) (map[string]version, error) {
	stored := map[string]version{}
	err := s.client.Each(ctx, kube.Secrets, s.key.Namespace, specLabel+"="+s.workflow.LabelValue(), func(secret *kube.Object) {
		stored[secret.Key.Name] = versionOf(secret)
	})
	if err != nil {
		return nil, fmt.Errorf("look for the stored spec: %w", err)
	}
	return stored, nil
}

func (s *State) storeParts(ctx context.Context, spec Spec, stored map[string]version) error {
	for i, name := range spec.names {
		if _, exists := stored[name]; exists {
			continue
		}
		metadata := map[string]any{"labels": map[string]any{specLabel: s.workflow.LabelValue()}}
		// A conflict means that another shard has just stored the same.
		_, err := store(kube.Bookkeeping(ctx), s.client, s.partKey(name), version{}, metadata, content{spec.parts[i], true})
		if err != nil && !kube.IsStale(err) {
			return err
		}
	}
	return nil
}

func (s *State) removeParts(ctx context.Context, stored map[string]version, except []string) error {
	for name, v := range stored {
		if slices.Contains(except, name) {
			continue
		}
		if err := remove(kube.Bookkeeping(ctx), s.client, s.partKey(name), v); err != nil {
			return fmt.Errorf("delete a part of an earlier spec: %w", err)
		}
	}
	return nil
}
