package schedule

import (
	"math/rand/v2"
	"strings"
	"testing"
	"time"
)

func mustParse(t *testing.T, text, zoneName string) *Schedule {
	t.Helper()
	zone, err := Zone(zoneName)
	if err != nil {
		t.Fatal(err)
	}
	s, err := Parse(text, zone)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func instant(t *testing.T, text string) time.Time {
	t.Helper()
	parsed, err := time.Parse("2006-01-02T15:04Z07:00", text)
	if err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestNext(t *testing.T) {
	// Each time is the slot that follows the one before it.
	for _, c := range []struct{ name, text, zone, times string }{
		{"UTC whatever the argument's zone", "@daily", "", "2026-01-01T12:00+05:00 2026-01-02T00:00Z 2026-01-03T00:00Z"},
		{"spaces", " 0\t12 * * *\r\n", "", "2026-01-01T12:00Z 2026-01-02T12:00Z"},
		{"7 is Sunday", "0 0 * * 7", "", "2026-01-01T00:00Z 2026-01-04T00:00Z 2026-01-11T00:00Z"},
		{"range to 7", "0 0 * * sat-7", "", "2026-01-01T00:00Z 2026-01-03T00:00Z 2026-01-04T00:00Z 2026-01-10T00:00Z"},
		{"step onto 7", "0 0 * * 1-7/3", "", "2026-01-01T00:00Z 2026-01-04T00:00Z 2026-01-05T00:00Z 2026-01-08T00:00Z"},
		{"step over 7", "0 0 * * 2-7/3", "", "2026-01-01T00:00Z 2026-01-02T00:00Z 2026-01-06T00:00Z"},
		{"either day field", "0 0 6 * SUN", "", "2026-01-01T00:00Z 2026-01-04T00:00Z 2026-01-06T00:00Z 2026-01-11T00:00Z"},
		{"a step sets a day field", "0 0 */2 * SUN", "", "2026-01-01T00:00Z 2026-01-03T00:00Z 2026-01-04T00:00Z"},
		{"29 February", "0 0 29 2 *", "Europe/Berlin", "2093-01-01T00:00Z 2096-02-29T00:00+01:00 2104-02-29T00:00+01:00"},
		{"end of a leap year", "0 12 * * *", "Europe/Berlin", "2040-12-30T12:00+01:00 2040-12-31T12:00+01:00 2041-01-01T12:00+01:00"},
		{"Berlin skips", "30 2 * * *", "Europe/Berlin", "2026-03-28T02:30+01:00 2026-03-29T03:00+02:00 2026-03-30T02:30+02:00"},
		{"Berlin repeats", "30 2 * * *", "Europe/Berlin", "2026-10-24T02:30+02:00 2026-10-25T02:30+02:00 2026-10-26T02:30+01:00"},
		{"from within the repeat", "30 2 * * *", "Europe/Berlin", "2026-10-25T02:10+01:00 2026-10-26T02:30+01:00"},
		{"skipped times fold", "0,30 2,3 * * *", "Europe/Berlin", "2026-03-29T01:00+01:00 2026-03-29T03:00+02:00 2026-03-29T03:30+02:00"},
		{"pace in spring", "30 * * * *", "Europe/Berlin", "2026-03-29T01:30+01:00 2026-03-29T03:30+02:00"},
		{"pace in autumn", "*/30 0-23 * * *", "Europe/Berlin", "2026-10-25T02:30+02:00 2026-10-25T02:00+01:00 2026-10-25T02:30+01:00 2026-10-25T03:00+01:00"},
		{"New York skips", "30 2 * * *", "America/New_York", "2026-03-07T02:30-05:00 2026-03-08T03:00-04:00 2026-03-09T02:30-04:00"},
		{"New York repeats", "30 1 * * *", "America/New_York", "2026-10-31T01:30-04:00 2026-11-01T01:30-04:00 2026-11-02T01:30-05:00"},
		{"Santiago skips midnight", "@daily", "America/Santiago", "2025-09-06T00:00-04:00 2025-09-07T01:00-03:00 2025-09-08T00:00-03:00"},
		{"Santiago repeats", "30 23 * * *", "America/Santiago", "2025-04-05T12:00-03:00 2025-04-05T23:30-03:00 2025-04-06T23:30-04:00"},
		{"Lord Howe skips", "15 2 * * *", "Australia/Lord_Howe", "2026-10-03T02:15+10:30 2026-10-04T02:30+11:00 2026-10-05T02:15+11:00"},
		{"Lord Howe repeats", "45 1 * * *", "Australia/Lord_Howe", "2026-04-04T01:45+11:00 2026-04-05T01:45+11:00 2026-04-06T01:45+10:30"},
		{"Lord Howe's pace", "*/30 * * * *", "Australia/Lord_Howe", "2026-04-05T01:30+11:00 2026-04-05T01:30+10:30 2026-04-05T02:00+10:30"},
	} {
		t.Run(c.name, func(t *testing.T) {
			s, times := mustParse(t, c.text, c.zone), strings.Fields(c.times)
			for i, text := range times[1:] {
				want := instant(t, text)
				for _, after := range []time.Time{instant(t, times[i]), want.Add(-time.Nanosecond)} {
					if got := s.Next(after); !got.Equal(want) {
						t.Errorf("after %v: got %v, want %v", after, got.In(s.zone), want)
					}
				}
			}
		})
	}
}

func TestParseRefuses(t *testing.T) {
	for text, want := range map[string]string{
		"":                      "it is empty",
		" \n":                   "it is empty",
		"TZ=UTC":                "put that in timeZone",
		"CRON_TZ=UTC 0 0 * * *": "put that in timeZone",
		"@every 5s":             "every instead",
		"@reboot":               "not one of @hourly",
		"0 0\n0 * * *":          "5 fields (minute, hour, day of month, month, day of week), not 6",
		", * * * *":             `minute "," is not valid`,
		"*-5 * * * *":           `minute "*-5" is not valid`,
		"*/0 * * * *":           `minute "*/0" is not valid`,
		"*/90 * * * *":          "a step over 60",
		"0 24 * * *":            `hour "24" is not valid: use *, or 0 to 23`,
		"0 22-2 * * *":          "rising ranges",
		"0 0 L * *":             `day of month "L"`,
		"0 0 * 13 *":            `month "13"`,
		"0 0 * * 8-7":           `day of week "8-7"`,
		"0 0 30 2 *":            "never fires",
		"0 0 31 4,6 *":          "never fires",
	} {
		if _, err := Parse(text, time.UTC); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "\n") {
			t.Errorf("%q: got %v, want one line with %q", text, err, want)
		}
	}
}

func TestZoneRefuses(t *testing.T) {
	for _, name := range []string{"Local", "localtime", "Europe/Atlantis", "+01:00"} {
		if _, err := Zone(name); err == nil || !strings.Contains(err.Error(), name) {
			t.Errorf("%q: got %v", name, err)
		}
	}
}

func TestLatestAfterCenturies(t *testing.T) {
	want := instant(t, "2526-07-01T12:34Z")
	got, ok := mustParse(t, "* * * * *", "Europe/Berlin").Latest(instant(t, "2026-01-01T00:00Z"), want.Add(59*time.Second))
	if !ok || !got.Equal(want) {
		t.Errorf("got %v, %v, want %v", got, ok, want)
	}
}

func TestLatestAgreesWithNext(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	pick := func(choices ...string) string { return choices[random.IntN(len(choices))] }
	for range 1000 {
		text := strings.Join([]string{pick("0", "30", "*/7", "15,45"), pick("*", "2", "0-3", "23", "*/2"), pick("*", "*", "1-7"), "*", pick("*", "7")}, " ")
		s := mustParse(t, text, pick("Europe/Berlin", "America/New_York", "America/Santiago", "Australia/Lord_Howe"))
		_, change := s.stretch(time.Date(2024+random.IntN(30), time.Month(1+random.IntN(12)), 1, 0, 0, 0, 0, time.UTC))
		after := change.Add(time.Duration(random.IntN(120)-100) * 15 * time.Minute)
		until := after.Add(time.Duration(random.IntN(150)-5)*15*time.Minute - time.Duration(random.IntN(2)))
		var want time.Time
		for slot := s.Next(after); !slot.After(until); slot = s.Next(slot) {
			want = slot
		}
		if got, ok := s.Latest(after, until); !got.Equal(want) || ok == want.IsZero() {
			t.Fatalf("%q in %v, (%v, %v]: got %v, %v, want %v", text, s.zone, after, until, got, ok, want)
		}
	}
}
