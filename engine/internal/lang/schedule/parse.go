// Package schedule reads cron schedules and finds their slots. It has no clock and starts nothing.
package schedule

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"
	_ "time/tzdata" // The image that flowd runs in may have no zone files.

	"github.com/robfig/cron/v3"
	"k8s.io/utils/lru"

	"flowd.dev/flowd/internal/lazyregexp"
)

// Each check of a timer needs its zone and schedule, and thousands of timers usually share a few.
var zones, schedules = lru.New(64), lru.New(256)

// cached returns the value under a key, and loads it if it is missing. An error is not cached.
func cached[T any](cache *lru.Cache, key lru.Key, load func() (T, error)) (T, error) {
	if known, ok := cache.Get(key); ok {
		return known.(T), nil
	}
	loaded, err := load()
	if err == nil {
		cache.Add(key, loaded)
	}
	return loaded, err
}

// Zone finds a time zone by its IANA name. The empty name is UTC.
func Zone(name string) (*time.Location, error) {
	if name == "Local" || name == "localtime" {
		return nil, fmt.Errorf("%q depends on where flowd runs: name a zone, such as Europe/Berlin", name)
	}
	zone, err := cached(zones, name, func() (*time.Location, error) { return time.LoadLocation(name) })
	if err != nil {
		return nil, fmt.Errorf("unknown time zone %q: name one such as Europe/Berlin or UTC", name)
	}
	return zone, nil
}

// Parse reads five fields, or a name such as @daily, as local times in zone. It refuses a schedule that never fires.
// If both day fields are other than *, a day matches when either does.
func Parse(text string, zone *time.Location) (*Schedule, error) {
	return cached(schedules, [2]any{text, zone}, func() (*Schedule, error) { return parse(text, zone) })
}

func parse(text string, zone *time.Location) (*Schedule, error) {
	words := strings.Fields(text)
	text = strings.Join(words, " ")
	switch {
	case len(words) == 0:
		return nil, errors.New(`it is empty: write five fields, such as "30 2 * * *", or a name such as @daily`)
	case strings.HasPrefix(text, "TZ="), strings.HasPrefix(text, "CRON_TZ="):
		return nil, fmt.Errorf("%q names a zone: put that in timeZone", words[0])
	case words[0] == "@every":
		return nil, errors.New("@every is not a schedule: give the cron every instead")
	case strings.HasPrefix(text, "@"):
		spec, err := parseSpec(text)
		if err != nil {
			return nil, fmt.Errorf("%q is not one of @hourly, @daily, @midnight, @weekly, @monthly, @yearly and @annually", text)
		}
		return &Schedule{spec: spec, zone: zone}, nil
	case len(words) != len(fields):
		return nil, fmt.Errorf("%q needs 5 fields (minute, hour, day of month, month, day of week), not %d", text, len(words))
	}
	for i, word := range words {
		var err error
		if words[i], err = normalise(i, word); err != nil {
			return nil, err
		}
	}
	spec, err := parseSpec(strings.Join(words, " "))
	if err != nil {
		return nil, fmt.Errorf("%q: %w", text, err)
	}
	// A leap year has every date that there is.
	if spec.Next(time.Date(2000, time.January, 1, 0, 0, 0, 0, time.UTC)).IsZero() {
		return nil, fmt.Errorf("%q never fires: no such month has such a day", text)
	}
	return &Schedule{spec: spec, zone: zone}, nil
}

func parseSpec(text string) (*cron.SpecSchedule, error) {
	parsed, err := cron.ParseStandard(text)
	if err != nil {
		return nil, err
	}
	spec := parsed.(*cron.SpecSchedule) // Only @every gives another type, and parse refuses that.
	spec.Location = time.UTC
	return spec, nil
}

const dayOfWeek = 4

var fields = [...]struct {
	name, values string
	count        int
}{
	{"minute", "0 to 59", 60},
	{"hour", "0 to 23", 24},
	{"day of month", "1 to 31", 31},
	{"month", "1 to 12 or JAN to DEC", 12},
	{"day of week", "0 to 7 or SUN to SAT", 7},
}

// itemForm is stricter than the library, which takes "*-5" and an empty item.
var itemForm = lazyregexp.New(`^(?:[*?]|(\w+)(?:-(\w+))?)(?:/(\d+))?$`)

// normalise checks the field at an index, an item at a time so that an error can name it, and gives it as the
// library wants it.
func normalise(index int, word string) (string, error) {
	field, items := fields[index], strings.Split(word, ",")
	for i, item := range items {
		invalid := fmt.Errorf("%s %q is not valid: use *, or %s, alone or in lists (1,3), rising ranges (1-5) and steps (*/2)",
			field.name, word, field.values)
		parts := itemForm.FindStringSubmatch(item)
		if parts == nil {
			return "", invalid
		}
		first, last, stride := parts[1], parts[2], 1
		if parts[3] != "" {
			var err error
			if stride, err = strconv.Atoi(parts[3]); err != nil || stride == 0 {
				return "", invalid
			}
		}
		if stride > field.count {
			return "", fmt.Errorf("%s %q has a step over %d, which a schedule cannot keep: give the cron every instead",
				field.name, word, field.count)
		}
		if index == dayOfWeek && (last == "7" || first == "7" && last == "") {
			items[i] = throughSunday(first, stride)
		}
		alone := []string{"*", "*", "*", "*", "*"}
		alone[index] = items[i]
		if _, err := parseSpec(strings.Join(alone, " ")); err != nil {
			return "", invalid
		}
	}
	return strings.Join(items, ","), nil
}

// throughSunday rewrites a range of days that ends in 7, since the library knows Sunday only as 0.
func throughSunday(first string, stride int) string {
	if first == "7" {
		return "0"
	}
	toSaturday := fmt.Sprintf("%s-6/%d", first, stride)
	spec, err := parseSpec("* * * * " + toSaturday)
	if err == nil && spec.Dow&(1<<(7-stride)) != 0 {
		return toSaturday + ",0"
	}
	return toSaturday
}
