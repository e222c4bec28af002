package expr

import (
	"maps"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"

	"windlass.dev/windlass/api/v1alpha1"
)

// Shape is what is known about a value before a run: its type and, where possible, its fields or its entries.
// A scope is described by a Shape too, whose fields are `params`, `stages` and so on.
type Shape struct {
	// typ is the type that CEL's checker is given.
	typ *cel.Type
	// fields is set for a record, which is a map whose keys are all known.
	fields map[string]*Shape
	// noun is the word that error messages use for a field of the record, such as "param" or "output".
	noun string
	// element is set for a list whose entries have a known shape.
	element *Shape
	// likelyType is the type of a value that CEL has to treat as dynamic, such as an integer that may be null.
	likelyType v1alpha1.ValueType
	// optionalValue is set for an optional, and is the shape of the value inside it.
	optionalValue *Shape
	// hint may be set on a scope. See WithHint.
	hint func(Path) string
	// namedOnly is true for a record that may not be read as a whole, nor with a computed key.
	namedOnly bool
	// allowedValues is set for a string that has only a few possible values, such as a phase.
	allowedValues []string
}

var (
	listType      = cel.ListType(cel.DynType)
	mapType       = cel.MapType(cel.StringType, cel.DynType)
	stringMapType = cel.MapType(cel.StringType, cel.StringType)

	celTypes = map[v1alpha1.ValueType]*cel.Type{
		"":                    cel.DynType,
		v1alpha1.TypeString:   cel.StringType,
		v1alpha1.TypeInteger:  cel.IntType,
		v1alpha1.TypeNumber:   cel.DoubleType,
		v1alpha1.TypeBoolean:  cel.BoolType,
		v1alpha1.TypeArray:    listType,
		v1alpha1.TypeObject:   mapType,
		v1alpha1.TypeArtifact: artifactType,
	}
)

// ShapeOf returns the shape of a value of a declared type. For an empty or unknown type, the shape allows anything.
func ShapeOf(declared v1alpha1.ValueType) *Shape {
	if typ, known := celTypes[declared]; known {
		return &Shape{typ: typ}
	}
	return &Shape{typ: cel.DynType}
}

// RecordOf returns the shape of a map whose keys are all known. noun is the word that error messages use for a key,
// as in `unknown param "x"`.
func RecordOf(noun string, fields map[string]*Shape) *Shape {
	if fields == nil {
		fields = map[string]*Shape{}
	}
	return &Shape{typ: mapType, noun: noun, fields: fields}
}

// With returns a copy of a record with the given fields added or replaced.
func (s *Shape) With(fields map[string]*Shape) *Shape {
	extended := *s
	extended.fields = maps.Clone(s.fields)
	maps.Copy(extended.fields, fields)
	return &extended
}

// Without returns a copy of a record with one field removed.
func (s *Shape) Without(name string) *Shape {
	reduced := s.With(nil)
	delete(reduced.fields, name)
	return reduced
}

// WithHint returns a copy of a scope that calls hint for advice when a path ends in an unknown name. If hint returns
// "", the error suggests the nearest valid name.
func (s *Shape) WithHint(hint func(Path) string) *Shape {
	hinted := *s
	hinted.hint = hint
	return &hinted
}

// jsonType returns the type that a value of a CEL type has once it is stored, or "" if that depends on the value.
func jsonType(typ *cel.Type) v1alpha1.ValueType {
	switch typ.Kind() { //nolint:exhaustive // The other kinds have no single JSON type.
	case types.StringKind, types.BytesKind, types.TimestampKind, types.DurationKind:
		return v1alpha1.TypeString
	case types.IntKind, types.UintKind:
		return v1alpha1.TypeInteger
	case types.DoubleKind:
		return v1alpha1.TypeNumber
	case types.BoolKind:
		return v1alpha1.TypeBoolean
	case types.ListKind:
		return v1alpha1.TypeArray
	case types.MapKind:
		return v1alpha1.TypeObject
	case types.OpaqueKind:
		if len(typ.Parameters()) == 0 {
			return v1alpha1.TypeArtifact
		}
		return jsonType(typ.Parameters()[0]) // an optional
	}
	return ""
}

// placeholderName returns the name of the variable that replaces references of a type while an expression is checked.
// It starts with @, so no expression can name it.
func placeholderName(typ *cel.Type) string { return "@" + typ.String() }

// declarePlaceholders declares a placeholder variable for every type that a Shape can have.
func declarePlaceholders() []cel.EnvOption {
	all := []*cel.Type{cel.TimestampType, cel.DurationType, stringMapType}
	for _, typ := range celTypes {
		all = append(all, typ)
		if typ != cel.DynType { // listType is among celTypes already.
			all = append(all, cel.ListType(typ))
		}
	}
	options := make([]cel.EnvOption, 0, 2*len(all))
	for _, typ := range all {
		optional := cel.OptionalType(typ)
		options = append(options,
			cel.Variable(placeholderName(typ), typ),
			cel.Variable(placeholderName(optional), optional))
	}
	return options
}
