package kube

import (
	"context"
	"encoding/json"
	"maps"
	"slices"

	"github.com/tidwall/gjson"

	"flowd.dev/flowd/engine/internal/data/capacity"
)

// omittedKey is in the text of an abridged object. It lists the parts that were too large to keep.
const omittedKey = "flowd.dev/omitted"

// Field returns the JSON at a gjson path, or nil.
func (o *Object) Field(path string) json.RawMessage {
	if field := gjson.Get(o.text, path); field.Exists() {
		return json.RawMessage(field.Raw)
	}
	return nil
}

// Abridged returns an object that has only what identifies this version of o, and the fields that are given. It shares
// no memory with o.
func (o *Object) Abridged(metadata, fields map[string]any, omitted ...string) *Object {
	identity := map[string]any{}
	for _, name := range []string{"namespace", "name", "uid", "resourceVersion", "generation", "deletionTimestamp"} {
		if field := gjson.Get(o.metadata, name); field.Exists() {
			identity[name] = json.RawMessage(field.Raw)
		}
	}
	maps.Copy(identity, metadata)
	content := map[string]any{"apiVersion": o.APIVersion, "kind": o.Key.Kind, "metadata": identity, omittedKey: omitted}
	maps.Copy(content, fields)
	short := NewObject(content)
	short.sentBytes, short.abridged = o.sentBytes, true
	return short
}

// IsAbridged reports whether the object came from Abridged.
func (o *Object) IsAbridged() bool { return o.abridged }

// Omits reports whether Abridged was told that this part is left out. It is false for nil.
func (o *Object) Omits(part string) bool {
	return o != nil && o.abridged && slices.ContainsFunc(gjson.Get(o.text, gjson.Escape(omittedKey)).Array(), func(name gjson.Result) bool {
		return name.Str == part
	})
}

// WithRoomFor runs do once there is memory for a reply that holds this object whole, even if it has been abridged.
func WithRoomFor(ctx context.Context, o *Object, do func() error) error {
	return capacity.Borrow(ctx, ReplyCopies*int64(o.sentBytes), do)
}

// WithPart gives use the object, or the live one if a part has been omitted. If that has gone, it does nothing.
func (c *Client) WithPart(ctx context.Context, resource Resource, o *Object, part string, use func(*Object) error) error {
	if !o.Omits(part) {
		return use(o)
	}
	return WithRoomFor(ctx, o, func() error {
		live, err := c.Get(ctx, resource, o.Key)
		if live == nil || live.UID != o.UID {
			return err
		}
		return use(live)
	})
}
