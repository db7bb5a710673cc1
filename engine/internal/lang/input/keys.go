package input

import (
	"flowd.dev/flowd/engine/internal/data/secret"
	"flowd.dev/flowd/engine/internal/lang/influence"
	"flowd.dev/flowd/engine/step"
	"flowd.dev/flowd/schema"
)

// giveKeys tells the secrets which keys of a step's input were parsed from one, since an error or a diff may quote them.
func (in *Input) giveKeys(with any, secrets *secret.Set) {
	if !secrets.HasKeys() {
		return
	}
	var keys []string
	var search func(v any, origin *influence.Value)
	search = func(v any, origin *influence.Value) {
		if !origin.All().Has(influence.Secret) {
			return
		}
		switch v := v.(type) {
		case []any:
			for _, item := range v {
				search(item, origin.Item())
			}
		case map[string]any:
			for key, item := range v {
				if origin.Members().Has(influence.Secret) && secrets.IsKey(key, item) {
					keys = append(keys, key)
				}
				search(item, origin.Field(key))
			}
		}
	}
	if search(with, in.with); keys == nil {
		secrets.GiveKeys(nil, nil)
		return
	}
	written := writtenIn(in.root.node)
	fields, _ := with.(map[string]any)
	for _, field := range fields {
		done, _ := field.(resolved)
		if file, isFile := done.value.(step.File); isFile {
			written = append(written, file.Text)
		}
	}
	secrets.GiveKeys(keys, written)
}

// writtenIn returns the text of each key and scalar.
func writtenIn(n *schema.Node) []string {
	texts := []string{n.Written()}
	for _, item := range n.Items {
		texts = append(texts, writtenIn(item)...)
	}
	for _, entry := range n.Entries {
		texts = append(append(texts, entry.Key.Written()), writtenIn(entry.Value)...)
	}
	return texts
}
