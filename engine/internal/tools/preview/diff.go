package preview

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/kube/compare"
	"flowd.dev/flowd/engine/internal/store/mark"
	"flowd.dev/flowd/engine/internal/store/workflowstatus"
	"flowd.dev/flowd/internal/textdiff"
)

const nothing = "/dev/null"

// withoutMark leaves out the annotation that changes with every apply, and that holds a hash of what may be secret.
func withoutMark(o map[string]any) map[string]any {
	if value.String(o, "metadata", "annotations", mark.Annotation) == "" {
		return o
	}
	patch := map[string]any{"annotations": map[string]any{mark.Annotation: nil}}
	if len(value.Map(o, "metadata", "annotations")) == 1 {
		patch["annotations"] = nil
	}
	return compare.Patched(o, map[string]any{"metadata": patch})
}

// WriteDiff writes a unified diff for each object that would change.
func (r *Result) WriteDiff(out io.Writer, colour bool) error {
	write := func(text string, err error) error {
		if err != nil {
			return err
		}
		if colour {
			text = coloured(text)
		}
		_, err = io.WriteString(out, text)
		return err
	}
	for _, c := range r.changes {
		if err := write(r.diff(c)); err != nil {
			return err
		}
	}
	for _, f := range r.things {
		if err := write(r.thingDiff(f)); err != nil {
			return err
		}
	}
	return nil
}

func (r *Result) diff(c change) (string, error) {
	name, m := r.secrets.Mask(c.name()), masker{r.secrets}
	was, is := withoutMark(c.Before), withoutMark(c.After)
	if c.Applied == nil && is != nil {
		// The object was only patched, so nothing says which of its other fields came from a Secret. They are left out.
		was, is = differing(was, is), differing(is, was)
	}
	before, after := m.earlier(was, is), m.known(is)
	from, to := name, name
	switch {
	case c.Before == nil:
		before, from = nil, nothing
	case c.After == nil:
		// No run has computed a deleted object, so any part may be secret, and only its name is shown.
		metadata := map[string]any{"name": c.Key.Name}
		if c.Key.Namespace != "" {
			metadata["namespace"] = c.Key.Namespace
		}
		before = m.known(map[string]any{"apiVersion": c.Before["apiVersion"], "kind": c.Key.Kind, "metadata": metadata})
		after, to = nil, nothing
	case c.Recreated:
		to += " (deleted and created again)"
	}
	old, oldErr := yamlText(before)
	next, nextErr := yamlText(after)
	if err := cmp.Or(oldErr, nextErr); err != nil {
		return "", err
	}
	if old == next {
		return fmt.Sprintf("--- %s\n+++ %s\n# Only flowd's record in the annotation %s changes.\n", from, to, mark.Annotation), nil
	}
	return textdiff.Unified(from, old, to, next), nil
}

// differing leaves out the fields that are the same in other.
func differing(fields, other map[string]any) map[string]any {
	kept := map[string]any{}
	for name, v := range fields {
		inner, isMap := v.(map[string]any)
		otherInner, otherIsMap := other[name].(map[string]any)
		switch {
		case value.Equal(v, other[name]):
		case isMap && otherIsMap:
			if kept[name] = differing(inner, otherInner); len(kept[name].(map[string]any)) == 0 {
				delete(kept, name)
			}
		default:
			kept[name] = v
		}
	}
	return kept
}

func yamlText(v any) (string, error) {
	if len(value.Map(v)) == 0 {
		return "", nil
	}
	return value.ToYAML(v)
}

func coloured(diff string) string {
	const bold, red, green, cyan = "1", "31", "32", "36"
	var out strings.Builder
	for n, line := range slices.Collect(strings.Lines(diff)) {
		code := map[byte]string{'-': red, '+': green, '@': cyan}[line[0]]
		if n < 2 {
			code = bold
		}
		if code != "" {
			line = "\x1b[" + code + "m" + strings.TrimSuffix(line, "\n") + "\x1b[0m\n"
		}
		out.WriteString(line)
	}
	return out.String()
}

// Summary counts the objects that would change. It is empty if none would.
func (r *Result) Summary() string {
	var created, changed, deleted int
	for _, c := range r.changes {
		switch {
		case c.Before == nil:
			created++
		case c.After == nil:
			deleted++
		case c.Recreated:
			created, deleted = created+1, deleted+1
		default:
			changed++
		}
	}
	for _, f := range r.things {
		switch {
		case f.Before == nil:
			created++
		case f.After == nil:
			deleted++
		default:
			changed++
		}
	}
	summary, held := fmt.Sprintf("%d to create, %d to change, %d to delete", created, changed, deleted), 0
	for _, holds := range r.held {
		held += workflowstatus.HeldDeletes(holds)
	}
	switch {
	case held > 0:
		return fmt.Sprintf("%s, %d held until approved", summary, held)
	case len(r.changes)+len(r.things) == 0:
		return ""
	}
	return summary
}
