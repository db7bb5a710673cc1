package value

import (
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"
)

// CheckText refuses a value with a string or key that is no UTF-8. JSON has U+FFFD in place of each bad byte.
func CheckText(v any) error {
	path, found := firstBinary(v)
	if !found {
		return nil
	}
	return fmt.Errorf("%s holds bytes that are no UTF-8 text; keep them as base64, in a ConfigMap's binaryData or a Secret's data",
		cmp.Or(strings.TrimPrefix(path, "."), "the value"))
}

// firstBinary gives the least of the paths, so that the error is the same in each run.
func firstBinary(v any) (path string, found bool) {
	switch v := v.(type) {
	case string:
		return "", !utf8.ValidString(v)
	case []any:
		for i, item := range v {
			if rest, found := firstBinary(item); found {
				return "[" + strconv.Itoa(i) + "]" + rest, true
			}
		}
	case map[string]any:
		for key, item := range v {
			rest, binary := firstBinary(item)
			if !binary && utf8.ValidString(key) {
				continue
			}
			if rest = "." + strings.ToValidUTF8(key, "?") + rest; !found || rest < path {
				path, found = rest, true
			}
		}
	}
	return path, found
}

// ToExactJSON is ToJSON for text that users get. It refuses what would not be read back the same.
func ToExactJSON(v any) (string, error) {
	if err := CheckText(v); err != nil {
		return "", err
	}
	return ToJSON(v)
}
