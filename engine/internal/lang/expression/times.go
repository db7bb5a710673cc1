package expression

import (
	"strings"
	"sync"
	"time"
	_ "time/tzdata" // Zones must work on a host that has none.

	"flowd.dev/flowd/engine/internal/data/value"
	"flowd.dev/flowd/internal/lazyregexp"
)

const errNoClock = mistake("there is no clock here")

var timeFunctions = map[string]function{
	"now": {run: func(e *evaluation, _ []any) (any, error) {
		if e.env.Now == nil {
			return nil, errNoClock
		}
		return e.env.Now().UTC(), nil
	}},
	"reached":  {params: []param{anything}, run: reached},
	"date":     {params: []param{anything, aString, aString}, optional: 2, effort: 4 * parseEffort, derives: true, run: date},
	"duration": {params: []param{anything}, effort: parseEffort, derives: true, run: duration},
	"timezone": {params: []param{aString}, run: func(_ *evaluation, args []any) (any, error) {
		_, err := loadZone(args[0].(string))
		return args[0], err
	}},
}

// methods is the closed list of what may be called with a dot. The first param is the value before it.
var methods = map[string]function{
	"Year":      conversion(aTime, 1, time.Time.Year),
	"Month":     conversion(aTime, 1, func(t time.Time) int { return int(t.Month()) }),
	"Day":       conversion(aTime, 1, time.Time.Day),
	"YearDay":   conversion(aTime, 1, time.Time.YearDay),
	"Weekday":   conversion(aTime, 1, func(t time.Time) string { return t.Weekday().String() }),
	"Hour":      conversion(aTime, 1, time.Time.Hour),
	"Minute":    conversion(aTime, 1, time.Time.Minute),
	"Second":    conversion(aTime, 1, time.Time.Second),
	"Unix":      conversion(aTime, 1, time.Time.Unix),
	"UnixMilli": conversion(aTime, 1, time.Time.UnixMilli),
	"UTC":       conversion(aTime, 1, time.Time.UTC),

	"Hours":        conversion(aDuration, 1, time.Duration.Hours),
	"Minutes":      conversion(aDuration, 1, time.Duration.Minutes),
	"Seconds":      conversion(aDuration, 1, time.Duration.Seconds),
	"Milliseconds": conversion(aDuration, 1, time.Duration.Milliseconds),

	"Add":      {params: []param{aTime, aDuration}, derives: true, run: calculations["+"].run},
	"Sub":      {params: []param{aTime, aTime}, derives: true, run: calculations["-"].run},
	"Before":   {params: []param{aTime, aTime}, run: comparisons["<"].run},
	"After":    {params: []param{aTime, aTime}, run: comparisons[">"].run},
	"Round":    toMultiple(time.Time.Round, time.Duration.Round),
	"Truncate": toMultiple(time.Time.Truncate, time.Duration.Truncate),
	"String":   textFunctions["string"],

	"Format": {params: []param{aTime, aString}, effort: parseEffort, derives: true, run: func(_ *evaluation, args []any) (any, error) {
		return args[0].(time.Time).Format(args[1].(string)), nil
	}},
	"In": {params: []param{aTime, aString}, derives: true, run: func(_ *evaluation, args []any) (any, error) {
		zone, err := loadZone(args[1].(string))
		if err != nil {
			return nil, err
		}
		return args[0].(time.Time).In(zone), nil
	}},
}

func toMultiple(ofTime func(time.Time, time.Duration) time.Time, ofDuration func(d, unit time.Duration) time.Duration) function {
	return function{params: []param{anything, aDuration}, derives: true, run: func(_ *evaluation, args []any) (any, error) {
		unit := args[1].(time.Duration)
		if t, ok := toTime(args[0]); ok {
			return ofTime(t, unit), nil
		}
		if d, ok := toDuration(args[0]); ok {
			return ofDuration(d, unit), nil
		}
		return nil, wrongType("the value before the dot", "a time or a duration", args[0])
	}}
}

// maxTimeText keeps a long string from being parsed just to learn that it is no time or duration.
const maxTimeText = 64

// toTime also takes RFC 3339 text, which is how objects and stored outputs hold a time.
func toTime(v any) (time.Time, bool) {
	switch v := v.(type) {
	case time.Time:
		if v.Location() == time.Local {
			return v.UTC(), true
		}
		return v, true
	case string:
		if len(v) <= maxTimeText {
			t, err := time.ParseInLocation(time.RFC3339, v, time.UTC)
			return t.UTC(), err == nil
		}
	}
	return time.Time{}, false
}

func toDuration(v any) (time.Duration, bool) {
	if text, ok := v.(string); ok && len(text) <= maxTimeText {
		d, err := value.ParseDuration(text)
		return d, err == nil
	}
	d, ok := v.(time.Duration)
	return d, ok
}

func duration(_ *evaluation, args []any) (any, error) {
	if d, ok := toDuration(args[0]); ok {
		return d, nil
	}
	if text, ok := args[0].(string); ok {
		return nil, unreadable{text: text, want: "a duration such as 30s, 5m or 1d12h"}
	}
	return nil, wrongType("the argument", `a string such as "30s"`, args[0])
}

// layouts are those that date() tries. None has a zone's abbreviation, since Go takes an unknown abbreviation for UTC.
var layouts = []string{time.RFC3339, "2006-01-02T15:04:05", time.DateTime, time.DateOnly, time.RFC1123Z}

func date(_ *evaluation, args []any) (any, error) {
	text, isText := args[0].(string)
	if !isText {
		if t, ok := toTime(args[0]); ok {
			return t, nil
		}
		return nil, wrongType("argument 1", aString.name, args[0])
	}
	zone, err := loadZone(optionalArg(args, 2, "UTC"))
	if err != nil {
		return nil, err
	}
	tried, want := layouts, "a time such as 2026-01-31T12:00:00Z"
	if len(args) > 1 {
		tried, want = []string{args[1].(string)}, "a time in the given layout"
	}
	for _, layout := range tried {
		if t, err := time.ParseInLocation(layout, text, zone); err == nil {
			return t.In(zone), nil
		}
	}
	return nil, unreadable{text: text, want: want}
}

var (
	zoneName = lazyregexp.New(`^[A-Z][\w+-]*(/[A-Z][\w+-]*)*$`)
	zones    sync.Map
)

func loadZone(name string) (*time.Location, error) {
	if zone, ok := zones.Load(name); ok {
		return zone.(*time.Location), nil
	}
	// Local and the file localtime are the host's zone.
	if zoneName.MatchString(name) && !strings.HasPrefix(strings.ToLower(name), "local") {
		if zone, err := time.LoadLocation(name); err == nil {
			zones.Store(name, zone)
			return zone, nil
		}
	}
	return nil, unreadable{text: name, want: "a time zone such as Europe/Berlin"}
}

// reached is false for nil, so that a time which has yet to be set has not come.
func reached(e *evaluation, args []any) (any, error) {
	if args[0] == nil {
		return false, nil
	}
	t, isTime := toTime(args[0])
	switch {
	case !isTime:
		return nil, mistake("it takes a time, or text in RFC 3339 form")
	case e.env.Reached != nil:
		return e.env.Reached(t), nil
	case e.env.Now == nil:
		return nil, errNoClock
	}
	return !e.env.Now().Before(t), nil
}
