package expr

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"cel.dev/cel-go/cel"
	"cel.dev/cel-go/common/types"
	"cel.dev/cel-go/common/types/ref"
	"cel.dev/cel-go/common/types/traits"
	"github.com/tidwall/gjson"

	"windlass.dev/windlass/api/v1alpha1"
)

// An artifact has a CEL type of its own, and only a stored value or a declared type can produce that type. So an
// HTTP response, a file or fromJSON() cannot forge an artifact, which a pod would then fetch with a Secret.

var (
	artifactType = cel.OpaqueType(string(v1alpha1.TypeArtifact))

	// ErrArtifactAsText is returned when an expression puts an artifact into a string. Its advice is valid in every
	// field. The compiler gives shorter advice where it knows that the stage can have inputs.
	ErrArtifactAsText = errors.New("an artifact is not text: " +
		"read its files in a container stage, and pass what you need from there as a string output")
)

// opaque implements ref.Val for a value that supports no operations. Other types embed it.
type opaque struct{}

func (opaque) ConvertToNative(reflect.Type) (any, error) {
	return nil, errors.New("an artifact or a large integer cannot be converted in this way")
}

func (opaque) ConvertToType(to ref.Type) ref.Val {
	return types.NewErr("it cannot be converted to %s", to.TypeName())
}

func (opaque) Equal(ref.Val) ref.Val { return types.False }
func (opaque) Type() ref.Type        { return types.DynType }
func (opaque) Value() any            { return nil }

// artifact is an artifact as a CEL value.
type artifact struct {
	opaque
	v1alpha1.Artifact
}

func (artifact) Type() ref.Type { return artifactType }
func (a artifact) Value() any   { return a.Artifact }

// Equal reports whether two artifacts have the same content.
func (a artifact) Equal(other ref.Val) ref.Val {
	b, ok := other.(artifact)
	return types.Bool(ok && a.contentID() == b.contentID())
}

// contentID identifies an artifact by its checksum. An external artifact has none, so its location is used.
func (a artifact) contentID() string {
	if a.Blob != nil {
		return a.Blob.SHA256
	}
	return string(a.Artifact.Value().Raw)
}

// NewArtifact wraps an artifact in a CEL value.
func NewArtifact(stored v1alpha1.Artifact) ref.Val { return artifact{Artifact: stored} }

// AsArtifact returns the artifact inside a CEL value, or nil if the value is not an artifact.
func AsArtifact(value ref.Val) *v1alpha1.Artifact {
	if a, ok := value.(artifact); ok {
		return &a.Artifact
	}
	return nil
}

// artifactList marks a list as a list of artifacts, such as a loop's output. The mark matters when the list is empty.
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

// IsFiles reports whether a step gets a value as files, and not as JSON. That is so for an artifact, for a list with
// one in it, and for a map whose entries are such values or null.
func IsFiles(value ref.Val) bool {
	if ContainsArtifacts(value) {
		return true
	}
	var entries []ref.Val
	if list, isList := value.(traits.Lister); isList {
		entries = listEntries(list)
	} else {
		entries = slices.Collect(maps.Values(MapEntries(value)))
	}
	entries = slices.DeleteFunc(entries, func(entry ref.Val) bool { return entry == types.NullValue })
	return len(entries) > 0 && !slices.ContainsFunc(entries, func(entry ref.Val) bool { return !IsFiles(entry) })
}

// parseStoredArtifact parses the JSON under the key v1alpha1.KeyArtifact. That is either one artifact, or a list of
// artifacts that is empty or holds only nulls.
func parseStoredArtifact(data []byte) (ref.Val, error) {
	if bytes.HasPrefix(data, []byte("[")) {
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

// locationToArtifact converts a map that the author wrote, such as {s3: {...}}, into an artifact.
func locationToArtifact(value ref.Val) (ref.Val, error) {
	const advice = "an artifact is another stage's, or a location with one of s3, gcs, azure, http and git"
	encoded, err := ToJSON(value)
	if err != nil {
		return nil, err
	}
	var location v1alpha1.Location
	decoder := json.NewDecoder(bytes.NewReader(encoded.Raw))
	decoder.DisallowUnknownFields()
	err = decoder.Decode(&location)
	if wrongType, ok := errors.AsType[*json.UnmarshalTypeError](err); ok { // its own message names Go types
		return nil, fmt.Errorf("%s cannot be a JSON %s: %s", wrongType.Field, wrongType.Value, advice)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %s", strings.TrimPrefix(err.Error(), "json: "), advice)
	}
	if !location.IsSet() {
		return nil, errors.New(advice)
	}
	return NewArtifact(v1alpha1.Artifact{Location: &location}), nil
}
