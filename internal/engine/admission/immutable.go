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
	"windlass.dev/windlass/internal/spec/strictjson"
)

// checkImmutable returns an error for each field in which two specs differ. The advice tells the user what to do.
func checkImmutable[Spec any](before, after *Spec, path *field.Path, advice string) field.ErrorList {
	var errs field.ErrorList
	for _, changedPath := range findChangedFields(before, after, path) {
		errs = append(errs, field.Forbidden(changedPath, "the field is immutable: "+advice))
	}
	return errs
}

// findChangedFields returns the paths at which two specs differ. Both must have their defaults set. It ignores how a
// value is written: the order of keys, 1.0 or 1, and an empty list or none.
func findChangedFields[Spec any](before, after *Spec, path *field.Path) []*field.Path {
	toJSONValue := func(spec *Spec) (value any) {
		encoded, _ := json.Marshal(spec) // A spec that was decoded always encodes.
		_ = utiljson.Unmarshal(encoded, &value)
		return value
	}
	return diffJSON(toJSONValue(before), toJSONValue(after), path)
}

func diffJSON(before, after any, path *field.Path) []*field.Path {
	before, after = unwrapWholeNumber(before), unwrapWholeNumber(after)
	var changedPaths []*field.Path
	switch oldValue := before.(type) {
	case strictjson.Tree:
		if newValue, ok := after.(strictjson.Tree); ok {
			union := maps.Clone(oldValue)
			maps.Copy(union, newValue)
			for _, key := range slices.Sorted(maps.Keys(union)) {
				changedPaths = append(changedPaths, diffJSON(oldValue[key], newValue[key], path.Child(key))...)
			}
			return changedPaths
		}
	case []any:
		if newValue, ok := after.([]any); ok && len(newValue) == len(oldValue) {
			for i := range oldValue {
				changedPaths = append(changedPaths, diffJSON(oldValue[i], newValue[i], path.Index(i))...)
			}
			return changedPaths
		}
	case int64:
		if after == float64(oldValue) {
			return nil
		}
	}
	if reflect.DeepEqual(before, after) {
		return nil
	}
	return []*field.Path{path}
}

// unwrapWholeNumber returns the integer for a number such as 1.0. A v1alpha1.Value writes that as an object with the
// one key v1alpha1.KeyNumber. Any other value is returned as it is.
func unwrapWholeNumber(value any) any {
	object, _ := value.(strictjson.Tree)
	digits, _ := object[v1alpha1.KeyNumber].(string)
	integer, err := strconv.ParseInt(strings.TrimSuffix(digits, ".0"), 10, 64)
	if err != nil || len(object) != 1 {
		return value
	}
	return integer
}
