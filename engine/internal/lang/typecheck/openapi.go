package typecheck

import "flowd.dev/flowd/engine/internal/data/value"

var openAPISorts = map[string]Sort{
	"string": String, "integer": Whole, "number": Number, "boolean": Boolean, "array": List, "object": Map,
}

// fromOpenAPI describes a structural schema. The items of a list that keeps unknown fields keep theirs.
func fromOpenAPI(openAPI any, name string, keepsUnknown bool) *Type {
	made := &Type{Name: name, Sort: openAPISorts[value.String(openAPI, "type")]}
	switch {
	case value.At(openAPI, "x-kubernetes-int-or-string") == true:
		made.Sort = String | Whole
	case made.Sort == 0:
		return nil
	case made.Sort == List:
		made.Item = fromOpenAPI(value.At(openAPI, "items"), name+"[]", keepsUnknown || value.At(openAPI, preserveUnknown) == true)
	case made.Sort == Map:
		addProperties(made, openAPI, keepsUnknown)
		if value.At(openAPI, "x-kubernetes-embedded-resource") == true {
			addIdentity(made)
		}
	case made.Sort == String:
		for _, choice := range value.List(openAPI, "enum") {
			if text, isText := choice.(string); isText {
				made.Enum = append(made.Enum, text)
			}
		}
	}
	return made
}

const preserveUnknown = "x-kubernetes-preserve-unknown-fields"

func addProperties(to *Type, openAPI any, keepsUnknown bool) {
	properties := value.Map(openAPI, "properties")
	to.Fields = make(map[string]*Type, len(properties))
	for name, property := range properties {
		to.Fields[name] = fromOpenAPI(property, to.below(name), false)
	}
	// The server accepts any key in a map that declares none.
	others := value.At(openAPI, "additionalProperties")
	keepsUnknown = keepsUnknown || value.At(openAPI, preserveUnknown) == true
	to.Open = keepsUnknown || len(properties) == 0 || others != nil && others != false
	to.Item = fromOpenAPI(others, to.Name+".*", false)
}

// addIdentity adds what every object has, whatever its schema says.
func addIdentity(to *Type) {
	to.Fields["apiVersion"] = &Type{Sort: String, Name: to.below("apiVersion"), isIdentity: true}
	to.Fields["kind"] = &Type{Sort: String, Name: to.below("kind"), isIdentity: true}
	to.Fields["metadata"] = objectMeta()
}
