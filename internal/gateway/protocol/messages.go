package protocol

import (
	"encoding/json"
	"time"
)

// The kinds of object that can own stored files. An owner is written KIND/NAME/UID.
const (
	OwnerKindRun   = "runs"
	OwnerKindStage = "stages"
)

// Scope says where a blob is stored and which object owns it. The blob is deleted when its owner is.
type Scope struct {
	Repository string `json:"repository"`
	Namespace  string `json:"namespace"`
	// Owner is a run or a standalone Stage, written KIND/NAME/UID.
	Owner string `json:"owner"`
}

// Blob refers to a stored artifact or large value. It has the same fields as v1alpha1.Blob, which this package cannot
// import, so either type converts to the other.
type Blob struct {
	Repository string `json:"repository"`
	Key        string `json:"key"`
	Size       int64  `json:"size"`
	SHA256     string `json:"sha256"`
}

// ObjectInfo describes a stored object. It is the response to an upload, and one entry in the listing of a folder.
type ObjectInfo struct {
	Key  string `json:"key"`
	Size int64  `json:"size"`
	// Modified is when the object was written. It is used inside the gateway and is not sent to clients.
	Modified time.Time `json:"-"`
}

// CacheEntry holds the outputs of a stage that succeeded, so that a later stage with the same inputs can reuse them.
type CacheEntry struct {
	Outputs map[string]json.RawMessage `json:"outputs,omitempty"`
	// Blobs lists every blob that the outputs refer to.
	Blobs []Blob `json:"blobs,omitempty"`
	// MaxAge is how long the entry and its blobs are kept.
	MaxAge time.Duration `json:"maxAge"`
}

// CacheLookup is a request for a cache entry.
type CacheLookup struct {
	// Owner is the run or Stage that will use the entry. On a hit, the gateway keeps the entry's blobs for as long as
	// this owner exists.
	Owner string `json:"owner"`
	// MaxAge is the age from which an entry counts as a miss.
	MaxAge time.Duration `json:"maxAge"`
}

// FinishedRound identifies a round of a run that has ended. The first round is number 0, and each rerun adds one.
type FinishedRound struct {
	Number   int32     `json:"number"`
	Finished time.Time `json:"finished"`
}
