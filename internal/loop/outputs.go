package loop

import (
	"bytes"
	"cmp"
	"fmt"
	"iter"
	"maps"
	"slices"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/expr"
	"windlass.dev/windlass/internal/names"
	"windlass.dev/windlass/internal/outputs"
)

const (
	// MaxOutputSize bounds a loop's collected outputs.
	MaxOutputSize = expr.MaxValueSize
	// itemsRoom is what the outputs in the records of one Stage may take together. The rest are shelved.
	itemsRoom = 160 << 10

	// A Stage holds up to 200 records, so each keeps less than a Stage's own does.
	maxItemMessage  = 300
	maxItemAttempts = 5
	// minItemSize is the least that an entry of `items` takes.
	minItemSize   = 40
	maxUnreadSize = 256
)

var tooLarge = v1alpha1.State{Phase: v1alpha1.PhaseFailed, Reason: v1alpha1.ReasonOutputTooLarge,
	Message: "its items' outputs together are over the limit of 16 MiB for a loop: make them artifacts"}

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

// Trim bounds the record of an item.
func Trim(record *v1alpha1.Execution) {
	record.Worked = nil
	record.Message = names.Abridge(record.Message, maxItemMessage)
	record.Attempts = record.Attempts[max(0, len(record.Attempts)-maxItemAttempts):]
	for i := range record.Attempts {
		record.Attempts[i].Message = names.Abridge(record.Attempts[i].Message, maxItemMessage)
	}
}

// Close shrinks the record of an item that has just ended, which is one of so many in its Stage.
// Outputs that are not wanted stay only if they are small, or artifacts.
func (w Wanted) Close(record *v1alpha1.Execution, items int32, shelf expr.Shelf) {
	record.Attempts, record.Launch = nil, v1alpha1.Launch{Number: record.Launch.Number, Name: record.Launch.Name}
	record.Outputs = maps.Clone(record.Outputs)
	room, unread := itemsRoom/int(items), 0
	for _, name := range slices.Sorted(maps.Keys(record.Outputs)) {
		stored := record.Outputs[name]
		switch size := storedSize(stored.Raw); {
		case stored.Artifact() != nil:
		case !w.has(name) || record.Phase != v1alpha1.PhaseSucceeded:
			if unread += len(name) + size; unread > maxUnreadSize {
				delete(record.Outputs, name)
			}
		case size > room:
			value, err := expr.FromValue(stored)
			if err == nil {
				record.Outputs[name], err = expr.Vars{}.WithShelf(shelf).Store(value, 0)
			}
			if err != nil {
				record.State, record.Outputs = *outputs.Unstored(name, err), nil
				return
			}
		}
		room -= storedSize(record.Outputs[name].Raw)
	}
}

// Size is that of the outputs which are to be collected of some items.
func (w Wanted) Size(items []v1alpha1.Item) (size int64) {
	for i := range items {
		_, values := entry(&items[i])
		for name, value := range values {
			if stored := value.Ref(); stored != nil && w.has(name) {
				size += stored.Size
			} else if w.has(name) {
				size += int64(len(value.Raw))
			}
		}
	}
	return size
}

// Collect puts a loop's outputs into its status, or says why it cannot. An item that was filtered out
// leaves no entry, and one that did not succeed leaves null.
func (w Wanted) Collect(status *v1alpha1.StageStatus, list List, records iter.Seq[*v1alpha1.Item], shelf expr.Shelf) (first *v1alpha1.State) {
	if status.Loop.OutputBytes > MaxOutputSize {
		return &tooLarge
	}
	vars := expr.Vars{}.WithShelf(shelf)
	byIndex, lists := map[int32]*v1alpha1.Item{}, map[string][]ref.Val{}
	for _, name := range w.Names {
		lists[name] = nil
	}
	for record := range records {
		byIndex[record.Index] = record
		for name := range record.Outputs {
			if w.Any {
				lists[name] = nil
			}
		}
	}
	if w.Items && list.Len > MaxOutputSize/minItemSize {
		return &tooLarge
	}
	var items []ref.Val
	for index := int32(0); index < list.Len && (len(lists) > 0 || w.Items); index++ {
		phase, stored := entry(byIndex[index])
		values, problem := w.load(stored, vars) // it goes on, so that all that is shelved is asked for at once
		first = cmp.Or(first, problem)
		for name := range lists {
			if phase != v1alpha1.PhaseSkipped {
				lists[name] = append(lists[name], orNull(values[name]))
			}
		}
		if w.Items {
			items = append(items, expr.Object(expr.Vars{"item": list.At(index), "phase": types.String(phase), "outputs": expr.Object(values)}))
		}
	}
	if first != nil {
		return first
	}
	set := outputs.Set{Vars: vars, Values: v1alpha1.Values{}}
	for _, name := range slices.Sorted(maps.Keys(lists)) {
		first = cmp.Or(first, set.Add(name, newList(lists[name])))
	}
	if status.Outputs = set.Values; w.Items {
		stored, err := vars.Store(newList(items), expr.MaxInline)
		if err != nil {
			return outputs.Unstored("items", err)
		}
		status.Loop.Items = &stored
	}
	return first
}

func (w Wanted) load(stored v1alpha1.Values, vars expr.Vars) (values expr.Vars, problem *v1alpha1.State) {
	values = expr.Vars{}
	for name := range stored {
		if !w.has(name) {
			continue
		}
		value, err := expr.FromValue(stored[name])
		if err == nil {
			values[name], err = vars.Load(value)
		}
		if err != nil {
			delete(values, name)
			problem = &v1alpha1.State{Phase: v1alpha1.PhaseError, Reason: v1alpha1.ReasonTransferFailed, Message: fmt.Sprintf("output %s: %v", name, err)}
		}
	}
	return values, problem
}

func orNull(value ref.Val) ref.Val {
	if value == nil {
		return types.NullValue
	}
	return value
}

func newList(entries []ref.Val) ref.Val {
	return types.NewRefValList(types.DefaultTypeAdapter, entries)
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

// storedSize is that of JSON as the API server writes it, with six bytes for each of <, > and &.
func storedSize(text []byte) int {
	return len(text) + 5*(bytes.Count(text, []byte("<"))+bytes.Count(text, []byte(">"))+bytes.Count(text, []byte("&")))
}

// Unrun returns the outputs of a loop that did not run: an empty list for each that has a default.
func Unrun(declared []v1alpha1.Output) v1alpha1.Values {
	var set outputs.Set
	for _, output := range declared {
		if output.Default != nil {
			set.Add(output.Name, newList(nil))
		}
	}
	return set.Values
}
