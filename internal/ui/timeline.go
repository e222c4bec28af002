package ui

import (
	"cmp"
	"regexp"
	"slices"
	"strings"
	"time"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/view/runtree"
)

const (
	maxTicks = 7
	// maxTickPosition is the percentage of the axis beyond which a tick's label would not fit.
	maxTickPosition = 94
	// maxBarsPerRow is about as many bars as a row has pixels for.
	maxBarsPerRow = 300
	// minBarWidth is the percentage that keeps even the shortest period visible.
	minBarWidth = 0.3
)

// timelineView shows when each stage of a run waited and worked. Positions are percentages of the run's duration.
type timelineView struct {
	// Suggestion says how the run could be made faster. It is usually empty.
	Suggestion string
	Ticks      []axisTick
	Rows       []timelineRow
	// Working and Unrecorded are the totals along the critical path. Waiting is the rest of the run's duration, which
	// includes the gaps between stages.
	Working    time.Duration
	Unrecorded time.Duration
	Waiting    time.Duration
}

type axisTick struct {
	X     float64
	Label string
}

// timelineRow shows a stage, one of a loop's items, or the waits of the run itself.
type timelineRow struct {
	ElementID string
	Name      string
	// Link is empty for the run's own row.
	Link string
	// StageName is the name under which the search field finds the row. For an item it is the loop's name.
	StageName string
	// ItemNote is set for an item, and says why that item is shown.
	ItemNote string
	Status   statusView

	IsCritical bool
	IsSelected bool
	// IsKept is true for a stage whose result is from an earlier round.
	IsKept bool

	// Bars is empty if the stage has not started.
	Bars    []timelineBar
	Waits   []waitTotal
	Waiting time.Duration
	Working time.Duration
}

// timelineBar is one period of waiting or working.
type timelineBar struct {
	barSegment
	Tooltip string
}

// waitTotal is how long a row waited for one reason.
type waitTotal struct {
	Label string
	Total time.Duration
}

func newTimelineView(run *runtree.Node, here pageURL, now time.Time) timelineView {
	timeline := runtree.TimelineOf(run, now)
	axis := timeAxis(timeline.Interval)
	view := timelineView{Ticks: axis.ticks(), Suggestion: runtree.SuggestReuse(run, now)}
	if timeline.Waits != nil {
		ownRow := timelineRow{ElementID: "own-waits", Name: "The run itself", Status: plainStatus}
		ownRow.addPeriods(timeline.Waits, axis)
		view.Rows = append(view.Rows, ownRow)
	}
	for _, stage := range timeline.Rows {
		view.Rows = append(view.Rows, newTimelineRow(stage, axis, here))
		if stage.Node.Loop != nil && !stage.Kept {
			view.Rows = append(view.Rows, slowestItemRows(stage.Node, axis, here, now)...)
		}
		if stage.Critical {
			view.Working += stage.Periods.WorkTime()
			view.Unrecorded += stage.Periods.TimeIn(v1alpha1.WaitUnrecorded)
		}
	}
	view.Waiting = max(0, timeline.Length()-view.Working-view.Unrecorded)
	return view
}

func newTimelineRow(source *runtree.TimelineRow, axis timeAxis, here pageURL) timelineRow {
	node := source.Node
	row := timelineRow{
		ElementID:  "stage-" + node.Name,
		Name:       node.DisplayName(),
		Link:       here.WithStage(node.Path).String(),
		StageName:  node.Name,
		Status:     nodeStatus(node),
		IsCritical: source.Critical,
		IsSelected: node.Path == here.Get("stage"),
		IsKept:     source.Kept,
	}
	periods := source.Periods
	if periods == nil && !source.From.IsZero() {
		// The stage ended as soon as it started. It still gets a bar, which shows when that was.
		periods = runtree.Periods{{Interval: source.Interval, Wait: v1alpha1.WaitStarting}}
	}
	row.addPeriods(periods, axis)
	return row
}

// slowestItemRows returns a row for the item that took longest, and another if a different item worked longest.
func slowestItemRows(loop *runtree.Node, axis timeAxis, here pageURL, now time.Time) []timelineRow {
	newItemRow := func(item *runtree.TimelineRow, note string) timelineRow {
		row := newTimelineRow(item, axis, here)
		row.ElementID = "item-" + loop.Name + item.Node.Name
		row.StageName = loop.Name
		row.ItemNote = note
		return row
	}
	var rows []timelineRow
	slowest, busiest := runtree.SlowestItems(loop, now)
	if slowest != nil {
		rows = append(rows, newItemRow(slowest, "slowest"))
	}
	if busiest != slowest {
		rows = append(rows, newItemRow(busiest, "worked longest"))
	}
	return rows
}

// addPeriods fills in the row's bars and totals.
func (r *timelineRow) addPeriods(periods runtree.Periods, axis timeAxis) {
	r.Working = periods.WorkTime()
	for _, reason := range periods.WaitReasons() {
		total := periods.TimeIn(reason)
		if reason != v1alpha1.WaitUnrecorded {
			r.Waiting += total
		}
		if total >= time.Millisecond {
			r.Waits = append(r.Waits, waitTotal{Label: waitLabel(reason), Total: total})
		}
	}
	for _, period := range mergeShortPeriods(periods) {
		segment := barSegment{
			Class: periodClass(period.Wait),
			X:     min(axis.percent(period.From.Sub(axis.From)), 100-minBarWidth),
			Width: max(axis.percent(period.Length()), minBarWidth),
		}
		tooltip := waitLabel(period.Wait) + " " + formatDuration(period.Length())
		r.Bars = append(r.Bars, timelineBar{barSegment: segment, Tooltip: tooltip})
	}
}

// periodClass returns the CSS class of a period. The reason is empty for a period of work.
func periodClass(waitReason string) string {
	switch waitReason {
	case "":
		return "working"
	case v1alpha1.WaitUnrecorded:
		return "unrecorded"
	}
	return "idle"
}

// mergeShortPeriods merges neighbouring periods until there are about maxBarsPerRow, which matters for a long loop.
// A merged period counts as work if at least half of it is, and otherwise as its longest kind of wait.
func mergeShortPeriods(periods runtree.Periods) runtree.Periods {
	if len(periods) <= maxBarsPerRow {
		return periods
	}
	minLength := periods[len(periods)-1].To.Sub(periods[0].From) / maxBarsPerRow
	var merged runtree.Periods
	groupStart := 0
	for i, period := range periods {
		group := runtree.Period{Interval: runtree.Interval{From: periods[groupStart].From, To: period.To}}
		isLast := i == len(periods)-1
		if group.Length() < minLength && !isLast {
			continue
		}
		if members := periods[groupStart : i+1]; members.WorkTime() < group.Length()/2 {
			group.Wait = members.WaitReasons()[0]
		}
		merged = append(merged, group)
		groupStart = i + 1
	}
	return merged
}

// waitLabels has the labels for the reasons that do not read well as they are.
var waitLabels = map[string]string{
	"":                           "working",
	v1alpha1.WaitUnrecorded:      "not recorded",
	runtree.WaitOther:            "waiting",
	v1alpha1.ReasonUnschedulable: "no node fits",
}

var innerCapital = regexp.MustCompile(`\B[A-Z]`)

// waitLabel turns a reason such as ImagePull into words such as "image pull".
func waitLabel(reason string) string {
	return cmp.Or(waitLabels[reason], strings.ToLower(innerCapital.ReplaceAllString(reason, " $0")))
}

// timeAxis maps an interval of time to the range from 0 to 100 percent.
type timeAxis runtree.Interval

// tickSteps are the round distances that ticks can have, in ascending order.
var tickSteps = []time.Duration{
	10 * time.Millisecond, 50 * time.Millisecond, 200 * time.Millisecond, 500 * time.Millisecond,
	time.Second, 2 * time.Second, 5 * time.Second, 10 * time.Second, 30 * time.Second,
	time.Minute, 2 * time.Minute, 5 * time.Minute, 10 * time.Minute, 30 * time.Minute,
	time.Hour, 3 * time.Hour, 12 * time.Hour,
	24 * time.Hour, 7 * 24 * time.Hour, 90 * 24 * time.Hour,
}

func (a timeAxis) percent(d time.Duration) float64 {
	return 100 * float64(d) / float64(max(a.To.Sub(a.From), time.Millisecond))
}

// ticks uses the smallest step that gives fewer than maxTicks.
func (a timeAxis) ticks() []axisTick {
	i := slices.IndexFunc(tickSteps, func(step time.Duration) bool { return a.To.Sub(a.From)/step < maxTicks })
	if i < 0 {
		return nil
	}
	var ticks []axisTick
	for offset := tickSteps[i]; a.percent(offset) < maxTickPosition; offset += tickSteps[i] {
		ticks = append(ticks, axisTick{X: a.percent(offset), Label: formatDuration(offset)})
	}
	return ticks
}
