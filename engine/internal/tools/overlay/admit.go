package overlay

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/data/kinds/structural"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/kube/compare"
)

// admit checks and completes a write as a server would, where no server has seen it. last is nil for a new object.
func (r *request) admit(last, next map[string]any) (map[string]any, error) {
	next, found := structural.Conform(next, r.cluster.schemaOf(r.resource, r.groupVersion.Version))
	if problems := append(unknownFields(found), found.Mistyped...); len(problems) > 0 {
		return nil, apierrors.NewBadRequest(strings.Join(problems, ", "))
	}
	if labels, given := value.Field(next, "metadata", "labels"); given && value.Equal(labels, map[string]any{}) {
		next = withoutMetadata(next, "labels")
	}
	if last == nil {
		return r.cluster.withServerDefaults(next), nil
	}
	changed := compare.Difference(last, next)
	delete(changed, "metadata")
	delete(changed, "status")
	if generation, ok := last["metadata"].(map[string]any)["generation"].(int64); ok && len(changed) > 0 {
		next = withMetadata(next, "generation", generation+1)
	}
	return next, nil
}

// withServerDefaults fills in what a server gives a new object, where it is missing. Of the built-in kinds' defaults
// there are only those that the engine or a selector depends on.
func (c *Cluster) withServerDefaults(o map[string]any) map[string]any {
	key := kube.KeyOf(o)
	uid := sha256.Sum256(fmt.Append(nil, c.salt, key.Group, key))
	if last := c.entries[groupResource(c.guess(kube.KindOf(o)))][nameOf(o)]; last != nil && last.replaced {
		uid = sha256.Sum256(fmt.Append(uid[:], c.version))
	}
	defaults := map[string]any{"metadata": map[string]any{
		"uid":               fmt.Sprintf("%x-%x-%x-%x-%x", uid[:4], uid[4:6], uid[6:8], uid[8:10], uid[10:16]),
		"creationTimestamp": c.now.Format(time.RFC3339), "generation": int64(1),
	}}
	resource, isBuiltIn := kinds.Guess(key.GroupKind())
	switch kind := key.GroupKind(); {
	case kind == kube.Namespaces.GroupKind():
		defaults = withMetadata(defaults, "labels", map[string]any{"kubernetes.io/metadata.name": key.Name})
		defaults["status"] = map[string]any{"phase": "Active"}
	case kind == kube.Secrets.GroupKind():
		defaults["type"], o = "Opaque", withStringDataFolded(o)
	case isBuiltIn && resource.HasScale:
		defaults["spec"] = map[string]any{"replicas": int64(1)}
	}
	return established(compare.Patched(defaults, compare.Patched(nil, o)))
}

func withStringDataFolded(secret map[string]any) map[string]any {
	plain, _ := secret["stringData"].(map[string]any)
	patch := map[string]any{"stringData": nil}
	if data := map[string]any{}; len(plain) > 0 {
		for name, v := range plain {
			text, _ := value.Text(v)
			data[name] = base64.StdEncoding.EncodeToString([]byte(text))
		}
		patch["data"] = data
	}
	return compare.Patched(secret, patch)
}

// established gives a new CRD the status that it would have a moment later.
func established(o map[string]any) map[string]any {
	if conditions, _ := value.Field(o, "status", "conditions"); conditions != nil || kube.KindOf(o) != kube.CRDs.GroupVersionKind {
		return o
	}
	return compare.Patched(o, map[string]any{"status": map[string]any{"conditions": []any{
		map[string]any{"type": "NamesAccepted", "status": "True"}, map[string]any{"type": "Established", "status": "True"},
	}}})
}

// unknownFields are named in the server's words, which the engine reads.
func unknownFields(found structural.Misfits) (messages []string) {
	for _, path := range found.Unknown {
		messages = append(messages, fmt.Sprintf("unknown field %q", path))
	}
	return messages
}
