package expr

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"
	"unicode/utf8"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"

	"windlass.dev/windlass/api/v1alpha1"
)

var (
	// ErrTooLarge is the failure of a value over MaxValueSize.
	ErrTooLarge = errors.New("the value is over the limit of 16 MiB")
	errNotText  = errors.New("the value is not UTF-8 text")
)

// Text is a value as it goes into a string: a string as it is, an integer digit for digit, a list
// or a map as compact JSON.
func Text(value ref.Val) (string, error) {
	if text, ok := asString(value); ok {
		return text, nil
	}
	encoded, err := ToJSON(value)
	if err == nil && HoldsArtifacts(value) {
		return "", ErrArtifactAsText
	}
	return string(encoded.Raw), err
}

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

// ToJSON encodes a value compactly, with sorted keys.
func ToJSON(value ref.Val) (v1alpha1.Value, error) {
	e := newEncoder()
	if err := e.value(value, 0); err != nil {
		return v1alpha1.Value{}, err
	}
	return v1alpha1.Value{Raw: e.out.Bytes()}, nil
}

type encoder struct {
	out     bytes.Buffer
	scalars *json.Encoder
	// artifacts lists those written so far.
	artifacts []v1alpha1.Artifact
	// byContent writes what an artifact or a reference holds, and not where it is.
	byContent bool
	// markLists and markNumbers ask for the marks that stored.go describes.
	markLists, markNumbers bool
	// hasListMarks and hasNumberMarks say whether any have been written.
	hasListMarks, hasNumberMarks bool
}

// hollowListPrefix starts the mark of a list of artifacts that has none in it.
const hollowListPrefix = `{"` + v1alpha1.KeyArtifact + `":`

func newEncoder() *encoder {
	e := &encoder{}
	e.scalars = json.NewEncoder(&e.out)
	e.scalars.SetEscapeHTML(false)
	return e
}

func (e *encoder) elsewhere(stored v1alpha1.Value, content string) error {
	if e.byContent {
		stored.Raw = []byte("#" + content)
	}
	if e.out.Write(stored.Raw); e.out.Len() > MaxValueSize {
		return ErrTooLarge
	}
	return nil
}

func (e *encoder) value(value ref.Val, depth int) error {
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
		return e.scalar(text)
	}
	switch v := value.(type) {
	case types.Int, types.Uint, types.Bool, largeInteger:
		return e.scalar(v.Value())
	case types.Double:
		return e.double(v, depth)
	case fanIn:
		return e.artifactList(v, depth)
	case artifact:
		e.artifacts = append(e.artifacts, v.Artifact)
		return e.elsewhere(v.Artifact.Value(), v.content())
	case reference:
		return e.elsewhere(v.ValueRef.Value(), v.SHA256)
	case types.Null:
		return e.scalar(nil)
	case *types.Optional:
		if !v.HasValue() {
			return &AbsentError{Path: "an optional value"}
		}
		return e.value(v.GetValue(), depth)
	case traits.Lister:
		return e.list(v, depth)
	case traits.Mapper:
		return e.object(v, depth)
	}
	return fmt.Errorf("a %s cannot be written as JSON", value.Type().TypeName())
}

func (e *encoder) scalar(value any) error {
	if err := e.scalars.Encode(value); err != nil {
		return err
	}
	e.out.Truncate(e.out.Len() - len("\n"))
	if e.out.Len() > MaxValueSize {
		return ErrTooLarge
	}
	return nil
}

func (e *encoder) double(number types.Double, depth int) error {
	start := e.out.Len()
	if err := e.scalar(number.Value()); err != nil {
		return err
	}
	if e.markNumbers && depth > 0 && !writtenAsFraction(string(e.out.Bytes()[start:])) {
		e.out.WriteString(".0")
		e.hasNumberMarks = true
	}
	return nil
}

func (e *encoder) artifactList(list fanIn, depth int) error {
	if !e.markLists && !e.byContent || !isHollow(list) {
		return e.list(list, depth)
	}
	plain := newEncoder()
	if err := plain.list(list, depth); err != nil {
		return err
	}
	e.hasListMarks = true
	e.out.WriteString(hollowListPrefix)
	e.out.Write(plain.out.Bytes())
	return e.out.WriteByte('}')
}

func (e *encoder) list(list traits.Lister, depth int) error {
	if e.out.Len() > MaxValueSize {
		return ErrTooLarge
	}
	e.out.WriteByte('[')
	for it, first := list.Iterator(), true; it.HasNext() == types.True; first = false {
		if !first {
			e.out.WriteByte(',')
		}
		if err := e.value(it.Next(), depth+1); err != nil {
			return err
		}
	}
	return e.out.WriteByte(']')
}

func (e *encoder) object(mapper traits.Mapper, depth int) error {
	keys := map[string]ref.Val{}
	for it := mapper.Iterator(); it.HasNext() == types.True; {
		key := it.Next()
		name, err := Text(key)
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
		if err := e.scalar(name); err != nil {
			return err
		}
		e.out.WriteByte(':')
		if err := e.value(mapper.Get(keys[name]), depth+1); err != nil {
			return err
		}
	}
	return e.out.WriteByte('}')
}
