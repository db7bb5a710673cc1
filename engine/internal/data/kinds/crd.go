package kinds

import "flowd.dev/flowd/engine/internal/data/value"

var openAPISorts = map[string]Sort{"string": String, "integer": Whole, "number": Number, "boolean": Boolean, "array": List, "object": Map}

// customObject describes a kind by its openAPIV3Schema.
func customObject(openAPI any, kind string) *Type {
	made := &Type{Sort: Map, Name: kind, isObject: true}
	addProperties(made, openAPI, false)
	addIdentity(made)
	return made
}

// fromOpenAPI describes a structural schema. The items of a list that keeps unknown fields keep theirs.
func fromOpenAPI(openAPI any, name string, keepsUnknown bool) *Type {
	made := &Type{Name: name, Sort: openAPISorts[value.String(openAPI, "type")]}
	switch {
	case isSet(openAPI, "x-kubernetes-int-or-string"):
		made.Sort = String | Whole
	case made.Sort == 0:
		return nil
	case made.Sort == List:
		made.Item = fromOpenAPI(at(openAPI, "items"), name+"[]", keepsUnknown || isSet(openAPI, preserveUnknown))
	case made.Sort == Map:
		addProperties(made, openAPI, keepsUnknown)
		if isSet(openAPI, "x-kubernetes-embedded-resource") {
			addIdentity(made)
		}
	case made.Sort == String:
		allowed, _ := at(openAPI, "enum").([]any)
		for _, choice := range allowed {
			if text, isText := choice.(string); isText {
				made.Enum = append(made.Enum, text)
			}
		}
	}
	return made
}

const preserveUnknown = "x-kubernetes-preserve-unknown-fields"

func addProperties(to *Type, openAPI any, keepsUnknown bool) {
	properties, _ := at(openAPI, "properties").(map[string]any)
	to.Fields = make(map[string]*Type, len(properties))
	for name, property := range properties {
		to.Fields[name] = fromOpenAPI(property, to.below(name), false)
	}
	// The server accepts any key in a map that declares none.
	others := at(openAPI, "additionalProperties")
	to.Open = keepsUnknown || isSet(openAPI, preserveUnknown) || len(properties) == 0 || others != nil && others != false
	to.Item = fromOpenAPI(others, to.Name+".*", false)
}

// addIdentity adds what every object has, whatever its schema says.
func addIdentity(to *Type) {
	to.Fields["apiVersion"] = &Type{Sort: String, Name: to.below("apiVersion"), isIdentity: true}
	to.Fields["kind"] = &Type{Sort: String, Name: to.below("kind"), isIdentity: true}
	to.Fields["metadata"] = objectMeta()
}

func at(v any, path ...string) any {
	found, _ := value.Field(v, path...)
	return found
}

func isSet(v any, path ...string) bool { return at(v, path...) == true }
