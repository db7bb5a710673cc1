package value

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	"flowd.dev/flowd/internal/lazyregexp"
)

// Text returns a scalar as text. A number has no exponent, and a time is RFC 3339 in UTC,
// to the second, as Kubernetes stores it. Nil, sentinels, lists and maps are errors.
func Text(v any) (string, error) {
	switch v := v.(type) {
	case string:
		return v, nil
	case bool:
		return strconv.FormatBool(v), nil
	case int64:
		return strconv.FormatInt(v, 10), nil
	case float64:
		if v == 0 {
			return "0", nil // Never "-0".
		}
		return strconv.FormatFloat(v, 'f', -1, 64), nil
	case time.Time:
		return v.UTC().Format(time.RFC3339), nil
	case time.Duration:
		return v.String(), nil
	case nil, Sentinel:
		return "", fmt.Errorf("%s cannot be written as text", TypeName(v))
	case []any, map[string]any:
		return "", fmt.Errorf("%s cannot be written as text; use toJSON", TypeName(v))
	}
	normal, err := Normalize(v)
	if err != nil {
		return "", err
	}
	return Text(normal)
}

// ParseDuration reads a Go duration that may begin with days of 24 hours, as in 1d12h.
func ParseDuration(text string) (time.Duration, error) {
	d, ok := parseDuration(text)
	if !ok {
		return 0, fmt.Errorf("%q is not a duration such as 30s, 5m or 1d12h", text)
	}
	return d, nil
}

func parseDuration(text string) (time.Duration, bool) {
	days, rest, hasDays := strings.Cut(text, "d")
	if !hasDays {
		d, err := time.ParseDuration(text)
		return d, err == nil
	}
	if strings.Trim(days, "+-.0123456789") != "" || strings.ContainsAny(rest, "+-") {
		return 0, false
	}
	hourPerDay, err := time.ParseDuration(days + "h")
	if err != nil {
		return 0, false
	}
	// Go has no unit for days, so they are parsed as hours, and the other 23 hours of each day are added.
	d, err := time.ParseDuration(days + "h" + rest)
	return d + 23*hourPerDay, err == nil && hourPerDay.Abs() <= (math.MaxInt64-d.Abs())/23
}

// PositiveDuration reads a field that gives a length of time.
func PositiveDuration(v any) (time.Duration, error) {
	text, isText := Plain(v).(string)
	if !isText {
		return 0, fmt.Errorf("must be a duration with its unit, such as 30s, not %s", TypeName(v))
	}
	d, err := ParseDuration(text)
	if err == nil && d <= 0 {
		err = fmt.Errorf("must be longer than zero, not %s", text)
	}
	return d, err
}

const (
	maxLabelLength = 63
	hashLength     = 10
)

var notInLabel = lazyregexp.New(`[^a-z0-9-]+`)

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
