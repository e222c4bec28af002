package expr

import (
	"maps"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"

	"windlass.dev/windlass/api/v1alpha1"
)

// Shape is what is known, before a run, of a scope or of something in it.
type Shape struct {
	typ *cel.Type
	// fields is set on a record, whose names are all known; noun is what a message calls one of them.
	fields map[string]*Shape
	noun   string
	// element is set on a list whose entries are known.
	element *Shape
	// likelyType is the type of a value that CEL must treat as dynamic, such as an integer or null.
	likelyType v1alpha1.ValueType
	// optionalValue is what an optional holds.
	optionalValue *Shape
	// hint is set on a scope. See WithHint.
	hint func(Path) string
	// namedOnly refuses to read the record as a whole or by a computed name.
	namedOnly bool
	// allowedValues lists the only values that a string can have.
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

// ShapeOf is the shape of a value of a declared type. Without a known type, anything fits.
func ShapeOf(declared v1alpha1.ValueType) *Shape {
	if typ, known := celTypes[declared]; known {
		return &Shape{typ: typ}
	}
	return &Shape{typ: cel.DynType}
}

// RecordOf is the shape of a map whose keys are all known. Messages call each of them a noun.
func RecordOf(noun string, fields map[string]*Shape) *Shape {
	if fields == nil {
		fields = map[string]*Shape{}
	}
	return &Shape{typ: mapType, noun: noun, fields: fields}
}

// With returns a copy of a record that has further fields.
func (s *Shape) With(fields map[string]*Shape) *Shape {
	extended := *s
	extended.fields = maps.Clone(s.fields)
	maps.Copy(extended.fields, fields)
	return &extended
}

// Without returns a copy of a record that lacks one field.
func (s *Shape) Without(name string) *Shape {
	reduced := s.With(nil)
	delete(reduced.fields, name)
	return reduced
}

// WithHint returns a scope that asks hint for the fix when a path ends in an unknown name. If that
// gives none, the nearest name is advised.
func (s *Shape) WithHint(hint func(Path) string) *Shape {
	hinted := *s
	hinted.hint = hint
	return &hinted
}

// jsonType is the type that a value of a CEL type has once stored, or "" if only its value tells.
func jsonType(typ *cel.Type) v1alpha1.ValueType {
	switch typ.Kind() { //nolint:exhaustive // the other kinds have no one JSON type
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

// placeholderName names the variable that stands for any reference of a type. No source can spell it.
func placeholderName(typ *cel.Type) string { return "@" + typ.String() }

func declarePlaceholders() []cel.EnvOption {
	all := []*cel.Type{cel.TimestampType, cel.DurationType, stringMapType}
	for _, typ := range celTypes {
		if all = append(all, typ); typ != cel.DynType {
			all = append(all, cel.ListType(typ))
		}
	}
	options := make([]cel.EnvOption, 0, 2*len(all))
	for _, typ := range all {
		optional := cel.OptionalType(typ)
		options = append(options, cel.Variable(placeholderName(typ), typ), cel.Variable(placeholderName(optional), optional))
	}
	return options
}
