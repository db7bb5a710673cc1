// Package textfile reads files as editors save them.
package textfile

import (
	"bytes"
	"io"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode gives a file's content as UTF-8 with plain newlines, whichever way an editor saved it.
func Decode(data []byte) string {
	// Neither decoder fails: bad UTF-16 becomes U+FFFD, and other bytes pass as they are.
	text, _ := Read(bytes.NewReader(data), len(data))
	return text
}

// Read is Decode for a file that may be too large to hold twice. The size is a guess, and may be 0.
func Read(file io.Reader, size int) (string, error) {
	var text strings.Builder
	text.Grow(size)
	_, err := io.Copy(&text, transform.NewReader(file, unicode.BOMOverride(transform.Nop)))
	return strings.ReplaceAll(text.String(), "\r\n", "\n"), err
}

// IsManifest reports whether a file is named as YAML or JSON.
func IsManifest(path string) bool {
	return slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path)))
}
