package gotemplate

import (
	"math"
	"regexp"
	"regexp/syntax"
	"slices"
	"strconv"
	"strings"
	"sync"
)

// pickers give back a part of an argument, or a fact about it, and collectors a new list or map of such parts.
// Neither looks inside those parts, so they cost the same however large these are, and make nothing of a secret.
var (
	pickers    = strings.Fields("all any coalesce default dig empty first get hasKey kindIs kindOf last set ternary typeIs typeIsLike typeOf unset")
	collectors = strings.Fields("append concat dict initial list prepend push rest reverse tuple")
)

// plainName is the same for a function and its variant that begins with "must".
func plainName(name string) string {
	if rest, ok := strings.CutPrefix(name, "must"); ok {
		return strings.ToLower(rest[:1]) + rest[1:]
	}
	return name
}

// An invocation is a call that is about to be made. Its last argument is a slice if the function is variadic.
type invocation struct {
	*meter
	args []any
	// weight is that of all the arguments, unless the function only moves them.
	weight float64
}

func (c invocation) text(i int) string    { return c.args[i].(string) }
func (c invocation) length(i int) float64 { return length(c.args[i]) }
func (c invocation) number(i int) float64 { return float64(c.args[i].(int)) }

func (c invocation) count(i int, part string) float64 {
	return float64(strings.Count(c.text(i), part))
}

// foresee refuses a call that would cost too much, for each function whose cost is not in step with its arguments.
func (c invocation) foresee(name string) {
	switch name {
	case "repeat":
		c.afford(c.number(0) * c.length(1))
	case "indent", "nindent":
		c.afford(2 * c.number(0) * (1 + c.count(1, "\n")))
	case "replace":
		c.afford(c.count(2, c.text(0)) * c.length(1))
	case "join":
		c.afford(c.length(0) * c.length(1))
	case "wrapWith":
		c.afford(c.length(1) * (1 + 2*c.length(2)/max(c.number(0), 1)))
	case "split", "splitList", "splitn":
		c.allocate(2 * entryBytes * c.count(len(c.args)-1, c.text(0)))
	case "fromJson":
		c.allocate(mapBytes*c.count(0, "{") + entryBytes*(c.count(0, ",")+c.count(0, "[")))
	case "until":
		c.numbers(0, c.args[0].(int), 1, itemBytes)
	case "untilStep":
		c.numbers(c.args[0].(int), c.args[1].(int), c.args[2].(int), itemBytes)
	case "seq":
		c.seq(c.args[0].([]int))
	case "printf":
		c.printf()
	case "concat":
		for _, list := range c.args[0].([]any) {
			c.weight += size(list)
		}
		c.afford(c.weight)
	case "dict":
		for pair := range slices.Chunk(c.args[0].([]any), 2) {
			c.allocate(c.weigh(pair[0])) // A key is printed.
		}
	case "dig":
		for _, key := range c.args[0].([]any) {
			text, _ := key.(string)
			c.spend(float64(len(text)))
		}
	case "uniq":
		c.spend(c.length(0) * c.weight)
	case "without":
		c.spend((c.length(0) + c.length(1)) * c.weight)
	case "trimAll", "trimall":
		c.spend(c.length(0) * c.length(1))
	case "addf", "subf", "mulf", "divf", "semverCompare", "buildCustomCert":
		c.spend(c.weight * (c.weight + 10*byteSteps))
	case "derivePassword":
		c.spend(maxSteps / 20)
	case "toYaml", "deepCopy", "merge", "mergeOverwrite":
		c.spend(10 * byteSteps * c.weight)
		c.allocate(2 * c.weight)
	case "regexMatch", "regexFind":
		c.search()
	case "regexFindAll", "regexSplit":
		c.allocate(entryBytes * c.searchAll())
	case "regexReplaceAll", "regexReplaceAllLiteral":
		c.afford(c.searchAll()*c.length(2) + c.count(2, "$")*c.length(1))
	}
}

// numbers is for counting from start to stop. Near the ends of int that would wrap around, and never stop.
func (c invocation) numbers(start, stop, step int, bytesEach float64) {
	from, to, by := float64(start), float64(stop), math.Abs(float64(step))
	if max(math.Abs(from), math.Abs(to))+by > math.MaxInt/2 {
		panic(errMemory)
	}
	c.allocate(bytesEach * math.Abs(to-from) / max(by, 1))
}

func (c invocation) seq(bounds []int) {
	const bytesEach = 200 // It prints the numbers, and cuts the text up again.
	switch len(bounds) {
	case 1:
		c.numbers(1, bounds[0], 1, bytesEach)
	case 2:
		c.numbers(bounds[0], bounds[1], 1, bytesEach)
	case 3:
		c.numbers(bounds[0], bounds[2], bounds[1], bytesEach)
	}
}

var (
	verbFlags = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`%[-+# 0-9.*\[\]]*`) })
	widths    = sync.OnceValue(func() *regexp.Regexp { return regexp.MustCompile(`\d+|\*`) })
)

// printf pads each item of a list to the width, and may print one argument many times.
func (c invocation) printf() {
	const widest = 1e7 // What fmt accepts.
	c.spend(10 * byteSteps * c.length(0))
	c.afford(entryBytes * c.count(0, "%"))
	items := 1.0
	for _, arg := range c.args[1].([]any) {
		if size(arg) != length(arg) {
			items = c.weight / itemBytes
		}
	}
	bytes := 0.0
	for _, flags := range verbFlags().FindAllString(c.text(0), -1) {
		if strings.Contains(flags, "[") {
			bytes += escapeGrowth * c.weight
		}
		for _, digits := range widths().FindAllString(flags, -1) {
			width, err := strconv.ParseFloat(digits, 64)
			if err != nil {
				width = widest
			}
			bytes += min(width, widest) * items
		}
		c.afford(bytes)
	}
}

// search charges for one pass of a regular expression over a text, and returns its size. That is 0 if it is invalid.
func (c invocation) search() (instructions float64) {
	const instructionBytes, matchSteps = 500, 25
	c.afford(instructionBytes * c.length(0))
	parsed, err := syntax.Parse(c.text(0), syntax.Perl)
	if err != nil {
		return 0
	}
	instructions = countInstructions(parsed)
	c.afford(instructionBytes * instructions)
	c.spend(instructions * (instructionBytes + matchSteps*c.length(1)))
	return instructions
}

// searchAll returns the number of matches. Finding each may take a pass over all the rest of the text.
func (c invocation) searchAll() float64 {
	instructions := c.search()
	pattern, err := regexp.Compile(c.text(0))
	if err != nil {
		return 0
	}
	each := nodeSteps + instructions*c.length(1)
	matches := float64(len(pattern.FindAllStringIndex(c.text(1), int(c.steps/each)+1)))
	c.spend(matches * each)
	return matches
}

func countInstructions(node *syntax.Regexp) float64 {
	count := 1.0
	if node.Op == syntax.OpLiteral {
		count = float64(len(node.Rune))
	}
	for _, sub := range node.Sub {
		count += countInstructions(sub) * float64(max(1, node.Min, node.Max))
	}
	return count
}
