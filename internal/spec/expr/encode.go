package expr

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"time"
	"unicode/utf8"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"windlass.dev/windlass/api/v1alpha1"
)

var (
	// ErrTooLarge is returned for a value that is larger than MaxValueSize.
	ErrTooLarge = errors.New("the value is over the limit of 16 MiB")
	errNotText  = errors.New("the value is not UTF-8 text")
)

// ToText returns the text that a value becomes inside a string. A string stays as it is, an integer keeps all its
// digits, and a list or a map becomes compact JSON.
func ToText(value ref.Val) (string, error) {
	if text, ok := asString(value); ok {
		return text, nil
	}
	encoded, err := ToJSON(value)
	if err == nil && ContainsArtifacts(value) {
		return "", ErrArtifactAsText
	}
	return string(encoded.Raw), err
}

// asString returns the text of a value that JSON writes as a string, and false for any other value.
func asString(value ref.Val) (string, bool) {
	switch v := value.(type) {
	case types.String:
		return string(v), true
	case types.Bytes:
		return base64.StdEncoding.EncodeToString(v), true
	case types.Timestamp:
		return v.UTC().Format(time.RFC3339Nano), true
	case types.Duration:
		return v.String(), true
	case *types.Optional:
		if v.HasValue() {
			return asString(v.GetValue())
		}
	}
	return "", false
}

// ToJSON encodes a value as compact JSON, with sorted keys.
func ToJSON(value ref.Val) (v1alpha1.Value, error) {
	e := newEncoder()
	if err := e.writeValue(value, 0); err != nil {
		return v1alpha1.Value{}, err
	}
	return v1alpha1.Value{Raw: e.out.Bytes()}, nil
}

// encoder writes CEL values as JSON.
type encoder struct {
	out     bytes.Buffer
	scalars *json.Encoder
	// artifacts lists the artifacts that have been written so far.
	artifacts []v1alpha1.Artifact
	// byContent writes an artifact or a reference as its checksum, and leaves out where it is stored.
	byContent bool
	// markLists and markNumbers turn on the two marks that stored.go describes.
	markLists, markNumbers bool
	// hasListMarks and hasNumberMarks say whether a mark of each kind has been written.
	hasListMarks, hasNumberMarks bool
}

// artifactListPrefix starts the mark of a list of artifacts that is empty or holds only nulls.
const artifactListPrefix = `{"` + v1alpha1.KeyArtifact + `":`

func newEncoder() *encoder {
	e := &encoder{}
	e.scalars = json.NewEncoder(&e.out)
	e.scalars.SetEscapeHTML(false)
	return e
}

// writeReference writes an artifact or the reference to a large value.
func (e *encoder) writeReference(stored v1alpha1.Value, contentID string) error {
	if e.byContent {
		stored.Raw = []byte("#" + contentID)
	}
	e.out.Write(stored.Raw)
	if e.out.Len() > MaxValueSize {
		return ErrTooLarge
	}
	return nil
}

func (e *encoder) writeValue(value ref.Val, depth int) error {
	if depth > MaxDepth {
		return errTooDeep
	}
	if text, ok := asString(value); ok {
		if len(text) > MaxValueSize {
			return ErrTooLarge
		}
		if !utf8.ValidString(text) {
			return errNotText
		}
		return e.writeScalar(text)
	}
	switch v := value.(type) {
	case types.Int, types.Uint, types.Bool, largeInteger:
		return e.writeScalar(v.Value())
	case types.Double:
		return e.writeDouble(v, depth)
	case artifactList:
		return e.writeArtifactList(v, depth)
	case artifact:
		e.artifacts = append(e.artifacts, v.Artifact)
		return e.writeReference(v.Artifact.Value(), v.contentID())
	case unloadedValue:
		return e.writeReference(v.ValueRef.Value(), v.SHA256)
	case types.Null:
		return e.writeScalar(nil)
	case *types.Optional:
		if !v.HasValue() {
			return &AbsentError{Path: "an optional value"}
		}
		return e.writeValue(v.GetValue(), depth)
	case traits.Lister:
		return e.writeList(v, depth)
	case traits.Mapper:
		return e.writeObject(v, depth)
	}
	return fmt.Errorf("a %s cannot be written as JSON", value.Type().TypeName())
}

// writeScalar writes a Go string, number, boolean or nil.
func (e *encoder) writeScalar(value any) error {
	if err := e.scalars.Encode(value); err != nil {
		return err
	}
	e.out.Truncate(e.out.Len() - len("\n"))
	if e.out.Len() > MaxValueSize {
		return ErrTooLarge
	}
	return nil
}

func (e *encoder) writeDouble(number types.Double, depth int) error {
	if math.IsInf(float64(number), 0) || math.IsNaN(float64(number)) {
		return fmt.Errorf("the number %g cannot be written as JSON: check for a division by zero", float64(number))
	}
	start := e.out.Len()
	if err := e.writeScalar(number.Value()); err != nil {
		return err
	}
	if e.markNumbers && depth > 0 && !writtenAsFraction(string(e.out.Bytes()[start:])) {
		e.out.WriteString(".0")
		e.hasNumberMarks = true
	}
	return nil
}

func (e *encoder) writeArtifactList(list artifactList, depth int) error {
	wantsMark := e.markLists || e.byContent
	if !wantsMark || !hasOnlyNulls(list) {
		return e.writeList(list, depth)
	}
	plain := newEncoder()
	if err := plain.writeList(list, depth); err != nil {
		return err
	}
	e.hasListMarks = true
	e.out.WriteString(artifactListPrefix)
	e.out.Write(plain.out.Bytes())
	return e.out.WriteByte('}')
}

func (e *encoder) writeList(list traits.Lister, depth int) error {
	if e.out.Len() > MaxValueSize {
		return ErrTooLarge
	}
	e.out.WriteByte('[')
	for it, first := list.Iterator(), true; it.HasNext() == types.True; first = false {
		if !first {
			e.out.WriteByte(',')
		}
		if err := e.writeValue(it.Next(), depth+1); err != nil {
			return err
		}
	}
	return e.out.WriteByte(']')
}

func (e *encoder) writeObject(mapper traits.Mapper, depth int) error {
	keys := map[string]ref.Val{}
	for it := mapper.Iterator(); it.HasNext() == types.True; {
		key := it.Next()
		name, err := ToText(key)
		if err != nil {
			return err
		}
		if name == v1alpha1.KeyArtifact || name == v1alpha1.KeyValueRef {
			return fmt.Errorf("the key %s is reserved: pass the value as a string", name)
		}
		keys[name] = key
	}
	e.out.WriteByte('{')
	for i, name := range slices.Sorted(maps.Keys(keys)) {
		if i > 0 {
			e.out.WriteByte(',')
		}
		if err := e.writeScalar(name); err != nil {
			return err
		}
		e.out.WriteByte(':')
		if err := e.writeValue(mapper.Get(keys[name]), depth+1); err != nil {
			return err
		}
	}
	return e.out.WriteByte('}')
}
