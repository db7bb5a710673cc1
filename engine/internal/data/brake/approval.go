package brake

import (
	"strings"
	"unicode"
)

// ApprovalAnnotation holds the codes of the holds that someone has approved.
const ApprovalAnnotation = "flowd.dev/approve"

// ParseApprovals takes the annotation's value apart.
func ParseApprovals(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}
