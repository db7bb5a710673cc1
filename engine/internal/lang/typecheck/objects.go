package typecheck

import (
	"slices"

	"flowd.dev/flowd/engine/internal/data/kinds"
	"flowd.dev/flowd/engine/internal/data/value"
)

// AnyObject returns the type of an object whose kind is not known.
func AnyObject() *Type { return objectOf(kinds.Schema{}, "an object") }

// Object returns the type of a kind's objects. Without a schema, that is [AnyObject].
func (c *Checker) Object(id kinds.ID) *Type {
	if c.objects[id] == nil {
		c.objects[id] = AnyObject()
		if described, found := c.Kinds.Schema(id); found {
			c.objects[id] = objectOf(described, id.Kind)
		}
		c.objects[id].id = id
	}
	return c.objects[id]
}

// Unchecked lists the kinds that were met and have no schema, each as "apiVersion kind".
func (c *Checker) Unchecked() (names []string) {
	for id := range c.objects {
		if _, found := c.Kinds.Schema(id); !found && c.Kinds.Misnamed(id) == nil {
			names = append(names, id.String())
		}
	}
	slices.Sort(names)
	return names
}

func objectOf(described kinds.Schema, kind string) *Type {
	made := &Type{Sort: Map, Name: kind, Fields: map[string]*Type{}, isObject: true}
	if described.Go != nil {
		addGoFields(made, described.Go, nil)
	} else {
		addProperties(made, described.OpenAPI, false)
	}
	addIdentity(made)
	// A cluster may be newer than flowd, so its own schema of metadata is the better one.
	metadata := value.Map(described.OpenAPI, "properties", "metadata")
	if _, hasFields := metadata["properties"]; hasFields && described.Published {
		made.Fields["metadata"] = fromOpenAPI(metadata, "metadata", false)
	}
	return made
}
