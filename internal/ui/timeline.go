package ui

import (
	"cmp"
	"regexp"
	"strings"
	"time"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/view/runtree"
)

// timelineView has its places in percent of the whole time.
type timelineView struct {
	Ticks []tick
	Lanes []laneView
	// Working and Unrecorded are sums along the critical path. Waiting is the rest of the time, between stages too.
	Waiting, Working, Unrecorded time.Duration
}

type tick struct {
	X     float64
	Label string
}

// laneView is the run's own waits, a stage, or an item beneath its loop.
type laneView struct {
	ID, Name, Link string
	// Stage is the name that the finder knows it by. Role says why an item is shown.
	Stage, Role            string
	Status                 status
	Critical, Chosen, Kept bool
	// Bars is empty if the stage has not begun.
	Bars             []bar
	Waits            []waitView
	Waiting, Working time.Duration
}

// bar is one period of a lane.
type bar struct {
	part
	Title string
}

// waitView is the total of one kind of wait.
type waitView struct {
	Label string
	Total time.Duration
}

var tickSteps = []time.Duration{
	10 * time.Millisecond, 50 * time.Millisecond, 200 * time.Millisecond, 500 * time.Millisecond, time.Second, 2 * time.Second, 5 * time.Second, 10 * time.Second, 30 * time.Second,
	time.Minute, 2 * time.Minute, 5 * time.Minute, 10 * time.Minute, 30 * time.Minute, time.Hour, 3 * time.Hour, 12 * time.Hour, 24 * time.Hour, 7 * 24 * time.Hour, 90 * 24 * time.Hour,
}

const (
	maxTicks = 7
	// maxBars is about as many as a lane has room for.
	maxBars = 300
	// leastWidth keeps the shortest period visible.
	leastWidth = 0.3
)

// axis places times between 0 and 100 percent.
type axis runtree.Interval

func (a axis) percent(d time.Duration) float64 {
	return 100 * float64(d) / float64(max(a.To.Sub(a.From), time.Millisecond))
}

func (a axis) ticks() (ticks []tick) {
	for _, step := range tickSteps {
		if a.To.Sub(a.From)/step >= maxTicks {
			continue
		}
		for offset := step; a.percent(offset) < 94; offset += step {
			ticks = append(ticks, tick{a.percent(offset), length(offset)})
		}
		break
	}
	return ticks
}

func timelineOf(run *runtree.Node, at address, now time.Time) timelineView {
	timeline := runtree.TimelineOf(run, now)
	scale := axis(timeline.Interval)
	view := timelineView{Ticks: scale.ticks()}
	if timeline.Waits != nil {
		own := laneView{ID: "own-waits", Name: "The run itself", Status: status{Kind: "plain"}}
		own.draw(timeline.Waits, scale)
		view.Lanes = append(view.Lanes, own)
	}
	for _, lane := range timeline.Rows {
		view.Lanes = append(view.Lanes, laneOf(lane, scale, at))
		if lane.Node.Loop != nil && !lane.Kept {
			view.Lanes = append(view.Lanes, slowestItemLanes(lane.Node, scale, at, now)...)
		}
		if lane.Critical {
			view.Working += lane.Periods.WorkTime()
			view.Unrecorded += lane.Periods.TimeIn(v1alpha1.WaitUnrecorded)
		}
	}
	view.Waiting = max(0, timeline.Length()-view.Working-view.Unrecorded)
	return view
}

func laneOf(lane *runtree.TimelineRow, scale axis, at address) laneView {
	node := lane.Node
	view := laneView{
		ID: "stage-" + node.Name, Name: node.Name, Stage: node.Name, Link: at.AtStage(node.Path).String(),
		Status: nodeStatus(node), Critical: lane.Critical, Chosen: node.Path == at.Get("stage"), Kept: lane.Kept,
	}
	if lane.Periods == nil && !lane.From.IsZero() { // it ended as it began
		view.draw(runtree.Periods{{Interval: lane.Interval, Wait: v1alpha1.WaitStarting}}, scale)
	} else {
		view.draw(lane.Periods, scale)
	}
	return view
}

// slowestItemLanes returns a lane for the item that took longest, and another if a different item worked longest.
func slowestItemLanes(loop *runtree.Node, scale axis, at address, now time.Time) (lanes []laneView) {
	add := func(item *runtree.TimelineRow, role string) {
		view := laneOf(item, scale, at)
		view.ID, view.Stage, view.Role = "item-"+loop.Name+item.Node.Name, loop.Name, role
		lanes = append(lanes, view)
	}
	slowest, busiest := runtree.SlowestItems(loop, now)
	if slowest != nil {
		add(slowest, "slowest")
	}
	if busiest != slowest {
		add(busiest, "worked longest")
	}
	return lanes
}

// draw fills in the bars and the totals.
func (l *laneView) draw(periods runtree.Periods, scale axis) {
	l.Working = periods.WorkTime()
	for _, wait := range periods.WaitReasons() {
		total := periods.TimeIn(wait)
		if wait != v1alpha1.WaitUnrecorded {
			l.Waiting += total
		}
		if total >= time.Millisecond {
			l.Waits = append(l.Waits, waitView{waitLabel(wait), total})
		}
	}
	for _, period := range coarsened(periods) {
		place := part{
			Kind:  "idle",
			X:     min(scale.percent(period.From.Sub(scale.From)), 100-leastWidth),
			Width: max(scale.percent(period.Length()), leastWidth),
		}
		switch period.Wait {
		case "":
			place.Kind = "working"
		case v1alpha1.WaitUnrecorded:
			place.Kind = "unrecorded"
		}
		l.Bars = append(l.Bars, bar{place, waitLabel(period.Wait) + " " + length(period.Length())})
	}
}

// coarsened joins the periods of a long loop into at most maxBars, each of the kind that takes most of its time.
func coarsened(periods runtree.Periods) (joined runtree.Periods) {
	if len(periods) <= maxBars {
		return periods
	}
	least := periods[len(periods)-1].To.Sub(periods[0].From) / maxBars
	first := 0
	for i, period := range periods {
		group := runtree.Period{Interval: runtree.Interval{From: periods[first].From, To: period.To}}
		if group.Length() < least && i < len(periods)-1 {
			continue
		}
		if members := periods[first : i+1]; members.WorkTime() < group.Length()/2 {
			group.Wait = members.WaitReasons()[0]
		}
		joined = append(joined, group)
		first = i + 1
	}
	return joined
}

// waitLabels has the waits whose reason does not read well as it is.
var waitLabels = map[string]string{
	"":                           "working",
	v1alpha1.WaitUnrecorded:      "not recorded",
	runtree.WaitOther:            "waiting",
	v1alpha1.ReasonUnschedulable: "no node fits",
}

var wordStart = regexp.MustCompile(`\B[A-Z]`)

// waitLabel turns a reason such as ImagePull into words.
func waitLabel(wait string) string {
	return cmp.Or(waitLabels[wait], strings.ToLower(wordStart.ReplaceAllString(wait, " $0")))
}
