package crash

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/samber/lo"
	"k8s.io/apimachinery/pkg/util/sets"

	"flowd.dev/flowd/internal/lazyregexp"
)

// A Record is what one run of a script did.
type Record struct {
	Writes []Write
	// Kills are the points that it reached, in order.
	Kills []Point
	// Objects is the end state: for each object its name, and then a line for each field.
	Objects [][]string
	// Made names an object each time that flowd created it.
	Made []string
	// Sent has the events and requests that must happen exactly once.
	Sent []string
	// Warnings are the reasons of the engine's own events.
	Warnings []string
	// Failure is the script's log, if it failed.
	Failure string
}

var (
	// changing matches UIDs, times, tick IDs and the ports of stand-ins.
	changing = lazyregexp.New(`[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}|\d{4}-\d\d-\d\d[T ]\d\d:\d\d:\d\d(\.\d+)?Z?|\b\d{8}-\d{6}\b|127\.0\.0\.1:\d+`)
	// word matches an IP address or a long run of base64 as one word, since its parts could be known words by chance.
	word = lazyregexp.New(`[A-Za-z0-9+/]{32,}=*|\b\d+(\.\d+){3}\b|[\pL\pN+_]+`)
)

var keys = lazyregexp.New(`(-----BEGIN [A-Z ]+-----)[\w+/=\s\\]+(-----END)|(\$2[aby]\$\d\d\$)[\w./]{53}`)

// WithoutKeys puts a "*" for the body of each PEM block and bcrypt hash. When those are random, even their number of
// words and lines is.
func WithoutKeys(text string) string { return keys.ReplaceAllString(text, "$1$3*$2") }

// A Vocabulary has the words that two runs without a crash share. Any other is taken to be random.
// That finds random strings in whatever form a workflow gives them, such as a hash.
type Vocabulary sets.Set[string]

func (r *Record) words() sets.Set[string] {
	texts := slices.Concat(slices.Concat(r.Objects...), r.Made, r.Sent)
	for _, write := range r.Writes {
		texts = append(texts, write.What)
	}
	return sets.New(word.FindAllString(changing.ReplaceAllString(strings.Join(texts, "\n"), "*"), -1)...)
}

func sharedWords(a, b *Record) Vocabulary { return Vocabulary(a.words().Intersection(b.words())) }

// Mask puts a "*" for what may differ between runs. A nil Vocabulary knows every word.
func (v Vocabulary) Mask(text string) string {
	return word.ReplaceAllStringFunc(changing.ReplaceAllString(text, "*"), func(each string) string {
		if _, known := v[each]; known || v == nil {
			return each
		}
		return "*"
	})
}

// writes numbers a record's writes anew, since those that differ only in a random word are now alike.
func (v Vocabulary) writes(r *Record) (writes []Write) {
	count := map[Write]int{}
	for _, write := range r.Writes {
		alike := Write{Line: write.Line, What: v.Mask(write.What)}
		count[alike]++
		writes = append(writes, Write{alike.Line, alike.What, count[alike]})
	}
	return writes
}

// unmatched pairs off the items that have the same likeness, and returns those that are left of each list.
func unmatched[T any](as, bs []T, likeness func(T) string) (onlyA, onlyB []T) {
	without := func(items, others []T) (left []T) {
		count := map[string]int{}
		for _, other := range others {
			count[likeness(other)]++
		}
		for _, item := range items {
			like := likeness(item)
			if count[like]--; count[like] < 0 {
				left = append(left, item)
			}
		}
		return left
	}
	return without(as, bs), without(bs, as)
}

func (v Vocabulary) maskObject(lines []string) string {
	masked := lo.Map(lines, func(line string, _ int) string { return v.Mask(line) })
	slices.Sort(masked[1:])
	return strings.Join(masked, "\n")
}

// stateDifferences says how the end state of got is not that of want.
func (v Vocabulary) stateDifferences(want, got *Record) (found []string) {
	missing, extra := unmatched(want.Objects, got.Objects, v.maskObject)
	for _, wanted := range missing {
		at := slices.IndexFunc(extra, func(other []string) bool { return v.Mask(other[0]) == v.Mask(wanted[0]) })
		if at < 0 {
			found = append(found, wanted[0]+" is missing")
			continue
		}
		text := extra[at][0] + " ends differently:"
		was, is := unmatched(wanted[1:], extra[at][1:], v.Mask)
		for _, line := range was {
			text += "\n  - " + line
		}
		for _, line := range is {
			text += "\n  + " + line
		}
		found, extra = append(found, text), slices.Delete(extra, at, at+1)
	}
	for _, left := range extra {
		found = append(found, left[0]+" is left over")
	}
	return found
}

// effectDifferences finds what got did more often than both clean runs, or sent less often.
// It may make fewer objects: a flowd that was down can miss a state that called for one for a moment.
func (v Vocabulary) effectDifferences(clean [2]*Record, got *Record) (found []string) {
	const replay = 2
	made, sent, example := map[string][3]int{}, map[string][3]int{}, map[string]string{}
	count := func(counts map[string][3]int, run int, effects []string) {
		for _, effect := range effects {
			like := v.Mask(effect)
			its := counts[like]
			its[run]++
			counts[like], example[like] = its, effect
		}
	}
	for run, r := range []*Record{clean[0], clean[1], got} {
		count(made, run, r.Made)
		count(sent, run, r.Sent)
	}
	for _, like := range slices.Sorted(maps.Keys(example)) {
		m, s := made[like], sent[like]
		if m[replay] > max(m[0], m[1]) {
			found = append(found, fmt.Sprintf("%s was created %s, and %s without a crash", like, times(m[replay]), times(m[0])))
		}
		if s[replay] > max(s[0], s[1]) || s[replay] < min(s[0], s[1]) {
			found = append(found, fmt.Sprintf("%s was sent %s, and %s without a crash", example[like], times(s[replay]), times(s[0])))
		}
	}
	return found
}

func times(n int) string {
	if n == 1 {
		return "once"
	}
	return fmt.Sprintf("%d times", n)
}
