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
	// MaxOutputSize bounds a loop's collected outputs.
	MaxOutputSize = expr.MaxValueSize
	// maxRecordOutputs is what the outputs in the records of one Stage may take together. The rest are shelved.
	maxRecordOutputs = 160 << 10

	// A Stage holds up to 200 records, so each keeps less than a Stage's own does.
	maxItemMessage  = 300
	maxItemAttempts = 5
	// minItemSize is the least that an entry of `items` takes.
	minItemSize   = 40
	maxUnreadSize = 256
)

var outputsTooLarge = v1alpha1.State{Phase: v1alpha1.PhaseFailed, Reason: v1alpha1.ReasonOutputTooLarge,
	Message: "its items' outputs together are over the limit of 16 MiB for a loop: make them artifacts"}

// OutputSelection says which of a loop's outputs are collected.
type OutputSelection struct {
	Names []string
	// All is true if their names are not known, so that all are.
	All bool
	// Items asks for `items` as well.
	Items bool
	// Numbers names the outputs whose type is `number`. An item's record does not tell 1.0 from 1.
	Numbers []string
}

// SelectOutputs returns what a run reads of a loop. Of one that stands alone, all outputs are wanted.
func SelectOutputs(spec *v1alpha1.StageSpec) OutputSelection {
	wanted := OutputSelection{Names: spec.Origin.Read, Items: spec.Origin.ReadItems, Numbers: spec.Origin.Numbers}
	if spec.Origin.Root == "" {
		wanted.All = spec.Uses != nil
		for _, output := range spec.Outputs {
			wanted.Names = append(wanted.Names, output.Name)
		}
	}
	return wanted
}

func (w OutputSelection) includes(name string) bool { return w.All || slices.Contains(w.Names, name) }

// TrimRecord bounds the record of an item.
func TrimRecord(record *v1alpha1.ExecutionStatus) {
	record.Worked = nil
	record.Message = names.TruncateMiddle(record.Message, maxItemMessage)
	record.Attempts = record.Attempts[max(0, len(record.Attempts)-maxItemAttempts):]
	for i := range record.Attempts {
		record.Attempts[i].Message = names.TruncateMiddle(record.Attempts[i].Message, maxItemMessage)
	}
}

// CompactRecord shrinks the record of an item that has just ended, which is one of so many in its Stage.
// Outputs that are not wanted stay only if they are small, or artifacts.
func (w OutputSelection) CompactRecord(record *v1alpha1.ExecutionStatus, items int32, shelf expr.ValueStore) {
	record.Attempts, record.Launch = nil, v1alpha1.Launch{Number: record.Launch.Number, Name: record.Launch.Name}
	record.Outputs = maps.Clone(record.Outputs)
	room, unread := maxRecordOutputs/int(items), 0
	for _, name := range slices.Sorted(maps.Keys(record.Outputs)) {
		stored := record.Outputs[name]
		switch size := storedSize(stored); {
		case stored.Artifact() != nil:
		case !w.includes(name) || record.Phase != v1alpha1.PhaseSucceeded:
			if unread += len(name) + size; unread > maxUnreadSize {
				delete(record.Outputs, name)
			}
		case size > room:
			value, err := expr.FromValue(stored)
			if err == nil {
				record.Outputs[name], err = expr.Vars{}.WithStore(shelf).EncodeOrSave(value, 0)
			}
			if err != nil {
				record.State, record.Outputs = *outputs.StoreFailure(name, err), nil
				return
			}
		}
		room -= storedSize(record.Outputs[name])
	}
}

// CollectedSize is that of the outputs which are to be collected of some items.
func (w OutputSelection) CollectedSize(items []v1alpha1.ItemStatus) (size int64) {
	for i := range items {
		if items[i].Phase != v1alpha1.PhaseSucceeded {
			continue
		}
		for name, value := range items[i].Outputs {
			if stored := value.Ref(); stored != nil && w.includes(name) {
				size += stored.Size
			} else if w.includes(name) {
				size += int64(len(value.Raw))
			}
		}
	}
	return size
}

// isOverLimit reports whether what is wanted of a loop with that tally is too large to be collected.
func (w OutputSelection) isOverLimit(tally *v1alpha1.LoopStatus) bool {
	return tally.OutputBytes > MaxOutputSize || w.Items && tally.Total > MaxOutputSize/minItemSize
}

// storedSize is that of a value as the API server writes it, with six bytes for each of <, > and &.
func storedSize(value v1alpha1.Value) int {
	count := func(character string) int { return bytes.Count(value.Raw, []byte(character)) }
	return value.StoredSize() + 5*(count("<")+count(">")+count("&"))
}

// DefaultOutputs returns the outputs of a loop that did not run: an empty list for each that has a default.
func DefaultOutputs(declared []v1alpha1.Output) v1alpha1.Values {
	var set outputs.Set
	for _, output := range declared {
		if output.Default != nil {
			set.Add(output.Name, types.NewRefValList(types.DefaultTypeAdapter, nil))
		}
	}
	return set.Values
}
