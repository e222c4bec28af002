package ui

import (
	"cmp"
	"time"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/view/runtree"
)

// itemsView is one page of a loop's items that have begun.
type itemsView struct {
	Bar   *progress
	Tabs  []tab
	Rows  []itemRow
	Pager pager
}

type itemRow struct {
	Name, Link, Value, Took, Message string
	Status                           status
}

// maxItemText keeps a row to one line.
const maxItemText = 60

func itemsOf(loop *runtree.Node, at address, now time.Time) *itemsView {
	view, tally := &itemsView{Bar: loopProgress(loop.Loop)}, loop.Loop
	in := func(phase v1alpha1.Phase) func(*runtree.Node) bool {
		return func(item *runtree.Node) bool { return item.Phase == phase }
	}
	takes := func(*runtree.Node) bool { return true }
	for _, choice := range []struct {
		label string
		count int32
		takes func(*runtree.Node) bool
	}{
		{"", tally.Total, takes}, {"Failed", tally.Failed, (*runtree.Node).Failed},
		{"Active", tally.Active, func(item *runtree.Node) bool { return !item.Phase.Ended() }},
		{"Succeeded", tally.Succeeded, in(v1alpha1.PhaseSucceeded)}, {"Skipped", tally.Skipped, in(v1alpha1.PhaseSkipped)}, {"Cancelled", tally.Cancelled, in(v1alpha1.PhaseCancelled)},
	} {
		current := choice.label == at.Get("show")
		if current {
			takes = choice.takes
		}
		if current || choice.count > 0 {
			view.Tabs = append(view.Tabs, tab{choice.label, at.With("show", choice.label, "page", "").String(), int(choice.count), current})
		}
	}
	// It keeps the rows of each page up to the one that is asked for, so a page past the end gives the last.
	var page []*runtree.Node
	total, last := 0, max(1, at.number("page"))*pageSize
	for item := range loop.Children() {
		if !takes(item) {
			continue
		}
		if total < last {
			page = append(page[:total%pageSize], item)
		}
		total++
	}
	view.Pager = paginate(at, total)
	valueOf := runtree.ItemValues(loop.Stage)
	for _, item := range page {
		row := itemRow{
			Name: item.Name, Link: at.AtStage(item.Path).String(), Took: took(item.Duration(now)),
			Message: cmp.Or(item.Message, item.Reason), Status: nodeStatus(item),
		}
		if value, known := valueOf(*item.Index); known && "#"+runtree.ValueText(value) != item.Name {
			row.Value = shorten(runtree.ValueText(value), maxItemText)
		}
		view.Rows = append(view.Rows, row)
	}
	return view
}
