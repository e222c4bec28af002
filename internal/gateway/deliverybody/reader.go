// Package deliverybody decides how much time and memory a delivery may take before its sender is known. A
// signature covers the whole body, so the gateway and the manager must each hold that of a stranger.
package deliverybody

import (
	"context"
	"errors"
	"io"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"windlass.dev/windlass/internal/gateway/protocol"
)

const (
	// Route is where the gateway takes deliveries, and the manager takes them from it.
	Route = "POST /v1/hooks/{namespace}/{workflow}/{trigger}"
	// MaxSize is the size of the largest body. GitHub sends up to 25 MB.
	MaxSize = 25 << 20
	// MaxSmallSize is the size past which a body has to wait its turn.
	MaxSmallSize = 1 << 20

	// capacity is for the first MaxSmallSize bytes of all deliveries together. Each counts for overhead, and then
	// for what has arrived of it, so that merely announcing a large body takes no room.
	capacity    = 64 << 20
	overhead    = 64 << 10
	firstBuffer = 4 << 10
	readTimeout = 10 * time.Second

	// largeCapacity is for the bodies over MaxSmallSize. Each waits until there is room for all of it. If they grew
	// side by side instead, several could use up the room before any was whole.
	largeCapacity = 3 * (MaxSize + 1)
	// largeTimeout limits that wait, and then the reading of the rest.
	largeTimeout = 20 * time.Second
)

var (
	errTooLarge = protocol.Errorf(http.StatusRequestEntityTooLarge, "the body is over the limit of 25 MiB")
	errBusy     = protocol.Errorf(http.StatusServiceUnavailable, "too many deliveries are arriving at once: send this one again")
	errTooSlow  = protocol.Errorf(http.StatusRequestTimeout, "the body did not arrive whole in time")
)

// Reader reads the bodies of one server.
type Reader struct{ room, largeRoom *semaphore.Weighted }

// NewReader returns an intake with all of its room free.
func NewReader() *Reader {
	return &Reader{room: semaphore.NewWeighted(capacity), largeRoom: semaphore.NewWeighted(largeCapacity)}
}

// Read passes a request's body to use, which must not keep it. If it cannot, it returns a problem.
func (i *Reader) Read(w http.ResponseWriter, r *http.Request, use func(body []byte) error) error {
	reader := &requestReader{Reader: i, request: r, control: http.NewResponseController(w)}
	defer reader.release()
	if err := reader.read(); err != nil {
		w.Header().Set("Connection", "close") // or the server would wait for the rest before it answers
		return err
	}
	reader.setDeadline(time.Time{})
	return use(reader.body)
}

// requestReader reads the body of one request.
type requestReader struct {
	*Reader
	request *http.Request
	control *http.ResponseController
	body    []byte
	// held and largeHeld are what it has taken of the two kinds of room.
	held, largeHeld int64
}

func (b *requestReader) release() {
	b.room.Release(b.held)
	b.largeRoom.Release(b.largeHeld)
}

func (b *requestReader) setDeadline(at time.Time) {
	_ = b.control.SetReadDeadline(at) // it fails only on a connection that is closed, and then so does reading
}

func (b *requestReader) read() error {
	if b.request.ContentLength > MaxSize {
		return errTooLarge
	}
	b.setDeadline(time.Now().Add(readTimeout))
	for {
		if len(b.body) == cap(b.body) {
			if err := b.grow(); err != nil {
				return err
			}
		}
		count, err := b.request.Body.Read(b.body[len(b.body):cap(b.body)])
		b.body = b.body[:len(b.body)+count]
		switch {
		case len(b.body) > MaxSize:
			return errTooLarge
		case errors.Is(err, io.EOF):
			return nil
		case err != nil:
			return errTooSlow
		}
	}
}

// grow replaces a full buffer. The last one has a byte to spare, so that reading can find the body's end.
func (b *requestReader) grow() error {
	size := min(max(2*int64(cap(b.body)), firstBuffer), MaxSmallSize+1)
	if len(b.body) > MaxSmallSize {
		size = MaxSize + 1
		if announced := b.request.ContentLength; announced >= int64(len(b.body)) {
			size = announced + 1
		}
		if err := b.awaitLargeRoom(size); err != nil {
			return err
		}
	} else {
		if !b.room.TryAcquire(overhead + size - b.held) {
			return errBusy
		}
		b.held = overhead + size
	}
	b.body = append(make([]byte, 0, size), b.body...)
	return nil
}

func (b *requestReader) awaitLargeRoom(size int64) error {
	ctx, cancel := context.WithTimeout(b.request.Context(), largeTimeout)
	defer cancel()
	b.setDeadline(time.Time{}) // with HTTP/2, a deadline that passes during the wait ends the body for good
	err := b.largeRoom.Acquire(ctx, size-b.largeHeld)
	b.setDeadline(time.Now().Add(largeTimeout))
	if err != nil {
		return errBusy
	}
	b.largeHeld = size
	return nil
}
