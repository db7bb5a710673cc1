package steps

import "flowd.dev/flowd/engine/step"

// concealEmbedded is for the result of reading rendered text as YAML. If a string that the template printed has become
// a part of that, it has been parsed, and what it is made of is secret if the string was.
func concealEmbedded(call *step.Call, printed []string, data map[string]any, result any) error {
	if len(printed) == 0 {
		return nil
	}
	found, given := wordsOf(result), wordsOf(data)
	for _, text := range printed {
		if err := affordParsing(call, text); err != nil {
			return err
		}
		document, err := step.FromYAML(text)
		source, parsed := []any{text}, err == nil
		for word := range wordsOf(document) {
			// What the template was given apart, and only wrote out as this text, is no more secret than it was.
			if parsed = parsed && found[word]; given[word] {
				source = append(source, word)
			}
		}
		if parsed {
			call.Conceal(document, source)
		}
	}
	return nil
}

// wordsOf returns the keys and the scalars of a value, at any depth.
func wordsOf(v any) map[any]bool {
	words := map[any]bool{}
	var add func(any)
	add = func(v any) {
		switch v := v.(type) {
		case map[string]any:
			for key, item := range v {
				words[key] = true
				add(item)
			}
		case []any:
			for _, item := range v {
				add(item)
			}
		default:
			words[v] = true
		}
	}
	add(v)
	return words
}
