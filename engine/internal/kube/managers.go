package kube

import (
	"context"
	"encoding/json"

	"flowd.dev/flowd/engine/internal/data/value"
)

// ManagersOf asks the server who has set the field at a path of map keys. It lists, so it needs no right to get.
func (c *Client) ManagersOf(ctx context.Context, resource Resource, key Key, path []string) (managers []string, err error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	list, err := c.in(resource, key.Namespace).List(ctx, Named(key.Name))
	if err != nil || len(list.Items) == 0 {
		return nil, err
	}
	members := make([]string, len(path))
	for i, name := range path {
		members[i] = "f:" + name
	}
	for _, entry := range list.Items[0].GetManagedFields() {
		var fields any
		if entry.FieldsV1 != nil && json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields) == nil && holds(fields, members) {
			managers = append(managers, entry.Manager)
		}
	}
	return managers, nil
}

// holds reports whether a set of fields has a path, or an atomic map that the path leads into.
func holds(fields any, members []string) bool {
	for i, member := range members {
		inner, ok := value.Field(fields, member)
		if !ok {
			set, _ := fields.(map[string]any)
			return i > 0 && len(set) == 0
		}
		fields = inner
	}
	return true
}
