// Package cron decides when the slots of cron expressions fall.
//
// Where a zone's clocks change, an expression that names its hours follows the wall clock: a time
// that is repeated counts the first time, and one that is skipped falls at the moment of the jump.
// An expression that covers every hour goes on in real time.
package cron

import (
	"slices"
	"time"

	"github.com/robfig/cron/v3"
)

// Schedule is a set of slots.
type Schedule struct {
	expressions []Expression
	zone        *time.Location
}

// Expression is one cron expression.
type Expression struct {
	// spec is matched against readings of the wall clock, written as if in UTC. Given a zone, it would
	// skip and repeat slots as the clocks do.
	spec       *cron.SpecSchedule
	fixedHours bool
}

// Next returns the first slot after a time, in UTC. It is zero if none comes within five years.
func (s Schedule) Next(after time.Time) (first time.Time) {
	from := after.Truncate(time.Second).Add(time.Second)
	for _, line := range s.expressions {
		if slot := line.firstSlot(from.In(s.zone)); !slot.IsZero() && (first.IsZero() || slot.Before(first)) {
			first = slot
		}
	}
	return first.UTC()
}

// Latest returns the last slots that are after one time and not after another, at most limit of
// them, oldest first. It looks back no further than it must, however far apart the times are.
func (s Schedule) Latest(after, until time.Time, limit int) []time.Time {
	var slots []time.Time
	for span := time.Hour; len(slots) < limit && until.After(after); span *= 2 {
		from := after
		if until.Sub(after) > span {
			from = until.Add(-span)
		}
		var earlier []time.Time
		for slot := s.Next(from); !slot.IsZero() && !slot.After(until); slot = s.Next(slot) {
			earlier = append(earlier, slot)
		}
		slots, until = slices.Concat(earlier, slots), from
	}
	return slots[max(len(slots)-limit, 0):]
}

// firstSlot returns the earliest slot from a time on. It searches each stretch in which the zone has one offset.
func (l Expression) firstSlot(from time.Time) time.Time {
	for {
		start, end := zonePeriod(from)
		wall := from.Add(utcOffset(from))
		if l.fixedHours && !start.IsZero() {
			// The search resumes from what the clocks read just before they were changed.
			if left := start.Add(utcOffset(start.Add(-time.Second))); from.Equal(start) || left.After(wall) {
				wall = left
			}
		}
		match := l.spec.Next(wall.Add(-time.Second))
		if match.IsZero() {
			return time.Time{}
		}
		switch slot := match.Add(-utcOffset(from)); {
		case slot.Before(from):
			return from
		case end.IsZero() || slot.Before(end):
			return slot
		}
		from = end
	}
}

func zonePeriod(at time.Time) (start, end time.Time) {
	start, end = at.ZoneBounds()
	// Where a zone is given by a rule, ZoneBounds ends a year after 365 days, even a leap year.
	if !end.IsZero() && !end.After(at) {
		end = end.Add(24 * time.Hour)
	}
	return start, end
}

func utcOffset(at time.Time) time.Duration {
	_, seconds := at.Zone()
	return time.Duration(seconds) * time.Second
}
