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

// A value that is too large for a Kubernetes object is saved in a ValueStore, and the object holds a small reference
// to it, a v1alpha1.ValueRef. Vars keeps such a value unloaded until an expression reads it.

// MaxInlineSize is the size, in bytes of JSON, of the largest value that is stored directly in an object.
const MaxInlineSize = 64 << 10

// ValueStore stores the values that are larger than MaxInlineSize. Package gateway/values implements it.
type ValueStore interface {
	// Load returns the value that a reference points to.
	Load(v1alpha1.ValueRef) (ref.Val, error)
	// Save stores the bytes of a value.
	Save([]byte) (v1alpha1.Blob, error)
	// Limiter returns the Limiter that all users of the store share, or nil. Load parses large values under it, and
	// costly expressions wait for it.
	Limiter() *Limiter
}

// ErrNoStore is returned when a large value has to be saved or loaded, and there is no ValueStore.
var ErrNoStore = errors.New("a value over 64 KiB needs the gateway, which cannot be used here")

// StoreError is returned when a valid value could not be saved.
type StoreError struct{ error }

func (e *StoreError) Unwrap() error { return e.error }

// The hidden entries of Vars that hold a storeEntry and a refsEntry.
const (
	storeKey = "@store"
	refsKey  = "@refs"
)

type storeEntry struct {
	opaque
	store ValueStore
}

// refsEntry lists the unloaded values of a scope, so that Eval does not have to search the scope for them.
type refsEntry struct {
	opaque
	refs []scopeRef
}

// scopeRef is an unloaded value, with its path in the scope.
type scopeRef struct {
	path  Path
	value unloadedValue
}

// unloadedValue is the reference to a large value, as a CEL value. An expression never sees one, because Eval loads
// the value first.
type unloadedValue struct {
	opaque
	v1alpha1.ValueRef
	// declared is the type that the value is converted to when it is loaded.
	declared v1alpha1.ValueType
}

func (u unloadedValue) Type() ref.Type { return ShapeOf(u.ValueRef.Type).typ }
func (u unloadedValue) Value() any     { return u.ValueRef }

// NewRef wraps the reference to a large value in a CEL value.
func NewRef(stored v1alpha1.ValueRef) ref.Val { return unloadedValue{ValueRef: stored} }

// AsRef returns the reference inside a CEL value, or nil if the value is not a reference.
func AsRef(value ref.Val) *v1alpha1.ValueRef {
	if unloaded, ok := value.(unloadedValue); ok {
		return &unloaded.ValueRef
	}
	return nil
}

// DecodeRef parses the content of the blob that a reference points to. Implementations of ValueStore call it.
func DecodeRef(stored v1alpha1.ValueRef, data []byte) (ref.Val, error) {
	if stored.Type == v1alpha1.TypeString {
		return types.String(data), nil
	}
	return parseJSON(data, stored.Artifacts)
}

// DecodeRef is the package's DecodeRef, but waits for its turn if there is a large text to parse.
func (l *Limiter) DecodeRef(stored v1alpha1.ValueRef, data []byte) (ref.Val, error) {
	if stored.Type != v1alpha1.TypeString {
		release := l.AcquireParsing(len(data))
		defer release()
	}
	return DecodeRef(stored, data)
}

// NewVarsWithStore is NewVars followed by WithStore. It also parses the scope under the store's Limiter, which
// matters if a param's default has computed a large value. The store may be nil.
func NewVarsWithStore(scope *v1alpha1.ExpressionScope, store ValueStore) (Vars, error) {
	if store == nil {
		return NewVars(scope)
	}
	largestParam := 0
	for _, param := range scope.Params {
		largestParam = max(largestParam, len(param.Value.Raw))
	}
	release := store.Limiter().AcquireParsing(largestParam)
	defer release()
	vars, err := NewVars(scope)
	return vars.WithStore(store), err
}

// WithStore returns a copy of v that loads and saves large values in store. It returns v itself if store is nil.
func (v Vars) WithStore(store ValueStore) Vars {
	if store == nil {
		return v
	}
	vars := Vars{}
	maps.Copy(vars, v)
	vars[storeKey] = storeEntry{store: store}
	return vars
}

// ValueStore returns the store that was given to WithStore, or nil.
func (v Vars) ValueStore() ValueStore {
	entry, _ := v[storeKey].(storeEntry)
	return entry.store
}

// Load returns the value that a reference points to. It returns any other value unchanged.
func (v Vars) Load(value ref.Val) (ref.Val, error) {
	unloaded, ok := value.(unloadedValue)
	if !ok {
		return value, nil
	}
	if v.ValueStore() == nil {
		return nil, ErrNoStore
	}
	loaded, err := v.ValueStore().Load(unloaded.ValueRef)
	if err != nil {
		return nil, err
	}
	return convertOutput(loaded, unloaded.declared)
}

// Save stores bytes in the ValueStore.
func (v Vars) Save(data []byte) (v1alpha1.Blob, error) {
	if v.ValueStore() == nil {
		return v1alpha1.Blob{}, ErrNoStore
	}
	return v.ValueStore().Save(data)
}

// EncodeOrSave returns a value's JSON if that takes at most maxSize bytes. Otherwise it saves the value in the
// ValueStore, and returns the JSON of a reference to it.
func (v Vars) EncodeOrSave(value ref.Val, maxSize int) (v1alpha1.Value, error) {
	// A reference takes about this many bytes, so saving a smaller value would gain nothing.
	const refSize = 256
	maxSize = max(maxSize, refSize)

	// A string is saved as its plain text, and a list or a map as JSON.
	text, isText := asString(value)
	data := []byte(text)
	stored := v1alpha1.ValueRef{Type: TypeOf(value)}
	if !isText || len(text) <= maxSize {
		e, err := encodeStored(value)
		inline := v1alpha1.Value{Raw: e.out.Bytes()}
		if err != nil || inline.StoredSize() <= maxSize || AsRef(value) != nil || AsArtifact(value) != nil {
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
	if err != nil {
		return v1alpha1.Value{}, &StoreError{err}
	}
	stored.Blob = blob
	return stored.Value(), nil
}

// RenderKeepingRef is like RenderValue, but does not load a large value that is only passed on. For example, if
// `${{ params.report }}` is the whole value and the param is large, the result is the param's reference.
func (v Vars) RenderKeepingRef(value v1alpha1.Value) (ref.Val, error) {
	tree, err := FromValue(value)
	if err != nil {
		return nil, err
	}
	if text, ok := tree.(types.String); ok {
		if sole := parseSoleExpr(string(text)); sole != nil {
			return sole.evalKeepingRef(v)
		}
	}
	return v.RenderTree(tree)
}

// evalKeepingRef is like Eval, but returns a large value unloaded if the expression is just the path of that value.
func (e *Expr) evalKeepingRef(vars Vars) (ref.Val, error) {
	if len(e.References) != 1 {
		return e.Eval(vars)
	}
	reference := e.References[0]
	last := reference.steps[len(reference.steps)-1]
	isWholeExpression := last.node == e.tree.NativeRep().Expr().ID() && !last.inHas
	for _, large := range vars.refs() {
		if isWholeExpression && slices.Equal(large.path, reference.Path) {
			return large.value, nil
		}
	}
	return e.Eval(vars)
}

// NeedsLoading reports whether expressions with these reads would have to load a large value.
func (v Vars) NeedsLoading(reads Reads) bool {
	return slices.ContainsFunc(v.refs(), func(large scopeRef) bool { return reads.MayRead(large.path...) })
}

func (v Vars) refs() []scopeRef {
	entry, _ := v[refsKey].(refsEntry)
	return entry.refs
}

// addRefs records in v which of the scope's values are references.
func (v Vars) addRefs(scope *v1alpha1.ExpressionScope) {
	var refs []scopeRef
	visitScopeValues(scope, func(path Path, value *v1alpha1.Value, declared v1alpha1.ValueType) {
		if stored := value.Ref(); stored != nil {
			refs = append(refs, scopeRef{path: path, value: unloadedValue{ValueRef: *stored, declared: declared}})
		}
	})
	if refs != nil {
		v[refsKey] = refsEntry{refs: refs}
	}
}

// visitScopeValues visits each value of a scope that can be large: the params, the stages' outputs and items, and
// the item. visit may replace a value with one of another size. If it does not, the scope is not written to.
func visitScopeValues(scope *v1alpha1.ExpressionScope, visit func(Path, *v1alpha1.Value, v1alpha1.ValueType)) {
	visitMap := func(values map[string]v1alpha1.TypedValue, parent ...string) {
		for name, typed := range values {
			sizeBefore := len(typed.Value.Raw)
			visit(append(slices.Clip(parent), name), &typed.Value, typed.Type)
			if len(typed.Value.Raw) != sizeBefore {
				values[name] = typed
			}
		}
	}
	visitMap(scope.Params, "params")
	for name, stage := range scope.Stages {
		visitMap(stage.Outputs, "stages", name, "outputs")
		if stage.Items != nil {
			visit(Path{"stages", name, "items"}, stage.Items, "")
		}
	}
	visit(Path{"item"}, &scope.Item, "")
}

// ShrinkScope returns a scope that is small enough to go into an object's spec. If the values together are too
// large, it saves all but the smallest in the ValueStore and replaces them with references.
func (v Vars) ShrinkScope(scope v1alpha1.ExpressionScope) (v1alpha1.ExpressionScope, error) {
	const (
		maxScopeSize = 2 * MaxInlineSize
		maxKeptSize  = 1 << 10
	)
	size := 0
	visitScopeValues(&scope, func(_ Path, value *v1alpha1.Value, _ v1alpha1.ValueType) { size += value.StoredSize() })
	if size <= maxScopeSize || v.ValueStore() == nil {
		return scope, nil
	}
	var lastErr error
	shrunk := scope.DeepCopy()
	visitScopeValues(shrunk, func(path Path, value *v1alpha1.Value, _ v1alpha1.ValueType) {
		if value.StoredSize() <= maxKeptSize {
			return
		}
		decoded, err := FromValue(*value)
		if err == nil {
			*value, err = v.EncodeOrSave(decoded, maxKeptSize)
		}
		if err != nil {
			lastErr = fmt.Errorf("%s: %w", path, err)
		}
	})
	return *shrunk, lastErr
}

// loadRefsReadBy returns a copy of v in which every large value that e may read is loaded. It continues after an
// error, so that a store which fetches in the background is asked for all the values at once.
func (v Vars) loadRefsReadBy(e *Expr) (Vars, error) {
	var lastErr error
	vars := v
	for _, large := range v.refs() {
		if !e.reads().MayRead(large.path...) {
			continue
		}
		value, err := v.Load(large.value)
		if err != nil {
			lastErr = fmt.Errorf("reading %s: %w", large.path, err)
			continue
		}
		vars = withValueAt(vars, large.path, value)
	}
	return vars, lastErr
}

// withValueAt returns a copy of fields in which the value at path is replaced.
func withValueAt(fields Vars, path Path, value ref.Val) Vars {
	if len(path) > 1 {
		value = newSortedMap(withValueAt(MapEntries(fields[path[0]]), path[1:], value))
	}
	fields = maps.Clone(fields)
	fields[path[0]] = value
	return fields
}

// ListBlobs returns the blobs that a stored value depends on: its own if it is large, and those of its artifacts.
func (v Vars) ListBlobs(stored v1alpha1.Value) ([]v1alpha1.Blob, error) {
	value, err := FromValue(stored)
	if err != nil {
		return nil, err
	}
	var blobs []v1alpha1.Blob
	if large := AsRef(value); large != nil {
		blobs = append(blobs, large.Blob)
		if !large.Artifacts {
			return blobs, nil
		}
		value, err = v.Load(value)
		if err != nil {
			return nil, err
		}
	}
	e := newEncoder() // Encoding the value is the simplest way to find its artifacts.
	err = e.writeValue(value, 0)
	for _, written := range e.artifacts {
		if written.Blob != nil {
			blobs = append(blobs, *written.Blob)
		}
	}
	return blobs, err
}
