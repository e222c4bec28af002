// Package podpatch validates, renders and applies `pod.patch`, which is a strategic merge patch of a pod's spec.
// The compiler calls Read, while the patch's expressions are still unknown. The pod workload calls Render and Apply at
// launch. Read and Render check the same rules, which are in validate.go.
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

// The directives of a strategic merge patch, and the values of `$patch`.
const (
	patchDirective       = "$patch"
	retainKeysDirective  = "$retainKeys"
	orderDirectivePrefix = "$setElementOrder/"

	actionReplace = "replace"
	actionDelete  = "delete"
)

// patchAction is the type of `$patch`. It exists only so that strictjson validates the value.
type patchAction struct{}

func (*patchAction) UnmarshalJSON(data []byte) error {
	var text string
	if json.Unmarshal(data, &text) != nil || text != actionReplace && text != actionDelete {
		return errors.New("must be replace or delete")
	}
	return nil
}

// directiveType is the strictjson.Decoder.ExtraKeyHook that allows the directives in any object of a patch.
func directiveType(key string, fields map[string]reflect.Type) reflect.Type {
	listName, isOrderDirective := strings.CutPrefix(key, orderDirectivePrefix)
	switch {
	case key == patchDirective:
		return reflect.TypeFor[patchAction]()
	case key == retainKeysDirective:
		return reflect.TypeFor[[]string]()
	case isOrderDirective && fields[listName] != nil && fields[listName].Kind() == reflect.Slice:
		return fields[listName]
	}
	return nil
}

// Patch is a `pod.patch` that has been checked against the fields of a PodSpec.
type Patch struct {
	// Spec holds the fields that the patch sets, without its directives. Its lists have the patch's order.
	Spec corev1.PodSpec
	tree strictjson.Tree
}

// ComputedField is a string of a patch that holds expressions.
type ComputedField struct {
	Path *field.Path
	Text string
	// typ is the Go type of the PodSpec's field.
	typ reflect.Type
}

// unknownValue takes the place of an expression in a field that is not a string, until the patch is rendered.
type unknownValue struct{}

func (unknownValue) MarshalJSON() ([]byte, error) { return []byte("null"), nil }

// Read checks a patch without evaluating its expressions, and lists the strings that have some. In the returned Patch,
// a string field keeps its expressions as text, and a computed field of any other type is left unset.
func Read(value v1alpha1.Value, path *field.Path) (Patch, []ComputedField, field.ErrorList) {
	var computed []ComputedField
	recordComputed := func(text string, typ reflect.Type, at *field.Path) (any, bool) {
		if !expr.HasExpr(text) {
			return nil, false
		}
		computed = append(computed, ComputedField{Path: at, Text: text, typ: typ})
		if typ.Kind() == reflect.String {
			return text, true
		}
		return unknownValue{}, true
	}
	patch, errs := decode(value, path, false, recordComputed)
	return patch, computed, errs
}

// ExpectedType describes the field's type, such as "a list", if the field cannot take a value of type actual.
// It returns "" if the field can, or if actual is not known.
func (c ComputedField) ExpectedType(actual v1alpha1.ValueType) string {
	if actual == "" || c.accepts(actual) {
		return ""
	}
	expected, _ := new(strictjson.Decoder).DescribeType(c.typ, nil)
	return expected
}

func (c ComputedField) accepts(actual v1alpha1.ValueType) bool {
	isNumber := actual == v1alpha1.TypeInteger || actual == v1alpha1.TypeNumber
	kind := c.typ.Kind()
	switch {
	case strictjson.HasOwnDecoder(c.typ): // such as a quantity or a port
		return isNumber || actual == v1alpha1.TypeString
	case kind == reflect.String:
		return isNumber || actual == v1alpha1.TypeBoolean || actual == v1alpha1.TypeString
	case kind == reflect.Bool:
		return actual == v1alpha1.TypeBoolean
	case kind == reflect.Slice:
		return actual == v1alpha1.TypeArray
	case kind == reflect.Struct || kind == reflect.Map:
		return actual == v1alpha1.TypeObject
	}
	return isNumber
}

// decode checks a patch against the fields of a PodSpec, and then validates it. hook handles its expressions.
func decode(
	value v1alpha1.Value, path *field.Path, rendered bool, hook strictjson.StringHook,
) (Patch, field.ErrorList) {
	var patch Patch
	decoder := strictjson.Decoder{StringHook: hook, ExtraKeyHook: directiveType}
	node, err := parseValue(value)
	if err == nil {
		patch.tree, _ = decoder.Prune(node, reflect.TypeFor[corev1.PodSpec](), path).(strictjson.Tree)
		isDirective := func(key string, _ any, _ bool) bool { return strings.HasPrefix(key, "$") }
		err = toPodSpec(copyWithout(patch.tree, isDirective), &patch.Spec)
	}
	if err != nil {
		return patch, field.ErrorList{field.Invalid(path, field.OmitValueType{}, err.Error())}
	}
	// Prune has replaced each field of the wrong type with null. validate would report such a field a second time, as
	// missing or as removed.
	isReported := func(err *field.Error) bool {
		return slices.ContainsFunc(decoder.Errors, func(typeErr *field.Error) bool {
			return strings.HasPrefix(err.Field+".", typeErr.Field+".")
		})
	}
	return patch, append(decoder.Errors, slices.DeleteFunc(validate(patch.tree, path, rendered), isReported)...)
}

// parseValue parses a JSON value of any type. It wraps the value because strictjson.Parse reads only objects.
func parseValue(value v1alpha1.Value) (any, error) {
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

func toPodSpec(tree strictjson.Tree, spec *corev1.PodSpec) error {
	data, err := json.Marshal(tree)
	if err != nil {
		return err
	}
	return strictjson.RewordError(json.Unmarshal(data, spec))
}

// keyFilter selects keys of a patch. inListEntry is true for the keys of an object that is an entry of a list.
type keyFilter func(key string, value any, inListEntry bool) bool

// copyWithout returns a deep copy of a tree without the keys that drop selects. drop may be nil.
func copyWithout(tree strictjson.Tree, drop keyFilter) strictjson.Tree {
	return copyNode(tree, drop, false).(strictjson.Tree)
}

func copyNode(node any, drop keyFilter, isListEntry bool) any {
	switch node := node.(type) {
	case strictjson.Tree:
		object := strictjson.Tree{}
		for key, value := range node {
			if drop == nil || !drop(key, value, isListEntry) {
				object[key] = copyNode(value, drop, false)
			}
		}
		return object
	case []any:
		list := make([]any, len(node))
		for i, entry := range node {
			list[i] = copyNode(entry, drop, true)
		}
		return list
	}
	return node
}
