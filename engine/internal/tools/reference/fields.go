package reference

import (
	"reflect"

	"flowd.dev/flowd/engine/internal/lang/input"
	"flowd.dev/flowd/schema"
)

// Topics describes the language's own fields for a terminal: those of a workflow's spec under "spec",
// those of any step under "step", and each under its name.
func Topics() map[string]string {
	topics := map[string]string{}
	add := func(topic string, part reflect.Type) {
		for field := range part.Fields() {
			if name, doc := field.Tag.Get("json"), field.Tag.Get("doc"); name != "" {
				topics[topic] += Entry(name, doc)
				topics[name] += Entry(topic+"."+name, doc) + inputs(valueFields[part.Name()+"."+name].Fields)
			}
		}
	}
	add("spec", reflect.TypeFor[schema.Spec]())
	add("step", reflect.TypeFor[schema.Step]())
	return topics
}

func inputs(fields []input.Field) (text string) {
	for _, r := range rowsOf("", fields) {
		text += wrapped("  ", r.path+" ("+r.kind+")") + wrapped("      ", r.meaning)
	}
	return text
}
