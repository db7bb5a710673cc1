package rights

import (
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation"

	document "flowd.dev/flowd/schema"
)

// The annotations by which a workflow says what its text does not show.
const (
	// KindsAnnotation lists the kinds that a computed kind may turn out to be.
	KindsAnnotation = "flowd.dev/kinds"
	// PluralsAnnotation lists KIND.GROUP=PLURAL, for kinds whose CRDs are not at hand.
	PluralsAnnotation = "flowd.dev/plurals"
)

type hints struct {
	kinds   []schema.GroupKind
	plurals map[schema.GroupKind]string
}

var kindWithGroup = regexp.MustCompile(`^[A-Z][A-Za-z0-9]*(\.[a-z0-9][a-z0-9-]*)*$`)

// ParseKind reads KIND.GROUP, or the KIND alone for the core group.
func ParseKind(text string) (schema.GroupKind, error) {
	if !kindWithGroup.MatchString(text) {
		return schema.GroupKind{}, fmt.Errorf("%q is not a kind with its group, such as Job.batch or ConfigMap", text)
	}
	return schema.ParseGroupKind(text), nil
}

func hintsOf(workflow *document.Workflow) (hints, error) {
	h := hints{plurals: map[schema.GroupKind]string{}}
	var problems document.Problems
	each := func(annotation string, read func(entry string) error) {
		for _, entry := range strings.Fields(strings.ReplaceAll(workflow.Metadata.Annotations[annotation], ",", " ")) {
			if err := read(entry); err != nil {
				problems.Add(workflow.Metadata.Node.Get("annotations").Get(annotation).Span(), "%s: %v", annotation, err)
			}
		}
	}
	each(KindsAnnotation, func(entry string) error {
		kind, err := ParseKind(entry)
		h.kinds = append(h.kinds, kind)
		return err
	})
	each(PluralsAnnotation, func(entry string) error {
		written, plural, _ := strings.Cut(entry, "=")
		if len(validation.IsDNS1035Label(plural)) > 0 {
			return fmt.Errorf("%q is not like Mouse.example.com=mice", entry)
		}
		kind, err := ParseKind(written)
		h.plurals[kind] = plural
		return err
	})
	return h, problems.Err()
}
