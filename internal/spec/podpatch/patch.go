// Package podpatch decides what a pod block's `patch` may hold, and what it makes of a pod's spec.
// Admission reads a patch with its expressions unknown, and a launch with them rendered; both go by
// the same rules.
package podpatch

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/spec/strictjson"
)

// The directives of a strategic merge patch.
const (
	directive       = "$patch"
	retainKeys      = "$retainKeys"
	setElementOrder = "$setElementOrder/"

	replace = "replace"
	remove  = "delete"
)

// patchAction is the value of `$patch`.
type patchAction struct{}

func (*patchAction) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) != nil || text != replace && text != remove {
		return errors.New("must be replace or delete")
	}
	return nil
}

func directiveType(key string, members map[string]reflect.Type) reflect.Type {
	list, ordered := strings.CutPrefix(key, setElementOrder)
	switch {
	case key == directive:
		return reflect.TypeFor[patchAction]()
	case key == retainKeys:
		return reflect.TypeFor[[]string]()
	case ordered && members[list] != nil && members[list].Kind() == reflect.Slice:
		return members[list]
	}
	return nil
}

// Patch is a patch whose fields fit a pod's spec.
type Patch struct {
	// Spec holds the fields that it sets, each at the path that it has in the patch.
	Spec corev1.PodSpec
	tree strictjson.Tree
}

// ComputedField is a string of a patch that holds expressions.
type ComputedField struct {
	Path *field.Path
	Text string
	typ  reflect.Type
}

// unknownValue stands for a value that is not a string, until an expression gives it.
type unknownValue struct{}

func (unknownValue) MarshalJSON() ([]byte, error) { return []byte("null"), nil }

// Read returns as much of a patch as is known before a run, and the strings that are not. A string
// field keeps its expressions; other computed fields are left out.
func Read(value v1alpha1.Value, path *field.Path) (patch Patch, computed []ComputedField, errs field.ErrorList) {
	patch, errs = decode(value, path, false, &strictjson.Decoder{StringHook: func(text string, typ reflect.Type, at *field.Path) (any, bool) {
		if !expr.HasExpr(text) {
			return nil, false
		}
		if computed = append(computed, ComputedField{Path: at, Text: text, typ: typ}); typ.Kind() == reflect.String {
			return text, true
		}
		return unknownValue{}, true
	}})
	return patch, computed, errs
}

// ExpectedType says what the field wants, if no value of the given type would do.
func (c ComputedField) ExpectedType(given v1alpha1.ValueType) (want string) {
	number := given == v1alpha1.TypeInteger || given == v1alpha1.TypeNumber
	fits := number
	switch kind := c.typ.Kind(); {
	case strictjson.HasOwnDecoder(c.typ):
		fits = number || given == v1alpha1.TypeString
	case kind == reflect.String:
		fits = expr.IsSafeInCode(given) || given == v1alpha1.TypeString
	case kind == reflect.Bool:
		fits = given == v1alpha1.TypeBoolean
	case kind == reflect.Slice:
		fits = given == v1alpha1.TypeArray
	case kind == reflect.Struct || kind == reflect.Map:
		fits = given == v1alpha1.TypeObject
	}
	if !fits && given != "" {
		want, _ = new(strictjson.Decoder).DescribeType(c.typ, nil)
	}
	return want
}

func decode(value v1alpha1.Value, path *field.Path, rendered bool, decoder *strictjson.Decoder) (patch Patch, errs field.ErrorList) {
	decoder.ExtraKeyHook = directiveType
	node, err := parse(value)
	if err == nil {
		patch.tree, _ = decoder.Prune(node, reflect.TypeFor[corev1.PodSpec](), path).(strictjson.Tree)
		err = convert(copyWithout(patch.tree, func(key string, _ any, _ bool) bool { return strings.HasPrefix(key, "$") }, false), &patch.Spec)
	}
	if err != nil {
		return patch, field.ErrorList{field.Invalid(path, field.OmitValueType{}, err.Error())}
	}
	// A misfit has been left out, and would pass for something that the patch lacks or removes.
	refusals := slices.DeleteFunc(validate(patch.tree, path, rendered), func(refusal *field.Error) bool {
		return slices.ContainsFunc(decoder.Errors, func(misfit *field.Error) bool { return strings.HasPrefix(refusal.Field+".", misfit.Field+".") })
	})
	return patch, append(decoder.Errors, refusals...)
}

// parse reads any value, where strict.Parse reads only objects.
func parse(value v1alpha1.Value) (any, error) {
	wrapper, err := toTree(map[string]v1alpha1.Value{"value": value})
	return wrapper["value"], err
}

func toTree[T any](object T) (strictjson.Tree, error) {
	data, err := json.Marshal(object)
	if err != nil {
		return nil, err
	}
	return strictjson.Parse(data)
}

func convert(node any, spec *corev1.PodSpec) error {
	data, err := json.Marshal(node)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, spec)
}

// copyWithout copies a node, less the keys that drop picks. inList is true for the keys of a list's entry.
func copyWithout(node any, drop func(key string, value any, inList bool) bool, inList bool) any {
	switch node := node.(type) {
	case strictjson.Tree:
		kept := strictjson.Tree{}
		for key, value := range node {
			if !drop(key, value, inList) {
				kept[key] = copyWithout(value, drop, false)
			}
		}
		return kept
	case []any:
		kept := make([]any, len(node))
		for i, entry := range node {
			kept[i] = copyWithout(entry, drop, true)
		}
		return kept
	}
	return node
}
