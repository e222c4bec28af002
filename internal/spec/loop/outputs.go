package loop

import (
	"bytes"
	"maps"
	"slices"

	"cel.dev/cel-go/common/types"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/outputs"
)

const (
	// MaxOutputSize is the most bytes that the collected outputs of a loop may take together.
	MaxOutputSize = expr.MaxValueSize
	// maxRecordOutputs is the most bytes that outputs may take in all the item records of one Stage. Each item gets an
	// equal share, and its further outputs are saved in the expr.ValueStore.
	maxRecordOutputs = 160 << 10
	// maxUnreadSize is the most bytes that an item's record keeps of the outputs that nothing reads.
	maxUnreadSize = 256

	// A Stage holds up to MaxUnsharded item records, so each keeps less history than a stage without a loop does.
	maxItemMessage  = 300
	maxItemAttempts = 5
	// maxEarlierAttemptMessage replaces maxItemMessage for the earlier attempts of an item that has ended.
	maxEarlierAttemptMessage = 100

	// maxCollectedMessages is how many entries of `stages.NAME.items` have a message, so that the messages of a loop
	// in which everything fails do not take it over MaxOutputSize.
	maxCollectedMessages = 1000
	// minItemSize is the size of the smallest possible entry of `stages.NAME.items`, in bytes.
	minItemSize = 40
)

func outputsTooLargeState() v1alpha1.State {
	return v1alpha1.State{
		Phase:   v1alpha1.PhaseFailed,
		Reason:  v1alpha1.ReasonOutputTooLarge,
		Message: "its items' outputs together are over the limit of 16 MiB for a loop: make them artifacts",
	}
}

// OutputSelection says which of a loop's outputs are collected. Those that no expression reads are not.
type OutputSelection struct {
	// Names lists the outputs to collect.
	Names []string
	// All collects every output. It is for a loop whose outputs' names are not known in advance.
	All bool
	// Items also collects `stages.NAME.items`.
	Items bool
	// Numbers lists the outputs of type `number`. An item's record stores 1.0 as 1, so they have to be converted back.
	Numbers []string
}

// SelectOutputs selects the outputs of a loop that its run reads. For a standalone Stage, it selects them all.
func SelectOutputs(spec *v1alpha1.StageSpec) OutputSelection {
	selection := OutputSelection{Names: spec.Origin.Read, Items: spec.Origin.ReadItems, Numbers: spec.Origin.Numbers}
	if spec.Origin.Root == "" {
		selection.All = spec.Uses != nil
		for _, output := range spec.Outputs {
			selection.Names = append(selection.Names, output.Name)
		}
	}
	return selection
}

func (s OutputSelection) includes(name string) bool { return s.All || slices.Contains(s.Names, name) }

// TrimRecord shortens the messages and the attempt history in an item's record.
func TrimRecord(record *v1alpha1.ExecutionStatus) {
	record.Worked = nil
	record.Message = names.TruncateMiddle(record.Message, maxItemMessage)
	record.Attempts = record.Attempts[max(0, len(record.Attempts)-maxItemAttempts):]
	truncateMessages(record.Attempts, maxItemMessage)
}

func truncateMessages(attempts []v1alpha1.Outcome, limit int) {
	for i := range attempts {
		attempts[i].Message = names.TruncateMiddle(attempts[i].Message, limit)
	}
}

// CompactRecord shrinks the record of an item that has just ended. itemCount is the number of items in its Stage.
//
// A selected output that does not fit in the item's share of the Stage is saved in store. An output that is not
// selected is kept only if it is small, or an artifact. If saving fails, the record gets that failure as its state.
func (s OutputSelection) CompactRecord(record *v1alpha1.ExecutionStatus, itemCount int32, store expr.ValueStore) {
	record.Attempts = slices.Clone(record.Attempts)
	truncateMessages(record.Attempts, maxEarlierAttemptMessage)
	record.Launch = v1alpha1.Launch{Number: record.Launch.Number, Name: record.Launch.Name, Pod: record.Launch.Pod}
	record.Outputs = maps.Clone(record.Outputs)
	bytesLeft := maxRecordOutputs / int(itemCount)
	unreadSize := 0
	for _, name := range slices.Sorted(maps.Keys(record.Outputs)) {
		stored := record.Outputs[name]
		size := sizeInAPIServer(stored)
		switch {
		case stored.Artifact() != nil:
			// An artifact is already a reference, and is always kept.
		case !s.includes(name) || record.Phase != v1alpha1.PhaseSucceeded:
			unreadSize += len(name) + size
			if unreadSize > maxUnreadSize {
				delete(record.Outputs, name)
			}
		case size > bytesLeft:
			reference, err := moveToStore(stored, store)
			if err != nil {
				record.State = *outputs.StoreFailure(name, err)
				record.Outputs = nil
				return
			}
			record.Outputs[name] = reference
		}
		bytesLeft -= sizeInAPIServer(record.Outputs[name])
	}
}

// moveToStore saves a value and returns its reference, unless the value is smaller than a reference would be.
func moveToStore(stored v1alpha1.Value, store expr.ValueStore) (v1alpha1.Value, error) {
	value, err := expr.FromValue(stored)
	if err != nil {
		return v1alpha1.Value{}, err
	}
	return expr.Vars{}.WithStore(store).EncodeOrSave(value, 0)
}

// CollectedSize returns how many bytes the selected outputs of these items will add to the loop's outputs.
func (s OutputSelection) CollectedSize(items []v1alpha1.ItemStatus) int64 {
	var size int64
	for i := range items {
		if items[i].Phase != v1alpha1.PhaseSucceeded {
			continue
		}
		for name, value := range items[i].Outputs {
			if !s.includes(name) {
				continue
			}
			if stored := value.Ref(); stored != nil {
				size += stored.Size
			} else {
				size += int64(len(value.Raw))
			}
		}
	}
	return size
}

// isOverLimit reports whether the selected outputs of a loop with these counts are too large to collect.
func (s OutputSelection) isOverLimit(counts *v1alpha1.LoopStatus) bool {
	return counts.OutputBytes > MaxOutputSize || s.Items && counts.Total > MaxOutputSize/minItemSize
}

// sizeInAPIServer returns the size of a value as the API server writes it, which escapes each <, > and & in six bytes.
func sizeInAPIServer(value v1alpha1.Value) int {
	count := func(character string) int { return bytes.Count(value.Raw, []byte(character)) }
	return value.StoredSize() + 5*(count("<")+count(">")+count("&"))
}

// DefaultOutputs returns the outputs of a loop that did not run: an empty list for each output that has a default.
func DefaultOutputs(declared []v1alpha1.Output) v1alpha1.Values {
	var set outputs.Set
	for _, output := range declared {
		if output.Default != nil {
			set.Add(output.Name, types.NewRefValList(types.DefaultTypeAdapter, nil))
		}
	}
	return set.Values
}
