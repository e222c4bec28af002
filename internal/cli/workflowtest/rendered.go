package workflowtest

import (
	"encoding/json"
	"errors"
	"strconv"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
)

// renderField returns the value that a field had in the last attempt. It looks in the stage, and then in each template
// that the stage uses.
func (r *record) renderField(fieldPath string) (ref.Val, error) {
	if r.launch == nil {
		return nil, errors.New("no attempt was made; for a loop, name one item")
	}
	for _, layer := range r.layers {
		encoded, _ := json.Marshal(layer.Work) // It was decoded from JSON.
		work, err := expr.FromValue(v1alpha1.Value{Raw: encoded})
		if err != nil {
			return nil, err
		}
		if written := findField(work, fieldPath); written != nil {
			return layer.Vars.WithAttempts(r.launch.History).WithPod(r.launch.Name()).RenderTree(written)
		}
	}
	return nil, errors.New("neither the stage nor its template has this field")
}

// findField follows a path such as container.env.VERSION, and returns nil if it leads nowhere. A key may have dots.
func findField(parent ref.Val, fieldPath string) ref.Val {
	for key, child := range childrenOf(parent) {
		if key == fieldPath {
			return valueOfEntry(parent, child)
		}
		if rest, isBelow := strings.CutPrefix(fieldPath, key+"."); isBelow {
			if found := findField(child, rest); found != nil {
				return found
			}
		}
	}
	return nil
}

// childrenOf returns the entries of a map by their keys, or those of a list by their indexes and their names.
func childrenOf(parent ref.Val) map[string]ref.Val {
	list, isList := parent.(traits.Lister)
	if !isList {
		return expr.MapEntries(parent)
	}
	children := map[string]ref.Val{}
	for index := range list.Size().(types.Int) {
		entry := list.Get(index)
		children[strconv.Itoa(int(index))] = entry
		if name, hasName := expr.MapEntries(entry)["name"].(types.String); hasName {
			children[string(name)] = entry
		}
	}
	return children
}

// valueOfEntry returns the `value` of a list's entry that has one, such as a variable or a header, and otherwise child.
func valueOfEntry(parent, child ref.Val) ref.Val {
	_, isList := parent.(traits.Lister)
	if value, hasValue := expr.MapEntries(child)["value"]; isList && hasValue {
		return value
	}
	return child
}
