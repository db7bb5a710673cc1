package ownership

import (
	"context"
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"

	"flowd.dev/flowd/engine/internal/data/outcome"
	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
)

const kubeconfigMissing = "KubeconfigMissing"

// In implements plugin.Session. The Secret is a tracked read, so the run wakes when it comes or changes.
func (s *Session) In(ctx context.Context, remote plugin.Remote) (plugin.Session, error) {
	far, err := s.farSession(ctx, remote)
	if err != nil {
		return nil, err
	}
	far.firing, far.remote = s.firing, remote
	return remoteDoor{forSteps{s}, far, remote}, nil
}

func (s *Session) farSession(ctx context.Context, remote plugin.Remote) (*Session, error) {
	kubeconfig, err := s.kubeconfig(ctx, remote)
	if err != nil {
		return nil, err
	}
	sum := sha256.Sum256(kubeconfig)
	credentials := string(sum[:])
	if s.far[credentials] == nil {
		far, err := s.connect(remote, credentials, kubeconfig)
		if err != nil {
			return nil, outcome.Terminalf("%s: %w", remote, err)
		}
		put(&s.far, credentials, far)
	}
	return s.far[credentials], nil
}

func (s *Session) kubeconfig(ctx context.Context, remote plugin.Remote) ([]byte, error) {
	// New credentials are no reason for an object to go.
	defer s.At(s.read.reading)
	s.At(plugin.Reading{})
	found, err := s.Read(ctx, plugin.Query{APIVersion: "v1", Kind: "Secret", Namespace: remote.Namespace, Name: remote.Name})
	if err != nil {
		return nil, fmt.Errorf("%s: %w", remote, err)
	}
	if len(found) == 0 {
		return nil, outcome.Waitf(kubeconfigMissing, "Secret %s/%s, with a cluster's kubeconfig, does not exist", remote.Namespace, remote.Name)
	}
	data, _ := found[0]["data"].(map[string]any)
	key, keys := remote.Key, slices.Sorted(maps.Keys(data))
	switch {
	case key == "" && len(keys) == 1:
		key = keys[0]
	case key == "" && len(keys) > 1:
		return nil, outcome.Terminalf("%s: give cluster.secret.key, one of %q", remote, keys)
	case value.String(data[key]) == "":
		return nil, outcome.Waitf(kubeconfigMissing, "Secret %s/%s has nothing under the key %q", remote.Namespace, remote.Name, key)
	}
	return base64.StdEncoding.DecodeString(value.String(data[key]))
}

// connect makes the session in another cluster. It has no subject, but marks what it applies as this one's.
func (s *Session) connect(remote plugin.Remote, credentials string, kubeconfig []byte) (*Session, error) {
	config, err := kube.InlineConfig(kubeconfig)
	if err != nil {
		return nil, err
	}
	s.run.Secrets.Add([]any{config.BearerToken, config.Password, string(config.KeyData)})
	if s.config.WrapRemote != nil {
		s.config.WrapRemote(config)
	}
	name := remote.Namespace + "/" + remote.Name
	reader, err := s.run.Reader.Elsewhere(credentials, name, func() (*kube.Client, error) { return kube.NewRemoteClient(config, s.config.Dial) })
	if err != nil {
		return nil, err
	}
	far := Open(Config{ID: s.config.ID, Cache: reader.Cache(), Log: s.config.Log.With("cluster", name), Now: s.config.Now, Preview: s.config.Preview}).session(Run{
		Key: s.run.Key, Owner: s.run.Owner, Timer: s.run.Timer, Reader: reader, Memory: s.run.Memory, Secrets: s.run.Secrets, Guard: s.run.Guard,
	})
	far.home, far.farName = s, name
	return far, nil
}

// A remoteDoor sends to another cluster all that is not about the subject.
type remoteDoor struct {
	forSteps
	there  *Session
	remote plugin.Remote
}

// about sends a request about an object to the cluster that holds it.
func (d remoteDoor) about(target plugin.Object, request func(*Session) error) error {
	if uid := value.String(target, "metadata", "uid"); uid != "" && uid == value.String(d.self, "metadata", "uid") {
		return request(d.Session)
	}
	if d.config.Blocking != nil {
		defer d.config.Blocking()()
	}
	return d.named(request(d.there))
}

func (d remoteDoor) named(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%s: %w", d.remote, err)
}

func (d remoteDoor) Read(ctx context.Context, q plugin.Query) ([]plugin.Object, error) {
	found, err := d.there.Read(ctx, q)
	return found, d.named(err)
}

func (d remoteDoor) Apply(ctx context.Context, objects []plugin.Object, options plugin.ApplyOptions) ([]plugin.Object, error) {
	var live []plugin.Object
	err := d.about(nil, func(s *Session) (err error) {
		live, err = s.Apply(ctx, objects, options)
		return err
	})
	return live, err
}

func (d remoteDoor) Create(ctx context.Context, content plugin.Object) (live plugin.Object, err error) {
	err = d.about(nil, func(s *Session) error {
		live, err = s.Create(ctx, content)
		return err
	})
	return live, err
}

func (d remoteDoor) Patch(ctx context.Context, target plugin.Object, mergePatch map[string]any) (live plugin.Object, err error) {
	err = d.about(target, func(s *Session) error {
		live, err = s.Patch(ctx, target, mergePatch)
		return err
	})
	return live, err
}

func (d remoteDoor) Delete(ctx context.Context, target plugin.Object) (deleted bool, err error) {
	err = d.about(target, func(s *Session) error {
		deleted, err = s.Delete(ctx, target)
		return err
	})
	return deleted, err
}

func (d remoteDoor) SetStatus(ctx context.Context, target plugin.Object, change plugin.StatusChange) error {
	return d.about(target, func(s *Session) error { return s.SetStatus(ctx, target, change) })
}

func (d remoteDoor) Replicas(ctx context.Context, target plugin.Object) (replicas int64, err error) {
	err = d.about(target, func(s *Session) error {
		replicas, err = s.Replicas(ctx, target)
		return err
	})
	return replicas, err
}

func (d remoteDoor) SetReplicas(ctx context.Context, target plugin.Object, replicas int64) error {
	return d.about(target, func(s *Session) error { return s.SetReplicas(ctx, target, replicas) })
}
