package store

import (
	"context"
	"io"
	"net/http"

	"windlass.dev/windlass/internal/gateway/protocol"
)

// Store is a set of objects. Use protocol.StatusOf and protocol.IsNotFound on its errors.
type Store interface {
	// Put stores all of body and returns its size. If reading body fails, Put changes nothing and returns that error.
	Put(ctx context.Context, key string, body io.Reader, uploader Uploader) (int64, error)
	// Open returns the content of an object from an offset on, and the size of the whole object.
	Open(ctx context.Context, key string, offset int64) (io.ReadCloser, int64, error)
	// Size returns the size of an object.
	Size(ctx context.Context, key string) (int64, error)
	// Delete removes an object. It succeeds if the object does not exist.
	Delete(ctx context.Context, key string) error
	// Walk calls visit for each object below a folder, and stops at the first error. The folder is empty or ends in
	// a slash.
	Walk(ctx context.Context, folder string, visit func(protocol.ObjectInfo) error) error
}

// Backend is the volume or a bucket. It holds the objects of all namespaces, so its keys are what package keys calls
// paths. Package repository wraps backends in a Store that has only one namespace's objects.
type Backend interface {
	Store
	// Stat returns the size of an object, and when it was written.
	Stat(ctx context.Context, key string) (protocol.ObjectInfo, error)
}

// Uploader says on whose behalf an object is stored. Pods and the manager have separate limits, so that large
// artifacts from pods cannot keep the manager from storing values and logs.
type Uploader int

const (
	// PodUploader is for the artifacts and values of pods, and for other bulk transfers.
	PodUploader Uploader = iota
	// ManagerUploader is for what the manager sends, and for the gateway's own files.
	ManagerUploader
)

// ErrRange is returned by Open for an offset at or past the end of an object.
var ErrRange = protocol.Errorf(http.StatusRequestedRangeNotSatisfiable,
	"the range starts past the end of the stored copy")

// NewNotFoundError returns the error for an object that a repository does not have.
func NewNotFoundError(repository, key string) error {
	return protocol.Errorf(http.StatusNotFound,
		"it is gone from repository %s, as happens when its run is deleted: %s", repository, key)
}
