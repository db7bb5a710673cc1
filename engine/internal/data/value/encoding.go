package value

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/samber/lo"
	yaml "go.yaml.in/yaml/v2" // What kubectl reads and writes with.

	"flowd.dev/flowd/internal/bounded"
)

// ToJSON returns compact JSON with sorted keys and no HTML escapes.
func ToJSON(v any) (string, error) {
	v, err := Normalize(v)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	err = WriteJSON(&out, Plain(v), "")
	return strings.TrimSuffix(out.String(), "\n"), err
}

// WriteJSON writes any Go value as JSON with no HTML escapes, and a newline. With no indent it is all on one line.
func WriteJSON(out io.Writer, v any, indent string) error {
	encoder := json.NewEncoder(out)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", indent)
	return encoder.Encode(v)
}

// FromJSON reads exactly one JSON value. Whole numbers stay exact to 64 bits.
func FromJSON(text string) (any, error) {
	v, err := decodeJSON(strings.TrimPrefix(text, "\ufeff"))
	if err != nil {
		return nil, err
	}
	return Normalize(v)
}

func decodeJSON(text string) (any, error) {
	decoder := json.NewDecoder(strings.NewReader(text))
	decoder.UseNumber()
	var v any
	if err := decoder.Decode(&v); errors.Is(err, io.EOF) {
		return nil, errors.New("the text is empty")
	} else if err != nil {
		return nil, err
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return nil, errors.New("more text follows the JSON value")
	}
	return v, nil
}

// ToYAML returns one document in kubectl's style, with sorted keys and a final newline.
func ToYAML(v any) (string, error) {
	v, err := Normalize(v)
	if err != nil {
		return "", err
	}
	v = Plain(v)
	data, err := yaml.Marshal(inKeyOrder(v, mergeKey))
	if !bytes.Contains(data, []byte(mergeKey+":")) {
		return string(data), err
	}
	// The library writes the key "<<" without quotes, so that it would be read back as a merge. It is written under a
	// name that occurs nowhere else, which is then replaced.
	standIn := "key" + Hash(string(data))
	data, err = yaml.Marshal(inKeyOrder(v, standIn))
	return strings.ReplaceAll(string(data), standIn, strconv.Quote(mergeKey)), err
}

const mergeKey = "<<"

// inKeyOrder sorts keys as ToJSON does. The library's own order treats digits specially.
func inKeyOrder(v any, forMergeKey string) any {
	switch v := v.(type) {
	case []any:
		return lo.Map(v, func(item any, _ int) any { return inKeyOrder(item, forMergeKey) })
	case map[string]any:
		fields := make(yaml.MapSlice, 0, len(v))
		for _, key := range slices.Sorted(maps.Keys(v)) {
			item := yaml.MapItem{Key: key, Value: inKeyOrder(v[key], forMergeKey)}
			if key == mergeKey {
				item.Key = forMergeKey
			}
			fields = append(fields, item)
		}
		return fields
	}
	return v
}

// FromYAML reads one document as kubectl would. Empty documents are skipped, and none gives nil.
func FromYAML(text string) (any, error) {
	if err := bounded.CheckLength(text); err != nil {
		return nil, err
	}
	if err := bounded.CheckAliases(text); err != nil {
		return nil, err
	}
	decoder := yaml.NewDecoder(strings.NewReader(text))
	var found any
	for {
		var document any
		switch err := decoder.Decode(&document); {
		case errors.Is(err, io.EOF):
			return Normalize(found)
		case err != nil:
			return nil, yamlError(err)
		case document == nil:
		case found != nil:
			return nil, errors.New("the text holds more than one document")
		default:
			found = document
		}
	}
}

// yamlError keeps Go's syntax, which the library prints for a bad key, out of the message.
func yamlError(err error) error {
	message := strings.TrimPrefix(err.Error(), "yaml: ")
	if strings.HasPrefix(message, "invalid map key") {
		message = "a key is a list or a map"
	}
	return errors.New(strings.Join(strings.Fields(message), " "))
}
