// Package deliverybody reads the body of a delivery to a webhook trigger, within limits on time and memory. Both the
// gateway and the manager's webhook receiver use it.
//
// The limits matter because a signature covers the whole body. Each program has to hold the body in memory before it
// knows whether the sender is authentic.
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
	// MaxSize is the size of the largest body that is accepted. GitHub sends up to 25 MB.
	MaxSize = 25 << 20
	// MaxSmallSize is the size of the largest body that is read without waiting for memory.
	MaxSmallSize = 1 << 20

	// smallBudget is the memory that all requests share for their first MaxSmallSize bytes. A request is charged
	// requestOverhead plus the size of its buffer. The buffer grows only as data arrives, so a sender cannot use up
	// the budget by merely announcing a large body.
	smallBudget       = 64 << 20
	requestOverhead   = 64 << 10
	initialBufferSize = 4 << 10
	// smallTimeout limits the reading of the first MaxSmallSize bytes.
	smallTimeout = 10 * time.Second

	// largeBudget is the memory that the bodies over MaxSmallSize share. Each waits until its whole size is free. If
	// their buffers grew step by step, several could use up the budget before any of them was complete.
	largeBudget = 3 * (MaxSize + 1)
	// largeTimeout limits the wait for largeBudget, and then again the reading of the rest of the body.
	largeTimeout = 20 * time.Second
)

var (
	errTooLarge = protocol.Errorf(http.StatusRequestEntityTooLarge, "the body is over the limit of 25 MiB")
	errTooSlow  = protocol.Errorf(http.StatusRequestTimeout, "the body did not arrive whole in time")
	errBusy     = protocol.Errorf(http.StatusServiceUnavailable,
		"too many deliveries are arriving at once: send this one again")
)

// Reader reads request bodies within a memory budget. A server has one, which all of its requests share.
type Reader struct {
	smallMemory *semaphore.Weighted
	largeMemory *semaphore.Weighted
}

// NewReader returns a Reader whose whole budget is free.
func NewReader() *Reader {
	return &Reader{smallMemory: semaphore.NewWeighted(smallBudget), largeMemory: semaphore.NewWeighted(largeBudget)}
}

// Read reads the body of a request and passes it to handle. The body's memory returns to the budget when handle
// returns, so handle must not keep it. If the body cannot be read, protocol.StatusOf gives the status for the error.
func (r *Reader) Read(w http.ResponseWriter, request *http.Request, handle func(body []byte) error) error {
	buffer := &bodyBuffer{budget: r, request: request, connection: http.NewResponseController(w)}
	defer buffer.release()
	if err := buffer.readAll(); err != nil {
		// Without this header, net/http would wait for the rest of the body before it sends the response.
		w.Header().Set("Connection", "close")
		return err
	}
	buffer.setDeadline(time.Time{})
	return handle(buffer.body)
}

// bodyBuffer holds the body of one request, and charges its memory to a Reader's budget.
type bodyBuffer struct {
	budget     *Reader
	request    *http.Request
	connection *http.ResponseController
	body       []byte
	// smallCharged and largeCharged are the bytes that this request has acquired from each semaphore.
	smallCharged int64
	largeCharged int64
}

func (b *bodyBuffer) release() {
	b.budget.smallMemory.Release(b.smallCharged)
	b.budget.largeMemory.Release(b.largeCharged)
}

func (b *bodyBuffer) setDeadline(deadline time.Time) {
	// This fails only on a closed connection, and then the next read fails too.
	_ = b.connection.SetReadDeadline(deadline)
}

func (b *bodyBuffer) readAll() error {
	if b.request.ContentLength > MaxSize {
		return errTooLarge
	}
	b.setDeadline(time.Now().Add(smallTimeout))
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

// grow replaces a full buffer with a larger one. The buffer doubles up to MaxSmallSize, and then jumps to the size of
// the whole body. Each limit has one byte added, so that there is room for the read that finds the end of the body.
func (b *bodyBuffer) grow() error {
	size := min(max(2*int64(cap(b.body)), initialBufferSize), MaxSmallSize+1)
	if len(b.body) > MaxSmallSize {
		size = MaxSize + 1
		if announced := b.request.ContentLength; announced >= int64(len(b.body)) {
			size = announced + 1
		}
		if err := b.waitForLargeMemory(size); err != nil {
			return err
		}
	} else {
		if !b.budget.smallMemory.TryAcquire(requestOverhead + size - b.smallCharged) {
			return errBusy
		}
		b.smallCharged = requestOverhead + size
	}
	b.body = append(make([]byte, 0, size), b.body...)
	return nil
}

func (b *bodyBuffer) waitForLargeMemory(size int64) error {
	ctx, cancel := context.WithTimeout(b.request.Context(), largeTimeout)
	defer cancel()
	// With HTTP/2, a read deadline that passes during the wait would end the body for good.
	b.setDeadline(time.Time{})
	err := b.budget.largeMemory.Acquire(ctx, size-b.largeCharged)
	b.setDeadline(time.Now().Add(largeTimeout))
	if err != nil {
		return errBusy
	}
	b.largeCharged = size
	return nil
}
