// Package store keeps objects on the gateway's volume or in a bucket. It decides that an object is
// there whole or not at all, how much memory uploads may take, and how a store's failures read.
package store

import (
	"context"
	"errors"
	"io"
	"net/http"
	"sync"

	"windlass.dev/windlass/internal/gateway/protocol"
)

// Store is a repository's objects. Its errors have the status and the words for a client.
type Store interface {
	// Put stores all of body and returns its size. If body fails, nothing changes and the error is body's.
	Put(ctx context.Context, key string, body io.Reader, lane Uploader) (int64, error)
	// Open returns an object from an offset on, and its whole size.
	Open(ctx context.Context, key string, offset int64) (io.ReadCloser, int64, error)
	// Size returns the size of an object.
	Size(ctx context.Context, key string) (int64, error)
	// Delete removes an object, if it is there.
	Delete(ctx context.Context, key string) error
	// Walk visits the objects in a folder, which is empty or ends in a slash, until visit fails.
	Walk(ctx context.Context, folder string, visit func(protocol.ObjectInfo) error) error
}

// Backend is the volume or a bucket. Unlike the Store of one namespace, it takes paths and not keys.
type Backend interface {
	Store
	// Stat returns the size of an object, and when it was written.
	Stat(ctx context.Context, key string) (protocol.ObjectInfo, error)
}

// Uploader is a queue in which large uploads to a bucket wait for their turn.
type Uploader int

// Pods have a lane of their own, so that their artifacts do not hold up the manager.
const (
	PodUploader Uploader = iota
	ManagerUploader
)

// ErrRange is the error of an offset at or past the end of an object.
var ErrRange = protocol.Errorf(http.StatusRequestedRangeNotSatisfiable, "the range starts past the end of the stored copy")

// NewNotFoundError returns the error for an object that a repository does not have.
func NewNotFoundError(repository, key string) error {
	return protocol.Errorf(http.StatusNotFound, "it is gone from repository %s, as happens when its run is deleted: %s", repository, key)
}

type buffer [128 << 10]byte

var buffers = sync.Pool{New: func() any { return new(buffer) }}

// Copy is io.Copy with large writes, where a TLS connection would give 16 KiB at a time. It tells the
// two sides' errors apart.
func Copy(to io.Writer, from io.Reader) (size int64, readErr, writeErr error) {
	data := buffers.Get().(*buffer)
	defer buffers.Put(data)
	for readErr == nil && writeErr == nil {
		var n int
		if n, readErr = fill(data[:], from); n > 0 {
			n, writeErr = to.Write(data[:n])
			size += int64(n)
		}
	}
	if errors.Is(readErr, io.EOF) {
		readErr = nil
	}
	return size, readErr, writeErr
}

// fill is not io.ReadFull, which reports a short stream with the error of a request that was cut.
func fill(data []byte, from io.Reader) (size int, err error) {
	for size < len(data) && err == nil {
		var n int
		n, err = from.Read(data[size:])
		size += n
	}
	return size, err
}
