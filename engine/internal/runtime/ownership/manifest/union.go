package manifest

import (
	"maps"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/data/object"
	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/internal/lazyregexp"
)

// A union is a map of a built-in kind whose fields exclude each other. Given the map in the manifest and in the live
// object, it returns the fields that the manifest's choice rules out.
type union func(given, live map[string]any) []string

// oneOf is a union in which only one of these fields may be set.
func oneOf(choices ...string) union {
	return func(given, _ map[string]any) []string {
		if !slices.ContainsFunc(choices, func(choice string) bool { return given[choice] != nil }) {
			return nil
		}
		return choices
	}
}

// onlyWith is a union with a field that may be set only while another has a certain value.
func onlyWith(field, selector, choice string) union {
	return func(given, _ map[string]any) []string {
		if given[selector] == nil || given[selector] == choice {
			return nil
		}
		return []string{field}
	}
}

// oneSource is a union of all the fields but name, since each release of Kubernetes may add another source.
func oneSource(given, live map[string]any) []string {
	sources := slices.DeleteFunc(slices.Collect(maps.Keys(value.Merge(given, live))), func(key string) bool { return key == "name" })
	return oneOf(sources...)(given, live)
}

var (
	rollingUpdate = onlyWith("rollingUpdate", "type", "RollingUpdate")
	profile       = onlyWith("localhostProfile", "type", "Localhost")
	handler       = oneOf("exec", "httpGet", "tcpSocket", "grpc", "sleep")
)

// unions go by the name of the field that holds the map, or the list that it is in.
var unions = map[string]union{
	"strategy": rollingUpdate, "updateStrategy": rollingUpdate,
	"seccompProfile": profile, "appArmorProfile": profile,
	"livenessProbe": handler, "readinessProbe": handler, "startupProbe": handler, "postStart": handler, "preStop": handler,
	"env": oneSource, "valueFrom": oneSource, "volumes": oneSource,
	"conversion":     onlyWith("webhook", "strategy", "Webhook"),
	"clientConfig":   oneOf("url", "service"),
	"defaultBackend": oneOf("service", "resource"),
	"spec":           oneOf("minAvailable", "maxUnavailable"),
}

var conversion = site(pathOf("spec.conversion"))

// InTheWay are the fields of an object that the manifest rules out, or has nil for, and that made the server refuse it.
// refused are the paths that the server named.
func (m Manifest) InTheWay(live Live, refused []string) Fields {
	var sites []site
	for _, s := range m.nils {
		if s.isNamed(refused, true) || s[:len(s)-1].isNamed(refused, false) {
			sites = append(sites, s)
		}
	}
	if !m.builtIn {
		return m.present(sites, live)
	}
	content := m.Fresh()
	// A CRD whose manifest has dropped its strategy falls back to None.
	strategy := conversion.under(object.Field("strategy"))
	if strategy.in(content) == nil && strategy.counterpart(content, live.Content, live.Held()).held != nil {
		content = strategy.put(content, "None")
	}
	site{}.eachMap(content, func(at site, given map[string]any) {
		if ruledOut := unions[at.lastKey()]; ruledOut != nil && at.isNamed(refused, true) {
			for _, key := range ruledOut(given, value.Map(at.counterpart(content, live.Content, live.Held()).value)) {
				if given[key] == nil {
					sites = append(sites, at.under(object.Field(key)))
				}
			}
		}
	})
	return m.present(sites, live)
}

func (s site) lastKey() string {
	for _, segment := range slices.Backward(s) {
		if segment.Pick == object.ByKey {
			return segment.Key
		}
	}
	return ""
}

var indexes = lazyregexp.New(`\[\d+\]`)

// isNamed reports whether the site is among some paths, or with orInside a field in it. Indexes are left aside, since
// the server counts others' items too.
func (s site) isNamed(paths []string, orInside bool) bool {
	own := indexes.ReplaceAllString(object.Path(s).String(), "")
	return slices.ContainsFunc(paths, func(path string) bool {
		path = indexes.ReplaceAllString(path, "")
		return path == own || orInside && strings.HasPrefix(path, own+".")
	})
}
