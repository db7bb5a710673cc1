package kube

import (
	"errors"
	"net/http"
	"regexp"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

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
	denial = regexp.MustCompile(`(?s)^(?:admission webhook "[^"]*" denied the request|` +
		`\S+ "[^"]*" is forbidden: ValidatingAdmissionPolicy '[^']*' (?:with binding '[^']*' )?denied request)(.*)`)
	brokenPolicy = regexp.MustCompile(`(?s)^: (?:expression '.*' resulted in error|compilation (?:error|failed)|` +
		`failed to configure (?:policy|binding)|validation failed due to running out of cost budget)`)
	forbidden = regexp.MustCompile(`^\S+ "[^"]*" is forbidden: `)
)

// RefusalOf classifies the result of a write.
func RefusalOf(err error) Refusal {
	var reply apierrors.APIStatus
	if !errors.As(err, &reply) || IsStale(err) {
		return Unrelated
	}
	status := reply.Status()
	if status.Code != http.StatusBadRequest && status.Code != http.StatusForbidden && status.Code != http.StatusUnprocessableEntity {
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
