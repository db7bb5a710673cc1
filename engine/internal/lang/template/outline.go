package template

import "flowd.dev/flowd/engine/internal/data/partial"

// Outline is Sketch in the values of package partial. It holds wherever the template is evaluated.
func (t *Template) Outline() any { return outline(t.Sketch()) }

func outline(sketch any) any {
	switch sketch := sketch.(type) {
	case Unknown:
		return partial.Unknown
	case Maybe:
		return partial.Perhaps(outline(sketch.Value))
	case Open:
		return partial.Open(outlineEntries(sketch))
	case map[string]any:
		return outlineEntries(sketch)
	case []any:
		items := make([]any, len(sketch))
		for i, item := range sketch {
			items[i] = outline(item)
		}
		return items
	}
	return sketch
}

func outlineEntries(sketch map[string]any) map[string]any {
	entries := make(map[string]any, len(sketch))
	for name, entry := range sketch {
		entries[name] = outline(entry)
	}
	return entries
}
