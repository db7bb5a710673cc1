package ownkind

import (
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/samber/lo"
	"k8s.io/client-go/util/jsonpath"

	"flowd.dev/flowd/engine/internal/lang/simpleschema"
	"flowd.dev/flowd/internal/lazyregexp"
	"flowd.dev/flowd/internal/spelling"
	"flowd.dev/flowd/schema"
)

// narrowColumns is how many status fields kubectl shows without -o wide.
const narrowColumns = 4

var (
	leadingFields = lazyregexp.New(`^(\.[\w-]+)*`)
	plainField    = lazyregexp.New(`^[A-Za-z]\w*$`)
)

func (k *Kind) checkColumns() {
	known := &simpleschema.Schema{Properties: map[string]*simpleschema.Schema{
		"apiVersion": {}, "kind": {}, "metadata": {}, "spec": k.spec, "status": k.status,
	}}
	for _, c := range k.written.Columns {
		if priority, isWhole := lo.FromPtr(c.Priority).Value.(int64); !isWhole || priority < 0 || priority > math.MaxInt32 {
			k.refuse(c.Priority, "", "priority must be a whole number, 0 or more")
		}
		if name, isText := c.Node.Get("name").Text(); isText && name == "" {
			k.refuse(c.Node.Get("name"), "", "a column needs a name")
		}
		at := c.Node.Get("jsonPath")
		if _, isText := at.Text(); !isText {
			continue
		}
		path := strings.Split(leadingFields.FindString(c.JSONPath), ".")[1:]
		if !strings.HasPrefix(c.JSONPath, ".") || jsonpath.New("").Parse("{"+c.JSONPath+"}") != nil {
			k.refuse(at, "write it as in .status.url", "%q is not a valid jsonPath", c.JSONPath)
		} else if i, choices := known.Missing(path); i >= 0 && k.spec != nil && k.status != nil && !strings.Contains(c.JSONPath, `\`) {
			k.warnings.Add(at.Span(), "this column is always empty, as there is no field %s", strings.Join(path[:i+1], ".")).Hint =
				spelling.Suggest(path[i], choices)
		}
	}
}

func column(name, itsType, path string, priority int64) map[string]any {
	c := map[string]any{"name": name, "type": itsType, "jsonPath": path}
	if priority > 0 {
		c["priority"] = priority
	}
	return c
}

// columns are those that were written, or else Ready, the scalar fields of status, and Age.
func (k *Kind) columns() []any {
	if len(k.written.Columns) > 0 {
		return lo.Map(k.written.Columns, func(c schema.Column, _ int) any { return c.Node.Plain() })
	}
	ready := `.status.conditions[?(@.type=="` + Ready + `")]`
	columns := []any{column(Ready, "string", ready+".status", 0)}
	for _, name := range slices.Sorted(maps.Keys(k.status.Properties)) {
		if t := k.status.Properties[name].Type; t != "array" && t != "object" && plainField.MatchString(name) {
			// A string column shows a value of any type.
			heading := lo.Capitalize(lo.KebabCase(name))
			columns = append(columns, column(heading, lo.CoalesceOrEmpty(t, "string"), ".status."+name, lo.Ternary[int64](len(columns) > narrowColumns, 1, 0)))
		}
	}
	return append(columns, column("Age", "date", ".metadata.creationTimestamp", 0), column("Message", "string", ready+".message", 1))
}
