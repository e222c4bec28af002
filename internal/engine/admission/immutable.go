package admission

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
)

// unchanged reports each field in which two defaulted specs differ. How a value is written (the
// order of keys, 1.0 or 1, an empty list or none) is no difference.
func unchanged[Spec any](before, after *Spec, path *field.Path, fix string) field.ErrorList {
	canonical := func(spec *Spec) (node any) {
		data, _ := json.Marshal(spec) // a decoded spec always encodes
		_ = utiljson.Unmarshal(data, &node)
		return node
	}
	var errs field.ErrorList
	for _, changed := range differences(canonical(before), canonical(after), path) {
		errs = append(errs, field.Forbidden(changed, "the field is immutable: "+fix))
	}
	return errs
}

func differences(before, after any, path *field.Path) (changed []*field.Path) {
	before, after = withoutNumberMark(before), withoutNumberMark(after)
	switch old := before.(type) {
	case tree:
		if current, ok := after.(tree); ok {
			both := maps.Clone(old)
			maps.Copy(both, current)
			for _, key := range slices.Sorted(maps.Keys(both)) {
				changed = append(changed, differences(old[key], current[key], path.Child(key))...)
			}
			return changed
		}
	case []any:
		if current, ok := after.([]any); ok && len(current) == len(old) {
			for i := range old {
				changed = append(changed, differences(old[i], current[i], path.Index(i))...)
			}
			return changed
		}
	case int64:
		if after == float64(old) {
			return nil
		}
	}
	if reflect.DeepEqual(before, after) {
		return nil
	}
	return []*field.Path{path}
}

// withoutNumberMark returns the integer for a node that is 1.0 or the like, as a Value writes it.
func withoutNumberMark(node any) any {
	object, _ := node.(tree)
	text, _ := object[v1alpha1.KeyNumber].(string)
	whole, err := strconv.ParseInt(strings.TrimSuffix(text, ".0"), 10, 64)
	if err != nil || len(object) != 1 {
		return node
	}
	return whole
}

func updateTaskSet(before, after *v1alpha1.TaskSetSpec, path *field.Path) (errs field.ErrorList) {
	for i := range min(len(before.Tasks), len(after.Tasks)) {
		old, task := &before.Tasks[i], &after.Tasks[i]
		old.Cancel = old.Cancel || task.Cancel
		if old.Callback != nil && old.Report == nil && task.Report != nil {
			old.Report, errs = task.Report, append(errs, checkOutcome(old.Callback.Outputs, task.Report, path.Child("tasks").Index(i).Child("report"))...)
		}
	}
	return append(errs, unchanged(before, after, path, "a task can only be cancelled; make another TaskSet for other calls")...)
}
