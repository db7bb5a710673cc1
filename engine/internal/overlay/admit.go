package overlay

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"flowd.dev/flowd/engine/internal/compare"
	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/value"
)

// admit does a server's part in a write that no server has seen. last is nil for a new object.
func (r *request) admit(last, next map[string]any) (map[string]any, error) {
	next, unknown := conform(next, r.cluster.schemaOf(r.resource, r.groupVersion.Version))
	if len(unknown) > 0 {
		return nil, apierrors.NewBadRequest(strings.Join(unknown, ", "))
	}
	if last == nil {
		return r.cluster.born(next), nil
	}
	changed := compare.Difference(last, next)
	delete(changed, "metadata")
	delete(changed, "status")
	if generation, ok := last["metadata"].(map[string]any)["generation"].(int64); ok && len(changed) > 0 {
		next = withMetadata(next, "generation", generation+1)
	}
	return next, nil
}

// born fills in what a server gives a new object, where it is missing. Of the built-in kinds' defaults
// there are only those that the engine or a selector depends on.
func (c *Cluster) born(o map[string]any) map[string]any {
	key := kube.KeyOf(o)
	uid := sha256.Sum256(fmt.Append(nil, c.salt, key.Group, key))
	if last := c.entries[groupResource(c.guess(kube.KindOf(o)))][nameOf(o)]; last != nil && last.replaced {
		uid = sha256.Sum256(fmt.Append(uid[:], c.version))
	}
	defaults := map[string]any{"metadata": map[string]any{
		"uid":               fmt.Sprintf("%x-%x-%x-%x-%x", uid[:4], uid[4:6], uid[6:8], uid[8:10], uid[10:16]),
		"creationTimestamp": c.now.Format(time.RFC3339), "generation": int64(1),
	}}
	resource, isBuiltIn := builtIn.Find(key.GroupKind())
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

// conform applies a CRD's schema, which may be nil, as a server does: it fills in defaults, and drops nulls
// and unknown fields. It names the last in the server's words. It does not validate.
func conform(o, schema map[string]any) (_ map[string]any, unknown []string) {
	if schema == nil {
		return o, nil
	}
	o = conformFields(o, schema, "", &unknown)
	slices.Sort(unknown)
	return o, unknown
}

func conformValue(v any, schema map[string]any, path string, unknown *[]string) any {
	if v == nil && schema["nullable"] != true {
		v = schema["default"]
	}
	switch v := v.(type) {
	case map[string]any:
		return conformFields(v, schema, path+".", unknown)
	case []any:
		items, _ := schema["items"].(map[string]any)
		if items == nil {
			return v
		}
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = conformValue(item, items, fmt.Sprintf("%s[%d]", path, i), unknown)
		}
		return list
	}
	return v
}

func conformFields(fields, schema map[string]any, prefix string, unknown *[]string) map[string]any {
	properties, _ := schema["properties"].(map[string]any)
	isObject := prefix == "" || schema["x-kubernetes-embedded-resource"] == true
	result := maps.Clone(fields)
	for field, property := range properties {
		fallback, _ := value.Field(property, "default")
		if _, given := fields[field]; !given && fallback != nil {
			result[field] = fallback
		}
	}
	for field, v := range result {
		property, described := properties[field].(map[string]any)
		if !described {
			property, described = schema["additionalProperties"].(map[string]any)
		}
		switch {
		case isObject && (field == "apiVersion" || field == "kind" || field == "metadata"):
		case described:
			if result[field] = conformValue(v, property, prefix+field, unknown); result[field] == nil && property["nullable"] != true {
				delete(result, field)
			}
		case schema["x-kubernetes-preserve-unknown-fields"] == true, schema["additionalProperties"] == true:
		default:
			*unknown = append(*unknown, fmt.Sprintf("unknown field %q", prefix+field))
			delete(result, field)
		}
	}
	return result
}
