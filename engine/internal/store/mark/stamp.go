package mark

import (
	"fmt"
	"hash/crc32"
	"maps"
	"strings"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube"
)

// A stamp is an annotation on a subject that has once memory. A restored subject has it and a new one of the same name
// does not, which tells the two apart. It holds the origin of the memory, and a digest of the subject's name so that a
// copy on another object proves nothing.
const stampPrefix = "memory.flowd.dev/"

// AnyOrigin is the origin given to a subject that was restored from a backup that had no stamps.
const AnyOrigin = "unknown"

func (w Workflow) StampName() string { return stampPrefix + w.LabelValue() }

// DataStampName is the name of a second stamp, on a subject that owns data. Its origin is the subject's UID.
func (w Workflow) DataStampName() string { return "data." + w.StampName() }

// StampField is the part of a subject's metadata that holds stamps. An annotation would give a Deployment a new generation.
func StampField(subject kube.Key) string {
	if subject.Group == "apps" && subject.Kind == "Deployment" {
		return "labels"
	}
	return "annotations"
}

// Stamp returns a stamp's text, which is short enough for a label.
func Stamp(subject kube.Key, origin string) string {
	return fmt.Sprintf("%08x.%s", crc32.ChecksumIEEE([]byte(subject.String())), origin)
}

// OriginOf returns the origin in a subject's stamp, and whether it has a stamp at all, even one that was copied.
// The subject may be nil.
func OriginOf(subject *kube.Object, name string) (origin string, stamped bool) {
	if subject == nil || !subject.Mentions(stampPrefix) {
		return "", false
	}
	text := value.String(subject.Content(), "metadata", StampField(subject.Key), name)
	if origin, own := strings.CutPrefix(text, Stamp(subject.Key, "")); own {
		return origin, true
	}
	return "", text != ""
}

// Unstamped returns an object's content without any workflow's stamp. Steps would otherwise copy it, or see it as a
// change.
func Unstamped(o *kube.Object) map[string]any {
	content, field := o.Content(), StampField(o.Key)
	entries := value.Map(content, "metadata", field)
	if len(entries) == 0 || !o.Mentions(stampPrefix) {
		return content
	}
	content, entries = maps.Clone(content), maps.Clone(entries)
	maps.DeleteFunc(entries, func(name string, _ any) bool { return strings.Contains(name, stampPrefix) })
	metadata := maps.Clone(content["metadata"].(map[string]any))
	if content["metadata"], metadata[field] = metadata, entries; len(entries) == 0 {
		delete(metadata, field)
	}
	return content
}
