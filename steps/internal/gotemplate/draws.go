package gotemplate

import (
	"crypto/sha256"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/samber/lo"
)

// drawSteps has the functions that use chance or the clock, with the work of one call.
var drawSteps = map[string]float64{
	"now": 0, "ago": 0, "uuidv4": 0, "shuffle": 0, "encryptAES": 0,
	"randInt": 0, "randBytes": 0, "randAlpha": 0, "randAlphaNum": 0, "randAscii": 0, "randNumeric": 0,
	"bcrypt": 8e7, "htpasswd": 8e7, "genPrivateKey": 1e6, "genCA": 1e8, "genSelfSignedCert": 1e8, "genSignedCert": 1e8,
	"genCAWithKey": 1e7, "genSelfSignedCertWithKey": 1e7, "genSignedCertWithKey": 1e7,
}

// dateArgument has the functions that may read the clock, depending on the type of one argument.
var dateArgument = map[string]int{"date": 1, "dateInZone": 1, "date_in_zone": 1, "htmlDate": 0, "htmlDateInZone": 0, "durationRound": 0}

func alwaysDraws(function string) bool {
	_, draws := drawSteps[function]
	return draws
}

func mayDraw(function string) bool {
	_, takesDate := dateArgument[function]
	return takesDate || alwaysDraws(function)
}

func readsClock(function string, args []reflect.Value) bool {
	switch args[dateArgument[function]].Interface().(type) {
	case time.Time:
		return function == "durationRound"
	case *time.Time, int, int32, int64:
		return false
	}
	return function != "durationRound"
}

// Draws let templates that use chance or the clock give the same text each time. Each result is made once, by the real
// function, and then comes from here.
type Draws struct {
	// Kept is by a hash of the place, the function and its arguments. A rendering adds to it.
	Kept map[string]Draw
	Now  time.Time
	// Renewed means that the rendering has made a certificate again.
	Renewed bool
	used    map[string]bool
}

// A Draw is the result of one call. It is a stored format.
type Draw struct {
	Result json.RawMessage `json:"result"`
	// Renew is set for a certificate, to when two thirds of its life have passed.
	Renew time.Time `json:"renew,omitzero"`
}

// Used reports whether the rendering has drawn anything.
func (d *Draws) Used() bool { return len(d.used) > 0 }

// NextRenewal is zero if the rendering has no certificate.
func (d *Draws) NextRenewal() (next time.Time) {
	for key := range d.used {
		if renew := d.Kept[key].Renew; !renew.IsZero() && (next.IsZero() || renew.Before(next)) {
			next = renew
		}
	}
	return next
}

// Trim forgets what the rendering has not used, if there is too much. Until then a part of a chart that is switched
// off and on again keeps its passwords.
func (d *Draws) Trim(mostBytes int) {
	for key, draw := range d.Kept {
		mostBytes -= len(key) + len(draw.Result) + entryBytes
	}
	if mostBytes < 0 {
		maps.DeleteFunc(d.Kept, func(key string, _ Draw) bool { return !d.used[key] })
	}
}

// keyFor gives each repeat of a call at one place a key of its own. Keys are stored: a change to how they are made,
// or to the trail, would change every password.
func (g *Guard) keyFor(function string, args []reflect.Value) string {
	frames := lo.Map(g.trail.frames, func(f frame, _ int) [2]string { return [2]string{g.nameOf(f.item), f.site} })
	call := []any{g.trail.file, frames, function}
	for _, arg := range args {
		call = append(call, arg.Interface())
	}
	encoded, err := json.Marshal(call)
	if err != nil {
		panic(fmt.Errorf("an argument of %s: %w", function, err))
	}
	g.spend(byteSteps * float64(len(encoded)))
	first := sha256.Sum256(encoded)
	if g.trail.repeats == nil {
		g.trail.repeats = map[[sha256.Size]byte]int{}
	}
	g.trail.repeats[first]++
	sum := sha256.Sum256(fmt.Append(first[:], g.trail.repeats[first]))
	return base64.RawURLEncoding.EncodeToString(sum[:15])
}

// namingKeys are tried in order, in any case of letters, for what an item is known by.
var namingKeys = []string{"name", "username", "user", "login", "email", "id", "key"}

// nameOf knows an item of a range by something other than its position, so that adding or removing another hands
// nobody's password on. One with no name is known by all its texts.
func (g *Guard) nameOf(item any) string {
	entries, isMap := entriesOf(item)
	if !isMap {
		switch item.(type) {
		case string, int, int64, float64:
			return fmt.Sprint(item)
		}
		return ""
	}
	g.spend(callSteps * float64(len(entries)))
	keys := slices.Sorted(maps.Keys(entries))
	for _, naming := range namingKeys {
		for _, key := range keys {
			if _, nested := entriesOf(entries[key]); !nested && strings.EqualFold(key, naming) {
				if name := g.nameOf(entries[key]); name != "" {
					return name
				}
			}
		}
	}
	metadata, _ := entriesOf(entries["metadata"])
	if name, _ := metadata["name"].(string); name != "" {
		return name
	}
	var texts []string
	for _, key := range keys {
		if text, isText := entries[key].(string); isText {
			g.allocate(float64(len(key) + len(text)))
			texts = append(texts, key, text)
		}
	}
	return strings.Join(texts, "\x00")
}

// drawn wraps a function so that its results are kept.
func (g *Guard) drawn(name string, function any) any {
	if name == "now" {
		function = func() time.Time { return g.Draws.Now.UTC() }
	}
	original := reflect.ValueOf(function)
	return reflect.MakeFunc(original.Type(), func(args []reflect.Value) []reflect.Value {
		if !alwaysDraws(name) && !readsClock(name, args) {
			return original.Call(args)
		}
		d, key := g.Draws, g.keyFor(name, args)
		if g.allocate(mapBytes); d.used == nil {
			d.used = map[string]bool{}
		}
		d.used[key] = true
		draw, kept := d.Kept[key]
		if !kept || !draw.Renew.IsZero() && !d.Now.Before(draw.Renew) {
			g.chargeDraw(name, args)
			results := original.Call(args)
			if len(results) > 1 && !results[1].IsNil() {
				return results
			}
			draw = Draw{Renew: renewal(name, args, d.Now)}
			draw.Result, _ = json.Marshal(results[0].Interface()) // Each gives text, a number, a time or a pair of texts.
			d.Kept[key], d.Renewed = draw, d.Renewed || kept
		}
		result := reflect.New(original.Type().Out(0))
		if err := json.Unmarshal(draw.Result, result.Interface()); err != nil {
			panic(fmt.Errorf("what was kept of %s is damaged: %w", name, err))
		}
		return []reflect.Value{result.Elem(), reflect.Zero(reflect.TypeFor[error]())}[:original.Type().NumOut()]
	}).Interface()
}

func (g *Guard) chargeDraw(name string, args []reflect.Value) {
	const characterSteps, characterBytes, keySteps = 500, 8, 1e9
	g.spend(drawSteps[name])
	switch {
	case strings.HasPrefix(name, "rand") && len(args) == 1:
		count := max(0, float64(args[0].Int()))
		g.Charge(count*characterSteps, count*characterBytes)
	case name == "genPrivateKey" && slices.Contains([]string{"", "rsa", "dsa"}, args[0].String()):
		g.spend(keySteps)
	case strings.HasPrefix(name, "gen"):
		// Signing takes the cube of the key's length.
		for _, arg := range args {
			if arg.Kind() == reflect.Struct {
				arg = arg.FieldByName("Key")
			}
			if arg.Kind() == reflect.String {
				thousands := float64(arg.Len()) / 1000
				g.spend(1e6 * thousands * thousands * thousands)
			}
		}
	}
}

// renewal relies on each function that makes a certificate having its days as the only number.
func renewal(name string, args []reflect.Value, now time.Time) time.Time {
	const longestDays = 36500
	for _, arg := range args {
		if strings.HasPrefix(name, "gen") && arg.CanInt() && arg.Int() > 0 && arg.Int() < longestDays {
			return now.UTC().Add(time.Duration(arg.Int()) * 16 * time.Hour).Truncate(time.Second)
		}
	}
	return time.Time{}
}

// A trail says where a rendering is, in terms that outlast most edits of a chart and its values. Its methods are
// template functions that print nothing.
type trail struct {
	file    string
	frames  []frame
	repeats map[[sha256.Size]byte]int
}

// A frame is a range or a called template that is under way.
type frame struct {
	// item is the range's key, or else its item.
	item any
	site string
}

func (t *trail) begin(file string) string {
	if len(t.frames) == 0 {
		t.file = file
	}
	return ""
}

func (t *trail) open() string {
	t.frames = append(t.frames, frame{})
	return ""
}

func (t *trail) close() string {
	t.frames = t.frames[:len(t.frames)-1]
	return ""
}

func (t *trail) at(site string) string {
	t.frames[len(t.frames)-1].site = site
	return ""
}

func (t *trail) item(key, item any) string {
	if _, keyed := key.(string); keyed {
		item = key
	}
	t.frames[len(t.frames)-1].item = item
	return ""
}
