package ui

import (
	"time"

	"windlass.dev/windlass/internal/inspect"
)

// timelineView has its places in percent of the whole time.
type timelineView struct {
	Ticks []tick
	Lanes []laneView
	// Working is the sum along the critical path, and Waiting the rest of the time, between stages too.
	Waiting, Working time.Duration
}

type tick struct {
	X     float64
	Label string
}

type laneView struct {
	Name, Link             string
	Status                 status
	Critical, Chosen, Kept bool
	// Whole is nil if the stage has not begun.
	Whole            *part
	Worked           []part
	Waiting, Working time.Duration
}

var tickSteps = []time.Duration{
	10 * time.Millisecond, 50 * time.Millisecond, 200 * time.Millisecond, 500 * time.Millisecond, time.Second, 2 * time.Second, 5 * time.Second, 10 * time.Second, 30 * time.Second,
	time.Minute, 2 * time.Minute, 5 * time.Minute, 10 * time.Minute, 30 * time.Minute, time.Hour, 3 * time.Hour, 12 * time.Hour, 24 * time.Hour, 7 * 24 * time.Hour, 90 * 24 * time.Hour,
}

const maxTicks = 7

func timelineOf(run *inspect.Node, at address, now time.Time) (view timelineView) {
	timeline := inspect.TimelineOf(run, now)
	whole := max(timeline.Length(), time.Millisecond)
	percent := func(d time.Duration) float64 { return 100 * float64(d) / float64(whole) }
	place := func(stretch inspect.Stretch) part {
		const least = 0.3
		return part{X: min(percent(stretch.From.Sub(timeline.From)), 100-least), Width: max(percent(stretch.Length()), least)}
	}
	for _, step := range tickSteps {
		if whole/step < maxTicks {
			for offset := step; percent(offset) < 94; offset += step {
				view.Ticks = append(view.Ticks, tick{percent(offset), length(offset)})
			}
			break
		}
	}
	for _, lane := range timeline.Lanes {
		row := laneView{
			Name: lane.Node.Name, Link: at.AtStage(lane.Node.Path).String(), Status: statusOf(lane.Node.Phase),
			Critical: lane.Critical, Chosen: lane.Node.Path == at.Get("stage"), Kept: lane.Kept, Working: lane.Working(), Waiting: lane.Length() - lane.Working(),
		}
		if !lane.From.IsZero() {
			row.Whole = new(place(lane.Stretch))
		}
		for _, stretch := range lane.Worked {
			row.Worked = append(row.Worked, place(stretch))
		}
		if view.Lanes = append(view.Lanes, row); lane.Critical {
			view.Working += row.Working
		}
	}
	view.Waiting = max(0, timeline.Length()-view.Working)
	return view
}
