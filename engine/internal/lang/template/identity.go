package template

import (
	"fmt"
	"slices"
	"strings"

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/engine/internal/lang/expression"
)

const (
	// These are the longest value, and the longest kind/namespace/name, that a key spells out.
	longestValue  = 63
	longestObject = 400
	hashDigits    = 16
	// encodeSteps is the work for each byte of JSON.
	encodeSteps = 20
)

// identity gives an item a name that does not depend on its position: its map key, else its kind, namespace and name if
// it is an object, else its field "name", else its value.
func identity(position, element any, budget *expression.Budget) (string, error) {
	if key, inMap := position.(string); inMap {
		return readable(key, longestValue), budget.Spend(len(key))
	}
	if name := value.String(element, "metadata", "name"); name != "" {
		parts := []string{value.String(element, "kind"), value.String(element, "metadata", "namespace"), name}
		parts = slices.DeleteFunc(parts, func(part string) bool { return part == "" })
		return readable(strings.Join(parts, "/"), longestObject), budget.Spend(len(name))
	}
	for _, candidate := range []any{value.At(element, "name"), element} {
		if text, err := value.Text(candidate); err == nil {
			return readable(text, longestValue), budget.Spend(len(text))
		}
	}
	if _, err := budget.Weigh(element); err != nil {
		return "", err
	}
	encoded, _ := value.ToJSON(element) // What an expression gives always encodes.
	return value.Hash(encoded)[:hashDigits], budget.Spend(encodeSteps * len(encoded))
}

// readable gives the text, or its hash if it is too long or cannot be printed. It never cuts the text, since a part of
// a secret would not be masked.
func readable(text string, longest int) string {
	if text == "" || len(text) > longest || !printable(text) {
		return value.Hash(text)[:hashDigits]
	}
	return text
}

// uniqueKeys counts the uses of each key.
type uniqueKeys map[string]int

// take returns key the first time, then key#2 and so on.
func (u uniqueKeys) take(key string) string {
	if u[key]++; u[key] == 1 {
		return key
	}
	return u.take(fmt.Sprintf("%s#%d", key, u[key]))
}
