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

// Type returns the type that a value of this shape has once stored, or "" if only its value tells.
func (s *Shape) Type() v1alpha1.ValueType {
	if s.likelyType != "" {
		return s.likelyType
	}
	return jsonType(s.typ)
}

// CertainType is Type, but "" for a value that may be null, or a number of either kind.
func (s *Shape) CertainType() v1alpha1.ValueType { return jsonType(s.typ) }

// ListOf is the shape of a list.
func ListOf(element *Shape) *Shape { return &Shape{typ: listType, element: element} }

// NounKey is what messages call a field of a map that a user wrote.
const NounKey = "key"

// OrNull is the shape of a value that may also be null. It can be compared with null, and still has
// its type where it stands alone.
func (s *Shape) OrNull() *Shape {
	return &Shape{typ: cel.DynType, likelyType: s.Type(), element: s.element, fields: s.fields, noun: s.noun}
}

// AfterStorage is the shape of a value that has been written as JSON and read again. It knows only the
// first level, so that shapes cannot grow along a chain of stages.
func (s *Shape) AfterStorage() *Shape {
	const maxFields = 100
	loose := func(inner *Shape) *Shape { return ShapeOf(inner.Type()).OrNull() }
	stored := ShapeOf(s.CertainType())
	if s.CertainType() == "" {
		stored = loose(s)
	}
	if s.element != nil {
		stored.element = loose(s.element)
	}
	if s.fields != nil && len(s.fields) <= maxFields {
		stored.noun, stored.fields = NounKey, map[string]*Shape{}
		for name, field := range s.fields {
			stored.fields[name] = loose(field)
		}
	}
	return stored
}

// nonNullType is the CEL type that a value has if nothing in it is null.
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

// Element is the shape of what a list holds.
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

// InferShape returns what is known of the expression's value. Of an unsound one, nothing is.
func (e *Expr) InferShape(scope *Shape) *Shape {
	shape, err := e.infer(scope)
	if err != nil {
		return ShapeOf("")
	}
	return cmp.Or(shape.optionalValue, shape)
}

// shapeOfType keeps of a computed type only what survives being stored.
func shapeOfType(typ *cel.Type) *Shape {
	switch typ.Kind() { //nolint:exhaustive // the other kinds are what they are stored as
	case types.ListKind:
		return ListOf(shapeOfType(typ.Parameters()[0]))
	case types.TimestampKind, types.DurationKind, types.BytesKind, types.UintKind, types.OpaqueKind:
		return &Shape{typ: cel.DynType, likelyType: jsonType(typ)}
	}
	return ShapeOf(jsonType(typ))
}

// ShapeOfLiteral returns what is known of a value whose strings are yet to be rendered.
func ShapeOfLiteral(value ref.Val, scope *Shape) *Shape {
	switch v := value.(type) {
	case types.String:
		if template, err := ParseTemplate(string(v)); err == nil && template.SoleExpr() != nil {
			return template.SoleExpr().InferShape(scope)
		}
	case types.Null:
		return nullShape
	case types.Double:
		if asInteger(v) != value { // it may have been written as an integer, so it may be used as one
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

// AnyOf is the shape of a value that has one of these shapes.
func AnyOf(shapes ...*Shape) *Shape {
	all := func(holds func(*Shape) bool) bool {
		return !slices.ContainsFunc(shapes, func(s *Shape) bool { return !holds(s) })
	}
	switch {
	case len(shapes) == 0:
		return ShapeOf("")
	case all(func(s *Shape) bool { return s == shapes[0] }):
		return shapes[0]
	case slices.ContainsFunc(shapes, isNull):
		return AnyOf(slices.DeleteFunc(slices.Clone(shapes), isNull)...).OrNull()
	case all(func(s *Shape) bool { return s.Type() == v1alpha1.TypeInteger || s.Type() == v1alpha1.TypeNumber }) &&
		!all(func(s *Shape) bool { return s.Type() == shapes[0].Type() }):
		return ShapeOf(v1alpha1.TypeNumber).OrNull()
	case !all(func(s *Shape) bool { return s.Type() == shapes[0].Type() }):
		return ShapeOf("")
	}
	common := &Shape{typ: shapes[0].typ, likelyType: shapes[0].likelyType}
	if !all(func(s *Shape) bool { return s.typ == common.typ }) {
		common = common.OrNull()
	}
	if all(func(s *Shape) bool { return s.fields != nil }) {
		common.noun, common.fields = NounKey, commonFields(shapes)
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

var nullShape = ShapeOf("")

func isNull(s *Shape) bool { return s == nullShape }

// commonFields has each field that any of the records has.
func commonFields(records []*Shape) map[string]*Shape {
	byName, seen := map[string][]*Shape{}, map[*Shape]bool{}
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

// MapEntries returns the fields of a map by name, or nil if the value is not one.
func MapEntries(value ref.Val) map[string]ref.Val {
	mapper, ok := value.(traits.Mapper)
	if !ok {
		return nil
	}
	members := map[string]ref.Val{}
	for it := mapper.Iterator(); it.HasNext() == types.True; {
		key := it.Next()
		name, _ := ToText(key) // a key is a string, an integer or a boolean
		members[name] = mapper.Get(key)
	}
	return members
}

// NewMap makes a map of its fields.
func NewMap(fields map[string]ref.Val) ref.Val { return newSortedMap(fields) }
