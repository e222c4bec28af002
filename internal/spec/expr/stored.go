package expr

import (
	"bytes"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"windlass.dev/windlass/api/v1alpha1"
)

// A value that an expression will read again is stored with two marks, for what plain JSON loses. A whole number
// within a list or an object is written as 1.0, and a list of artifacts that has none in it is written under
// v1alpha1.KeyArtifact. A number that stands alone needs no mark if its param or output declares its type.

// ToStored encodes a value so that FromValue gives it back with the same types in it.
func ToStored(value ref.Val) (v1alpha1.Value, error) {
	e, err := encodeStored(value)
	if err != nil {
		return v1alpha1.Value{}, err
	}
	return v1alpha1.Value{Raw: e.out.Bytes()}, nil
}

// ToStoredUntyped is ToStored for a value whose type is not declared, such as a loop's item.
func ToStoredUntyped(value ref.Val) (v1alpha1.Value, error) {
	stored, err := ToStored(value)
	if _, isNumber := value.(types.Double); isNumber && err == nil && !writtenAsFraction(string(stored.Raw)) {
		stored.Raw = append(stored.Raw, ".0"...)
	}
	return stored, err
}

// ToPlainJSON returns a stored value without its marks, for a reader outside Windlass.
func ToPlainJSON(stored v1alpha1.Value) v1alpha1.Value {
	if stored.StoredSize() == len(stored.Raw) && !bytes.Contains(stored.Raw, []byte(artifactListPrefix+"[")) {
		return stored
	}
	value, err := FromValue(stored)
	if err != nil {
		return stored
	}
	plain, err := ToJSON(value)
	if err != nil {
		return stored
	}
	return plain
}

// encodeStored leaves the marks off the numbers of a small value if restoreFractions will put them back.
// A list such as [0.5, 1] then stays easy to read in an object.
func encodeStored(value ref.Val) (*encoder, error) {
	marked := newEncoder()
	marked.markLists, marked.markNumbers = true, true
	if err := marked.writeValue(value, 0); err != nil || !marked.hasNumberMarks || marked.out.Len() > MaxInlineSize {
		return marked, err
	}
	unmarked := newEncoder()
	unmarked.markLists = true
	if err := unmarked.writeValue(value, 0); err != nil || restoreFractions(unmarked.out.String()) == marked.out.String() {
		return unmarked, err
	}
	return marked, nil
}
