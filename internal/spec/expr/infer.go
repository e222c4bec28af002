package expr

import (
	"cmp"
	"slices"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"windlass.dev/windlass/api/v1alpha1"
)

// Type returns the type that a value of this shape has once it is stored, or "" if that is known only at run time.
func (s *Shape) Type() v1alpha1.ValueType {
	if s.likelyType != "" {
		return s.likelyType
	}
	return jsonType(s.typ)
}

// CertainType is like Type, but returns "" for a value that may be null, or that may be an integer or a number.
func (s *Shape) CertainType() v1alpha1.ValueType { return jsonType(s.typ) }

// ListOf returns the shape of a list whose entries have the given shape.
func ListOf(element *Shape) *Shape { return &Shape{typ: listType, element: element} }

// NounKey is the word that error messages use for a field of a map that the author wrote. See RecordOf.
const NounKey = "key"

// OrNull returns the shape of a value that has shape s or is null. An expression may compare such a value with null.
// An expression that consists of the value alone still has the type of s.
func (s *Shape) OrNull() *Shape {
	return &Shape{typ: cel.DynType, likelyType: s.Type(), element: s.element, fields: s.fields, noun: s.noun}
}

// AfterStorage returns the shape that a value has after it is written as JSON and read again. The result describes
// only the first level of the value, so that shapes cannot grow along a chain of stages.
func (s *Shape) AfterStorage() *Shape {
	const maxFields = 100
	typeOnly := func(inner *Shape) *Shape { return ShapeOf(inner.Type()).OrNull() }
	stored := ShapeOf(s.CertainType())
	if s.CertainType() == "" {
		stored = typeOnly(s)
	}
	if s.element != nil {
		stored.element = typeOnly(s.element)
	}
	if s.fields != nil && len(s.fields) <= maxFields {
		stored.noun = NounKey
		stored.fields = map[string]*Shape{}
		for name, field := range s.fields {
			stored.fields[name] = typeOnly(field)
		}
	}
	return stored
}

// nonNullType returns the CEL type that the value has if nothing in it is null.
func (s *Shape) nonNullType() *cel.Type {
	switch {
	case s.optionalValue != nil:
		return cel.OptionalType(s.optionalValue.nonNullType())
	case s.element != nil && s.element.Type() != "":
		return cel.ListType(celTypes[s.element.Type()])
	case s.likelyType != "":
		return celTypes[s.likelyType]
	}
	return s.typ
}

// Element returns the shape of a list's entries. If that is not known, it returns a shape that allows anything.
func (s *Shape) Element() *Shape {
	if s.element == nil {
		return ShapeOf("")
	}
	return s.element
}

// ContainsArtifacts reports whether a value of this shape is an artifact, or a list of them at any depth.
func (s *Shape) ContainsArtifacts() bool {
	return s.Type() == v1alpha1.TypeArtifact || s.element != nil && s.element.ContainsArtifacts()
}

// InferShape returns what is known of the expression's result. For an invalid expression, nothing is known.
func (e *Expr) InferShape(scope *Shape) *Shape {
	shape, err := e.infer(scope)
	if err != nil {
		return ShapeOf("")
	}
	return cmp.Or(shape.optionalValue, shape)
}

// shapeOfType converts a type from CEL's checker into a shape. It keeps only what survives being stored as JSON.
func shapeOfType(typ *cel.Type) *Shape {
	switch typ.Kind() { //nolint:exhaustive // The other kinds keep their type when they are stored.
	case types.ListKind:
		return ListOf(shapeOfType(typ.Parameters()[0]))
	case types.TimestampKind, types.DurationKind, types.BytesKind, types.UintKind, types.OpaqueKind:
		return &Shape{typ: cel.DynType, likelyType: jsonType(typ)}
	}
	return ShapeOf(jsonType(typ))
}

// ShapeOfLiteral returns the shape that a value from a manifest will have once its expressions are rendered.
func ShapeOfLiteral(value ref.Val, scope *Shape) *Shape {
	switch v := value.(type) {
	case types.String:
		if sole := parseSoleExpr(string(v)); sole != nil {
			return sole.InferShape(scope)
		}
	case types.Null:
		return nullShape
	case types.Double:
		if asInteger(v) != value { // A whole number may have been written as an integer, so it may be used as one.
			return ShapeOf(v1alpha1.TypeNumber).OrNull()
		}
	case traits.Lister:
		entries := make([]*Shape, length(v))
		for i := range entries {
			entries[i] = ShapeOfLiteral(v.Get(types.Int(i)), scope)
		}
		return ListOf(AnyOf(entries...))
	case sortedMap:
		fields := map[string]*Shape{}
		for key, field := range MapEntries(v) {
			fields[key] = ShapeOfLiteral(field, scope)
		}
		return RecordOf(NounKey, fields)
	}
	return ShapeOf(TypeOf(value))
}

// AnyOf returns the shape of a value that has one of the given shapes.
func AnyOf(shapes ...*Shape) *Shape {
	all := func(matches func(*Shape) bool) bool {
		return !slices.ContainsFunc(shapes, func(s *Shape) bool { return !matches(s) })
	}
	hasSameType := func(s *Shape) bool { return s.Type() == shapes[0].Type() }
	isNumber := func(s *Shape) bool { return s.Type() == v1alpha1.TypeInteger || s.Type() == v1alpha1.TypeNumber }
	switch {
	case len(shapes) == 0:
		return ShapeOf("")
	case all(func(s *Shape) bool { return s == shapes[0] }):
		return shapes[0]
	case slices.ContainsFunc(shapes, isNull):
		return AnyOf(slices.DeleteFunc(slices.Clone(shapes), isNull)...).OrNull()
	case all(isNumber) && !all(hasSameType):
		return ShapeOf(v1alpha1.TypeNumber).OrNull()
	case !all(hasSameType):
		return ShapeOf("")
	}
	common := &Shape{typ: shapes[0].typ, likelyType: shapes[0].likelyType}
	if !all(func(s *Shape) bool { return s.typ == common.typ }) {
		common = common.OrNull()
	}
	if all(func(s *Shape) bool { return s.fields != nil }) {
		common.noun = NounKey
		common.fields = mergeFields(shapes)
	}
	if all(func(s *Shape) bool { return s.element != nil }) {
		elements := make([]*Shape, len(shapes))
		for i, s := range shapes {
			elements[i] = s.element
		}
		common.element = AnyOf(elements...)
	}
	return common
}

// nullShape is the shape of a literal null. It is recognised by its address.
var nullShape = ShapeOf("")

func isNull(s *Shape) bool { return s == nullShape }

// mergeFields returns every field that any of the records has.
func mergeFields(records []*Shape) map[string]*Shape {
	byName := map[string][]*Shape{}
	seen := map[*Shape]bool{}
	for _, record := range records {
		if seen[record] {
			continue
		}
		seen[record] = true
		for name, field := range record.fields {
			byName[name] = append(byName[name], field)
		}
	}
	fields := map[string]*Shape{}
	for name, shapes := range byName {
		fields[name] = AnyOf(shapes...)
	}
	return fields
}
