package expr

import (
	"bytes"

	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"

	"windlass.dev/windlass/api/v1alpha1"
)

// Plain JSON loses two facts that a later expression needs, so a stored value carries a mark for each:
//
//   - A whole `number` inside a list or an object is written as 1.0, so that it is not read back as an integer.
//     A number that is the whole value needs no mark if its param or output declares the type.
//   - A list of artifacts that is empty, or holds only nulls, is written under the key v1alpha1.KeyArtifact.

// ToStored encodes a value with marks, so that FromValue returns it with the same types.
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

// ToPlainJSON removes the marks from a stored value, for a reader outside Windlass.
func ToPlainJSON(stored v1alpha1.Value) v1alpha1.Value {
	hasNumberMarks := stored.StoredSize() != len(stored.Raw)
	if !hasNumberMarks && !bytes.Contains(stored.Raw, []byte(artifactListPrefix+"[")) {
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

// encodeStored encodes a value with marks. In a small value it leaves the numbers unmarked if restoreFractions will
// put the same marks back, so that a list such as [0.5, 1] stays easy to read in a status.
func encodeStored(value ref.Val) (*encoder, error) {
	marked := newEncoder()
	marked.markLists = true
	marked.markNumbers = true
	err := marked.writeValue(value, 0)
	if err != nil || !marked.hasNumberMarks || marked.out.Len() > MaxInlineSize {
		return marked, err
	}
	unmarked := newEncoder()
	unmarked.markLists = true
	err = unmarked.writeValue(value, 0)
	if err != nil || restoreFractions(unmarked.out.String()) == marked.out.String() {
		return unmarked, err
	}
	return marked, nil
}
