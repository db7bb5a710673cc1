// Package statesecret stores what must outlast a restart, in Secrets in flowd's own namespace: a State for each
// workflow, and in the ProgressStore one Secret for each subject that has progress. Every write is a compare-and-swap.
// Later releases must go on reading all that it writes.
package statesecret

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strconv"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
)

const (
	// SecretType marks flowd's Secrets.
	SecretType = "flowd.dev/state"
	// Format is the version that this release writes, and the latest that it reads.
	Format = 1

	formatKey     = "format"
	stateKey      = "state"
	compressedKey = "state.gz"
	// compressAbove keeps small state readable with kubectl.
	compressAbove = 8 << 10
	// expandedLimit stops a damaged archive from taking all memory.
	expandedLimit = 256 << 20

	workflowAnnotation = "flowd.dev/state-of"
	manager            = kube.ManagerPrefix + "state"
)

// A version is what a compare-and-swap compares. It is zero where there is no Secret.
type version struct{ uid, resourceVersion string }

func versionOf(secret *kube.Object) version {
	if secret == nil {
		return version{}
	}
	return version{secret.UID, secret.Version}
}

// content is JSON as it is stored.
type content struct {
	data       []byte
	compressed bool
}

func pack(text []byte) content {
	if len(text) <= compressAbove {
		return content{data: text}
	}
	return content{compress(text), true}
}

func compress(text []byte) []byte {
	var packed bytes.Buffer
	// A buffer takes every write, and the level is valid.
	writer, _ := gzip.NewWriterLevel(&packed, gzip.BestSpeed)
	_, _ = writer.Write(text)
	_ = writer.Close()
	return packed.Bytes()
}

func damaged(key kube.Key, cause error) error {
	return fmt.Errorf("state %s is damaged, and is left as it is: %w", key, cause)
}

// contentOf returns an error for a Secret that is damaged or from a later release, so that nobody writes over it.
func contentOf(secret *kube.Object) (content, error) {
	field := func(key string) []byte {
		decoded, _ := base64.StdEncoding.DecodeString(value.String(secret.Content(), "data", key)) // The server checked it.
		return decoded
	}
	format, err := strconv.Atoi(string(field(formatKey)))
	switch {
	case value.String(secret.Content(), "type") != SecretType:
		return content{}, fmt.Errorf("%s is in the way of flowd's state: its type is not %s", secret.Key, SecretType)
	case err != nil || format < 1:
		return content{}, damaged(secret.Key, errors.New("it has no format version"))
	case format > Format:
		return content{}, fmt.Errorf("state %s has format %d from a later release, and is left as it is: this flowd reads up to %d", secret.Key, format, Format)
	}
	if plain := field(stateKey); len(plain) > 0 {
		return content{data: plain}, nil
	}
	if packed := field(compressedKey); len(packed) > 0 {
		return content{packed, true}, nil
	}
	return content{}, damaged(secret.Key, errors.New("it holds no state"))
}

// decode fills into, and also returns the JSON that it read.
func (c content) decode(key kube.Key, into any) (text []byte, err error) {
	if text = c.data; c.compressed {
		var reader io.Reader
		if reader, err = gzip.NewReader(bytes.NewReader(c.data)); err == nil {
			text, err = io.ReadAll(io.LimitReader(reader, expandedLimit))
		}
	}
	if err == nil {
		err = json.Unmarshal(text, into)
	}
	if err != nil {
		return nil, damaged(key, err)
	}
	return text, nil
}

// store writes by compare-and-swap.
func store(ctx context.Context, client *kube.Client, key kube.Key, over version, metadata map[string]any, c content) (version, error) {
	metadata["name"], metadata["namespace"], metadata["resourceVersion"] = key.Name, key.Namespace, kube.CreateOnly
	if over.uid != "" {
		metadata["uid"], metadata["resourceVersion"] = over.uid, over.resourceVersion
	}
	contentKey := stateKey
	if c.compressed {
		contentKey = compressedKey
	}
	reply, err := client.Patch(ctx, kube.Patch{Resource: kube.Secrets, Key: key, Manager: manager, Apply: true, Body: map[string]any{
		"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": SecretType,
		"data": map[string]any{formatKey: []byte(strconv.Itoa(Format)), contentKey: c.data},
	}})
	if err != nil {
		return version{}, fmt.Errorf("write state %s: %w", key, err)
	}
	return versionOf(reply), nil
}

// remove deletes a Secret if it still has this version.
func remove(ctx context.Context, client *kube.Client, key kube.Key, v version) error {
	_, err := client.Delete(ctx, kube.Secrets, &kube.Object{Key: key, UID: v.uid, Version: v.resourceVersion})
	return err
}
