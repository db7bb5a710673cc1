package kube

import (
	"encoding/json"
	"errors"
	"strconv"
	"strings"
	"unique"

	"github.com/tidwall/gjson"
)

var errNotAnObject = errors.New("the server's reply is not a JSON object")

// NewObject makes an Object of plain values.
func NewObject(content map[string]any) *Object {
	text, _ := json.Marshal(content) // Plain values always marshal.
	return objectFrom(gjson.ParseBytes(text), "", "")
}

// parse checks a reply, as gjson makes what it can of anything.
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

// objectFrom keeps nothing of root's text, which may be a whole list. Items of built-in kinds take the list's apiVersion and kind.
func objectFrom(root gjson.Result, apiVersion, kind string) *Object {
	o := &Object{}
	var members, metadata []gjson.Result
	for key, member := range root.ForEach {
		switch key.Str {
		case "apiVersion":
			apiVersion = member.Str
		case "kind":
			kind = member.Str
		case "metadata":
			metadata = o.takeMetadata(member)
		default:
			members = append(members, key, member)
		}
	}
	// Names such as these are few, and outlive the version that they came with.
	o.APIVersion, o.Key.Kind = unique.Make(apiVersion).Value(), unique.Make(kind).Value()
	o.Key.Group = o.Kind().Group

	text := make([]byte, 0, len(root.Raw)+len(apiVersion)+len(kind)+64)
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

// takeMetadata returns the keys and values that stay. Of managedFields it keeps only what flowd applied.
func (o *Object) takeMetadata(metadata gjson.Result) []gjson.Result {
	members := make([]gjson.Result, 0, 16)
	for key, member := range metadata.ForEach {
		switch key.Str {
		case "name":
			o.Key.Name = strings.Clone(member.Str)
		case "namespace":
			o.Key.Namespace = unique.Make(member.Str).Value()
		case "uid":
			o.UID = strings.Clone(member.Str)
		case "resourceVersion":
			o.Version = strings.Clone(member.Str)
		case "managedFields":
			for _, entry := range member.ForEach {
				if manager := entry.Get("manager").Str; strings.HasPrefix(manager, ManagerPrefix) && entry.Get("operation").Str == "Apply" {
					o.applied = append(o.applied, unique.Make(appliedFields{manager, entry.Get("fieldsV1").Raw}))
				}
			}
			continue
		}
		if key.Type == gjson.String {
			members = append(members, key, member)
		}
	}
	return members
}

// appendMembers adds keys and values to a JSON object that is still open.
func appendMembers(text []byte, members []gjson.Result) []byte {
	for i := 0; i < len(members); i += 2 {
		if text[len(text)-1] != '{' {
			text = append(text, ',')
		}
		text = append(append(append(text, members[i].Raw...), ':'), members[i+1].Raw...)
	}
	return text
}

// decode gives what client-go would: whole numbers are int64. Strings without escapes share the text's memory.
func decode(node gjson.Result) any {
	switch {
	case node.IsObject():
		fields := map[string]any{}
		for key, member := range node.ForEach {
			fields[key.Str] = decode(member)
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
