package value

import (
	"crypto/sha256"
	"encoding/hex"
	"regexp"
	"strings"
)

const (
	maxLabelLength = 63
	hashLength     = 10
)

var notInLabel = regexp.MustCompile(`[^a-z0-9-]+`)

// DNSName joins parts with dashes into an RFC 1123 label. If that takes any change or a cut,
// a hash of the parts is appended, so that different parts keep different names.
// Objects are named by it: the result for given parts must never change.
func DNSName(parts ...string) string {
	joined := strings.Join(parts, "-")
	name := strings.Trim(notInLabel.ReplaceAllString(strings.ToLower(joined), "-"), "-")
	if name == joined && name != "" && len(name) <= maxLabelLength {
		return name
	}
	return withHash(name, strings.Join(parts, "\x00"), maxLabelLength)
}

// Shorten returns name if it fits in limit bytes, else its start and a hash of the whole.
// A label value or a finalizer name stays valid wherever the cut falls.
func Shorten(name string, limit int) string {
	if len(name) <= limit {
		return name
	}
	return withHash(name, name, limit)
}

// Hash returns the SHA-256 of a text as 64 hex digits.
func Hash(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:])
}

func withHash(name, identity string, limit int) string {
	hash := Hash(identity)[:max(0, min(hashLength, limit))]
	room := max(0, limit-len(hash)-1)
	start := strings.TrimRight(strings.ToValidUTF8(name[:min(room, len(name))], ""), "-_./")
	if start == "" {
		return hash
	}
	return start + "-" + hash
}
