// Package strictjson decides which parts of some JSON fit a Go type, and names each one that does not,
// with its path and the fix.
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

// Tree is decoded JSON whose numbers are still text.
type Tree = map[string]any

// Parse reads a JSON object.
func Parse(raw []byte) (Tree, error) {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	var object Tree
	err := decoder.Decode(&object)
	return object, err
}

// Decode decodes as much of node as fits target, and reports all that does not. Unlike a
// strict JSON decoder it goes on after a mistake, so that the rest of the spec is checked as well.
func Decode[T any](node any, target *T, path *field.Path) (field.ErrorList, error) {
	var d Decoder
	data, err := json.Marshal(d.Prune(node, reflect.TypeFor[T](), path))
	if err != nil {
		return nil, err
	}
	return d.Errors, json.Unmarshal(data, target)
}

// Decoder gathers misfits. Its hooks, which may be nil, admit what the type alone would not.
type Decoder struct {
	Errors field.ErrorList
	// StringHook is shown each string, with the type that is wanted there. If it takes the string, its
	// result stands in that place, unchecked.
	StringHook func(text string, typ reflect.Type, path *field.Path) (result any, taken bool)
	// ExtraKeyHook returns the type of a key that may stand in any map or struct, or nil for other keys.
	// members is nil for a map.
	ExtraKeyHook func(key string, members map[string]reflect.Type) reflect.Type
}

func (d *Decoder) extraKeyType(key string, members map[string]reflect.Type) reflect.Type {
	if d.ExtraKeyHook == nil {
		return nil
	}
	return d.ExtraKeyHook(key, members)
}

// HasOwnDecoder reports whether a type reads its own JSON, as a quantity or a time does.
// Windlass's kinds do not count. They have a decoder only to survive JSON that does not fit their fields.
func HasOwnDecoder(typ reflect.Type) bool {
	pointer := reflect.PointerTo(typ)
	isKind := pointer.Implements(reflect.TypeFor[runtime.Object]())
	return !isKind && pointer.Implements(reflect.TypeFor[json.Unmarshaler]())
}

// Prune returns node without the parts that do not fit typ.
func (d *Decoder) Prune(node any, typ reflect.Type, path *field.Path) any {
	if typ.Kind() == reflect.Pointer {
		typ = typ.Elem()
	}
	if node == nil {
		return nil
	}
	if text, isText := node.(string); isText && d.StringHook != nil {
		if result, taken := d.StringHook(text, typ, path); taken {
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
			fitted := Tree{}
			for _, key := range slices.Sorted(maps.Keys(value)) {
				fitted[key] = d.Prune(value[key], cmp.Or(d.extraKeyType(key, nil), typ.Elem()), path.Child(key))
			}
			return fitted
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

func (d *Decoder) pruneList(list []any, element reflect.Type, path *field.Path) []any {
	fitted := make([]any, len(list))
	for i, item := range list {
		if item == nil {
			d.refuse(path.Index(i), `the entry is empty: remove it, or quote it if "null" or "~" is meant`)
		}
		fitted[i] = d.Prune(item, element, path.Index(i))
	}
	return fitted
}

func (d *Decoder) pruneStruct(object Tree, typ reflect.Type, path *field.Path) Tree {
	members, fitted := fieldTypes(typ), Tree{}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if member := cmp.Or(members[key], d.extraKeyType(key, members)); member != nil {
			fitted[key] = d.Prune(object[key], member, path.Child(key))
			continue
		}
		known := slices.Collect(maps.Keys(members))
		d.Errors = append(d.Errors, field.Forbidden(path.Child(names.Truncate(key, maxShown)), "unknown field: "+suggest.Advice(key, known)))
		// Reading it as the field that was meant spares the user errors that only follow from this one.
		if meant, ok := suggest.Nearest(key, known); ok && object[meant] == nil {
			var trial Decoder
			if value := trial.Prune(object[key], members[meant], path); trial.Errors == nil {
				fitted[meant] = value
			}
		}
	}
	return fitted
}

const maxShown = 60

func (d *Decoder) pruneScalar(node any, typ reflect.Type, path *field.Path) any {
	data, _ := json.Marshal(node) // it was decoded from JSON
	err := json.Unmarshal(data, reflect.New(typ).Interface())
	if err == nil {
		return node
	}
	want, fix := d.DescribeType(typ, node)
	if want == "" {
		d.refuse(path, err.Error())
	} else {
		d.refuse(path, fmt.Sprintf("must be %s, not %s%s", want, names.Truncate(string(data), maxShown), fix))
	}
	if typ.Kind() == reflect.Struct && !HasOwnDecoder(typ) {
		return Tree{} // so that it is not reported as missing too
	}
	return nil
}

func (d *Decoder) refuse(path *field.Path, detail string) {
	d.Errors = append(d.Errors, field.TypeInvalid(path, field.OmitValueType{}, detail))
}

// DescribeType says what a type is written as, and how to get there from what was given. want is
// empty for a type whose own errors say so.
func (d *Decoder) DescribeType(typ reflect.Type, given any) (want, fix string) {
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
	if _, quoted := given.(string); quoted && d.StringHook == nil {
		fix = ": write it without quotes; no expression can stand here"
	} else if quoted {
		fix = ": write it without quotes"
	}
	switch typ.Kind() { //nolint:exhaustive // the rest are integers
	case reflect.String:
		return "a string", ": quote it"
	case reflect.Slice:
		return "a list", ": write it as [first, second]"
	case reflect.Struct, reflect.Map:
		return "a map of fields", ": write it as {field: value}"
	case reflect.Bool:
		return "true or false", fix
	case reflect.Float64:
		return "a number", fix
	}
	return "a whole number", fix
}

var fieldTypesCache sync.Map

// fieldTypes maps the JSON names of a struct's fields, inlined ones included, to their types.
func fieldTypes(typ reflect.Type) map[string]reflect.Type {
	if cached, ok := fieldTypesCache.Load(typ); ok {
		return cached.(map[string]reflect.Type)
	}
	members := map[string]reflect.Type{}
	for member := range typ.Fields() {
		if name, _, _ := strings.Cut(member.Tag.Get("json"), ","); name != "" {
			members[name] = member.Type
		} else if member.Anonymous {
			maps.Copy(members, fieldTypes(member.Type))
		}
	}
	fieldTypesCache.Store(typ, members)
	return members
}
