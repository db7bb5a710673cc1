package progress

import (
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/samber/lo"

	"flowd.dev/flowd/engine/internal/data/secret"
	"flowd.dev/flowd/engine/internal/data/value"
)

// A Value is a user's value as JSON. An empty Value is nil. What JSON cannot say is written as a map whose one key is
// a tag: times, durations, bytes, omit, null, an Unread, and that text or keys are secret, so that they are still
// masked after a restart.
type Value = json.RawMessage

const (
	timeTag     = "$time"
	durationTag = "$duration"
	sentinelTag = "$sentinel"
	bytesTag    = "$bytes"
	secretTag   = "$secret"
	// keysTag holds a list of a map whose keys are from a secret, and then those of its keys that are not.
	keysTag = "$keys"
	// unreadTag holds a list of the one output, or else the Loss.
	unreadTag = "$unread"
	// mapTag wraps a user's map that could pass for a tag.
	mapTag = "$map"
)

// Encode gives the same bytes for equal values, as long as the same parts are secret.
func Encode(v any, secrets *secret.Set) Value {
	if v == nil {
		return nil
	}
	text, _ := json.Marshal(tagged(v, secrets)) // It is made of plain values.
	return text
}

func tagged(v any, secrets *secret.Set) any {
	switch v := v.(type) {
	case map[string]any:
		fields := lo.MapValues(v, func(item any, _ string) any { return tagged(item, secrets) })
		if _, _, isTag := tagOf(fields); isTag {
			fields = map[string]any{mapTag: fields}
		}
		if plain, some := plainKeys(v, secrets); some {
			return map[string]any{keysTag: append([]any{fields}, lo.ToAnySlice(plain)...)}
		}
		return fields
	case []any:
		return lo.Map(v, func(item any, _ int) any { return tagged(item, secrets) })
	case Mixed:
		return tagged(v.Parts, secrets)
	case Unread:
		if v.Lost != "" {
			return map[string]any{unreadTag: v.Lost}
		}
		return map[string]any{unreadTag: []any{tagged(v.Output, secrets)}}
	case time.Time:
		return map[string]any{timeTag: []any{v.Format(time.RFC3339Nano), v.Location().String()}}
	case time.Duration:
		return map[string]any{durationTag: int64(v)}
	case value.Sentinel:
		return map[string]any{sentinelTag: v == value.Omit}
	}
	stored := v
	if text, isText := v.(string); isText && !utf8.ValidString(text) {
		stored = map[string]any{bytesTag: []byte(text)}
	}
	if secrets.In(v) {
		return map[string]any{secretTag: stored}
	}
	return stored
}

// plainKeys returns the keys of a map that are not from a secret, in order, if some are.
func plainKeys(fields map[string]any, secrets *secret.Set) (plain []string, some bool) {
	if secrets.Empty() {
		return nil, false
	}
	for key, item := range fields {
		if !secrets.IsKey(key, item) && !secrets.In(key) {
			plain = append(plain, key)
		}
	}
	slices.Sort(plain)
	return plain, len(plain) < len(fields)
}

func tagOf(fields map[string]any) (tag string, content any, ok bool) {
	if len(fields) == 1 {
		for tag, content = range fields {
			ok = strings.HasPrefix(tag, "$")
		}
	}
	return tag, content, ok
}

// Decode is the inverse of Encode, and adds to secrets what was secret then.
func Decode(stored Value, secrets *secret.Set) any {
	if len(stored) == 0 {
		return nil
	}
	parsed, _ := value.FromJSON(string(stored)) // It was parsed as part of the Progress.
	return untagged(parsed, secrets)
}

func untagged(v any, secrets *secret.Set) any {
	switch v := v.(type) {
	case []any:
		for i, item := range v {
			v[i] = untagged(item, secrets)
		}
		return Gather(v)
	case map[string]any:
		tag, content, isTag := tagOf(v)
		if isTag && tag != mapTag {
			return fromTag(tag, content, secrets)
		}
		if inner, ok := content.(map[string]any); isTag && ok {
			v = inner
		}
		for key, item := range v {
			v[key] = untagged(item, secrets)
		}
		secrets.AddObject(v)
		return Gather(v)
	}
	return v
}

func fromTag(tag string, content any, secrets *secret.Set) any {
	switch parts, _ := content.([]any); {
	case tag == timeTag && len(parts) == 2:
		t, _ := time.Parse(time.RFC3339Nano, value.String(parts[0]))
		if zone, err := time.LoadLocation(value.String(parts[1])); err == nil && zone != time.Local {
			return t.In(zone)
		}
		return t.UTC()
	case tag == keysTag && len(parts) > 0:
		fields := untagged(parts[0], secrets)
		plain := lo.Keyify(lo.Map(parts[1:], func(key any, _ int) string { return value.String(key) }))
		for key, item := range Fields(fields) {
			if _, isPlain := plain[key]; !isPlain {
				secrets.AddKey(key, item)
			}
		}
		return fields
	case tag == unreadTag && len(parts) == 1:
		return Unread{Output: untagged(parts[0], secrets)}
	case tag == unreadTag:
		return Unread{Lost: Loss(value.String(content))}
	case tag == bytesTag:
		decoded, _ := base64.StdEncoding.DecodeString(value.String(content))
		return string(decoded)
	case tag == durationTag:
		nanoseconds, _ := content.(int64)
		return time.Duration(nanoseconds)
	case tag == sentinelTag && content == true:
		return value.Omit
	case tag == sentinelTag:
		return value.Null
	}
	content = untagged(content, secrets)
	secrets.Add(content)
	return content
}
