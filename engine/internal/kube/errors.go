package kube

import (
	"cmp"
	"errors"
	"net/http"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"flowd.dev/flowd/internal/lazyregexp"
)

// statusOf returns the server's answer in an error. It is zero if there was none.
func statusOf(err error) metav1.Status {
	var reply apierrors.APIStatus
	if errors.As(err, &reply) {
		return reply.Status()
	}
	return metav1.Status{}
}

func details(err error) *metav1.StatusDetails {
	return cmp.Or(statusOf(err).Details, &metav1.StatusDetails{})
}

// notFound returns the resource and name that a 404 says are missing. Both are empty if the path itself is not served.
func notFound(err error) (plural, name string) {
	if !apierrors.IsNotFound(err) || apierrors.IsUnexpectedServerError(err) {
		return "", ""
	}
	missing := details(err)
	return missing.Kind, missing.Name
}

// IsGone reports whether the server said that this very object does not exist.
func IsGone(err error, resource Resource, key Key) bool {
	plural, name := notFound(err)
	return name != "" && name == key.Name && (plural != Namespaces.Plural || resource.Plural == plural)
}

// IsNamespaceUnusable reports whether an object was refused because its namespace is missing or terminating.
func IsNamespaceUnusable(err error) bool {
	plural, _ := notFound(err)
	return plural == Namespaces.Plural || apierrors.HasStatusCause(err, "NamespaceTerminating")
}

// IsStale reports whether a write named a UID or version that the object no longer has.
func IsStale(err error) bool {
	namesUID := func(cause metav1.StatusCause) bool { return cause.Field == "metadata.uid" }
	return apierrors.IsConflict(err) || slices.ContainsFunc(details(err).Causes, namesUID)
}

// MayHaveLanded reports whether a write that failed with this error may have been made all the same.
func MayHaveLanded(err error) bool {
	var status apierrors.APIStatus
	if errors.As(err, &status) {
		return status.Status().Code >= http.StatusInternalServerError && !IsSchemaError(err)
	}
	return err != nil && !IsNotServed(err)
}

// IsInvalidField reports whether the server's own validation refused a value. A policy's refusal names no field.
func IsInvalidField(err error) bool { return len(InvalidFields(err)) > 0 }

// InvalidFields are the paths that such a refusal names.
func InvalidFields(err error) (paths []string) {
	for _, cause := range details(err).Causes {
		if apierrors.IsInvalid(err) && cause.Field != "" {
			paths = append(paths, cause.Field)
		}
	}
	return paths
}

// IsSchemaError reports whether an apply was refused for an unknown field or a wrong type.
// The server answers those with a bare 500, so only the text tells them from an outage.
func IsSchemaError(err error) bool {
	message := statusOf(err).Message
	return strings.Contains(message, "failed to create typed patch object") || strings.Contains(message, "failed to convert new object")
}

var quotedPatch = lazyregexp.New(`^.*? is invalid: patch: Invalid value: "(?:[^"\\]|\\.)*": `)

// withoutQuotedPatch shortens the error for a patch that the server cannot decode. The server quotes the whole object,
// which buries the cause and holds versions and times that would make each retry look like a new failure.
func withoutQuotedPatch(err error) error {
	refusal, ok := errors.AsType[*apierrors.StatusError](err)
	if !ok || !quotedPatch.MatchString(refusal.ErrStatus.Message) {
		return err
	}
	status := refusal.ErrStatus
	status.Message = quotedPatch.ReplaceAllString(status.Message, "")
	return &apierrors.StatusError{ErrStatus: status}
}

// checkServed turns a 404 that names no object into a NotServedError.
func (c *Client) checkServed(err error, resource Resource) error {
	if _, name := notFound(err); name == "" && apierrors.IsNotFound(err) {
		c.Forget(resource.GroupVersionKind)
		return &NotServedError{Kind: resource.GroupVersionKind}
	}
	return err
}

// A Refusal says which part of the server, if any, objected to the content of a write.
type Refusal int

const (
	// Unrelated is any other outcome: success, missing rights, a quota, a built-in admission plugin, an outage or a race.
	Unrelated Refusal = iota
	// Invalid comes from the kind's own validation.
	Invalid
	// Denied comes from a webhook or an admission policy.
	Denied
	// DeniedAsImmutable is Denied with a message that says "immutable".
	DeniedAsImmutable
)

// Webhooks and policies choose their own code and reason, so only the server's lead-in tells them from RBAC or a quota.
var (
	denial = lazyregexp.New(`(?s)^(?:admission webhook "[^"]*" denied the request|` +
		`\S+ "[^"]*" is forbidden: ValidatingAdmissionPolicy '[^']*' (?:with binding '[^']*' )?denied request)(.*)`)
	brokenPolicy = lazyregexp.New(`(?s)^: (?:expression '.*' resulted in error|compilation (?:error|failed)|` +
		`failed to configure (?:policy|binding)|validation failed due to running out of cost budget)`)
	forbidden = lazyregexp.New(`^\S+ "[^"]*" is forbidden: `)
)

func RefusalOf(err error) Refusal {
	status := statusOf(err)
	refusals := []int32{http.StatusBadRequest, http.StatusForbidden, http.StatusUnprocessableEntity}
	if IsStale(err) || !slices.Contains(refusals, status.Code) {
		return Unrelated
	}
	denied := denial.FindStringSubmatch(status.Message)
	switch {
	case denied == nil && status.Code == http.StatusUnprocessableEntity && !forbidden.MatchString(status.Message):
		return Invalid
	case denied == nil, brokenPolicy.MatchString(denied[1]):
		return Unrelated
	case strings.Contains(strings.ToLower(denied[1]), "immutable"):
		return DeniedAsImmutable
	}
	return Denied
}

var replicasUnset = lazyregexp.New(`the spec replicas field ".*" does not exist`)

// IsReplicasUnset reports whether a scale could not be read because a custom resource has no count. The server says so only in text.
func IsReplicasUnset(err error) bool {
	return apierrors.IsInternalError(err) && replicasUnset.MatchString(err.Error())
}

// IsNameTaken reports whether an apply that may only create was refused because the object exists.
func IsNameTaken(err error) bool { return apierrors.IsConflict(err) || IsVersionRemoved(err) }

// IsVersionRemoved reports whether an apply failed because the object's managedFields name a version that its CRD no
// longer has. The server says so only in text.
func IsVersionRemoved(err error) bool {
	return strings.Contains(statusOf(err).Message, "request to convert CR to an invalid group/version")
}
