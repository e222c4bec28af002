package expr

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"windlass.dev/windlass/api/v1alpha1"
)

// MaxInlineSize is the size of the largest value that is stored in an object, as JSON.
const MaxInlineSize = 64 << 10

// ValueStore keeps the values that are too large for an object.
type ValueStore interface {
	Load(v1alpha1.ValueRef) (ref.Val, error)
	Save([]byte) (v1alpha1.Blob, error)
}

// ErrNoStore is the failure to keep or to read a large value where there is no gateway.
var ErrNoStore = errors.New("a value over 64 KiB needs the gateway, which cannot be used here")

// The entries of Vars that no expression can name.
const (
	storeKey = "@shelf"
	refsKey  = "@refs"
)

type storeEntry struct {
	opaque
	ValueStore
}

// refsEntry lists the references in a scope, so that one without any costs nothing.
type refsEntry struct {
	opaque
	placed []scopeRef
}

type scopeRef struct {
	path Path
	unloadedValue
}

// unloadedValue is a value that has not been loaded. An expression never sees one.
type unloadedValue struct {
	opaque
	v1alpha1.ValueRef
	// declared is applied once it has been.
	declared v1alpha1.ValueType
}

func (r unloadedValue) Type() ref.Type { return ShapeOf(r.ValueRef.Type).typ }
func (r unloadedValue) Value() any     { return r.ValueRef }

// NewRef makes a value of a reference.
func NewRef(stored v1alpha1.ValueRef) ref.Val { return unloadedValue{ValueRef: stored} }

// AsRef returns the reference that a value is, or nil.
func AsRef(value ref.Val) *v1alpha1.ValueRef {
	if r, ok := value.(unloadedValue); ok {
		return &r.ValueRef
	}
	return nil
}

// DecodeRef reads the content of a reference's blob.
func DecodeRef(stored v1alpha1.ValueRef, data []byte) (ref.Val, error) {
	if stored.Type == v1alpha1.TypeString {
		return types.String(data), nil
	}
	return parseJSON(data, stored.Artifacts)
}

// WithStore says where large values are.
func (v Vars) WithStore(shelf ValueStore) Vars {
	if shelf == nil {
		return v
	}
	vars := Vars{}
	maps.Copy(vars, v)
	vars[storeKey] = storeEntry{ValueStore: shelf}
	return vars
}

// ValueStore returns where large values are, or nil.
func (v Vars) ValueStore() ValueStore {
	entry, _ := v[storeKey].(storeEntry)
	return entry.ValueStore
}

// Load returns the value that a reference stands for, and any other value as it is.
func (v Vars) Load(value ref.Val) (ref.Val, error) {
	r, ok := value.(unloadedValue)
	switch {
	case !ok:
		return value, nil
	case v.ValueStore() == nil:
		return nil, ErrNoStore
	}
	loaded, err := v.ValueStore().Load(r.ValueRef)
	if err != nil {
		return nil, err
	}
	return convertOutput(loaded, r.declared)
}

// Save stores bytes.
func (v Vars) Save(data []byte) (v1alpha1.Blob, error) {
	if v.ValueStore() == nil {
		return v1alpha1.Blob{}, ErrNoStore
	}
	return v.ValueStore().Save(data)
}

// EncodeOrSave encodes a value. If it takes more than so much room, it is shelved and its reference is returned.
func (v Vars) EncodeOrSave(value ref.Val, room int) (v1alpha1.Value, error) {
	// A reference takes room too, and only text, lists and maps can be longer than it.
	const refSize = 256
	room = max(room, refSize)
	text, isText := asString(value)
	stored, data := v1alpha1.ValueRef{Type: TypeOf(value)}, []byte(text)
	if !isText || len(text) <= room {
		e, err := encodeStored(value)
		inline := v1alpha1.Value{Raw: e.out.Bytes()}
		if err != nil || inline.StoredSize() <= room || AsRef(value) != nil || AsArtifact(value) != nil {
			return inline, err
		}
		stored.Artifacts = len(e.artifacts) > 0 || e.hasListMarks
		if !isText {
			data = inline.Raw
		}
	}
	switch {
	case len(data) > MaxValueSize:
		return v1alpha1.Value{}, ErrTooLarge
	case !utf8.Valid(data):
		return v1alpha1.Value{}, errNotText
	}
	blob, err := v.Save(data)
	if stored.Blob = blob; err != nil {
		return v1alpha1.Value{}, &StoreError{err}
	}
	return stored.Value(), nil
}

// StoreError is a failure to keep a value that is sound.
type StoreError struct{ error }

func (e *StoreError) Unwrap() error { return e.error }

// RenderKeepingRef is RenderValue, but a value that only names a large one gives its reference, unloaded.
func (v Vars) RenderKeepingRef(value v1alpha1.Value) (ref.Val, error) {
	tree, err := FromValue(value)
	if err != nil {
		return nil, err
	}
	if text, ok := tree.(types.String); ok {
		if template, err := ParseTemplate(string(text)); err == nil && template.SoleExpr() != nil {
			return template.SoleExpr().evalKeepingRef(v)
		}
	}
	return v.RenderTree(tree)
}

func (e *Expr) evalKeepingRef(vars Vars) (ref.Val, error) {
	if len(e.References) == 1 {
		only := e.References[0]
		last := only.steps[len(only.steps)-1]
		whole := last.node == e.tree.NativeRep().Expr().ID() && !last.inHas
		for _, each := range vars.refs() {
			if whole && slices.Equal(each.path, only.Path) {
				return each.unloadedValue, nil
			}
		}
	}
	return e.Eval(vars)
}

// NeedsLoading reports whether some reads would have to load a large value.
func (v Vars) NeedsLoading(reads Reads) bool {
	return slices.ContainsFunc(v.refs(), func(each scopeRef) bool { return reads.MayRead(each.path...) })
}

func (v Vars) refs() []scopeRef {
	entry, _ := v[refsKey].(refsEntry)
	return entry.placed
}

// addRefs lists the references at those paths of a scope at which one can be.
func (v Vars) addRefs(scope *v1alpha1.ExpressionScope) Vars {
	var placed []scopeRef
	visitScopeValues(scope, func(path Path, value *v1alpha1.Value, declared v1alpha1.ValueType) {
		if stored := value.Ref(); stored != nil {
			placed = append(placed, scopeRef{path, unloadedValue{ValueRef: *stored, declared: declared}})
		}
	})
	if placed != nil {
		v[refsKey] = refsEntry{placed: placed}
	}
	return v
}

// visitScopeValues visits the values of a scope. What visit changes is written back.
func visitScopeValues(scope *v1alpha1.ExpressionScope, visit func(Path, *v1alpha1.Value, v1alpha1.ValueType)) {
	among := func(values map[string]v1alpha1.TypedValue, parent ...string) {
		for name, typed := range values {
			size := len(typed.Value.Raw)
			if visit(append(slices.Clip(parent), name), &typed.Value, typed.Type); len(typed.Value.Raw) != size {
				values[name] = typed
			}
		}
	}
	among(scope.Params, "params")
	for name, facts := range scope.Stages {
		if among(facts.Outputs, "stages", name, "outputs"); facts.Items != nil {
			visit(Path{"stages", name, "items"}, facts.Items, "")
		}
	}
	visit(Path{"item"}, &scope.Item, "")
}

// ShrinkScope returns a scope that is small enough to be carried by an object, by shelving values if need be.
func (v Vars) ShrinkScope(scope v1alpha1.ExpressionScope) (_ v1alpha1.ExpressionScope, err error) {
	const maxScope, maxKept = 2 * MaxInlineSize, 1 << 10
	size := 0
	visitScopeValues(&scope, func(_ Path, value *v1alpha1.Value, _ v1alpha1.ValueType) { size += value.StoredSize() })
	if size <= maxScope || v.ValueStore() == nil {
		return scope, nil
	}
	slim := scope.DeepCopy()
	visitScopeValues(slim, func(path Path, value *v1alpha1.Value, _ v1alpha1.ValueType) {
		if value.StoredSize() <= maxKept {
			return
		}
		decoded, failure := FromValue(*value)
		if failure == nil {
			*value, failure = v.EncodeOrSave(decoded, maxKept)
		}
		if failure != nil {
			err = fmt.Errorf("%s: %w", path, failure)
		}
	})
	return *slim, err
}

// loadRefsReadBy returns the scope with every large value in it that an expression may read. It asks for
// all of them, even if one is not there yet.
func (v Vars) loadRefsReadBy(e *Expr) (_ Vars, err error) {
	vars := v
	for _, each := range v.refs() {
		if !e.reads().MayRead(each.path...) {
			continue
		}
		value, failure := v.Load(each.unloadedValue)
		if failure != nil {
			err = fmt.Errorf("reading %s: %w", each.path, failure)
			continue
		}
		vars = withValueAt(vars, each.path, value)
	}
	return vars, err
}

func withValueAt(fields Vars, path Path, value ref.Val) Vars {
	if len(path) > 1 {
		value = newSortedMap(withValueAt(MapEntries(fields[path[0]]), path[1:], value))
	}
	fields = maps.Clone(fields)
	fields[path[0]] = value
	return fields
}

// ListBlobs lists all that a stored value needs the gateway to keep.
func (v Vars) ListBlobs(stored v1alpha1.Value) (blobs []v1alpha1.Blob, err error) {
	value, err := FromValue(stored)
	if r := AsRef(value); r != nil {
		if blobs = append(blobs, r.Blob); !r.Artifacts {
			return blobs, nil
		}
		value, err = v.Load(value)
	}
	if err != nil {
		return nil, err
	}
	e := newEncoder()
	err = e.writeValue(value, 0)
	for _, each := range e.artifacts {
		if each.Blob != nil {
			blobs = append(blobs, *each.Blob)
		}
	}
	return blobs, err
}
