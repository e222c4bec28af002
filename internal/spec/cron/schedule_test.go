package cron

import (
	"flag"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

func init() { _ = flag.Set("rapid.seed", "1") }

const layout = "2006-01-02T15:04Z07:00"

func TestNext(t *testing.T) {
	// Each case gives a time, and then the slots that follow it.
	for _, c := range []struct{ name, lines, zone, times string }{
		{"a slot is not after itself", "0 6 * * *", "", "2027-01-01T06:00Z 2027-01-02T06:00Z"},
		{"a half-hour zone", "@hourly", "Asia/Kolkata", "2027-01-01T00:00Z 2027-01-01T06:00+05:30"},
		{
			"lines that coincide", "0 */2 * * *; 0 */3 * * *\r\n", "UTC",
			"2027-01-01T03:00Z 2027-01-01T04:00Z 2027-01-01T06:00Z 2027-01-01T08:00Z",
		},
		{
			"either kind of day", "0 0 13 * FRI", "",
			"2027-01-07T00:00Z 2027-01-08T00:00Z 2027-01-13T00:00Z 2027-01-15T00:00Z",
		},
		{"leap days", "0 0 29 2 *", "Europe/Paris", "2027-01-01T00:00Z 2028-02-29T00:00+01:00 2032-02-29T00:00+01:00"},
		{
			"the end of a leap year", "0 12 * * *", "Europe/Paris",
			"2040-12-30T13:00Z 2040-12-31T12:00+01:00 2041-01-01T12:00+01:00",
		},
		{
			"a skipped time", "30 2 * * *", "America/New_York",
			"2027-03-13T02:30-05:00 2027-03-14T03:00-04:00 2027-03-15T02:30-04:00",
		},
		{
			"a whole skipped hour", "*/20 2 * * *", "America/New_York",
			"2027-03-14T00:00-05:00 2027-03-14T03:00-04:00 2027-03-15T02:00-04:00",
		},
		{
			"a skipped midnight", "@daily", "America/Santiago",
			"2025-09-06T00:00-04:00 2025-09-07T01:00-03:00 2025-09-08T00:00-03:00",
		},
		{
			"a repeated time", "30 1 * * *", "America/New_York",
			"2027-11-06T01:30-04:00 2027-11-07T01:30-04:00 2027-11-08T01:30-05:00",
		},
		{"from within the repeat", "30 1 * * *", "America/New_York", "2027-11-07T01:10-05:00 2027-11-08T01:30-05:00"},
		{"hourly through a jump", "30 * * * *", "America/New_York", "2027-03-14T01:30-05:00 2027-03-14T03:30-04:00"},
		{
			"hourly through a repeat", "30 0-23 * * *", "America/New_York",
			"2027-11-07T01:30-04:00 2027-11-07T01:30-05:00 2027-11-07T02:30-05:00",
		},
	} {
		schedule, err := Parse(strings.Split(c.lines, ";"), c.zone)
		if err != nil {
			t.Fatalf("%s: %v", c.name, err)
		}
		times := strings.Fields(c.times)
		at, _ := time.Parse(layout, times[0])
		for _, want := range times[1:] {
			at = schedule.Next(at)
			if at.In(schedule.zone).Format(layout) != want {
				t.Errorf("%s: got %s, want %s", c.name, at.In(schedule.zone), want)
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	for text, want := range map[string]string{
		"":                      "write minute",
		"* * * *":               "expected exactly 5 fields",
		"0 0 0 * * *":           "expected exactly 5 fields",
		"60 * * * *":            "above maximum",
		"0 0 * * 7":             "0-6, from Sunday",
		", * * * *":             "only commas",
		"0 0 30 2 *":            "never fires",
		"0 0 31 4,6 *":          "never fires",
		"TZ=UTC":                "move that to timeZone",
		"CRON_TZ=UTC 0 0 * * *": "move that to timeZone",
		"@every 5m":             "*/5 * * * *",
		"@dialy":                `did you mean "@daily"?`,
	} {
		if _, err := Parse([]string{text}, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %s", text, err, want)
		}
	}
	for _, zone := range []string{"Mars/Olympus", "Local", "localtime", "+02:00", "Europe", "../UTC"} {
		_, err := Parse([]string{"@daily"}, zone)
		if err == nil || !strings.Contains(err.Error(), "such as Europe/Paris") {
			t.Errorf("zone %q: got %v", zone, err)
		}
	}
}

// simulateWallClock is the reference implementation. It reads the wall clock once a minute.
func simulateWallClock(s Schedule, from, until time.Time) (slots []time.Time) {
	read := func(at time.Time) time.Time { return at.Add(utcOffset(at.In(s.zone))) }
	matches := func(line Expression, wall time.Time) bool {
		return line.spec.Minute>>wall.Minute()&1 == 1 &&
			line.spec.Hour>>wall.Hour()&1 == 1 &&
			line.spec.Dow>>wall.Weekday()&1 == 1
	}
	highest := read(from)
	for at := from.Add(time.Minute); !at.After(until); at = at.Add(time.Minute) {
		fires := slices.ContainsFunc(s.expressions, func(line Expression) bool {
			return !line.fixedHours && matches(line, read(at))
		})
		for highest.Before(read(at)) {
			highest = highest.Add(time.Minute)
			fires = fires || slices.ContainsFunc(s.expressions, func(line Expression) bool {
				return line.fixedHours && matches(line, highest)
			})
		}
		if fires {
			slots = append(slots, at)
		}
	}
	return slots
}

func TestSlotsAroundAChangeOfTheClocks(t *testing.T) {
	// Among these are changes at midnight, and by half an hour, two hours and a whole day.
	zones := []string{
		"America/New_York",
		"Europe/London",
		"America/Santiago",
		"Australia/Lord_Howe",
		"Antarctica/Troll",
		"Pacific/Apia",
	}
	line := rapid.Custom(func(t *rapid.T) string {
		pick := func(choices string) string { return rapid.SampledFrom(strings.Fields(choices)).Draw(t, "field") }
		return pick("0 30 59 */20 15,45") + " " + pick("2 1 0 3 23 1-3 */2 *") + " * * " + pick("* SUN SAT 1-5")
	})
	rapid.Check(t, func(t *rapid.T) {
		s, err := Parse(rapid.SliceOfN(line, 1, 3).Draw(t, "lines"), rapid.SampledFrom(zones).Draw(t, "zone"))
		if err != nil {
			t.Fatal(err)
		}
		month := time.Month(rapid.IntRange(1, 110).Draw(t, "month"))
		_, change := time.Date(2011, month, 15, 0, 0, 0, 0, s.zone).ZoneBounds()
		from, until := change.UTC().Add(-36*time.Hour), change.UTC().Add(36*time.Hour)
		want := simulateWallClock(s, from, until)
		limit := rapid.IntRange(1, 300).Draw(t, "limit")
		got := s.Latest(from, until, limit)
		if !slices.EqualFunc(got, want[max(len(want)-limit, 0):], time.Time.Equal) {
			t.Fatalf("got %v\nwant the last %d of %v", got, limit, want)
		}
		at := change.Add(time.Duration(rapid.IntRange(-7200, 7200).Draw(t, "seconds")) * time.Second)
		if i := slices.IndexFunc(want, at.Before); i >= 0 && !s.Next(at).Equal(want[i]) {
			t.Fatalf("after %s: got %s, want %s", at, s.Next(at), want[i])
		}
	})
}
