package ui

import (
	"cmp"
	"time"

	"windlass.dev/windlass/api/v1alpha1"
	looprules "windlass.dev/windlass/internal/spec/loop"
	"windlass.dev/windlass/internal/view/runtree"
)

// itemsView is one page of a loop's items. It lists only items that have started.
type itemsView struct {
	Progress  progressBar
	PhaseTabs []tab
	Rows      []itemRow
	Pager     pager
	// Note says why the rows are incomplete. It is usually empty.
	Note string
}

type itemRow struct {
	Name string
	Link string
	// Value is the item's element of the forEach list. It is empty if it is the same as the index.
	Value    string
	Duration string
	Message  string
	Status   statusView
}

// itemFilter is one of the tabs above a list of items. Its label is also the value of the URL's parameter `show`.
type itemFilter struct {
	label   string
	count   int32
	matches func(item *runtree.Node) bool
}

func anyItem(*runtree.Node) bool { return true }

func newItemFilters(counts *v1alpha1.LoopStatus) []itemFilter {
	hasPhase := func(phase v1alpha1.Phase) func(*runtree.Node) bool {
		return func(item *runtree.Node) bool { return item.Phase == phase }
	}
	return []itemFilter{
		{label: "", count: counts.Total, matches: anyItem},
		{label: "Failed", count: counts.Failed, matches: (*runtree.Node).Failed},
		{label: "Active", count: counts.Active, matches: func(item *runtree.Node) bool { return !item.Phase.Ended() }},
		{label: "Succeeded", count: counts.Succeeded, matches: hasPhase(v1alpha1.PhaseSucceeded)},
		{label: "Skipped", count: counts.Skipped, matches: hasPhase(v1alpha1.PhaseSkipped)},
		{label: "Cancelled", count: counts.Cancelled, matches: hasPhase(v1alpha1.PhaseCancelled)},
	}
}

func newItemsView(loop *runtree.Node, here pageURL, now time.Time) *itemsView {
	view := &itemsView{Progress: *newProgressBar(loop.Loop)}
	matches := anyItem
	for _, filter := range newItemFilters(loop.Loop) {
		isCurrent := filter.label == here.Get("show")
		if isCurrent {
			matches = filter.matches
		}
		if isCurrent || filter.count > 0 {
			view.PhaseTabs = append(view.PhaseTabs, tab{
				Label:     filter.label,
				Link:      here.With("show", filter.label, "page", "").String(),
				Count:     int(filter.count),
				IsCurrent: isCurrent,
			})
		}
	}

	items, total := findPageOfItems(loop, matches, max(1, here.getNumber("page")))
	if !loop.HasAllItems() && here.Get("show") == "" {
		items, total = view.readPageOfHugeLoop(loop, here)
	} else if !loop.HasAllItems() {
		view.Note = "The loop is too long to search, so only its first failures and its latest items are listed."
	}
	view.Pager = newPager(here, total)
	valueAt := runtree.ItemValues(loop.Stage)
	for _, item := range items {
		row := itemRow{
			Name:     item.Name,
			Value:    item.ItemLabel,
			Link:     here.WithStage(item.Path).String(),
			Duration: formatNodeDuration(item, now),
			Message:  cmp.Or(item.Message, item.Reason),
			Status:   nodeStatus(item),
		}
		if value, isKnown := valueAt(*item.Index); isKnown && "#"+runtree.ValueText(value) != item.Name {
			row.Value = shortenMiddle(runtree.ValueText(value), maxInlineLength)
		}
		view.Rows = append(view.Rows, row)
	}
	return view
}

// readPageOfHugeLoop is findPageOfItems for all the items of a loop whose snapshot has only some of them.
func (v *itemsView) readPageOfHugeLoop(huge *runtree.Node, here pageURL) (items []*runtree.Node, total int) {
	total = int(min(huge.Loop.Total, huge.Loop.Shards*looprules.ShardSize))
	page := newPager(here, total)
	items, err := huge.ItemsBetween(int32(page.First-1), int32(page.Last))
	if err != nil {
		v.Note = "The items cannot be shown: " + err.Error()
	}
	return items, total
}

// findPageOfItems returns one page of the items that match, and how many match in all. If the page is past the end, it
// returns the last page. A loop can have a great many items, so it holds only one page of them at a time.
func findPageOfItems(
	loop *runtree.Node, matches func(*runtree.Node) bool, pageNumber int,
) (items []*runtree.Node, total int) {
	for item := range loop.Children() {
		if !matches(item) {
			continue
		}
		if total < pageNumber*pageSize {
			if len(items) == pageSize {
				items = items[:0] // This item starts a new page.
			}
			items = append(items, item)
		}
		total++
	}
	return items, total
}
