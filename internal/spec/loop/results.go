package loop

import (
	"iter"
	"maps"
	"slices"
	"unique"

	"windlass.dev/windlass/api/v1alpha1"
)

// Results is what the end of a loop needs from the records of its items. It takes a few bytes for each item, besides
// the text of the wanted outputs, so a long loop's shards need not be in memory together.
type Results struct {
	selection OutputSelection
	// total is the number of items, or 0 if nothing is collected of them.
	total int32
	// phases is by index. It is zero for an item that never began.
	phases  []unique.Handle[v1alpha1.Phase]
	outputs map[string]*outputColumn
	// failures has the first item that is Failed, and the first that is Error.
	failures map[v1alpha1.Phase]*v1alpha1.ItemStatus
	// willFail says that the loop fails because of its items, and will name one of them.
	willFail bool
}

// outputColumn holds one output of every item.
type outputColumn struct {
	text []byte
	// ranges is by index. It is empty for an item that has no such output.
	ranges []textRange
}

type textRange struct{ start, end int32 }

// NewResults returns empty results for a loop, or a shard, with that final tally.
func NewResults(wanted OutputSelection, policy Policy, tally *v1alpha1.LoopStatus) *Results {
	r := &Results{
		selection: wanted, willFail: tally.Failed > policy.MaxFailures,
		outputs: map[string]*outputColumn{}, failures: map[v1alpha1.Phase]*v1alpha1.ItemStatus{},
	}
	if (wanted.All || wanted.Items || len(wanted.Names) > 0) && !wanted.isOverLimit(tally) {
		r.total = tally.Total
		r.phases = make([]unique.Handle[v1alpha1.Phase], r.total)
	}
	for _, name := range wanted.Names {
		r.ensureColumn(name)
	}
	return r
}

// NeedsShard reports whether the items of a shard with that tally can add anything to the results.
func (r *Results) NeedsShard(shard *v1alpha1.LoopStatus) bool {
	if shard == nil {
		return false
	}
	return r.total > 0 || r.willFail && shard.Failed > 0 && r.failures[v1alpha1.PhaseFailed] == nil
}

// Add takes in the records of some items, which come after those that it has.
func (r *Results) Add(records []v1alpha1.ItemStatus) {
	for i := range records {
		record := &records[i]
		failed := record.Phase == v1alpha1.PhaseFailed || record.Phase == v1alpha1.PhaseError
		if failed && r.failures[record.Phase] == nil {
			r.failures[record.Phase] = record.DeepCopy()
		}
		if record.Index >= 0 && record.Index < r.total {
			r.addOutputs(record)
		}
	}
}

func (r *Results) addOutputs(record *v1alpha1.ItemStatus) {
	r.phases[record.Index] = unique.Make(record.Phase)
	for name, value := range record.Outputs {
		if !r.selection.includes(name) {
			continue
		}
		output := r.ensureColumn(name)
		if record.Phase == v1alpha1.PhaseSucceeded {
			start := len(output.text)
			output.text = append(output.text, value.Raw...)
			output.ranges[record.Index] = textRange{int32(start), int32(len(output.text))}
		}
	}
}

func (r *Results) ensureColumn(name string) *outputColumn {
	if r.outputs[name] == nil {
		r.outputs[name] = &outputColumn{ranges: make([]textRange, r.total)}
	}
	return r.outputs[name]
}

// Failures returns the items that Policy.Outcome may name.
func (r *Results) Failures() iter.Seq[*v1alpha1.ItemStatus] { return maps.Values(r.failures) }

// names returns those of the outputs that are collected, in order.
func (r *Results) names() []string { return slices.Sorted(maps.Keys(r.outputs)) }

func (r *Results) phase(index int32) v1alpha1.Phase {
	if r.phases[index] == (unique.Handle[v1alpha1.Phase]{}) {
		return v1alpha1.PhaseCancelled
	}
	return r.phases[index].Value()
}

// output returns an item's output as it is stored, which is empty if it has none.
func (r *Results) output(name string, index int32) v1alpha1.Value {
	output := r.outputs[name]
	at := output.ranges[index]
	return v1alpha1.Value{Raw: output.text[at.start:at.end]}
}
