package helm

import (
	"fmt"
	"strings"

	"github.com/tidwall/gjson"
	"sigs.k8s.io/yaml"

	"flowd.dev/flowd/engine/step"
)

// An indexEntry is one version of a chart in a repository's index.yaml.
type indexEntry struct {
	Version string   `json:"version"`
	URLs    []string `json:"urls"`
	Digest  string   `json:"digest"`
}

// smallIndex is the most that is parsed. A parser takes many times the memory of its text, and a large repository's
// index has tens of megabytes.
const smallIndex = 256 << 10

func findEntry(index, name, version string) (indexEntry, error) {
	index, version = strings.TrimPrefix(index, "\ufeff"), strings.TrimPrefix(version, "v")
	if len(index) > smallIndex {
		index = narrow(index, name, version)
	}
	var parsed struct {
		Entries map[string][]indexEntry `json:"entries"`
	}
	err := step.CheckYAML(index)
	if err == nil && len(index) > smallIndex {
		err = fmt.Errorf("its entries for the version have more than %d KiB", smallIndex>>10)
	}
	if err == nil {
		err = yaml.Unmarshal([]byte(index), &parsed)
	}
	if err != nil {
		return indexEntry{}, fmt.Errorf("index.yaml is no chart repository's index: %w", err)
	}
	for _, entry := range parsed.Entries[name] {
		if strings.TrimPrefix(entry.Version, "v") == version && len(entry.URLs) > 0 {
			return entry, nil
		}
	}
	if _, listed := parsed.Entries[name]; !listed {
		return indexEntry{}, fmt.Errorf("index.yaml has no chart %s", name)
	}
	return indexEntry{}, fmt.Errorf("index.yaml has no version %s of %s", version, name)
}

// narrow cuts an index down to one chart, and to those of its entries that mention a version.
func narrow(index, name, version string) string {
	var kept strings.Builder
	if strings.HasPrefix(strings.TrimSpace(index), "{") {
		entries := gjson.Get(index, "entries."+gjson.Escape(name))
		if !entries.Exists() {
			return "{}"
		}
		entries.ForEach(func(_, entry gjson.Result) bool {
			if strings.TrimPrefix(entry.Get("version").Str, "v") == version {
				kept.WriteString(entry.Raw)
			}
			return kept.Len() == 0
		})
		return fmt.Sprintf(`{"entries": {%q: [%s]}}`, name, kept.String())
	}
	kept.WriteString("entries:\n")
	// The indents are those of the charts' names and of the dashes of their entries.
	nameIndent, dashIndent, inChart, at, entryFrom := 0, -1, false, 0, -1
	for line := range strings.Lines(index + "\nend:") {
		text := strings.TrimSpace(line)
		indent, isItem := len(line)-len(strings.TrimLeft(line, " ")), strings.HasPrefix(text+" ", "- ")
		if nameIndent == 0 && text != "" && !isItem {
			nameIndent = indent
		}
		if inChart && isItem && dashIndent < 0 {
			dashIndent = indent
		}
		isName := text != "" && text[0] != '#' && !isItem && indent <= nameIndent
		if isName || inChart && isItem && indent == dashIndent {
			if entryFrom >= 0 && strings.Contains(index[entryFrom:min(at, len(index))], version) {
				kept.WriteString(index[entryFrom:min(at, len(index))])
			}
			entryFrom = at
		}
		if isName {
			if inChart, entryFrom = strings.Trim(text, `"':`) == name, -1; inChart {
				kept.WriteString(line)
			}
		}
		at += len(line)
	}
	return kept.String()
}
