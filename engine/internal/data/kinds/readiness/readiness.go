// Package readiness says whether an object has become what its spec asks for. It has a rule for each built-in kind
// that needs one, and judges custom kinds by the API conventions.
package readiness

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/data/object"
	"flowd.dev/flowd/engine/internal/data/value"
)

const (
	whyAbsent   = "it does not exist"
	whyNoStatus = "its controller has not written its status"
	whyStale    = "its controller has not seen the latest change"
)

// A rule returns why an object is not ready, or "" if it is.
type rule func(obj map[string]any) string

type groupKind struct{ group, kind string }

var rules = map[groupKind]rule{
	{"", "Namespace"}:             phaseIs("Active"),
	{"", "Node"}:                  conditionIs("Ready"),
	{"", "PersistentVolume"}:      phaseIs("Available", "Bound"),
	{"", "PersistentVolumeClaim"}: phaseIs("Bound"),
	{"", "Pod"}:                   pod,
	{"", "ReplicationController"}: observed(replicaSet),
	{"", "Service"}:               service,

	{"apps", "DaemonSet"}:   observed(daemonSet),
	{"apps", "Deployment"}:  observed(deployment),
	{"apps", "ReplicaSet"}:  observed(replicaSet),
	{"apps", "StatefulSet"}: observed(statefulSet),
	{"batch", "Job"}:        job,

	{"apiextensions.k8s.io", "CustomResourceDefinition"}: conditionIs("Established"),
	{"apiregistration.k8s.io", "APIService"}:             conditionIs("Available"),
	{"certificates.k8s.io", "CertificateSigningRequest"}: signingRequest,
	{"policy", "PodDisruptionBudget"}:                    observed(disruptionBudget),
	{"snapshot.storage.k8s.io", "VolumeSnapshot"}:        snapshot,
	{"snapshot.storage.k8s.io", "VolumeSnapshotClass"}:   exists,
	{"snapshot.storage.k8s.io", "VolumeSnapshotContent"}: snapshot,
	{"storage.k8s.io", "VolumeAttachment"}:               attachment,
}

// builtinGroups must be listed one by one, because some custom groups end in k8s.io too.
var builtinGroups = []string{
	"", "apps", "autoscaling", "batch", "policy",
	"admissionregistration.k8s.io", "certificates.k8s.io", "coordination.k8s.io", "discovery.k8s.io",
	"events.k8s.io", "flowcontrol.apiserver.k8s.io", "networking.k8s.io", "node.k8s.io",
	"rbac.authorization.k8s.io", "resource.k8s.io", "scheduling.k8s.io", "storage.k8s.io",
}

// Of reports whether an object has become what its spec asks for. If not, why is a short phrase
// that changes only when the object's state does. docs/expressions.md lists the rules.
func Of(obj map[string]any) (ok bool, why string) {
	if len(obj) == 0 {
		return false, whyAbsent
	}
	if value.String(obj, "metadata", "deletionTimestamp") != "" {
		return false, "it is being deleted"
	}
	why = ruleFor(obj)(obj)
	return why == "", why
}

func ruleFor(obj map[string]any) rule {
	apiVersion := value.String(obj, "apiVersion")
	group, _, grouped := strings.Cut(apiVersion, "/")
	if !grouped {
		group = ""
	}
	if rule, ok := rules[groupKind{group, value.String(obj, "kind")}]; ok {
		return rule
	}
	// A kind that flowd does not know may be new in Kubernetes, or a custom one in the same group.
	known := kinds.OfKubernetes(object.KindOf(obj).GroupKind())
	if apiVersion != "" && slices.Contains(builtinGroups, group) && (known || len(value.Map(obj, "status")) == 0) {
		return exists
	}
	return custom
}

func exists(map[string]any) string { return "" }

// custom judges a kind by the API conventions.
func custom(obj map[string]any) string {
	fields, _ := obj["status"].(map[string]any)
	if len(fields) == 0 {
		return whyNoStatus
	}
	if isStale(obj, fields) {
		return whyStale
	}
	for _, conditionType := range []string{"Stalled", "Reconciling"} {
		if condition := object.Condition(obj, conditionType); status(condition) == "True" {
			return describe(condition)
		}
	}
	for _, conditionType := range []string{"Ready", "Available"} {
		if object.Condition(obj, conditionType) != nil {
			return conditionIs(conditionType)(obj)
		}
	}
	// These conditions are only stages: one that is false holds the object back, but a true one does not make it ready.
	for _, conditionType := range []string{"Accepted", "Programmed"} {
		if ok, why := ConditionTrue(obj, conditionType); !ok && object.Condition(obj, conditionType) != nil {
			return why
		}
	}
	if fields["ready"] == false {
		return "status.ready is false"
	}
	if phase := value.String(fields, "phase"); phase == "Pending" || phase == "Failed" {
		return "its phase is " + phase
	}
	for key, field := range fields {
		if key != "conditions" && !isBlank(field) {
			return ""
		}
	}
	for _, item := range value.List(fields, "conditions") {
		if value.String(item, "status") != "Unknown" {
			return ""
		}
	}
	return whyNoStatus
}

// isBlank is true of what a CRD's defaults put in a status that no controller has written.
func isBlank(v any) bool {
	return v == nil || v == "" || value.Equal(v, []any{}) || value.Equal(v, map[string]any{})
}

func conditionIs(conditionType string) rule {
	return func(obj map[string]any) string {
		_, why := ConditionTrue(obj, conditionType)
		return why
	}
}

func phaseIs(wanted ...string) rule {
	return func(obj map[string]any) string {
		switch phase := value.String(obj, "status", "phase"); {
		case slices.Contains(wanted, phase):
			return ""
		case phase == "":
			return whyNoStatus
		default:
			return "its phase is " + phase
		}
	}
}

// observed makes a rule wait for status.observedGeneration, for a kind whose controller always writes that.
func observed(next rule) rule {
	return func(obj map[string]any) string {
		if count(obj, "status", "observedGeneration") == 0 {
			return whyNoStatus
		}
		if isStale(obj, value.Map(obj, "status")) {
			return whyStale
		}
		return next(obj)
	}
}

// ConditionTrue reports whether a condition is True for the object's present generation, going by
// its own observedGeneration, else the status's, if either is there. If not, why is a short phrase.
func ConditionTrue(obj map[string]any, conditionType string) (ok bool, why string) {
	condition := object.Condition(obj, conditionType)
	if condition == nil {
		return false, "it has no " + conditionType + " condition yet"
	}
	if isStale(obj, condition, value.Map(obj, "status")) {
		return false, whyStale
	}
	if status(condition) != "True" {
		return false, describe(condition)
	}
	return true, ""
}

// isStale goes by the first of an object's parts that has an observedGeneration.
func isStale(obj map[string]any, parts ...map[string]any) bool {
	for _, part := range parts {
		if observed, found := integer(part, "observedGeneration"); found {
			return observed < count(obj, "metadata", "generation")
		}
	}
	return false
}

func status(condition map[string]any) string {
	return value.String(condition, "status")
}

// describe words a condition without its message, which may change often and so cause many status writes.
func describe(condition map[string]any) string {
	phrase := value.String(condition, "type") + " is " + cmp.Or(status(condition), "Unknown")
	if reason := value.String(condition, "reason"); reason != "" {
		phrase += " (" + reason + ")"
	}
	return phrase
}

// integer also reads digits in a string, which is how some controllers write observedGeneration.
func integer(obj map[string]any, path ...string) (int64, bool) {
	field := value.At(obj, path...)
	if field == nil {
		return 0, false
	}
	text, _ := value.Text(field) // What has no text is no number either.
	n, err := strconv.ParseInt(text, 10, 64)
	return n, err == nil
}

// count reads a number that the API leaves out when it is zero.
func count(obj map[string]any, path ...string) int64 {
	n, _ := integer(obj, path...)
	return n
}
