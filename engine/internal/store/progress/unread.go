package progress

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// An Unread stands for an output that nothing read when its step ended. An edit may come to read it, and must then get
// either that output or an error. Expressions never hold one: see Reach.
type Unread struct {
	Output any
	// Lost says why the output was not kept. It is empty if it was.
	Lost Loss
}

// A Mixed is the output of a group or a loop that has an Unread in it, at any depth. So no other value needs searching.
type Mixed struct {
	// Parts is a map or a list.
	Parts any
}

// A Loss is why an output was not kept. It is stored.
type Loss string

const (
	TooLarge   Loss = "large"
	IsSecret   Loss = "secret"
	ByRelease  Loss = "release"
	Uncaptured Loss = "uncaptured"
	CutShort   Loss = "cut"
	NoMemory   Loss = "memory"
)

func (l Loss) explain() string {
	const remedy = "; get the value in another way, or give the step or its once a new id, so that it runs again"
	switch l {
	case TooLarge:
		return "nothing read it when the step ran, and it was too large to keep in case" + remedy
	case IsSecret:
		return "nothing read it when the step ran, and a Secret is not copied in case; read the Secret again in a new step"
	case ByRelease:
		return "nothing read it when the step ran, under a release of flowd that kept no such output" + remedy
	case Uncaptured:
		return "this tick or once did not read it when it began, before an edit; run it anew with flowd trigger"
	case CutShort:
		return "the once had begun for another value, and was cut short" + remedy
	case NoMemory:
		return "flowd's memory of the subject's once steps is missing; restore flowd's state Secrets and restart it, " +
			"or remove the subject's stamp to go on without that memory"
	}
	return "it is missing from the progress" + remedy
}

// Gather gives the output of a group from a map of its steps' outputs, or that of a loop from a list.
func Gather(parts any) any {
	mixed := false
	switch parts := parts.(type) {
	case map[string]any:
		for _, part := range parts {
			mixed = mixed || isWrapped(part)
		}
	case []any:
		for _, part := range parts {
			if unread, _ := part.(Unread); unread.Lost != "" {
				return unread // A loop's output is read as a whole.
			}
			mixed = mixed || isWrapped(part)
		}
	}
	if mixed {
		return Mixed{parts}
	}
	return parts
}

func isWrapped(v any) bool {
	switch v.(type) {
	case Unread, Mixed:
		return true
	}
	return false
}

// Fields returns the outputs of a group's steps, which the caller must not change. It is nil for what is no map.
func Fields(output any) map[string]any {
	switch output := output.(type) {
	case Unread:
		return Fields(output.Output)
	case Mixed:
		return Fields(output.Parts)
	}
	fields, _ := output.(map[string]any)
	return fields
}

// Reach follows a path of fields into the value of a variable, for as long as that leads through an Unread or a Mixed.
// It returns a plain value and the rest of the path, and fails if any of that value was not kept.
func Reach(v any, name string, path []string) (_ any, rest []string, _ error) {
	rest = path
	for len(rest) > 0 && isWrapped(v) && Fields(v) != nil {
		v, rest = Fields(v)[rest[0]], rest[1:]
	}
	v, gap := plain(v)
	if gap == nil {
		return v, rest, nil
	}
	where := slices.Concat([]string{name}, path[:len(path)-len(rest)], gap.path)
	return nil, nil, fmt.Errorf("the value of %s was not stored: %s", strings.Join(where, "."), gap.why.explain())
}

// Reach makes an Unread an expression.Gapped, so that it can be a variable by itself.
func (u Unread) Reach(name string, path []string) (any, []string, error) { return Reach(u, name, path) }

// Kept is v as a plain value, with nil for each part that was not kept.
func Kept(v any) any {
	v, _ = plain(v)
	return v
}

// A gap is a part of a value that was not kept.
type gap struct {
	path []string
	why  Loss
}

// plain unwraps a value, and returns its first gap.
func plain(v any) (_ any, first *gap) {
	unwrap := func(part any, path ...string) any {
		part, found := plain(part)
		if first == nil && found != nil {
			first = &gap{append(path, found.path...), found.why}
		}
		return part
	}
	switch v := v.(type) {
	case Unread:
		if v.Lost != "" {
			return nil, &gap{why: v.Lost}
		}
		return plain(v.Output)
	case Mixed:
		if list, isList := v.Parts.([]any); isList {
			items := make([]any, len(list))
			for i, item := range list {
				items[i] = unwrap(item)
			}
			return items, first
		}
		fields := maps.Clone(Fields(v))
		for _, id := range slices.Sorted(maps.Keys(fields)) {
			fields[id] = unwrap(fields[id], id)
		}
		return fields, first
	}
	return v, nil
}

// UnreadSize is how many bytes of the progress stand for outputs that nothing read.
func (p *Progress) UnreadSize() (size int) {
	opening := []byte(`{"` + unreadTag + `":`)
	p.eachValue(func(stored *Value) {
		for text := []byte(*stored); ; {
			var unread json.RawMessage
			at := bytes.Index(text, opening)
			if at < 0 || json.NewDecoder(bytes.NewReader(text[at:])).Decode(&unread) != nil {
				return
			}
			size, text = size+len(unread), text[at+len(unread):]
		}
	})
	return size
}
