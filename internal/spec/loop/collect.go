package loop

import (
	"cmp"
	"fmt"
	"slices"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/outputs"
)

// Collect writes a loop's outputs into its status. Each output is a list with one entry for each item. An item that
// `when` filtered out has no entry, and an item that did not succeed has null. If the outputs cannot be collected,
// Collect returns the state that the loop should end in.
func (r *Results) Collect(status *v1alpha1.StageStatus, list List, store expr.ValueStore) *v1alpha1.State {
	if r.selection.isOverLimit(status.Loop) {
		return new(outputsTooLargeState())
	}
	c := collector{Results: r, vars: expr.Vars{}.WithStore(store), loaded: map[string]ref.Val{}}
	if failure := c.loadAll(); failure != nil {
		return failure
	}
	var allItems, unskippedItems []itemIndex
	for index := range r.total {
		allItems = append(allItems, itemIndex(index))
		if r.phase(index) != v1alpha1.PhaseSkipped {
			unskippedItems = append(unskippedItems, itemIndex(index))
		}
	}
	var firstFailure *v1alpha1.State
	set := outputs.Set{Vars: c.vars, Values: v1alpha1.Values{}}
	for _, name := range r.outputNames() {
		values := lazyList(unskippedItems, func(index int32) ref.Val { return c.outputValue(name, index) })
		firstFailure = cmp.Or(firstFailure, set.Add(name, values))
	}
	status.Outputs = set.Values
	if !r.selection.Items {
		return firstFailure
	}
	items := lazyList(allItems, func(index int32) ref.Val { return c.itemEntry(list.At(index), index) })
	stored, err := c.vars.EncodeOrSave(items, expr.MaxInlineSize)
	if err != nil {
		return outputs.StoreFailure("items", err)
	}
	status.Loop.Items = &stored
	return firstFailure
}

// collector turns the items' stored outputs into CEL values. It parses an output each time that it is needed and does
// not keep the result, because a parsed value is far larger than its text.
type collector struct {
	*Results
	vars expr.Vars
	// loaded holds the large values from the ValueStore, by the JSON of their references.
	loaded map[string]ref.Val
}

// loadAll checks that every output parses, and loads the large ones. It continues after a failure, so that a store
// which fetches in the background is asked for all the values at once.
func (c collector) loadAll() *v1alpha1.State {
	var firstFailure *v1alpha1.State
	for _, name := range c.outputNames() {
		for index := range c.total {
			stored := c.storedOutput(name, index)
			value, err := expr.FromValue(stored)
			if err == nil && expr.AsRef(value) != nil {
				c.loaded[string(stored.Raw)], err = c.vars.Load(value)
			}
			if err != nil && firstFailure == nil {
				firstFailure = &v1alpha1.State{
					Phase:   v1alpha1.PhaseError,
					Reason:  v1alpha1.ReasonTransferFailed,
					Message: fmt.Sprintf("output %s: %v", name, err),
				}
			}
		}
	}
	return firstFailure
}

// outputValue returns an item's output, or null if the item has no such output.
func (c collector) outputValue(name string, index int32) ref.Val {
	stored := c.storedOutput(name, index)
	if value, found := c.loaded[string(stored.Raw)]; found {
		return value
	}
	value, _ := expr.FromValue(stored) // loadAll has parsed it without error.
	if slices.Contains(c.selection.Numbers, name) {
		return expr.AsNumber(value)
	}
	return value
}

// itemEntry returns one entry of `stages.NAME.items`.
func (c collector) itemEntry(item ref.Val, index int32) ref.Val {
	values := map[string]ref.Val{}
	for name := range c.outputs {
		if len(c.storedOutput(name, index).Raw) > 0 {
			values[name] = c.outputValue(name, index)
		}
	}
	return expr.NewMap(map[string]ref.Val{
		"item":    item,
		"phase":   types.String(c.phase(index)),
		"message": types.String(c.messages[index]),
		"outputs": expr.NewMap(values),
	})
}

// itemIndex is an index that a lazy list holds in place of an entry. It is a named type because CEL would treat a
// plain integer as the entry itself.
type itemIndex int32

// lazyList returns a list with one entry for each index. It calls newEntry each time that an entry is read.
func lazyList(indexes []itemIndex, newEntry entryFunc) ref.Val {
	return types.NewDynamicList(newEntry, indexes)
}

// entryFunc builds the entry of a lazy list for one item.
type entryFunc func(index int32) ref.Val

// NativeToValue implements types.Adapter.
func (f entryFunc) NativeToValue(index any) ref.Val { return f(int32(index.(itemIndex))) }
