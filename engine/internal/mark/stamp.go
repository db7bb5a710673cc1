package mark

import (
	"maps"
	"strings"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/value"
)

// A stamp is an annotation on a subject that has once memory. A backup keeps it, and a new subject of the same name
// lacks it, which tells the two apart. It holds the subject's name, so that a copy proves nothing, and the memory's origin.
const stampPrefix = "memory.flowd.dev/"

// AnyOrigin is that of a subject which was restored from a backup that had no stamps.
const AnyOrigin = "unknown"

// StampAnnotation is the name of the workflow's stamp.
func (w Workflow) StampAnnotation() string { return stampPrefix + w.LabelValue() }

// DataStampAnnotation is the name of a second stamp, on a Namespace that owns data. It holds the Namespace's UID.
func (w Workflow) DataStampAnnotation() string { return "data." + w.StampAnnotation() }

// DataStampOf returns the UID in that stamp, if the subject has one of its own.
func (w Workflow) DataStampOf(subject *kube.Object) (uid string) {
	uid, _ = readStamp(subject, w.DataStampAnnotation)
	return uid
}

// Stamp is the annotation's value.
func Stamp(subject kube.Key, origin string) string { return subject.String() + " " + origin }

// OriginOf returns the origin in a subject's stamp, and whether it has a stamp at all, even one that was copied.
func (w Workflow) OriginOf(subject *kube.Object) (origin string, stamped bool) {
	return readStamp(subject, w.StampAnnotation)
}

func readStamp(subject *kube.Object, annotation func() string) (origin string, stamped bool) {
	if subject == nil || !subject.Mentions(stampPrefix) {
		return "", false
	}
	text := subject.Annotation(annotation())
	if origin, own := strings.CutPrefix(text, Stamp(subject.Key, "")); own {
		return origin, true
	}
	return "", text != ""
}

// Unstamped is an object's content without any workflow's stamp, which steps would otherwise copy, or take for a change.
func Unstamped(o *kube.Object) map[string]any {
	content := o.Content()
	found, _ := value.Field(content, "metadata", "annotations")
	annotations, _ := found.(map[string]any)
	if len(annotations) == 0 || !o.Mentions(stampPrefix) {
		return content
	}
	content, annotations = maps.Clone(content), maps.Clone(annotations)
	maps.DeleteFunc(annotations, func(name string, _ any) bool { return strings.Contains(name, stampPrefix) })
	metadata := maps.Clone(content["metadata"].(map[string]any))
	if content["metadata"], metadata["annotations"] = metadata, annotations; len(annotations) == 0 {
		delete(metadata, "annotations")
	}
	return content
}
