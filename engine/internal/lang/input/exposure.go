package input

import (
	"maps"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/data/plugin"
	"flowd.dev/flowd/engine/internal/data/secret"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/influence"
	"flowd.dev/flowd/engine/internal/lang/template"
)

// An Exposure keeps a step from publishing a secret. A value counts as one if the workflow's text shows that it may come
// from a Secret, and the run finds a secret in it. The first alone would refuse the field beside a password, and the
// second alone a name that happens to equal one.
type Exposure struct {
	in      *Input
	secrets *secret.Set
}

// Exposure is for one run, which has seen these secrets.
func (in *Input) Exposure(secrets *secret.Set) Exposure { return Exposure{in, secrets} }

// CheckStatus refuses a secret in a status. Fields called message pass, since they are masked.
func (x Exposure) CheckStatus(change plugin.StatusChange) error {
	if x.secrets.Empty() {
		return nil
	}
	fields := influence.Of(x.in.anything())
	conditions := fields
	if name := x.in.Shape().Status; name != "" {
		// A status step's other inputs can only set conditions.
		fields, conditions = x.in.with.Field(name), x.in.besides(name).Item()
	}
	found := x.find(change.Fields, fields, "status", true)
	for _, condition := range change.Conditions {
		found = append(found, x.find(condition, conditions, "status.conditions[]", true)...)
	}
	return x.refuse(found)
}

// CheckStatusField is CheckStatus for a value that no step sets. Its path begins below status.
func CheckStatusField(path []string, v any, origin *influence.Value, secrets *secret.Set, at template.Place) error {
	if _, isText := v.(string); secrets.Empty() || isText && path[len(path)-1] == "message" {
		return nil
	}
	return refuseAt(at, Exposure{secrets: secrets}.find(v, origin, "status."+strings.Join(path, "."), true))
}

// CheckObjects is CheckPatch for whole objects. One may be named after a secret, and its name is then masked too.
func (x Exposure) CheckObjects(objects ...plugin.Object) error {
	for _, o := range objects {
		// A generated password becomes a secret here, and may be in another of the objects too.
		if isSecret(o) {
			x.secrets.AddObject(o)
		}
	}
	if x.secrets.Empty() {
		return nil
	}
	for _, o := range objects {
		named := plugin.Query{
			Kind: value.String(o, "kind"), Namespace: value.String(o, "metadata", "namespace"), Name: value.String(o, "metadata", "name"),
		}
		x.conceal(named, x.in.writes.Field("metadata"))
		if err := x.CheckPatch(o, o); err != nil {
			return err
		}
	}
	return nil
}

func isSecret(o plugin.Object) bool {
	return secret.IsKind(value.String(o, "apiVersion"), value.String(o, "kind"))
}

// CheckPatch refuses a secret in the status, labels or annotations of anything but a Secret.
func (x Exposure) CheckPatch(target, body plugin.Object) error {
	origin := x.in.writes
	if x.secrets.Empty() || isSecret(target) {
		return nil
	}
	found := x.find(body["status"], origin.Field("status"), "status", false)
	for _, field := range []string{"labels", "annotations"} {
		found = append(found, x.find(value.At(body, "metadata", field), origin.Field("metadata", field), "metadata."+field, false)...)
	}
	return x.refuse(found)
}

// IsSecret reports whether a part of the step's input, or of what the step has made of it, counts as a secret.
func (x Exposure) IsSecret(v any) bool {
	return x.in.with.All().Has(influence.Secret) && x.secrets.In(v)
}

// NoteRead has the name that a step asks for masked, if that comes from a secret.
func (x Exposure) NoteRead(q plugin.Query) {
	if x.secrets.Empty() {
		return
	}
	if x.in.shape.field("kind") != nil {
		x.conceal(q, x.in.with)
	} else {
		x.conceal(q, influence.Of(x.in.anything()))
	}
}

// conceal takes the origin of a map that has the name and the namespace.
func (x Exposure) conceal(q plugin.Query, origin *influence.Value) {
	if origin.Field("namespace").All().Has(influence.Secret) {
		x.secrets.ConcealNamespace(q.Namespace)
	}
	if origin.Field("name").All().Has(influence.Secret) {
		x.secrets.ConcealName(q.Kind, q.Name)
	}
}

// find returns the paths at which v holds a secret.
func (x Exposure) find(v any, origin *influence.Value, path string, butMessages bool) (paths []string) {
	if !origin.All().Has(influence.Secret) {
		return nil
	}
	switch v := v.(type) {
	case []any:
		for _, item := range v {
			paths = append(paths, x.find(item, origin.Item(), path+"[]", butMessages)...)
		}
	case map[string]any:
		for _, key := range slices.Sorted(maps.Keys(v)) {
			if x.secrets.IsVouched(key, v[key]) {
				continue
			}
			_, isText := v[key].(string)
			if origin.Members().Has(influence.Secret) && (x.secrets.Exposes(key) || x.secrets.ExposesKey(key, v[key])) {
				paths = append(paths, "a key of "+path)
			} else if !butMessages || !isText || key != "message" {
				paths = append(paths, x.find(v[key], origin.Field(key), template.Child(path, key), butMessages)...)
			}
		}
	default:
		if origin.Whole().Has(influence.Secret) && x.secrets.Exposes(v) {
			return []string{path}
		}
	}
	return paths
}

func (x Exposure) refuse(paths []string) error { return refuseAt(x.in.root.place, paths) }

func refuseAt(at template.Place, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	return at.Errorf("%s would show a Secret's value, or one made from it, to all who can read the object; "+
		"if it may be shown, write reveal(…) around it", paths[0])
}
