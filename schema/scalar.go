package schema

import (
	"fmt"
	"math"
	"strconv"
	"strings"

	"gopkg.in/yaml.v3"

	"flowd.dev/flowd/internal/lazyregexp"
)

// oldBooleans are the words that kubectl's YAML 1.1 reads as booleans and yaml.v3 as strings.
var oldBooleans = map[string]bool{
	"y": true, "Y": true, "yes": true, "Yes": true, "YES": true, "on": true, "On": true, "ON": true,
	"n": false, "N": false, "no": false, "No": false, "NO": false, "off": false, "Off": false, "OFF": false,
}

// maxExact is the last whole number that survives tools which keep JSON numbers as floats.
const maxExact = 1 << 53

var wholeNumber = lazyregexp.New(`^[-+]?[0-9_]+$`)

// readScalar gives n the value that kubectl would send.
func readScalar(n *Node, raw *yaml.Node) {
	n.Kind = Scalar
	switch {
	case raw.Style&yaml.SingleQuotedStyle != 0:
		n.style = singleQuoted
	case raw.Style&yaml.DoubleQuotedStyle != 0:
		n.style = doubleQuoted
	case raw.Style&(yaml.LiteralStyle|yaml.FoldedStyle) != 0:
		n.style = block
	}
	if truth, ok := oldBooleans[raw.Value]; ok && (raw.Style == 0 || raw.Tag == "!!bool") {
		n.Value = truth
		n.trap(n.Span(), "kubectl reads an unquoted %s as %t", raw.Value, truth).Hint = fmt.Sprintf("write %t, or %q for the word", truth, raw.Value)
		return
	}
	switch raw.Tag {
	case "!!null":
		n.Kind = Null
	case "!!bool", "!!int", "!!float", "!!binary":
		if err := raw.Decode(&n.Value); err != nil {
			n.fault("%q is not a valid %s", raw.Value, raw.Tag)
			return
		}
		readNumber(n)
	default:
		n.Value = raw.Value
		if n.cutExpression() && strings.HasPrefix(strings.TrimLeft(n.restOfLine(n.Span().end), " \t"), "#") {
			n.trap(n.Span(), `YAML takes the " #" in this expression for the start of a comment; quote the value`)
		}
	}
}

func readNumber(n *Node) {
	exact := true
	switch number := n.Value.(type) {
	case int:
		n.Value, exact = int64(number), -maxExact <= int64(number) && int64(number) <= maxExact
	case int64:
		exact = -maxExact <= number && number <= maxExact
	case uint64:
		n.Value, exact = float64(number), false
	case float64:
		if math.IsInf(number, 0) || math.IsNaN(number) {
			n.fault("%s is not a number that Kubernetes can hold", n.written).Hint = fmt.Sprintf("write %q for the text", n.written)
			return
		}
		exact = math.Abs(number) <= maxExact || !wholeNumber.MatchString(n.written)
		if number == math.Trunc(number) && math.Abs(number) < math.MaxInt64 {
			n.Value = int64(number)
		}
	}
	if exact {
		return
	}
	d := n.trap(n.Span(), "%s is past 2^53, where kubectl may round it", n.written)
	d.Hint = fmt.Sprintf("write %q for the text", n.written)
	if number, fits := n.Value.(int64); fits {
		d.Hint = fmt.Sprintf("write ${{ %d }}, or %q for the text", number, n.written)
	}
}

// readKey makes an entry whose key is the text that was written.
func readKey(node, value *Node) Entry {
	key := *node
	if key.Kind != Scalar && key.Kind != Invalid {
		key.fault("a key must be a string, not %s", key.describe()).Hint = "quote the key"
	}
	if key.Kind == Invalid {
		return Entry{Key: &key, Value: value}
	}
	read := fmt.Sprint(key.Value)
	if number, ok := key.Value.(float64); ok {
		read = strconv.FormatFloat(number, 'g', -1, 32)
	}
	switch {
	case read != key.written:
		key.traps = nil
		key.trap(key.Span(), "kubectl reads the unquoted key %s as %q", key.written, read).Hint = fmt.Sprintf("write %q", key.written)
	case key.cutExpression():
		key.fault(`YAML takes the ": " in this expression for the end of a key; quote the value`)
		value = &Node{file: value.file, start: value.start}
	}
	key.Value = key.written
	return Entry{Key: &key, Value: value, read: read}
}

// cutExpression reports whether an unquoted scalar ends in the middle of a ${{ }}.
func (n *Node) cutExpression() bool {
	open := strings.LastIndex(n.written, "${{")
	return n.style == plain && open >= 0 && !strings.HasSuffix(n.written[:open], "$") && !strings.Contains(n.written[open:], "}}")
}

func (n *Node) restOfLine(offset int) string {
	_, end := n.file.lineAround(offset)
	return string(n.file.runes[offset:end])
}

// textLikeNumber matches what is likely a version, a code or a hash: 1.10, 0644 and 12345e7.
var textLikeNumber = lazyregexp.New(`^([1-9][0-9]*\.[0-9]+0|0[0-9]+|[0-9]{3,}e[0-9]+)$`)

// Warn adds what is allowed under the node but likely a mistake, such as the version 1.10 written as a number.
func (n *Node) Warn(warnings *Problems) {
	for _, item := range n.Items {
		item.Warn(warnings)
	}
	for _, entry := range n.Entries {
		// A file's mode is the one number that is usually written in octal.
		if !strings.HasSuffix(strings.ToLower(entry.Key.written), "mode") {
			entry.Value.Warn(warnings)
		}
	}
	if _, isText := n.Text(); n.Kind == Scalar && !isText && textLikeNumber.MatchString(n.written) {
		warnings.Add(n.Span(), "%s is read as the number %v", n.written, n.Value).Hint = fmt.Sprintf("write %q for the text", n.written)
	}
}
