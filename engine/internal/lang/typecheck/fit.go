package typecheck

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/resource"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/internal/spelling"
	"flowd.dev/flowd/schema"
)

// A Verdict is on one part of a value that was held against a schema.
type Verdict struct {
	At schema.Span
	// Message is empty if the part may fit.
	Message, Hint string
	// Computed is the part's type if an expression gives it. It may be another at another use of its file.
	Computed *Type
}

// Fit holds what was written of a value against a schema. Fields may be missing, as they may in an apply or a patch.
func Fit(given, wanted *Type, at schema.Span, judge func(Verdict)) {
	fit(given, wanted, nil, at, judge)
}

func fit(given, wanted *Type, around []*Type, at schema.Span, judge func(Verdict)) {
	if given == nil || wanted == nil || wanted.Sort == 0 {
		return
	}
	if given.Literal != nil {
		at = cmp.Or(given.Literal.At, at)
	}
	verdict, written := Verdict{At: at}, given.Written()
	computed := given.Literal == nil || given.Literal.Computed != nil
	if computed {
		verdict.Computed = written
	}
	if written.Never(wanted.Sort) {
		verdict.Message = fmt.Sprintf("%s must be %s, not %s", wanted.Title(), wanted.Sort, written.Sort)
		verdict.Hint = conversion(written, wanted.Sort, computed)
	} else if text, ok := written.Text(); ok && !computed {
		verdict.Message, verdict.Hint = checkText(text, wanted)
	}
	if computed || verdict.Message != "" {
		judge(verdict)
	}
	if verdict.Message != "" || written.Literal == nil {
		return
	}
	for _, item := range written.Literal.Items {
		fit(item, wanted.Element(), around, at, judge)
	}
	for _, name := range slices.Sorted(maps.Keys(written.Fields)) {
		if field, possible := wanted.Field(name); possible {
			fit(written.Fields[name], field, append(around, wanted), at, judge)
		} else {
			judge(Verdict{At: cmp.Or(written.Literal.Keys[name], at), Message: fmt.Sprintf("%s has no field %q", wanted.Title(), name), Hint: wanted.FieldHint(name, around...)})
		}
	}
}

func conversion(given *Type, wanted Sort, computed bool) string {
	isScalar := given.Sort&^Scalar == 0
	switch {
	case wanted&String != 0 && isScalar && computed:
		return "convert it with string(…)"
	case wanted&String != 0 && isScalar:
		return fmt.Sprintf("write %q", given.Literal.Text)
	case wanted&String != 0 && computed:
		return "convert it with toJSON(…)"
	case wanted&Number != 0 && given.Sort == String && computed:
		return "convert it with int(…), in a ${{ }} that is the whole value"
	case wanted&Scalar != 0 && given.Sort == String && !computed:
		if parsed, _ := value.FromYAML(given.Literal.Text); !Of(SortOf(parsed)).Never(wanted) && parsed != nil {
			return "remove the quotes"
		}
	case wanted == List && !computed:
		return `begin each item with "- "`
	case wanted == Map && given.Sort == List && !computed:
		return `write its entries as "key: value", with no "- "`
	case wanted&Scalar == 0 && given.Sort == String && computed:
		return "a ${{ }} that is the whole value keeps its type, and needs no toYAML"
	}
	return ""
}

// SortOf returns that of a plain value, or none for nil.
func SortOf(v any) Sort {
	switch v.(type) {
	case string:
		return String
	case int64:
		return Whole
	case float64:
		return Fraction
	case bool:
		return Boolean
	case []any:
		return List
	case map[string]any:
		return Map
	}
	return 0
}

func checkText(text string, wanted *Type) (message, hint string) {
	if values := wanted.Values(); values != nil && !slices.Contains(values, text) {
		return fmt.Sprintf("%s cannot be %q", wanted.Title(), text), spelling.Suggest(text, values)
	}
	switch wanted.format {
	case quantityText:
		if _, err := resource.ParseQuantity(strings.TrimSpace(text)); err != nil {
			return fmt.Sprintf("%q is not a quantity", text), "write it as in 500m, 2 or 1Gi"
		}
	case base64Text:
		if _, err := base64.StdEncoding.DecodeString(text); err != nil {
			return wanted.Title() + " must be base64", "use toBase64(…), or a Secret's stringData"
		}
	case anyText:
	}
	return "", ""
}
