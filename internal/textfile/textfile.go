// Package textfile reads files as editors save them.
package textfile

import (
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode gives a file's content as UTF-8 with plain newlines, whichever way an editor saved it.
func Decode(data []byte) string {
	// Neither decoder fails: bad UTF-16 becomes U+FFFD, and other bytes pass as they are.
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return strings.ReplaceAll(string(decoded), "\r\n", "\n")
}

// IsManifest reports whether a file is named as YAML or JSON.
func IsManifest(path string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path)))
}
