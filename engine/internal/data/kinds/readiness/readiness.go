// Package readiness says whether an object has become what its spec asks for. It has a rule for each built-in kind
// that needs one, and judges custom kinds by the API conventions.
package readiness

import (
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/data/object"
	"flowd.dev/flowd/engine/internal/data/value"
)

const (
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
		return false, "it does not exist"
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
	if apiVersion != "" && slices.Contains(builtinGroups, group) {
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
	switch v := v.(type) {
	case map[string]any:
		return len(v) == 0
	case []any:
		return len(v) == 0
	}
	return v == nil || v == ""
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
