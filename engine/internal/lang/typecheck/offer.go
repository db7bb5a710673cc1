package typecheck

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/data/kinds"
)

// Offer notes that a value goes where a type is wanted. It follows all of the value's shapes, of which a run may pass
// on only some, so it finds only the keys that look misspelt. Where Nil is wanted, it notes nothing.
func (c *Checker) Offer(given, wanted *Type) {
	switch {
	case given == nil || wanted != nil && wanted.Sort == 0:
		return
	case wanted == nil || wanted.Sort == anything.Sort && wanted.either == nil:
		c.Escape(given)
		return
	}
	for _, layer := range given.layers() {
		if layer.Name != "" || c.offered[[2]*Type{layer, wanted}] || !c.spend(1+len(layer.Fields)) {
			continue
		}
		c.offered[[2]*Type{layer, wanted}] = true
		switch {
		case layer.Sort == List:
			c.Offer(layer.Item, wanted.items())
		case layer.Sort == Map && wanted.Sort&Map != 0:
			c.offerKeys(layer, wanted)
		}
	}
}

func (c *Checker) offerKeys(given, wanted *Type) {
	if given.Open {
		c.Offer(given.Item, wanted.partsOf(Map))
	}
	for _, name := range slices.Sorted(maps.Keys(given.writtenKeys())) {
		k := c.key(name, given.Literal.Keys[name])
		c.spendOn(wanted)
		field, possible := wanted.Field(name)
		if possible {
			c.Offer(given.Fields[name], field)
		}
		if wanted.declares(name) {
			k.used = true
			continue
		}
		k.escapes = k.escapes || possible
		lacking := slices.DeleteFunc(wanted.FieldNames(), given.declares)
		switch meant, like := c.nearest(name, lacking); {
		case like != unlike && (!possible || wanted.isObject && like == slip):
			k.suspect(suspicion{name: meant, evidence: needed, message: absence(wanted, name)})
		case like == slip && !strings.EqualFold(name, meant):
			k.suspect(suspicion{name: meant, message: fmt.Sprintf("no field %q is known here", name)})
		}
	}
}

// offerListed is Offer for a map that lists the fields which a value may have. It has a map where the value has a list of them.
func (c *Checker) offerListed(listed, of *Type) {
	of = of.flattened()
	c.Offer(listed, of)
	for _, layer := range listed.layers() {
		for _, name := range slices.Sorted(maps.Keys(layer.writtenKeys())) {
			if field, possible := of.Field(name); possible && field != nil && c.spend(fitWork) {
				c.offerListed(layer.Fields[name], field)
			}
		}
	}
}

// OfferObjects is Offer for an object to apply, or a list of them, each of which says what kind it is. Without schemas
// only their metadata is known.
func (c *Checker) OfferObjects(given *Type, withSchemas bool) {
	for _, object := range Union(given, given.items()).choices() {
		switch {
		case object.Sort != Map:
		case !withSchemas:
			c.Offer(object, c.AnyObject())
		default:
			if c.Offer(object, c.kindOf(object)); object.texts("kind") == nil {
				c.unplaced = append(c.unplaced, object)
			}
		}
	}
}

// identityKeys are those that every object has.
var identityKeys = []string{"apiVersion", "kind", "metadata"}

// kindOf returns the type of the kinds that a map says it is of.
func (c *Checker) kindOf(object *Type) *Type {
	var found []*Type
	apiVersions, names := object.texts("apiVersion"), object.texts("kind")
	if apiVersions == nil && len(names) == 1 {
		// It is likely in a version that is known, but may be in any.
		apiVersions, found = c.Kinds.APIVersionsOf(names[0]), []*Type{c.AnyObject()}
	}
	if len(apiVersions)*len(names) == 0 || !c.spend(fitWork*len(apiVersions)*len(names)) {
		return c.AnyObject()
	}
	for _, apiVersion := range apiVersions {
		for _, kind := range names {
			found = append(found, cmp.Or(c.knownObject(kinds.ID{APIVersion: apiVersion, Kind: kind}), c.AnyObject()))
		}
	}
	return Union(found...)
}

// texts returns the strings that a key of a map may be, or nil unless all of them are written out.
func (t *Type) texts(name string) (texts []string) {
	field, _ := t.Field(name)
	for _, choice := range field.choices() {
		text, _, isPlain := choice.PlainText()
		if !isPlain {
			return nil
		}
		texts = append(texts, text)
	}
	return texts
}
