package helm

import (
	"context"
	"encoding/base64"
	"slices"
	"strings"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/step"
)

// A disguise has values in which each secret is replaced by another text of its shape.
//
// The engine cannot see into a chart. Given one password, it would refuse each label that spells any Secret's value,
// as the name postgresql does that of the user postgres. A label that stays the same under the disguise is no secret.
type disguise struct {
	call   *step.Call
	values map[string]any
	// keys are those of the secrets. They may have been parsed from one, and cannot be changed.
	keys []string
}

// disguiseOf must come before the rendering, whose own Secrets would pass for secrets among the values.
func disguiseOf(call *step.Call, values map[string]any) disguise {
	d := disguise{call: call}
	if call.IsSecret(values) {
		d.values = d.over(values).(map[string]any)
	}
	return d
}

func (d *disguise) over(v any) any {
	switch v := v.(type) {
	case map[string]any:
		return lo.MapValues(v, func(item any, key string) any {
			if _, nested := item.(map[string]any); d.call.IsSecret(key) || !nested && d.call.IsSecret(map[string]any{key: item}) {
				d.keys = append(d.keys, key)
			}
			return d.over(item)
		})
	case []any:
		return lo.Map(v, func(item any, _ int) any { return d.over(item) })
	}
	if !d.call.IsSecret(v) {
		return v
	}
	switch v := v.(type) {
	case string:
		return strings.Map(another, v)
	case int64:
		return v + 1
	case float64:
		return v + 1
	}
	return v
}

// another gives a different character, of the same class where a chart may check that.
func another(r rune) rune {
	for _, class := range [][2]rune{{'0', '9'}, {'a', 'z'}, {'A', 'Z'}} {
		if class[0] <= r && r <= class[1] {
			return lo.Ternary(r == class[1], class[0], r+1)
		}
	}
	return lo.Ternary(r == '=', r, lo.Ternary(r == '-', '.', '-'))
}

// vouchFor vouches for nothing if the chart fails under the disguise.
func (d disguise) vouchFor(ctx context.Context, r Release, result *rendering) {
	if d.values == nil {
		return
	}
	objects := result.withHooks()
	for _, secret := range lo.Filter(objects, func(o step.Object, _ int) bool { return isSecret(o) }) {
		d.hide(secret)
	}
	if !slices.ContainsFunc(objects, func(o step.Object) bool { return d.call.IsSecret(lo.ToAnySlice(publishedBy(o))) }) {
		return
	}
	r.Values = d.values
	disguised, err := r.render(ctx, d.call, record{Draws: result.draws.Kept})
	if err != nil {
		return
	}
	twins := lo.KeyBy(disguised.withHooks(), step.Describe)
	for _, o := range objects {
		same := publishedBy(twins[step.Describe(o)])
		for i, entries := range publishedBy(o) {
			for key := range entries {
				text := textAt(entries, key)
				namesKey := slices.ContainsFunc(d.keys, func(secret string) bool { return strings.Contains(key+" "+text, secret) })
				if same[i][key] == any(text) && !namesKey {
					d.call.Vouch(key, text)
				}
			}
		}
	}
}

// hide has a Secret's values masked now, as they will be once it is applied.
func (d disguise) hide(secret step.Object) {
	d.call.Hide(secret["stringData"])
	data, _ := secret["data"].(map[string]any)
	for key := range data {
		decoded, _ := base64.StdEncoding.DecodeString(textAt(data, key))
		d.call.Hide(string(decoded))
	}
}

// publishedBy gives an object's labels and its annotations.
func publishedBy(o step.Object) []map[string]any {
	metadata, _ := o["metadata"].(map[string]any)
	labels, _ := metadata["labels"].(map[string]any)
	annotations, _ := metadata["annotations"].(map[string]any)
	return []map[string]any{labels, annotations}
}
