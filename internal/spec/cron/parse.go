package cron

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // The manager's image has no time zone files.

	"github.com/robfig/cron/v3"

	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/suggest"
)

const (
	// maxQuoted is how many bytes of the user's text an error repeats.
	maxQuoted = 100
	// allHours has one bit set for each hour of the day.
	allHours     = 1<<24 - 1
	syntaxAdvice = "write minute (0-59), hour (0-23), day of month (1-31), month (1-12) " +
		`and day of week (0-6, from Sunday), as in "30 2 * * MON-FRI"`
)

var shorthands = []string{"@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly"}

// Parse returns the schedule that some cron expressions describe in a time zone.
func Parse(texts []string, timeZone string) (Schedule, error) {
	zone, err := LoadZone(timeZone)
	if err != nil {
		return Schedule{}, err
	}
	expressions := make([]Expression, len(texts))
	for i, text := range texts {
		expressions[i], err = ParseExpression(text)
		if err != nil {
			return Schedule{}, err
		}
	}
	return Schedule{expressions: expressions, zone: zone}, nil
}

// LoadZone returns the time zone with an IANA name. An empty name means UTC.
func LoadZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	// "Local" and "localtime" are refused because they depend on the host that the manager runs on.
	if err != nil || name == "Local" || name == "localtime" {
		return nil, fmt.Errorf("%q is not a time zone: use a name from the IANA database, "+
			"such as Europe/Paris, America/New_York or UTC", names.Truncate(name, maxQuoted))
	}
	return zone, nil
}

// ParseExpression parses one cron expression.
func ParseExpression(text string) (Expression, error) {
	text = strings.TrimSpace(text)
	expression, err := parseExpression(text)
	if err != nil {
		return Expression{}, fmt.Errorf("%q %w", names.Truncate(text, maxQuoted), err)
	}
	return expression, nil
}

// parseExpression returns errors that continue a sentence whose subject is the expression.
func parseExpression(text string) (Expression, error) {
	switch {
	case strings.HasPrefix(text, "TZ="), strings.HasPrefix(text, "CRON_TZ="):
		return Expression{}, errors.New("names a time zone: move that to timeZone")
	case strings.HasPrefix(text, "@every"):
		return Expression{}, errors.New(
			`has no fixed slots: write the times, as in "*/5 * * * *" for every five minutes`)
	case strings.HasPrefix(text, "@") && !slices.Contains(shorthands, text):
		return Expression{}, errors.New("is not a schedule: " + suggest.Advice(text, shorthands))
	}
	parsed, err := cron.ParseStandard(text)
	if err != nil {
		// The library appends the error of the Go function that failed to parse a number.
		cause, _, _ := strings.Cut(err.Error(), ": strconv.")
		return Expression{}, fmt.Errorf("is not a schedule (%s): %s", names.Truncate(cause, 2*maxQuoted), syntaxAdvice)
	}
	spec := parsed.(*cron.SpecSchedule) // Only @every gives another type.
	spec.Location = time.UTC
	if slices.Contains([]uint64{spec.Minute, spec.Hour, spec.Dom, spec.Month, spec.Dow}, 0) {
		return Expression{}, errors.New("has a field that is only commas: " + syntaxAdvice)
	}
	// Next searches five years ahead, which always includes a leap year.
	if spec.Next(time.Unix(0, 0)).IsZero() {
		return Expression{}, errors.New(
			"never fires, since none of its months has such a day: change the day or the month")
	}
	return Expression{spec: spec, fixedHours: spec.Hour&allHours != allHours}, nil
}
