package value

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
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

var leadingDays = regexp.MustCompile(`^([-+]?)([0-9.]+)d([0-9.].*)?$`)

// ParseDuration reads a Go duration that may begin with days of 24 hours, as in 1d12h.
func ParseDuration(text string) (time.Duration, error) {
	hours := text
	if match := leadingDays.FindStringSubmatch(text); match != nil {
		// Repeating the term leaves fractions and overflow to the standard parser.
		hours = match[1] + strings.Repeat(match[2]+"h", 24) + match[3]
	}
	d, err := time.ParseDuration(hours)
	if err != nil {
		return 0, fmt.Errorf("%q is not a duration such as 30s, 5m or 1d12h", text)
	}
	return d, nil
}
