// Package state keeps what must outlast a restart, in Secrets in flowd's own namespace.
// Later releases must go on reading all that it writes.
package state

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"strconv"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/value"
)

const (
	// SecretType marks flowd's Secrets.
	SecretType = "flowd.dev/state"
	// Format is the version that this release writes, and the latest that it reads.
	Format = 1

	formatKey = "format"
	stateKey  = "state"
	manager   = kube.ManagerPrefix + "state"
)

// decode refuses what it does not understand, so that nobody writes over it.
func decode(secret *kube.Object, into any) error {
	field := func(key string) []byte {
		decoded, _ := base64.StdEncoding.DecodeString(value.String(secret.Content, "data", key)) // The server checked it.
		return decoded
	}
	format, err := strconv.Atoi(string(field(formatKey)))
	switch {
	case value.String(secret.Content, "type") != SecretType:
		return fmt.Errorf("%s is in the way of flowd's state: its type is not %s", secret.Key, SecretType)
	case err != nil || format < 1:
		return fmt.Errorf("state %s is damaged, and is left as it is: it has no format version", secret.Key)
	case format > Format:
		return fmt.Errorf("state %s has format %d from a later release, and is left as it is: this flowd reads up to %d", secret.Key, format, Format)
	}
	if err := json.Unmarshal(field(stateKey), into); err != nil {
		return fmt.Errorf("state %s is damaged, and is left as it is: %w", secret.Key, err)
	}
	return nil
}

// store writes by compare-and-swap: over the version given, or, if that is nil, only where there is no Secret.
func store(ctx context.Context, client *kube.Client, key kube.Key, over *kube.Object, metadata map[string]any, content []byte) (*kube.Object, error) {
	metadata["name"], metadata["namespace"], metadata["resourceVersion"] = key.Name, key.Namespace, kube.CreateOnly
	if over != nil {
		metadata["uid"], metadata["resourceVersion"] = over.UID, over.Version
	}
	reply, err := client.Patch(ctx, kube.Patch{Resource: kube.Secrets, Key: key, Manager: manager, Apply: true, Body: map[string]any{
		"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "type": SecretType,
		"data": map[string]any{formatKey: []byte(strconv.Itoa(Format)), stateKey: content},
	}})
	if err != nil {
		return nil, fmt.Errorf("write state %s: %w", key, err)
	}
	return kube.NewObject(reply), nil
}
