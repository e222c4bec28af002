package v1alpha1

import (
	"bytes"
	"encoding/json"
)

// The only keys of the JSON objects that stand for something kept elsewhere. No other value can have them.
const (
	// KeyArtifact holds an Artifact.
	KeyArtifact = "windlass.dev/artifact"
	// KeyValueRef holds a ValueRef.
	KeyValueRef = "windlass.dev/valueRef"
)

// Blob is some bytes that the gateway keeps. They never change.
type Blob struct {
	// Repository names the gateway's repository.
	Repository string `json:"repository"`
	// Key is the place in the repository.
	Key string `json:"key"`
	// Size is the number of bytes.
	Size int64 `json:"size"`
	// SHA256 is their checksum, in hexadecimal.
	SHA256 string `json:"sha256"`
}

// ValueRef stands for a value that is too large to be stored in an object. Its blob holds a string
// as it is, and any other value as JSON.
type ValueRef struct {
	Blob `json:",inline"`
	// Type is the value's.
	Type ValueType `json:"type"`
	// Artifacts is true if there are artifacts within the value.
	// +optional
	Artifacts bool `json:"artifacts,omitempty"`
}

// Artifact is a file or a folder that the gateway keeps, or a location.
type Artifact struct {
	// Blob holds the files as a tar archive, compressed with zstd.
	Blob *Blob `json:"blob,omitempty"`
	// Folder is true if the blob holds a folder.
	Folder bool `json:"folder,omitempty"`
	// Name is the name that the file or the folder had. It is left out if that is unknown, or is the output's name.
	Name string `json:"name,omitempty"`
	// Size is the number of bytes in its files before compression, if that was recorded.
	Size *int64 `json:"size,omitempty"`
	// Location is set in the place of Blob.
	Location *Location `json:"location,omitempty"`
}

// StorageScope says where the gateway keeps what a run makes.
type StorageScope struct {
	// Repository names the gateway's repository, `default` by default.
	// +optional
	Repository string `json:"repository,omitempty"`
	// Owner is `runs/NAME/UID` for the outermost run, or `stages/NAME/UID` for a Stage that stands alone.
	Owner string `json:"owner"`
}

// Value returns the value that stands for the reference.
func (r ValueRef) Value() Value { return wrap(KeyValueRef, r) }

// Value returns the value that stands for the artifact.
func (a Artifact) Value() Value { return wrap(KeyArtifact, a) }

// Ref returns the reference that the value is, or nil.
func (v Value) Ref() *ValueRef { return unwrap[ValueRef](KeyValueRef, v) }

// Artifact returns the artifact that the value is, or nil.
func (v Value) Artifact() *Artifact { return unwrap[Artifact](KeyArtifact, v) }

func wrap[T ValueRef | Artifact](key string, content T) Value {
	raw, _ := json.Marshal(map[string]T{key: content}) // strings, numbers and booleans always encode
	return Value{Raw: raw}
}

func unwrap[T ValueRef | Artifact](key string, value Value) *T {
	var object map[string]*T
	if !bytes.HasPrefix(value.Raw, []byte(`{"`+key+`"`)) || json.Unmarshal(value.Raw, &object) != nil {
		return nil
	}
	return object[key]
}
