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

// Collect puts a loop's outputs into its status, or says why it cannot. An item that was filtered out
// leaves no entry, and one that did not succeed leaves null.
func (r *Results) Collect(status *v1alpha1.StageStatus, list List, shelf expr.ValueStore) (first *v1alpha1.State) {
	if r.selection.isOverLimit(status.Loop) {
		return &outputsTooLarge
	}
	c := collector{Results: r, vars: expr.Vars{}.WithStore(shelf), loaded: map[string]ref.Val{}}
	if problem := c.loadAll(); problem != nil {
		return problem
	}
	var all, unfiltered []position
	for index := range r.total {
		all = append(all, position(index))
		if r.phase(index) != v1alpha1.PhaseSkipped {
			unfiltered = append(unfiltered, position(index))
		}
	}
	set := outputs.Set{Vars: c.vars, Values: v1alpha1.Values{}}
	for _, name := range r.names() {
		values := lazyList(unfiltered, func(index int32) ref.Val { return c.value(name, index) })
		first = cmp.Or(first, set.Add(name, values))
	}
	status.Outputs = set.Values
	if !r.selection.Items {
		return first
	}
	items := lazyList(all, func(index int32) ref.Val { return c.item(list.At(index), index) })
	stored, err := c.vars.EncodeOrSave(items, expr.MaxInlineSize)
	if err != nil {
		return outputs.StoreFailure("items", err)
	}
	status.Loop.Items = &stored
	return first
}

// collector parses an item's outputs each time that they are read, since parsed values are far larger than their text.
type collector struct {
	*Results
	vars expr.Vars
	// loaded has the values that came from the gateway, by the text of their references.
	loaded map[string]ref.Val
}

// loadAll checks every output. It goes on after a problem, so that all that is in the gateway is asked for at once.
func (c collector) loadAll() (first *v1alpha1.State) {
	for _, name := range c.names() {
		for index := range c.total {
			stored := c.output(name, index)
			value, err := expr.FromValue(stored)
			if err == nil && expr.AsRef(value) != nil {
				c.loaded[string(stored.Raw)], err = c.vars.Load(value)
			}
			if err != nil && first == nil {
				message := fmt.Sprintf("output %s: %v", name, err)
				first = &v1alpha1.State{Phase: v1alpha1.PhaseError, Reason: v1alpha1.ReasonTransferFailed, Message: message}
			}
		}
	}
	return first
}

// value returns an item's output, or null.
func (c collector) value(name string, index int32) ref.Val {
	stored := c.output(name, index)
	if value, found := c.loaded[string(stored.Raw)]; found {
		return value
	}
	value, _ := expr.FromValue(stored) // loadAll has checked it
	if slices.Contains(c.selection.Numbers, name) {
		return expr.AsNumber(value)
	}
	return value
}

// item returns an entry of `items`.
func (c collector) item(item ref.Val, index int32) ref.Val {
	values := expr.Vars{}
	for name := range c.outputs {
		if len(c.output(name, index).Raw) > 0 {
			values[name] = c.value(name, index)
		}
	}
	return expr.NewMap(expr.Vars{"item": item, "phase": types.String(c.phase(index)), "outputs": expr.NewMap(values)})
}

// position is an index in a lazy list. CEL would take a plain integer for the entry itself.
type position int32

// lazyList returns a list with an entry for each index, which is made each time that it is read.
func lazyList(indexes []position, entry func(index int32) ref.Val) ref.Val {
	return types.NewDynamicList(entryMaker(entry), indexes)
}

type entryMaker func(index int32) ref.Val

// NativeToValue implements types.Adapter.
func (m entryMaker) NativeToValue(index any) ref.Val { return m(int32(index.(position))) }
