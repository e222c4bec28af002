package expr

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/tidwall/gjson"

	"windlass.dev/windlass/api/v1alpha1"
)

// An artifact has a type of its own, which only a stored value or a declared type can give. So no
// response, file or fromJSON() can make up one that a pod would then fetch with a Secret.

var (
	artifactType = cel.OpaqueType(string(v1alpha1.TypeArtifact))

	// ErrArtifactAsText is the mistake of putting an artifact into a string.
	ErrArtifactAsText = errors.New("an artifact is not text: list it under inputs, and read it from $INPUTS")
)

// opaque is the part of a ref.Val that a value without operations does not need.
type opaque struct{}

func (opaque) ConvertToNative(to reflect.Type) (any, error) {
	return nil, fmt.Errorf("it cannot be converted to %s", to)
}

func (opaque) ConvertToType(to ref.Type) ref.Val {
	return types.NewErr("it cannot be converted to %s", to.TypeName())
}

func (opaque) Equal(ref.Val) ref.Val { return types.False }
func (opaque) Type() ref.Type        { return types.DynType }
func (opaque) Value() any            { return nil }

type artifact struct {
	opaque
	v1alpha1.Artifact
}

func (artifact) Type() ref.Type { return artifactType }
func (a artifact) Value() any   { return a.Artifact }

// Equal compares content.
func (a artifact) Equal(other ref.Val) ref.Val {
	b, ok := other.(artifact)
	return types.Bool(ok && a.contentID() == b.contentID())
}

// contentID tells artifacts apart by what they hold, as far as that is known.
func (a artifact) contentID() string {
	if a.Blob != nil {
		return a.Blob.SHA256
	}
	return string(a.Artifact.Value().Raw)
}

// NewArtifact makes a value of an artifact.
func NewArtifact(stored v1alpha1.Artifact) ref.Val { return artifact{Artifact: stored} }

// AsArtifact returns the artifact that a value is, or nil.
func AsArtifact(value ref.Val) *v1alpha1.Artifact {
	if a, ok := value.(artifact); ok {
		return &a.Artifact
	}
	return nil
}

// artifactList is a list of artifacts, such as a loop's. It is known for that even if it has none.
type artifactList struct{ traits.Lister }

// ContainsArtifacts reports whether a value is an artifact, or a list with one in it at any depth.
func ContainsArtifacts(value ref.Val) bool {
	switch v := value.(type) {
	case artifact, artifactList:
		return true
	case unloadedValue:
		return v.Artifacts
	case traits.Lister:
		for it := v.Iterator(); it.HasNext() == types.True; {
			if ContainsArtifacts(it.Next()) {
				return true
			}
		}
	}
	return false
}

// parseStoredArtifact reads what stands under KeyArtifact: an artifact, or a list of artifacts that has none in it.
func parseStoredArtifact(data []byte) (ref.Val, error) {
	if bytes.HasPrefix(data, []byte("[")) {
		// ParseJSON could wait for the lock that the document around this list holds.
		list, err := (&document{}).parseValue(gjson.ParseBytes(data), 0)
		if err == nil && hasOnlyNulls(list) {
			return artifactList{list.(traits.Lister)}, nil
		}
	}
	var stored v1alpha1.Artifact
	if err := json.Unmarshal(data, &stored); err != nil || (stored.Blob == nil) == (stored.Location == nil) {
		return nil, fmt.Errorf("%s must have a blob or a location: copy it whole from an output", v1alpha1.KeyArtifact)
	}
	return NewArtifact(stored), nil
}

// locationToArtifact makes an artifact of a location that a person wrote.
func locationToArtifact(value ref.Val) (ref.Val, error) {
	const example = "an artifact is another stage's, or a location with one of s3, gcs, azure, http and git"
	encoded, err := ToJSON(value)
	if err != nil {
		return nil, err
	}
	var location v1alpha1.Location
	decoder := json.NewDecoder(bytes.NewReader(encoded.Raw))
	decoder.DisallowUnknownFields()
	if err := decoder.Decode(&location); err != nil {
		return nil, fmt.Errorf("%s: %s", strings.TrimPrefix(err.Error(), "json: "), example)
	}
	if !location.IsSet() {
		return nil, errors.New(example)
	}
	return NewArtifact(v1alpha1.Artifact{Location: &location}), nil
}
