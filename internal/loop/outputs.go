package loop

import (
	"bytes"
	"iter"
	"maps"
	"slices"

	"cel.dev/cel-go/common/types"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/expr"
	"windlass.dev/windlass/internal/names"
	"windlass.dev/windlass/internal/outputs"
)

const (
	// MaxOutputSize bounds a loop's collected outputs, as JSON. They are stored in its Stage.
	MaxOutputSize = 256 << 10

	// A Stage holds up to 200 records, so each keeps less than a Stage's own does.
	maxItemMessage  = 300
	maxItemAttempts = 5
	maxUnreadSize   = 256
)

var tooLarge = v1alpha1.State{Phase: v1alpha1.PhaseFailed, Reason: v1alpha1.ReasonOutputTooLarge,
	Message: "its items' outputs together are over the limit of 256 KiB for a loop"}

// Wanted says which of a loop's outputs are collected.
type Wanted struct {
	Names []string
	// Any is true if their names are not known, so that all are.
	Any bool
	// Items asks for `items` as well.
	Items bool
}

// WantedOf returns what a run reads of a loop. Of one that stands alone, all outputs are wanted.
func WantedOf(spec *v1alpha1.StageSpec) Wanted {
	wanted := Wanted{Names: spec.Origin.Read, Items: spec.Origin.ReadItems}
	if spec.Origin.Root == "" {
		wanted.Any = spec.Uses != nil
		for _, output := range spec.Outputs {
			wanted.Names = append(wanted.Names, output.Name)
		}
	}
	return wanted
}

func (w Wanted) has(name string) bool { return w.Any || slices.Contains(w.Names, name) }

// Trim bounds the record of an item that has not ended.
func Trim(record *v1alpha1.Execution) {
	record.Message = names.Abridge(record.Message, maxItemMessage)
	record.Attempts = record.Attempts[max(0, len(record.Attempts)-maxItemAttempts):]
	for i := range record.Attempts {
		record.Attempts[i].Message = names.Abridge(record.Attempts[i].Message, maxItemMessage)
	}
}

// Close shrinks the record of an item that has just ended, and counts its outputs. Those that are
// not wanted stay only if they are small.
func (w Wanted) Close(record *v1alpha1.Execution, tally *v1alpha1.Loop) {
	Trim(record)
	record.Attempts, record.Launch = nil, v1alpha1.Launch{Number: record.Launch.Number, Name: record.Launch.Name}
	record.Outputs = maps.Clone(record.Outputs)
	unread := 0
	for _, name := range slices.Sorted(maps.Keys(record.Outputs)) {
		size := storedSize(record.Outputs[name].Raw)
		if w.has(name) && record.Phase == v1alpha1.PhaseSucceeded {
			tally.OutputBytes += int64(size)
		} else if unread += len(name) + size; unread > maxUnreadSize {
			delete(record.Outputs, name)
		}
	}
	if tally.OutputBytes > MaxOutputSize {
		record.Outputs = nil
	}
}

// Collect puts a loop's outputs into its status, or says why they do not fit. An item that was
// filtered out leaves no entry, and one that did not succeed leaves null.
func (w Wanted) Collect(status *v1alpha1.StageStatus, list List, records iter.Seq[*v1alpha1.Item]) *v1alpha1.State {
	if status.Loop.OutputBytes > MaxOutputSize {
		return &tooLarge
	}
	byIndex, lists := map[int32]*v1alpha1.Item{}, map[string]*jsonList{}
	for _, name := range w.Names {
		lists[name] = &jsonList{}
	}
	for record := range records {
		byIndex[record.Index] = record
		for name := range record.Outputs {
			if w.Any && lists[name] == nil {
				lists[name] = &jsonList{}
			}
		}
	}
	var items jsonList
	size := 0
	for index := int32(0); index < list.Len && (len(lists) > 0 || w.Items); index++ {
		phase, values := entry(byIndex[index])
		for name, collected := range lists {
			if phase != v1alpha1.PhaseSkipped {
				size += collected.add(values[name])
			}
		}
		if w.Items {
			size += items.add(describe(list, index, phase, values))
		}
		if size > MaxOutputSize {
			return &tooLarge
		}
	}
	status.Outputs = v1alpha1.Values{}
	for name, collected := range lists {
		status.Outputs[name] = collected.value()
	}
	if w.Items {
		status.Loop.Items = new(items.value())
	}
	return nil
}

func entry(record *v1alpha1.Item) (v1alpha1.Phase, v1alpha1.Values) {
	switch {
	case record == nil:
		return v1alpha1.PhaseCancelled, nil
	case record.Phase == v1alpha1.PhaseSucceeded:
		return record.Phase, record.Outputs
	}
	return record.Phase, nil
}

func describe(list List, index int32, phase v1alpha1.Phase, values v1alpha1.Values) v1alpha1.Value {
	fields := expr.Vars{}
	for name, value := range values {
		fields[name], _ = expr.FromValue(value) // it was stored as JSON
	}
	encoded, _ := expr.ToJSON(expr.Object(expr.Vars{ // an item that does not encode has failed, and is null here
		"item": list.At(index), "phase": types.String(phase), "outputs": expr.Object(fields),
	}))
	return encoded
}

// storedSize is that of JSON as the API server writes it, with six bytes for each of <, > and &.
func storedSize(text []byte) int {
	return len(text) + 5*(bytes.Count(text, []byte("<"))+bytes.Count(text, []byte(">"))+bytes.Count(text, []byte("&")))
}

// jsonList is a JSON array that lacks its end.
type jsonList []byte

func (l *jsonList) add(value v1alpha1.Value) (size int) {
	text, _ := value.MarshalJSON() // it cannot fail
	*l = append(append(*l, ','), text...)
	return storedSize(text) + 1
}

func (l *jsonList) value() v1alpha1.Value {
	return v1alpha1.Value{Raw: slices.Concat([]byte("["), (*l)[min(1, len(*l)):], []byte("]"))}
}

// Unrun returns the outputs of a loop that did not run: an empty list for each that has a default.
func Unrun(declared []v1alpha1.Output) v1alpha1.Values {
	var set outputs.Set
	for _, output := range declared {
		if output.Default != nil {
			set.Add(output.Name, types.NewRefValList(types.DefaultTypeAdapter, nil))
		}
	}
	return set.Values
}
