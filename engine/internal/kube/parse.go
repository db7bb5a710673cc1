package kube

import (
	"encoding/json"
	"errors"
	"math"
	"strconv"
	"strings"
	"time"
	"unique"

	"github.com/tidwall/gjson"
)

var errNotAnObject = errors.New("the server's reply is not a JSON object")

// NewObject makes an Object of plain values.
func NewObject(content map[string]any) *Object {
	text, _ := json.Marshal(content) // Plain values always marshal.
	return objectFrom(gjson.ParseBytes(text), "", "")
}

// parse validates a reply first, because gjson reports no error for broken JSON.
func parse(reply []byte) (gjson.Result, error) {
	root := gjson.ParseBytes(reply)
	if !root.IsObject() || !gjson.Valid(root.Raw) {
		return gjson.Result{}, errNotAnObject
	}
	return root, nil
}

func parseObject(reply []byte) (*Object, error) {
	root, err := parse(reply)
	if err != nil {
		return nil, err
	}
	return objectFrom(root, "", ""), nil
}

// objectFrom copies an object out of root, which may be part of a large list. The items in a list of a built-in kind
// have no apiVersion or kind, and take those that are given.
func objectFrom(root gjson.Result, apiVersion, kind string) *Object {
	o := &Object{sentBytes: int32(min(len(root.Raw), math.MaxInt32))}
	members, metadata := make([]member, 0, 8), make([]member, 0, 16)
	for key, part := range root.ForEach {
		switch key.Str {
		case "apiVersion":
			apiVersion = part.Str
		case "kind":
			kind = part.Str
		case "metadata":
			metadata = o.takeMetadata(part, metadata)
		default:
			members = append(members, member{key.Raw, part.Raw})
		}
	}
	// There are few distinct kinds and versions, so all objects share one copy of each name.
	o.APIVersion, o.Key.Kind = unique.Make(apiVersion).Value(), unique.Make(kind).Value()
	o.Key.Group = o.Kind().Group

	text := make([]byte, 0, 4096) // This much stays on the stack.
	text = gjson.AppendJSONString(append(text, `{"apiVersion":`...), apiVersion)
	text = gjson.AppendJSONString(append(text, `,"kind":`...), kind)
	text = append(text, `,"metadata":`...)
	from := len(text)
	text = append(appendMembers(append(text, '{'), metadata), '}')
	to := len(text)
	o.text = string(append(appendMembers(text, members), '}'))
	o.metadata = o.text[from:to]
	for name, text := range gjson.Get(o.metadata, "labels").ForEach {
		if text.Type == gjson.String {
			o.labels = append(o.labels, label{name.Str, text.Str})
		}
	}
	return o
}

// A member is a key and its value, each as JSON.
type member struct{ key, value string }

// takeMetadata appends the members of metadata that are kept. Of managedFields it keeps only what flowd applied.
func (o *Object) takeMetadata(metadata gjson.Result, members []member) []member {
	var created string
	var managed gjson.Result
	for key, part := range metadata.ForEach {
		switch key.Str {
		case "name":
			o.Key.Name = strings.Clone(part.Str)
		case "namespace":
			o.Key.Namespace = unique.Make(part.Str).Value()
		case "uid":
			o.UID = strings.Clone(part.Str)
		case "resourceVersion":
			o.Version = strings.Clone(part.Str)
		case "creationTimestamp":
			created = part.Str
		case "managedFields":
			managed = part
			continue
		}
		if key.Type == gjson.String {
			members = append(members, member{key.Raw, part.Raw})
		}
	}
	for _, entry := range managed.ForEach {
		manager := entry.Get("manager").Str
		if !strings.HasPrefix(manager, ManagerPrefix) {
			continue
		}
		o.firsthand = o.firsthand || entry.Get("subresource").Str == "" && datesFrom(entry.Get("time").Str, created)
		if entry.Get("operation").Str == "Apply" {
			o.applied = append(o.applied, appliedFields{unique.Make(manager).Value(), strings.Clone(entry.Get("fieldsV1").Raw)})
		}
	}
	return members
}

// appendMembers adds to a JSON object that is still open.
func appendMembers(text []byte, members []member) []byte {
	for _, m := range members {
		if text[len(text)-1] != '{' {
			text = append(text, ',')
		}
		text = append(append(append(text, m.key...), ':'), m.value...)
	}
	return text
}

// decode returns the values that client-go would, with whole numbers as int64. Strings without escapes share the text's
// memory.
func decode(node gjson.Result) any {
	switch {
	case node.IsObject():
		fields := map[string]any{}
		for key, field := range node.ForEach {
			fields[key.Str] = decode(field)
		}
		return fields
	case node.IsArray():
		items := []any{}
		for _, item := range node.ForEach {
			items = append(items, decode(item))
		}
		return items
	case node.Type == gjson.Number:
		if whole, err := strconv.ParseInt(node.Raw, 10, 64); err == nil {
			return whole
		}
	}
	return node.Value()
}

// admissionTime is how long before an object's creationTimestamp the server may have dated its first field manager.
const admissionTime = 2 * time.Second

func datesFrom(written, created string) bool {
	// Times in this one form sort as text.
	if written >= created {
		return true
	}
	wrote, _ := time.Parse(time.RFC3339, written) // The server wrote both.
	began, _ := time.Parse(time.RFC3339, created)
	return began.Sub(wrote) <= admissionTime
}
