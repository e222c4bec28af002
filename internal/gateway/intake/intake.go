// Package intake decides how much time and memory a delivery may take before its sender is known. A
// signature covers the whole body, so the gateway and the manager must each hold that of a stranger.
package intake

import (
	"errors"
	"io"
	"net/http"
	"time"

	"golang.org/x/sync/semaphore"

	"windlass.dev/windlass/internal/gateway/problem"
)

const (
	// Route is where the gateway takes deliveries, and the manager takes them from it.
	Route = "POST /v1/hooks/{namespace}/{workflow}/{trigger}"
	// MaxBody is the size of the largest body.
	MaxBody = 1 << 20

	// capacity is for all deliveries together. Each counts for overhead, and then for what has arrived
	// of it, so that merely announcing a large body takes no room.
	capacity    = 64 << 20
	overhead    = 64 << 10
	firstBuffer = 4 << 10
	readTimeout = 10 * time.Second
)

var (
	errTooLarge = problem.New(http.StatusRequestEntityTooLarge, "the body is over the limit of 1 MiB")
	errBusy     = problem.New(http.StatusServiceUnavailable, "too many deliveries are arriving at once: send this one again")
)

// Intake reads the bodies of one server.
type Intake struct{ room *semaphore.Weighted }

// New returns an intake with all of its room free.
func New() *Intake { return &Intake{room: semaphore.NewWeighted(capacity)} }

// Read passes a request's body to use, which must not keep it. If it cannot, it returns a problem.
func (i *Intake) Read(w http.ResponseWriter, r *http.Request, use func(body []byte) error) error {
	// Setting a deadline fails only on a connection that is closed, and then so does reading.
	control := http.NewResponseController(w)
	_ = control.SetReadDeadline(time.Now().Add(readTimeout))
	body, held, err := i.read(r)
	defer i.room.Release(held)
	if err != nil {
		w.Header().Set("Connection", "close") // or the server would wait for the rest before it answers
		return err
	}
	_ = control.SetReadDeadline(time.Time{})
	return use(body)
}

func (i *Intake) read(r *http.Request) (body []byte, held int64, err error) {
	if r.ContentLength > MaxBody {
		return nil, 0, errTooLarge
	}
	for {
		if len(body) == cap(body) {
			size := min(max(2*cap(body), firstBuffer), MaxBody+1)
			need := int64(overhead + size)
			if !i.room.TryAcquire(need - held) {
				return nil, held, errBusy
			}
			body, held = append(make([]byte, 0, size), body...), need
		}
		count, err := r.Body.Read(body[len(body):cap(body)])
		switch body = body[:len(body)+count]; {
		case len(body) > MaxBody:
			return nil, held, errTooLarge
		case errors.Is(err, io.EOF):
			return body, held, nil
		case err != nil:
			return nil, held, problem.New(http.StatusRequestTimeout, "the body did not arrive whole within %s", readTimeout)
		}
	}
}
