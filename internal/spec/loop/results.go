package loop

import (
	"iter"
	"maps"
	"slices"
	"unique"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
)

// Results gathers what a finished loop needs from the records of its items. Besides the text of the selected outputs,
// it takes only a few bytes for each item. So the reconciler can read a long loop's shards one at a time.
type Results struct {
	selection OutputSelection
	policy    Policy
	// total is the number of items, or 0 if no output is collected.
	total int32
	// phases holds each item's phase by its index. The entry is zero for an item that never began.
	phases  []unique.Handle[v1alpha1.Phase]
	outputs map[string]*outputColumn
	// messages holds the items' messages by their indexes, if `stages.NAME.items` is collected.
	messages map[int32]string
	// failures holds the first item that is Failed, and the first that is Error.
	failures map[v1alpha1.Phase]*v1alpha1.ItemStatus
	// willFail is true if too many items have failed, so that the loop's message has to name one.
	willFail bool
}

// outputColumn holds one output of all the items, as one concatenated JSON text.
type outputColumn struct {
	text []byte
	// ranges holds each item's part of text by its index. The range is empty for an item without this output.
	ranges []textRange
}

type textRange struct{ start, end int32 }

// NewResults returns empty Results for a loop or a shard with these final counts.
func NewResults(selection OutputSelection, policy Policy, counts *v1alpha1.LoopStatus) *Results {
	r := &Results{
		selection: selection,
		policy:    policy,
		willFail:  counts.Failed > policy.MaxFailures,
		outputs:   map[string]*outputColumn{},
		messages:  map[int32]string{},
		failures:  map[v1alpha1.Phase]*v1alpha1.ItemStatus{},
	}
	selectsAnything := selection.All || selection.Items || len(selection.Names) > 0
	if selectsAnything && !selection.isOverLimit(counts) {
		r.total = counts.Total
		r.phases = make([]unique.Handle[v1alpha1.Phase], r.total)
	}
	for _, name := range selection.Names {
		r.ensureColumn(name)
	}
	return r
}

// NeedsShard reports whether the items of a shard with these counts could add anything, and so have to be read.
func (r *Results) NeedsShard(shard *v1alpha1.LoopStatus) bool {
	if shard == nil {
		return false
	}
	needsFailedItem := r.willFail && r.failures[v1alpha1.PhaseFailed] == nil
	return r.total > 0 || needsFailedItem && shard.Failed > 0
}

// Add adds the records of some items. Calls must come in the order of the items.
func (r *Results) Add(records []v1alpha1.ItemStatus) {
	for i := range records {
		record := &records[i]
		hasFailed := record.Phase == v1alpha1.PhaseFailed || record.Phase == v1alpha1.PhaseError
		if hasFailed && r.failures[record.Phase] == nil {
			r.failures[record.Phase] = record.DeepCopy()
		}
		if record.Index >= 0 && record.Index < r.total {
			r.addOutputs(record)
		}
	}
}

func (r *Results) addOutputs(record *v1alpha1.ItemStatus) {
	r.phases[record.Index] = unique.Make(record.Phase)
	isUnsuccessful := record.Phase != v1alpha1.PhaseSucceeded && record.Phase != v1alpha1.PhaseSkipped
	if r.selection.Items && isUnsuccessful && len(r.messages) < maxCollectedMessages {
		r.messages[record.Index] = record.Message
	}
	for name, value := range record.Outputs {
		if !r.selection.includes(name) {
			continue
		}
		column := r.ensureColumn(name)
		if record.Phase == v1alpha1.PhaseSucceeded {
			start := len(column.text)
			column.text = append(column.text, value.Raw...)
			column.ranges[record.Index] = textRange{int32(start), int32(len(column.text))}
		}
	}
}

func (r *Results) ensureColumn(name string) *outputColumn {
	if r.outputs[name] == nil {
		r.outputs[name] = &outputColumn{ranges: make([]textRange, r.total)}
	}
	return r.outputs[name]
}

// Failures returns the failed items to pass to Policy.Outcome.
func (r *Results) Failures() iter.Seq[*v1alpha1.ItemStatus] { return maps.Values(r.failures) }

// Outcome returns the state of a loop or a shard in which nothing is running any more. It counts the items that never
// began as cancelled. cancelled is as for Policy.Outcome.
func (r *Results) Outcome(counts *v1alpha1.LoopStatus, cancelled *v1alpha1.State) v1alpha1.State {
	counts.Cancelled += counts.Total - CountEnded(counts)
	return r.policy.Outcome(counts, r.Failures(), cancelled)
}

// Finish is Outcome for a whole loop, and also collects its outputs.
func (r *Results) Finish(
	status *v1alpha1.StageStatus, list List, cancelled *v1alpha1.State, store expr.ValueStore,
) v1alpha1.State {
	state := r.Outcome(status.Loop, cancelled)
	if failure := r.Collect(status, list, store); failure != nil && state.Phase == v1alpha1.PhaseSucceeded {
		return *failure
	}
	return state
}

// outputNames returns the sorted names of the collected outputs.
func (r *Results) outputNames() []string { return slices.Sorted(maps.Keys(r.outputs)) }

// phase returns an item's phase. An item that never began counts as cancelled.
func (r *Results) phase(index int32) v1alpha1.Phase {
	if r.phases[index] == (unique.Handle[v1alpha1.Phase]{}) {
		return v1alpha1.PhaseCancelled
	}
	return r.phases[index].Value()
}

// storedOutput returns the JSON of an item's output, which is empty if the item has no such output.
func (r *Results) storedOutput(name string, index int32) v1alpha1.Value {
	column := r.outputs[name]
	bounds := column.ranges[index]
	return v1alpha1.Value{Raw: column.text[bounds.start:bounds.end]}
}
