package preview

import (
	"maps"
	"slices"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/data/secret"
	"flowd.dev/flowd/engine/internal/data/value"
)

const (
	// earlierSecret stands for a value that secret text replaces, and hidden for one that may have been secret.
	earlierSecret = "[earlier secret]"
	hidden        = "[hidden]"
)

// A masker hides secret text in values before they are written out, as quoting and folding would disguise it.
type masker struct{ secrets *secret.Set }

// Mask returns a plain value without the secret text in it.
func Mask(secrets *secret.Set, v any) any { return masker{secrets}.known(v) }

// known masks the text that the runs have seen in Secrets, or made from it.
func (m masker) known(v any) any {
	switch v := v.(type) {
	case nil, bool:
		return v
	case map[string]any:
		return m.fields(v, func(key string, item any) (string, any) { return m.secrets.MaskKey(key, item), m.known(item) })
	case []any:
		return lo.Map(v, func(item any, _ int) any { return m.known(item) })
	}
	if text, _ := value.Text(v); m.secrets.In(v) {
		return m.secrets.Mask(text)
	}
	return v
}

func (m masker) fields(fields map[string]any, mask func(key string, item any) (string, any)) map[string]any {
	masked := make(map[string]any, len(fields))
	for _, key := range slices.Sorted(maps.Keys(fields)) {
		shown, item := mask(key, fields[key])
		for _, taken := masked[shown]; taken; _, taken = masked[shown] {
			shown += "'"
		}
		masked[shown] = item
	}
	return masked
}

// earlier masks a value that is to become next, which is nil if it is to go. The runs have seen only the Secrets'
// present text, and old text may be a former secret. So it is shown only if it stays, or if what replaces it is no
// secret.
func (m masker) earlier(old, next any) any {
	if m.secrets.Empty() || value.Equal(old, next) {
		return m.known(old)
	}
	switch old := old.(type) {
	case nil, bool:
		return old
	case map[string]any:
		return m.earlierFields(old, value.Map(next))
	case []any:
		return lo.Map(old, func(item any, i int) any { return m.earlier(item, m.successor(old, i, next)) })
	}
	_, isText := old.(string)
	_, notScalar := value.Text(next)
	switch {
	case m.secrets.In(next):
		return earlierSecret
	case m.secrets.In(old):
		return secret.Placeholder
	case isText && (next == nil || notScalar != nil):
		return hidden
	}
	return old
}

// earlierFields takes a key that goes for a former secret, if a key of what is left is one.
func (m masker) earlierFields(old, next map[string]any) map[string]any {
	secretKeys := lo.SomeBy(lo.Keys(next), func(key string) bool { return m.secrets.MaskKey(key, next[key]) != key })
	return m.fields(old, func(key string, item any) (string, any) {
		successor, stays := next[key]
		if !stays && secretKeys {
			return earlierSecret, hidden
		}
		return m.secrets.MaskKey(key, lo.Ternary(stays, successor, item)), m.earlier(item, successor)
	})
}

// successor finds what becomes of a list's item: an equal item, else one with the same name, else the one at its index.
// The index is not trusted if the list gains a secret, since that may be the real successor.
func (m masker) successor(old []any, at int, next any) any {
	items, _ := next.([]any)
	in := func(list []any) func(any) bool {
		return func(v any) bool {
			return slices.ContainsFunc(list, func(item any) bool { return value.Equal(item, v) })
		}
	}
	if in(items)(old[at]) {
		return old[at]
	}
	if name := value.String(old[at], "name"); name != "" {
		if found := slices.IndexFunc(items, func(item any) bool { return value.String(item, "name") == name }); found >= 0 {
			return items[found]
		}
	} else if len(items) == len(old) && !in(old)(items[at]) && !m.secrets.In(slices.DeleteFunc(slices.Clone(items), in(old))) {
		return items[at]
	}
	return nil
}
