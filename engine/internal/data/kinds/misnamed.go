package kinds

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"flowd.dev/flowd/internal/spelling"
)

// A Misnaming says why no cluster with a catalog's CRDs can serve an apiVersion and kind.
type Misnaming struct {
	// Field is the one at fault: apiVersion or kind.
	Field, Message, Hint string
}

// Misnamed returns nil for a kind that is known, and for one that a CRD outside the catalog may define.
func (c *Catalog) Misnamed(id ID) *Misnaming {
	kind := id.GroupVersionKind()
	builtin, isBuiltin := GoTypes()[id.APIVersion]
	switch crd, version := c.definition(id); {
	case crd.Kind != "" && version.Name == "":
		message := fmt.Sprintf("the CRD of %s has no version %q", id.Kind, kind.Version)
		return &Misnaming{"apiVersion", message, "it has " + strings.Join(crd.versionNames(), ", ")}
	case crd.Kind != "" || builtin[id.Kind] != nil:
		return nil
	}
	// No CRD can be in a group that has no dot. If such a group exists, it may have alpha and beta versions, though.
	reserved := !strings.Contains(kind.Group, ".")
	groupExists := kind.Group != "" && GoTypes()[kind.Group+"/v1"] != nil
	if homes := c.apiVersionsOf(id.Kind); len(homes) > 0 && (isBuiltin || reserved && !groupExists) {
		message := fmt.Sprintf("%s is not in %s", id.Kind, id.APIVersion)
		return &Misnaming{"apiVersion", message, "write " + strings.Join(homes, " or ")}
	}
	siblings := slices.Collect(maps.Keys(builtin))
	for other := range c.described {
		if other.Group == kind.Group {
			siblings = append(siblings, other.Kind)
		}
	}
	// A custom group may have more CRDs than were given, with names as close as TCPRoute and TLSRoute.
	// So only a plural or a wrong case counts as a mistake there.
	meant := spelling.Nearest(id.Kind, siblings)
	ending := strings.TrimPrefix(strings.ToLower(id.Kind), strings.ToLower(meant))
	message := fmt.Sprintf("%s has no kind %q", id.APIVersion, id.Kind)
	switch {
	case meant != "" && (isBuiltin && reserved || slices.Contains([]string{"", "s", "es"}, ending)):
		return &Misnaming{"kind", message, fmt.Sprintf("did you mean %q?", meant)}
	case id.APIVersion == "v1":
		return &Misnaming{"kind", message, "write the whole kind, and give a custom one its group in apiVersion"}
	}
	return nil
}

// apiVersionsOf returns each apiVersion that has a kind, sorted.
func (c *Catalog) apiVersionsOf(kind string) (found []string) {
	for apiVersion, kinds := range GoTypes() {
		if kinds[kind] != nil {
			found = append(found, apiVersion)
		}
	}
	for _, crd := range c.described {
		for _, version := range crd.versionNames() {
			if crd.Kind == kind {
				found = append(found, crd.Group+"/"+version)
			}
		}
	}
	slices.Sort(found)
	return found
}

func (c CRD) versionNames() (names []string) {
	for _, v := range c.Versions {
		names = append(names, v.Name)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
