package expr

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/names"
)

func newList(items []ref.Val) ref.Val { return types.NewRefValList(types.DefaultTypeAdapter, items) }

func listEntries(list traits.Lister) []ref.Val {
	all := make([]ref.Val, length(list))
	for i := range all {
		all[i] = list.Get(types.Int(i))
	}
	return all
}

// NewMap returns a CEL map with the given entries.
func NewMap(entries map[string]ref.Val) ref.Val { return newSortedMap(entries) }

// MapEntries returns the entries of a CEL map by their keys, or nil if the value is not a map.
func MapEntries(value ref.Val) map[string]ref.Val {
	mapper, ok := value.(traits.Mapper)
	if !ok {
		return nil
	}
	entries := map[string]ref.Val{}
	for it := mapper.Iterator(); it.HasNext() == types.True; {
		key := it.Next()
		name, _ := ToText(key) // A key is a string, an integer or a boolean, which all convert.
		entries[name] = mapper.Get(key)
	}
	return entries
}

// sortedMap is a map that iterates in the order of its keys, so that an expression always gives the same result.
type sortedMap struct {
	traits.Mapper
	keys []ref.Val
}

func newSortedMap(fields Vars) sortedMap {
	entries := make(map[ref.Val]ref.Val, len(fields))
	for key, value := range fields {
		entries[types.String(key)] = value
	}
	return sortKeys(types.NewRefValMap(types.DefaultTypeAdapter, entries))
}

func sortKeys(mapper traits.Mapper) sortedMap {
	keys := make([]ref.Val, 0, mapper.Size().(types.Int))
	for it := mapper.Iterator(); it.HasNext() == types.True; {
		keys = append(keys, it.Next())
	}
	slices.SortFunc(keys, func(a, b ref.Val) int {
		if comparer, ok := a.(traits.Comparer); ok && a.Type() == b.Type() {
			order, _ := comparer.Compare(b).(types.Int)
			return int(order)
		}
		return strings.Compare(a.Type().TypeName(), b.Type().TypeName())
	})
	return sortedMap{Mapper: mapper, keys: keys}
}

func (o sortedMap) Iterator() traits.Iterator {
	return types.NewRefValList(types.DefaultTypeAdapter, o.keys).Iterator()
}

// IsZeroValue implements traits.Zeroer, which optional.ofNonZeroValue() needs.
func (o sortedMap) IsZeroValue() bool { return len(o.keys) == 0 }

// Convert converts a value to a declared type, or returns an error if it has another type. Integers and numbers
// convert into each other, and a list of artifacts counts as the type `artifact`. An empty type accepts any value.
func Convert(value ref.Val, declared v1alpha1.ValueType) (ref.Val, error) {
	list, isList := value.(traits.Lister)
	switch {
	case declared == v1alpha1.TypeNumber:
		value = AsNumber(value)
	case declared == v1alpha1.TypeInteger:
		value = asInteger(value)
	case declared == v1alpha1.TypeArtifact && isList:
		return asArtifactList(list)
	case declared == v1alpha1.TypeArtifact && TypeOf(value) == v1alpha1.TypeArray && ContainsArtifacts(value):
		return value, nil // This is the reference to a long list of artifacts, which has not been loaded.
	}
	if declared == "" || declared == TypeOf(value) {
		return value, nil
	}
	return nil, fmt.Errorf("must be %s, not %s", TypeWithArticle(declared), Describe(value))
}

// FromText parses text as a value of a declared type. A string is taken as it is, and any other type is read as JSON.
func FromText(text string, declared v1alpha1.ValueType) (ref.Val, error) {
	if declared == "" || declared == v1alpha1.TypeString {
		return types.String(text), nil
	}
	value, err := ParseJSON([]byte(text))
	if errors.Is(err, errTooDeep) {
		return nil, err
	}
	if err != nil {
		return nil, fmt.Errorf("must be %s, not %q", TypeWithArticle(declared), names.Truncate(text, maxQuoted))
	}
	return Convert(value, declared)
}

// Coerce is a more lenient Convert, for a value that a person wrote. It also accepts a string that parses as the
// declared type, such as "3" for an integer, and locations for artifacts. It does not accept a number for a
// string, because by then YAML has turned a version such as 1.10 into 1.1.
func Coerce(value ref.Val, declared v1alpha1.ValueType) (ref.Val, error) {
	celText, isText := value.(types.String)
	text := string(celText)
	list, isList := value.(traits.Lister)
	isStructured := declared == v1alpha1.TypeArray || declared == v1alpha1.TypeObject
	switch {
	case declared == v1alpha1.TypeArtifact && strings.IndexAny(text, "{[") == 0 && json.Valid([]byte(text)):
		parsed, err := parseJSON([]byte(text), true)
		if err != nil {
			return nil, err
		}
		return Coerce(parsed, declared)
	case declared == v1alpha1.TypeArtifact && TypeOf(value) == v1alpha1.TypeObject:
		return locationToArtifact(value)
	case declared == v1alpha1.TypeArtifact && isList:
		return coerceToArtifactList(list)
	case isText && (isStructured || strings.TrimSpace(text) == text):
		return FromText(text, declared)
	case !isText && declared == v1alpha1.TypeString && TypeOf(value) != declared:
		return nil, fmt.Errorf("must be a string, not %s: quote it", Describe(value))
	}
	return Convert(value, declared)
}

// FromArgument parses a value that was given for a param, and coerces it to the param's type.
func FromArgument(argument v1alpha1.Value, declared v1alpha1.ValueType) (ref.Val, error) {
	value, err := FromValue(argument)
	if err != nil {
		return nil, err
	}
	return Coerce(value, declared)
}

// FromValue parses a value from a spec or a status. If that is a reference to a large value, it is not loaded.
func FromValue(value v1alpha1.Value) (ref.Val, error) {
	if len(value.Raw) == 0 {
		return types.NullValue, nil
	}
	if stored := value.Ref(); stored != nil {
		return NewRef(*stored), nil
	}
	return parseJSON(value.Raw, true)
}

// TypeOf returns a value's type, or "" for null.
func TypeOf(value ref.Val) v1alpha1.ValueType {
	if large, ok := value.(largeInteger); ok {
		return large.declared
	}
	if typ, ok := value.Type().(*types.Type); ok && (typ.Kind() != types.OpaqueKind || typ == artifactType) {
		return jsonType(typ)
	}
	return ""
}

// TypeWithArticle returns the name of a type for use in a sentence, such as "an integer" or "a string".
func TypeWithArticle(typ v1alpha1.ValueType) string {
	if strings.IndexAny(string(typ), "aio") == 0 {
		return "an " + string(typ)
	}
	return "a " + string(typ)
}

// Describe returns a short description of a value for an error message, such as `the string "abc"`.
func Describe(value ref.Val) string {
	if stored := AsRef(value); stored != nil {
		return fmt.Sprintf("%s of %d bytes", TypeWithArticle(stored.Type), stored.Size)
	}
	typ := TypeOf(value)
	if typ == v1alpha1.TypeArtifact {
		return TypeWithArticle(typ)
	}
	encoded, err := ToJSON(value)
	switch {
	case err != nil:
		return "a " + typeNames.Replace(value.Type().TypeName())
	case typ == "":
		return string(encoded.Raw)
	}
	return fmt.Sprintf("the %s %s", typ, names.Truncate(string(encoded.Raw), maxQuoted))
}
