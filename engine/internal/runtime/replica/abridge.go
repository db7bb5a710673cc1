package replica

import (
	"encoding/json"
	"slices"
	"strings"

	"github.com/tidwall/gjson"

	"flowd.dev/flowd/engine/internal/kube"
	"flowd.dev/flowd/engine/internal/store/statesecret"
	"flowd.dev/flowd/engine/internal/store/workflowcrd"
)

// The most bytes that flowd's own watch keeps of these parts of a Workflow. A larger one is read when it is needed.
const mostStatus, mostAnnotations, mostFinalizers = 6 << 10, 1 << 10, 512

const statusPart, finalizersPart = "status", "finalizers"

// abridgeWorkflow leaves out the spec and all else that a tenant can make large.
func abridgeWorkflow(o *kube.Object) *kube.Object {
	if o.IsAbridged() {
		return o
	}
	metadata, fields := map[string]any{}, map[string]any{}
	var omitted []string
	if status := o.Field("status"); len(status) <= mostStatus {
		fields["status"] = status
	} else {
		fields["status"], omitted = map[string]any{"shards": releasedShards(status)}, append(omitted, statusPart)
	}
	if finalizers := o.Field("metadata.finalizers"); len(finalizers) <= mostFinalizers {
		metadata["finalizers"] = finalizers
	} else if omitted = append(omitted, finalizersPart); slices.Contains(o.Finalizers(), workflowcrd.Finalizer) {
		metadata["finalizers"] = []string{workflowcrd.Finalizer}
	}
	if annotations := ownAnnotations(o); len(annotations) <= mostAnnotations {
		metadata["annotations"] = annotations
	} else {
		omitted = append(omitted, statesecret.AnnotationsPart)
	}
	return o.Abridged(metadata, fields, omitted...)
}

// ownAnnotations are the approvals and the requests for ticks, as JSON.
func ownAnnotations(o *kube.Object) json.RawMessage {
	own := map[string]string{}
	for name, text := range gjson.ParseBytes(o.Field("metadata.annotations")).ForEach {
		if strings.Contains(name.Str, kube.ManagerPrefix) {
			own[name.Str] = text.Str
		}
	}
	text, _ := json.Marshal(own) // Strings always marshal.
	return text
}

// releasedShards is all that a deletion needs of a status.
func releasedShards(status []byte) (parts []map[string]any) {
	const mostParts = 100
	for _, part := range gjson.GetBytes(status, "shards").ForEach {
		if part.Get("released").Bool() && len(parts) < mostParts {
			parts = append(parts, map[string]any{"shard": part.Get("shard").Int(), "of": part.Get("of").Int(), "released": true})
		}
	}
	return parts
}

// onlyIdentity is for the kinds of which flowd only asks whether an object exists or has changed.
func onlyIdentity(o *kube.Object) *kube.Object {
	if o.IsAbridged() {
		return o
	}
	return o.Abridged(nil, nil)
}
