package influence

// IdentityPaths lead to the fields that say which object a manifest is for.
var IdentityPaths = [][]string{{"apiVersion"}, {"kind"}, {"metadata", "namespace"}, {"metadata", "name"}}

// Identity bears on which objects a manifest, or a list of them, is for.
func (v *Value) Identity() *Cause {
	identity := v.read().length
	for _, path := range IdentityPaths {
		identity = Join(identity, v.Field(path...).Whole(), v.read().item.Field(path...).Whole())
	}
	return identity
}

// Object is one on whose identity nothing bears, and on the rest of which a cause does.
func Object(content *Cause) *Value {
	open := (*Value)(nil).SetComputed(content, nil)
	return open.Set("apiVersion", nil).Set("kind", nil).Set("metadata", open.Set("namespace", nil).Set("name", nil))
}

// LoopItem is an element as a loop's body sees it. An item is known by its name, so that is steady while the item is there.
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
