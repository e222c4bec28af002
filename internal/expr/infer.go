package expr

import (
	"maps"
	"slices"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"windlass.dev/windlass/api/v1alpha1"
)

// Type returns the type that a value of this shape has once stored, or "" if only its value tells.
func (s *Shape) Type() v1alpha1.ValueType {
	if s.likely != "" {
		return s.likely
	}
	return jsonType(s.typ)
}

// ListOf is the shape of a list.
func ListOf(element *Shape) *Shape { return &Shape{typ: listType, element: element} }

// OrNull is the shape of a value that may also be null. It can be compared with null, and still has
// its type where it stands alone.
func (s *Shape) OrNull() *Shape { return &Shape{typ: cel.DynType, likely: s.Type()} }

// Element is the shape of what a list holds.
func (s *Shape) Element() *Shape {
	if s.element == nil {
		return ShapeOf("")
	}
	return s.element
}

// Shape returns what is known of the expression's value. Of an unsound one, nothing is.
func (e *Expr) Shape(scope *Shape) *Shape {
	shape, err := e.infer(scope)
	if err != nil {
		return ShapeOf("")
	}
	return shape
}

// shapeOfType keeps of a computed type only what survives being stored.
func shapeOfType(typ *cel.Type) *Shape {
	switch typ.Kind() { //nolint:exhaustive // the other kinds are what they are stored as
	case types.ListKind:
		return ListOf(shapeOfType(typ.Parameters()[0]))
	case types.TimestampKind, types.DurationKind, types.BytesKind, types.UintKind, types.OpaqueKind:
		return &Shape{typ: cel.DynType, likely: jsonType(typ)}
	}
	return ShapeOf(jsonType(typ))
}

// ShapeOfLiteral returns what is known of a value whose strings are yet to be rendered.
func ShapeOfLiteral(value ref.Val, scope *Shape) *Shape {
	switch v := value.(type) {
	case types.String:
		if template, err := ParseTemplate(string(v)); err == nil && template.Only() != nil {
			return template.Only().Shape(scope)
		}
	case traits.Lister:
		var element *Shape
		for i := range length(v) {
			element = either(element, ShapeOfLiteral(v.Get(types.Int(i)), scope))
		}
		return ListOf(element)
	case object:
		fields := map[string]*Shape{}
		for key, field := range Members(v) {
			fields[key] = ShapeOfLiteral(field, scope)
		}
		return Record("key", fields)
	}
	return ShapeOf(TypeOf(value))
}

// either is the shape of a value that has one of two shapes. A nil shape adds nothing.
func either(a, b *Shape) *Shape {
	numeric := []v1alpha1.ValueType{v1alpha1.TypeInteger, v1alpha1.TypeNumber}
	switch {
	case a == nil:
		return b
	case b == nil:
		return a
	case a.fields != nil && b.fields != nil:
		fields := maps.Clone(a.fields)
		for key, field := range b.fields {
			fields[key] = either(fields[key], field)
		}
		return Record(a.noun, fields)
	case a.typ == listType && b.typ == listType:
		return ListOf(either(a.Element(), b.Element()))
	case a.typ == b.typ && a.likely == b.likely:
		return &Shape{typ: a.typ, likely: a.likely}
	case slices.Contains(numeric, a.Type()) && slices.Contains(numeric, b.Type()):
		return &Shape{typ: cel.DynType, likely: v1alpha1.TypeNumber}
	}
	return ShapeOf("")
}

// Members returns the fields of a map by name, or nil if the value is not one.
func Members(value ref.Val) map[string]ref.Val {
	mapper, ok := value.(traits.Mapper)
	if !ok {
		return nil
	}
	members := map[string]ref.Val{}
	for it := mapper.Iterator(); it.HasNext() == types.True; {
		key := it.Next()
		name, _ := Text(key) // a key is a string, an integer or a boolean
		members[name] = mapper.Get(key)
	}
	return members
}

// Object makes a map of its fields.
func Object(fields map[string]ref.Val) ref.Val { return newObject(fields) }
