package influence

// IdentityPaths lead to the fields that say which object a manifest is for.
var IdentityPaths = [][]string{{"apiVersion"}, {"kind"}, {"metadata", "namespace"}, {"metadata", "name"}}

// Identity returns what bears on which objects a manifest, or a list of them, is for.
func (v *Value) Identity() *Cause {
	identity := v.orZero().length
	for _, path := range IdentityPaths {
		identity = Join(identity, v.Field(path...).Whole(), v.orZero().item.Field(path...).Whole())
	}
	return identity
}

// Object is a Kubernetes object whose apiVersion, kind, namespace and name are fixed. The cause bears on all the rest.
func Object(content *Cause) *Value {
	open := (*Value)(nil).SetComputed(content, nil)
	return open.Set("apiVersion", nil).Set("kind", nil).Set("metadata", open.Set("namespace", nil).Set("name", nil))
}

// LoopItem is an element as a loop's body sees it. A loop knows an item by its name, so the name counts as steady: it
// cannot change while the item is there.
func (v *Value) LoopItem() *Value {
	element := v.Element()
	whole := element.Whole()
	if !whole.Unsteady() {
		return element
	}
	parts := *element
	parts.whole = whole.Steady()
	return Either(&parts, Either(Object(whole).Set("name", nil), ListOf(Of(whole), whole)))
}
