package cron

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	_ "time/tzdata" // the manager's image has no zone files

	"github.com/robfig/cron/v3"

	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/suggest"
)

const (
	maxQuoted    = 100
	allHours     = 1<<24 - 1
	syntaxAdvice = `write minute (0-59), hour (0-23), day of month (1-31), month (1-12) and day of week (0-6, from Sunday), as in "30 2 * * MON-FRI"`
)

var shorthands = []string{"@yearly", "@annually", "@monthly", "@weekly", "@daily", "@midnight", "@hourly"}

// Parse reads cron expressions that are meant in a time zone.
func Parse(expressions []string, timeZone string) (Schedule, error) {
	zone, err := LoadZone(timeZone)
	if err != nil {
		return Schedule{}, err
	}
	lines := make([]Expression, len(expressions))
	for i, text := range expressions {
		if lines[i], err = ParseExpression(text); err != nil {
			return Schedule{}, err
		}
	}
	return Schedule{expressions: lines, zone: zone}, nil
}

// LoadZone finds a time zone. Without a name, it is UTC.
func LoadZone(name string) (*time.Location, error) {
	zone, err := time.LoadLocation(name)
	// These two would be whatever zone the manager's host is in.
	if err != nil || name == "Local" || name == "localtime" {
		return nil, fmt.Errorf("%q is not a time zone: use a name from the IANA database, such as Europe/Paris, America/New_York or UTC",
			names.Truncate(name, maxQuoted))
	}
	return zone, nil
}

// ParseExpression reads one cron expression.
func ParseExpression(text string) (Expression, error) {
	text = strings.TrimSpace(text)
	line, err := parseExpression(text)
	if err != nil {
		return Expression{}, fmt.Errorf("%q %w", names.Truncate(text, maxQuoted), err)
	}
	return line, nil
}

func parseExpression(text string) (Expression, error) {
	switch {
	case strings.HasPrefix(text, "TZ="), strings.HasPrefix(text, "CRON_TZ="):
		return Expression{}, errors.New("names a time zone: move that to timeZone")
	case strings.HasPrefix(text, "@every"):
		return Expression{}, errors.New(`has no fixed slots: write the times, as in "*/5 * * * *" for every five minutes`)
	case strings.HasPrefix(text, "@") && !slices.Contains(shorthands, text):
		return Expression{}, errors.New("is not a schedule: " + suggest.Advice(text, shorthands))
	}
	parsed, err := cron.ParseStandard(text)
	if err != nil {
		return Expression{}, fmt.Errorf("is not a schedule (%s): %s", names.Truncate(err.Error(), 2*maxQuoted), syntaxAdvice)
	}
	spec := parsed.(*cron.SpecSchedule) // only @every gives another kind
	spec.Location = time.UTC
	if slices.Contains([]uint64{spec.Minute, spec.Hour, spec.Dom, spec.Month, spec.Dow}, 0) {
		return Expression{}, errors.New("has a field that is only commas: " + syntaxAdvice)
	}
	// The search covers five years, and so a leap year.
	if spec.Next(time.Unix(0, 0)).IsZero() {
		return Expression{}, errors.New("never fires, since none of its months has such a day: change the day or the month")
	}
	return Expression{spec: spec, fixedHours: spec.Hour&allHours != allHours}, nil
}
