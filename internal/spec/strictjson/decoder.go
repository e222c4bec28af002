// Package strictjson checks JSON against a Go type, and reports every unknown field and wrong type with its path and
// a fix. encoding/json would stop at the first mistake, and describe it in Go's terms. Admission uses this package for
// whole manifests, and package podpatch for patches. Start with Decode.
package strictjson

import (
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/suggest"
)

// Tree is a decoded JSON object. Its numbers are json.Numbers, so they keep their digits.
type Tree = map[string]any

// Parse decodes a JSON object.
func Parse(raw []byte) (Tree, error) {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	var object Tree
	err := decoder.Decode(&object)
	return object, err
}

// Decode decodes as much of node as matches the type of target, and returns an error for each part that does not. It
// continues after a mistake, so that the caller can check the rest of the spec as well.
func Decode[T any](node any, target *T, path *field.Path) (field.ErrorList, error) {
	var d Decoder
	data, err := json.Marshal(d.Prune(node, reflect.TypeFor[T](), path))
	if err != nil {
		return nil, err
	}
	return d.Errors, json.Unmarshal(data, target)
}

// StringHook is called with each string, and with the type that is expected in its place. If it returns true, its
// result replaces the string without being checked.
type StringHook func(text string, typ reflect.Type, path *field.Path) (result any, handled bool)

// Decoder checks decoded JSON against Go types, and collects the errors. Its hooks are optional, and let it accept
// more than the type alone would.
type Decoder struct {
	Errors     field.ErrorList
	StringHook StringHook
	// ExtraKeyHook returns the type of a key that is allowed in any map or struct, and nil for other keys. fields holds
	// the struct's fields by their JSON names, and is nil for a map.
	ExtraKeyHook func(key string, fields map[string]reflect.Type) reflect.Type
}

func (d *Decoder) extraKeyType(key string, fields map[string]reflect.Type) reflect.Type {
	if d.ExtraKeyHook == nil {
		return nil
	}
	return d.ExtraKeyHook(key, fields)
}

// HasOwnDecoder reports whether a type implements json.Unmarshaler, as a quantity or a time does. It returns false for
// Windlass's kinds, such as Workflow, whose UnmarshalJSON only tolerates stored objects that do not match their fields.
func HasOwnDecoder(typ reflect.Type) bool {
	pointer := reflect.PointerTo(typ)
	isKind := pointer.Implements(reflect.TypeFor[runtime.Object]())
	return !isKind && pointer.Implements(reflect.TypeFor[json.Unmarshaler]())
}

// Prune returns a copy of node without the parts that do not match typ, and records an error for each of those.
func (d *Decoder) Prune(node any, typ reflect.Type, path *field.Path) any {
	if typ.Kind() == reflect.Pointer {
		typ = typ.Elem()
	}
	if node == nil {
		return nil
	}
	if text, isText := node.(string); isText && d.StringHook != nil {
		if result, handled := d.StringHook(text, typ, path); handled {
			return result
		}
	}
	if HasOwnDecoder(typ) {
		return d.pruneScalar(node, typ, path)
	}
	switch value := node.(type) {
	case Tree:
		if typ.Kind() == reflect.Struct {
			return d.pruneStruct(value, typ, path)
		}
		if typ.Kind() == reflect.Map {
			return d.pruneMap(value, typ.Elem(), path)
		}
	case []any:
		if typ.Kind() == reflect.Slice {
			return d.pruneList(value, typ.Elem(), path)
		}
	case string:
		if typ.Kind() == reflect.String {
			return value
		}
	}
	return d.pruneScalar(node, typ, path)
}

func (d *Decoder) pruneMap(object Tree, element reflect.Type, path *field.Path) Tree {
	pruned := Tree{}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		pruned[key] = d.Prune(object[key], cmp.Or(d.extraKeyType(key, nil), element), path.Child(key))
	}
	return pruned
}

func (d *Decoder) pruneList(list []any, element reflect.Type, path *field.Path) []any {
	pruned := make([]any, len(list))
	for i, item := range list {
		if item == nil {
			d.addTypeError(path.Index(i), `the entry is empty: remove it, or quote it if "null" or "~" is meant`)
		}
		pruned[i] = d.Prune(item, element, path.Index(i))
	}
	return pruned
}

func (d *Decoder) pruneStruct(object Tree, typ reflect.Type, path *field.Path) Tree {
	fields := fieldTypes(typ)
	pruned := Tree{}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if fieldType := cmp.Or(fields[key], d.extraKeyType(key, fields)); fieldType != nil {
			pruned[key] = d.Prune(object[key], fieldType, path.Child(key))
			continue
		}
		fieldNames := slices.Collect(maps.Keys(fields))
		keyPath := path.Child(names.Truncate(key, maxShown))
		d.Errors = append(d.Errors, field.Forbidden(keyPath, "unknown field: "+suggest.Advice(key, fieldNames)))

		// Use the value for the field that was probably meant. That spares the user the errors which would only
		// follow from the typo, such as that the field is missing.
		if meant, found := suggest.Nearest(key, fieldNames); found && object[meant] == nil {
			var trial Decoder
			value := trial.Prune(object[key], fields[meant], path)
			if trial.Errors == nil {
				pruned[meant] = value
			}
		}
	}
	return pruned
}

// maxShown is how many bytes of a key or a value an error repeats.
const maxShown = 60

// pruneScalar lets encoding/json decide whether a node matches typ. It handles scalars, types with their own decoder,
// and nodes of the wrong kind altogether.
func (d *Decoder) pruneScalar(node any, typ reflect.Type, path *field.Path) any {
	data, _ := json.Marshal(node) // The node was decoded from JSON, so it encodes.
	err := json.Unmarshal(data, reflect.New(typ).Interface())
	if err == nil {
		return node
	}
	expected, advice := d.DescribeType(typ, node)
	if expected == "" {
		d.addTypeError(path, RewordError(err).Error())
	} else {
		shown := names.Truncate(string(data), maxShown)
		d.addTypeError(path, fmt.Sprintf("must be %s, not %s%s", expected, shown, advice))
	}
	if typ.Kind() == reflect.Struct && !HasOwnDecoder(typ) {
		return Tree{} // With nil, later checks would also report the field as missing.
	}
	return nil
}

func (d *Decoder) addTypeError(path *field.Path, detail string) {
	d.Errors = append(d.Errors, field.TypeInvalid(path, field.OmitValueType{}, detail))
}

// DescribeType returns a user's name for a Go type, such as "a list", and advice for someone who wrote actual instead.
// The advice is empty or starts with a colon. Both are empty for a type whose own decoder explains its errors.
func (d *Decoder) DescribeType(typ reflect.Type, actual any) (name, advice string) {
	if typ == reflect.TypeFor[resource.Quantity]() {
		return "a quantity", ": write one such as 250m, 64Mi or 2"
	}
	switch typ.Name() {
	case "Duration":
		return "a length of time", ": write a number with a unit, such as 30s"
	case "IntOrString":
		return "a whole number or a string", ""
	case "Time":
		return "a time", ": write it as 2006-01-02T15:04:05Z"
	}
	if HasOwnDecoder(typ) {
		return "", ""
	}
	if _, isString := actual.(string); isString {
		advice = ": write it without quotes"
		if d.StringHook == nil {
			advice += "; no expression can stand here"
		}
	}
	switch typ.Kind() { //nolint:exhaustive // The other kinds that the API uses are integers.
	case reflect.String:
		return "a string", ": quote it"
	case reflect.Slice:
		return "a list", ": write it as [first, second]"
	case reflect.Struct, reflect.Map:
		return "a map of fields", ": write it as {field: value}"
	case reflect.Bool:
		return "true or false", advice
	case reflect.Float64:
		return "a number", advice
	}
	return "a whole number", advice
}

// fieldTypesCache holds the results of fieldTypes by struct type. They never change.
var fieldTypesCache sync.Map

// fieldTypes returns the types of a struct's fields by their JSON names, including the fields of inlined structs.
func fieldTypes(typ reflect.Type) map[string]reflect.Type {
	if cached, ok := fieldTypesCache.Load(typ); ok {
		return cached.(map[string]reflect.Type)
	}
	fields := map[string]reflect.Type{}
	for structField := range typ.Fields() {
		if name, _, _ := strings.Cut(structField.Tag.Get("json"), ","); name != "" {
			fields[name] = structField.Type
		} else if structField.Anonymous {
			maps.Copy(fields, fieldTypes(structField.Type))
		}
	}
	fieldTypesCache.Store(typ, fields)
	return fields
}
