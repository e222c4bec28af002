package v1alpha1

import (
	"bytes"
	"encoding/json"
)

// An artifact or a large value is stored outside the object that mentions it. In the object, it is a JSON object
// with one of these keys and no other. Users' own values cannot have these keys.
const (
	// KeyArtifact is the key under which an Artifact is written.
	KeyArtifact = "windlass.dev/artifact"
	// KeyValueRef is the key under which a ValueRef is written.
	KeyValueRef = "windlass.dev/valueRef"
)

// Blob identifies a file that the gateway stores. The content of a blob never changes.
type Blob struct {
	// Repository is the name of the gateway's repository that holds the blob.
	Repository string `json:"repository"`
	// Key is the blob's path in the repository.
	Key string `json:"key"`
	// Size is the blob's size in bytes.
	Size int64 `json:"size"`
	// SHA256 is the blob's checksum, in hexadecimal.
	SHA256 string `json:"sha256"`
}

// ValueRef refers to a value that is too large to store in a Kubernetes object.
// The blob holds a string as plain text, and any other value as JSON.
type ValueRef struct {
	Blob `json:",inline"`
	// Type is the type of the value.
	Type ValueType `json:"type"`
	// Artifacts is true if the value contains artifacts.
	// +optional
	Artifacts bool `json:"artifacts,omitempty"`
}

// Artifact is a file or a folder. It is either stored by the gateway, or lies at a location outside Windlass.
type Artifact struct {
	// Blob holds the files as a tar archive, compressed with zstd.
	Blob *Blob `json:"blob,omitempty"`
	// Folder is true if the blob holds a folder.
	Folder bool `json:"folder,omitempty"`
	// Name is the name that the file or the folder had. It is left out if that is unknown, or is the output's name.
	Name string `json:"name,omitempty"`
	// Size is the number of bytes in its files before compression, if that was recorded.
	Size *int64 `json:"size,omitempty"`
	// Location is where the artifact lies, if the gateway does not store it. Blob is then nil.
	Location *Location `json:"location,omitempty"`
}

// StorageScope says where the gateway stores the files of one run, or of one standalone Stage.
type StorageScope struct {
	// Repository is the name of the gateway's repository. The default is `default`.
	// +optional
	Repository string `json:"repository,omitempty"`
	// Owner is `runs/NAME/UID` for the outermost run, or `stages/NAME/UID` for a standalone Stage.
	Owner string `json:"owner"`
}

// Value encodes the reference as a Value, so that it can be stored in the place of the large value.
func (r ValueRef) Value() Value { return wrap(KeyValueRef, r) }

// Value encodes the artifact as a Value, so that it can be an output or a param.
func (a Artifact) Value() Value { return wrap(KeyArtifact, a) }

// Ref decodes the value as a reference to a large value. It returns nil if the value is anything else.
func (v Value) Ref() *ValueRef { return unwrap[ValueRef](KeyValueRef, v) }

// Artifact decodes the value as an artifact. It returns nil if the value is anything else.
func (v Value) Artifact() *Artifact { return unwrap[Artifact](KeyArtifact, v) }

// wrap returns the JSON object {key: content}.
func wrap[T ValueRef | Artifact](key string, content T) Value {
	raw, _ := json.Marshal(map[string]T{key: content}) // Strings, numbers and booleans always encode.
	return Value{Raw: raw}
}

// unwrap is the reverse of wrap. It returns nil if the value is not an object with that key.
func unwrap[T ValueRef | Artifact](key string, value Value) *T {
	if !bytes.HasPrefix(value.Raw, []byte(`{"`+key+`"`)) {
		return nil
	}
	var object map[string]*T
	if err := json.Unmarshal(value.Raw, &object); err != nil {
		return nil
	}
	return object[key]
}
