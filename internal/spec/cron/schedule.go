// Package cron parses cron expressions and computes their slots, which are the times at which they fire. The compiler
// uses it to check a trigger, and the trigger engine, backfills and the UI to find slots.
//
// When a zone's clocks change, an expression that names its hours, such as "30 2 * * *", follows the wall clock. A time
// that occurs twice fires only the first time, and a time that is skipped fires at the moment of the change.
// An expression that covers every hour, such as "*/5 * * * *", keeps firing at the same real intervals.
package cron

import (
	"slices"
	"time"

	"github.com/robfig/cron/v3"
)

// Schedule is a set of cron expressions in one time zone.
type Schedule struct {
	expressions []Expression
	zone        *time.Location
}

// Expression is one cron expression.
type Expression struct {
	// spec is matched against wall-clock times that are written as if they were UTC. If the library were given the
	// real zone, it would skip and repeat slots when the clocks change.
	spec *cron.SpecSchedule
	// fixedHours is true unless the expression fires in every hour of the day.
	fixedHours bool
}

// Next returns the first slot after a time, in UTC. It returns the zero time if there is none within five years.
func (s Schedule) Next(after time.Time) time.Time {
	from := after.Truncate(time.Second).Add(time.Second).In(s.zone)
	var first time.Time
	for _, expression := range s.expressions {
		slot := expression.firstSlot(from)
		if !slot.IsZero() && (first.IsZero() || slot.Before(first)) {
			first = slot
		}
	}
	return first.UTC()
}

// Latest returns the last limit slots in the interval (after, until], oldest first. It searches backwards in windows
// that double in length, so it is fast even if the interval spans years.
func (s Schedule) Latest(after, until time.Time, limit int) []time.Time {
	var slots []time.Time
	for window := time.Hour; len(slots) < limit && until.After(after); window *= 2 {
		from := after
		if until.Sub(after) > window {
			from = until.Add(-window)
		}
		var inWindow []time.Time
		for slot := s.Next(from); !slot.IsZero() && !slot.After(until); slot = s.Next(slot) {
			inWindow = append(inWindow, slot)
		}
		slots = slices.Concat(inWindow, slots)
		until = from
	}
	return slots[max(len(slots)-limit, 0):]
}

// firstSlot returns the earliest slot at or after from. It searches one period of constant UTC offset at a time.
func (e Expression) firstSlot(from time.Time) time.Time {
	for {
		periodStart, periodEnd := zonePeriod(from)
		wallClock := from.Add(utcOffset(from))
		if e.fixedHours && !periodStart.IsZero() {
			// Continue from what the clocks showed when they were changed. If they went forward, that finds the
			// skipped times. If they went back, it avoids the repeated ones.
			wallClockAtChange := periodStart.Add(utcOffset(periodStart.Add(-time.Second)))
			if from.Equal(periodStart) || wallClockAtChange.After(wallClock) {
				wallClock = wallClockAtChange
			}
		}
		match := e.spec.Next(wallClock.Add(-time.Second))
		if match.IsZero() {
			return time.Time{}
		}
		slot := match.Add(-utcOffset(from))
		switch {
		case slot.Before(from): // The clocks skipped this time.
			return from
		case periodEnd.IsZero() || slot.Before(periodEnd):
			return slot
		}
		from = periodEnd
	}
}

// zonePeriod returns the period around a time in which its zone has one UTC offset. An open end is the zero time.
func zonePeriod(at time.Time) (start, end time.Time) {
	start, end = at.ZoneBounds()
	// For a zone that is defined by a recurring rule, ZoneBounds ends a year after 365 days, even in a leap year.
	if !end.IsZero() && !end.After(at) {
		end = end.Add(24 * time.Hour)
	}
	return start, end
}

func utcOffset(at time.Time) time.Duration {
	_, seconds := at.Zone()
	return time.Duration(seconds) * time.Second
}
