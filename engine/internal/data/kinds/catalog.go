package kinds

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/internal/spelling"
)

// A Catalog has the schemas of the built-in kinds and of some custom ones. It is not safe for concurrent use.
type Catalog struct {
	// crds is by group and kind.
	crds      map[string]map[string]map[string]any
	published Published
	made      map[ID]*Type
	// unknown holds the kinds that have no schema.
	unknown []ID
}

// NewCatalog adds CustomResourceDefinitions to the built-in kinds. Of two for one kind, the later counts.
func NewCatalog(crds []map[string]any) *Catalog {
	c := &Catalog{crds: map[string]map[string]map[string]any{}, made: map[ID]*Type{}}
	for _, crd := range crds {
		// An older form, or a patch of one as kustomize takes, does not describe the kind.
		if value.String(crd, "apiVersion") != "apiextensions.k8s.io/v1" || value.String(crd, "spec", "names", "kind") == "" || len(versionsOf(crd)) == 0 {
			continue
		}
		group := value.String(crd, "spec", "group")
		if c.crds[group] == nil {
			c.crds[group] = map[string]map[string]any{}
		}
		c.crds[group][value.String(crd, "spec", "names", "kind")] = crd
	}
	return c
}

// AnyObject returns the type of an object whose kind is not known.
func AnyObject() *Type { return customObject(nil, "an object") }

// Object returns the type of a kind's objects. Without a schema, that is [AnyObject].
func (c *Catalog) Object(apiVersion, kind string) *Type {
	id := ID{apiVersion, kind}
	if c.made[id] == nil {
		made := c.describe(id)
		if made == nil {
			made, c.unknown = AnyObject(), append(c.unknown, id)
		}
		made.id, c.made[id] = id, made
	}
	return c.made[id]
}

func (c *Catalog) describe(id ID) *Type {
	group, version := split(id.APIVersion)
	crd := c.crds[group][id.Kind]
	if defined, ok := versionsOf(crd)[version]; ok && !isSet(crd, "spec", "preserveUnknownFields") {
		return customObject(at(defined, "schema", "openAPIV3Schema"), id.Kind)
	}
	if published, asked := c.published[id]; asked {
		return publishedObject(published, id.Kind)
	}
	if BuiltIn(id) {
		return builtinObject(builtinKinds()[id.APIVersion][id.Kind], id.Kind)
	}
	return nil
}

// NamedLikeHosts reports whether the names of a kind's objects are known to be DNS subdomains. Those of a Role are not.
func (c *Catalog) NamedLikeHosts(apiVersion, kind string) bool {
	group, _ := split(apiVersion)
	return c.crds[group][kind] != nil || kind != "Event" && slices.Contains([]string{"v1", "apps/v1", "batch/v1"}, apiVersion)
}

// Unchecked lists the kinds that were asked for and have no schema, each as "apiVersion kind".
func (c *Catalog) Unchecked() (names []string) {
	for _, id := range c.unknown {
		if c.Misnamed(id.APIVersion, id.Kind) == nil {
			names = append(names, id.String())
		}
	}
	slices.Sort(names)
	return names
}

// A Misnaming is an apiVersion and kind that no cluster with these schemas serves.
type Misnaming struct {
	// Field is the one at fault: apiVersion or kind.
	Field, Message, Hint string
}

// Misnamed returns nil for a kind that is known, and for one that may be some other CRD's.
func (c *Catalog) Misnamed(apiVersion, kind string) *Misnaming {
	group, version := split(apiVersion)
	builtin, isBuiltin := builtinKinds()[apiVersion]
	if crd := c.crds[group][kind]; crd != nil {
		versions := versionsOf(crd)
		if _, defined := versions[version]; defined {
			return nil
		}
		return &Misnaming{"apiVersion", fmt.Sprintf("the CRD of %s has no version %q", kind, version),
			"it has " + strings.Join(slices.Sorted(maps.Keys(versions)), ", ")}
	}
	if builtin[kind] != nil {
		return nil
	}
	// No CRD can be in a group that has no dot.
	reserved := !strings.Contains(group, ".")
	if homes := c.homesOf(kind); len(homes) > 0 && (isBuiltin || reserved && !servesOtherVersions(group)) {
		return &Misnaming{"apiVersion", fmt.Sprintf("%s is not in %s", kind, apiVersion), "write " + strings.Join(homes, " or ")}
	}
	siblings := slices.Concat(slices.Collect(maps.Keys(builtin)), slices.Collect(maps.Keys(c.crds[group])))
	// A group's other CRDs may not have been given, and their kinds may be near: TCPRoute and TLSRoute.
	meant := spelling.Nearest(kind, siblings)
	if meant != "" && (isBuiltin && reserved || slices.Contains([]string{"", "s", "es"}, strings.TrimPrefix(strings.ToLower(kind), strings.ToLower(meant)))) {
		return &Misnaming{"kind", fmt.Sprintf("%s has no kind %q", apiVersion, kind), fmt.Sprintf("did you mean %q?", meant)}
	}
	if apiVersion == "v1" {
		return &Misnaming{"kind", fmt.Sprintf("v1 has no kind %q", kind), "write the whole kind, and give a custom one its group in apiVersion"}
	}
	return nil
}

// servesOtherVersions reports whether a group without a dot exists, so that a version of it may be one that is not stable.
func servesOtherVersions(group string) bool {
	return group != "" && builtinKinds()[group+"/v1"] != nil
}

// homesOf returns each apiVersion that has a kind.
func (c *Catalog) homesOf(kind string) (homes []string) {
	for apiVersion, kinds := range builtinKinds() {
		if kinds[kind] != nil {
			homes = append(homes, apiVersion)
		}
	}
	for group, crds := range c.crds {
		for version := range versionsOf(crds[kind]) {
			homes = append(homes, group+"/"+version)
		}
	}
	slices.Sort(homes)
	return homes
}

func split(apiVersion string) (group, version string) {
	if group, version, hasGroup := strings.Cut(apiVersion, "/"); hasGroup {
		return group, version
	}
	return "", apiVersion
}

func versionsOf(crd map[string]any) map[string]any {
	listed, _ := at(crd, "spec", "versions").([]any)
	versions := map[string]any{}
	for _, version := range listed {
		versions[value.String(version, "name")] = version
	}
	return versions
}
