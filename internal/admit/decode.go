package admit

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/internal/names"
	"windlass.dev/windlass/internal/suggest"
)

// tree is decoded JSON whose numbers are still text.
type tree = map[string]any

func parseTree(raw []byte) (tree, error) {
	decoder := json.NewDecoder(bytes.NewReader(raw))
	decoder.UseNumber()
	var object tree
	err := decoder.Decode(&object)
	return object, err
}

// decodeStrictly decodes as much of node as fits target, and reports all that does not. Unlike a
// strict JSON decoder it goes on after a mistake, so that the rest of the spec is checked as well.
func decodeStrictly[T any](node any, target *T, path *field.Path) (field.ErrorList, error) {
	var d decoder
	data, err := json.Marshal(d.fit(node, reflect.TypeFor[T](), path))
	if err != nil {
		return nil, err
	}
	return d.errs, json.Unmarshal(data, target)
}

type decoder struct{ errs field.ErrorList }

var unmarshaler = reflect.TypeFor[json.Unmarshaler]()

// fit returns node without the parts that do not fit typ.
func (d *decoder) fit(node any, typ reflect.Type, path *field.Path) any {
	if typ.Kind() == reflect.Pointer {
		typ = typ.Elem()
	}
	if node == nil {
		return nil
	}
	if reflect.PointerTo(typ).Implements(unmarshaler) {
		return d.fitScalar(node, typ, path)
	}
	switch value := node.(type) {
	case tree:
		if typ.Kind() == reflect.Struct {
			return d.fitStruct(value, typ, path)
		}
		if typ.Kind() == reflect.Map {
			fitted := tree{}
			for _, key := range slices.Sorted(maps.Keys(value)) {
				fitted[key] = d.fit(value[key], typ.Elem(), path.Child(key))
			}
			return fitted
		}
	case []any:
		if typ.Kind() == reflect.Slice {
			return d.fitList(value, typ.Elem(), path)
		}
	case string:
		if typ.Kind() == reflect.String {
			return value
		}
	}
	return d.fitScalar(node, typ, path)
}

func (d *decoder) fitList(list []any, element reflect.Type, path *field.Path) []any {
	fitted := make([]any, len(list))
	for i, item := range list {
		if item == nil {
			d.refuse(path.Index(i), `the entry is empty: remove it, or quote it if "null" or "~" is meant`)
		}
		fitted[i] = d.fit(item, element, path.Index(i))
	}
	return fitted
}

func (d *decoder) fitStruct(object tree, typ reflect.Type, path *field.Path) tree {
	members, fitted := membersOf(typ), tree{}
	for _, key := range slices.Sorted(maps.Keys(object)) {
		if member, known := members[key]; known {
			fitted[key] = d.fit(object[key], member, path.Child(key))
			continue
		}
		known := slices.Collect(maps.Keys(members))
		d.errs = append(d.errs, field.Forbidden(path.Child(names.Cut(key, maxShown)), "unknown field: "+suggest.Advice(key, known)))
		// Reading it as the field that was meant spares the user errors that only follow from this one.
		if meant, ok := suggest.Nearest(key, known); ok && object[meant] == nil {
			var trial decoder
			if value := trial.fit(object[key], members[meant], path); trial.errs == nil {
				fitted[meant] = value
			}
		}
	}
	return fitted
}

const maxShown = 60

func (d *decoder) fitScalar(node any, typ reflect.Type, path *field.Path) any {
	data, _ := json.Marshal(node) // it was decoded from JSON
	err := json.Unmarshal(data, reflect.New(typ).Interface())
	if err == nil {
		return node
	}
	want, fix := expectation(typ, node)
	if want == "" {
		d.refuse(path, err.Error())
	} else {
		d.refuse(path, fmt.Sprintf("must be %s, not %s%s", want, names.Cut(string(data), maxShown), fix))
	}
	if typ.Kind() == reflect.Struct && !reflect.PointerTo(typ).Implements(unmarshaler) {
		return tree{} // so that it is not reported as missing too
	}
	return nil
}

func (d *decoder) refuse(path *field.Path, detail string) {
	d.errs = append(d.errs, field.TypeInvalid(path, field.OmitValueType{}, detail))
}

// expectation says what a type is written as, and how to get there from what was given.
func expectation(typ reflect.Type, given any) (want, fix string) {
	switch typ.Name() {
	case "Duration":
		return "a length of time", ": write a number with a unit, such as 30s"
	case "IntOrString":
		return "a whole number or a string", ""
	case "Time":
		return "a time", ": write it as 2006-01-02T15:04:05Z"
	}
	if reflect.PointerTo(typ).Implements(unmarshaler) {
		return "", ""
	}
	if _, quoted := given.(string); quoted {
		fix = ": write it without quotes; no expression can stand here"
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

var memberCache sync.Map

// membersOf maps the JSON names of a struct's fields, inlined ones included, to their types.
func membersOf(typ reflect.Type) map[string]reflect.Type {
	if cached, ok := memberCache.Load(typ); ok {
		return cached.(map[string]reflect.Type)
	}
	members := map[string]reflect.Type{}
	for member := range typ.Fields() {
		if name, _, _ := strings.Cut(member.Tag.Get("json"), ","); name != "" {
			members[name] = member.Type
		} else if member.Anonymous {
			maps.Copy(members, membersOf(member.Type))
		}
	}
	memberCache.Store(typ, members)
	return members
}
