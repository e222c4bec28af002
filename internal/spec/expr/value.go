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

// sortedMap is a map that iterates in key order, so that an expression always gives the same value.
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

// IsZeroValue serves optional.ofNonZeroValue().
func (o sortedMap) IsZeroValue() bool { return len(o.keys) == 0 }

// Convert gives a value its declared type. Integers and numbers convert into each other, and a list of
// artifacts serves as an artifact.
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
		return value, nil // a reference to a long list
	}
	if declared == "" || declared == TypeOf(value) {
		return value, nil
	}
	return nil, fmt.Errorf("must be %s, not %s", TypeWithArticle(declared), Describe(value))
}

// FromText reads a value of a declared type from text: a string as it is, any other type as JSON.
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

// Coerce gives a value that a person wrote its declared type. A string that parses exactly is accepted
// for any type, but nothing else is for a string: YAML has already made 1.10 into 1.1.
func Coerce(value ref.Val, declared v1alpha1.ValueType) (ref.Val, error) {
	text, isText := value.(types.String)
	structured := declared == v1alpha1.TypeArray || declared == v1alpha1.TypeObject
	switch {
	case declared == v1alpha1.TypeArtifact && isText && json.Valid([]byte(text)) && strings.HasPrefix(string(text), "{"):
		parsed, err := parseJSON([]byte(text), true)
		if err != nil {
			return nil, err
		}
		return Coerce(parsed, declared)
	case declared == v1alpha1.TypeArtifact && TypeOf(value) == v1alpha1.TypeObject:
		return locationToArtifact(value)
	case isText && (structured || strings.TrimSpace(string(text)) == string(text)):
		return FromText(string(text), declared)
	case !isText && declared == v1alpha1.TypeString && TypeOf(value) != declared:
		return nil, fmt.Errorf("must be a string, not %s: quote it", Describe(value))
	}
	return Convert(value, declared)
}

// FromArgument reads a stored value, and fits it to a declared type.
func FromArgument(given v1alpha1.Value, declared v1alpha1.ValueType) (ref.Val, error) {
	value, err := FromValue(given)
	if err != nil {
		return nil, err
	}
	return Coerce(value, declared)
}

// FromValue reads a stored value.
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

// TypeWithArticle returns a type's name with its article.
func TypeWithArticle(typ v1alpha1.ValueType) string {
	if strings.IndexAny(string(typ), "aio") == 0 {
		return "an " + string(typ)
	}
	return "a " + string(typ)
}

// Describe names a value in a message.
func Describe(value ref.Val) string {
	typ := TypeOf(value)
	if r := AsRef(value); r != nil {
		return fmt.Sprintf("%s of %d bytes", TypeWithArticle(r.Type), r.Size)
	} else if typ == v1alpha1.TypeArtifact {
		return TypeWithArticle(typ)
	}
	encoded, err := ToJSON(value)
	switch {
	case err != nil:
		return "a " + value.Type().TypeName()
	case typ == "":
		return string(encoded.Raw)
	}
	return fmt.Sprintf("the %s %s", typ, names.Truncate(string(encoded.Raw), maxQuoted))
}
