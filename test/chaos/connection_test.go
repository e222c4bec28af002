//go:build chaos

package chaos

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"path"
	"strings"
	"sync"
	"time"

	"windlass.dev/windlass/api/v1alpha1"
)

// writeFault is what goes wrong with one of a manager's writes.
type writeFault int

const (
	// writeFails answers 500 without applying the write.
	writeFails writeFault = iota
	// writeConflicts makes a status update conflict. For any other write, it is the same as writeFails.
	writeConflicts
	// replyLost applies the write, but tells the manager that it failed.
	replyLost
)

// connection is the link between one manager and the API server, where the test injects faults. The managers run inside
// the test's process, so the test "kills" one by breaking its connection.
type connection struct {
	// alive is cancelled by disconnect, which aborts every request and refuses all later ones.
	alive      context.Context
	disconnect context.CancelFunc
	// writeFaults supplies the fault for the next write, if one is waiting.
	writeFaults <-chan writeFault
	// watchDelays maps a resource, such as "pods", to the time.Time until which its watch events are held back.
	watchDelays sync.Map
	// stripPodFinalizers removes Windlass's finalizer from each pod that the manager creates.
	stripPodFinalizers bool
}

// delayWatch holds back the watch events of a resource, so that the manager's cache falls behind.
func (c *connection) delayWatch(resource string, delay time.Duration) {
	c.watchDelays.Store(resource, time.Now().Add(delay))
}

// faultyTransport sends requests through a connection.
type faultyTransport struct {
	*connection
	next http.RoundTripper
}

func (t faultyTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if t.alive.Err() != nil {
		return nil, errors.New("the process was killed")
	}
	ctx, abort := context.WithCancel(request.Context())
	stopAbortOnDisconnect := context.AfterFunc(t.alive, abort)
	release := func() {
		stopAbortOnDisconnect()
		abort()
	}
	response, err := t.send(request.WithContext(ctx))
	if err != nil {
		release()
		return nil, err
	}
	body := delayedBody{ReadCloser: response.Body, connection: t.connection, release: release}
	if request.URL.Query().Has("watch") {
		body.watchedResource = path.Base(request.URL.Path)
	}
	response.Body = body
	return response, nil
}

// send applies the waiting fault, if there is one, to a write. It leaves leader election and events alone.
func (t faultyTransport) send(request *http.Request) (*http.Response, error) {
	urlPath := request.URL.Path
	isLeaseOrEvent := strings.Contains(urlPath, "/leases") || strings.Contains(urlPath, "/events")
	if request.Method == http.MethodGet || isLeaseOrEvent {
		return t.next.RoundTrip(request)
	}
	if t.stripPodFinalizers && path.Base(urlPath) == "pods" {
		stripFinalizer(request)
	}
	select {
	case fault := <-t.writeFaults:
		return t.sendWithFault(fault, request)
	default:
		return t.next.RoundTrip(request)
	}
}

// stripFinalizer removes Windlass's finalizer from the JSON in a request's body.
func stripFinalizer(request *http.Request) {
	data, _ := io.ReadAll(request.Body) // the body is in memory
	data = bytes.Replace(data, []byte(`"`+v1alpha1.FinalizerOutcome+`"`), nil, 1)
	request.Body = io.NopCloser(bytes.NewReader(data))
	request.GetBody = nil
	request.ContentLength = int64(len(data))
}

func (t faultyTransport) sendWithFault(fault writeFault, request *http.Request) (*http.Response, error) {
	if fault == replyLost {
		t.sendAndDiscard(request)
		return nil, errors.New("the reply was lost")
	}
	objectURL, isStatus := strings.CutSuffix(request.URL.String(), "/status")
	if fault == writeConflicts && isStatus {
		// Cause a real conflict, by changing the object just before the manager's write arrives.
		patch := strings.NewReader(`{"metadata":{"annotations":{"chaos":"` + time.Now().String() + `"}}}`)
		competing, err := http.NewRequestWithContext(request.Context(), http.MethodPatch, objectURL, patch)
		if err != nil {
			return nil, err
		}
		competing.Header.Set("Content-Type", "application/merge-patch+json")
		t.sendAndDiscard(competing)
		return t.next.RoundTrip(request)
	}
	return &http.Response{
		StatusCode: http.StatusInternalServerError,
		Header:     http.Header{},
		Body:       http.NoBody,
		Request:    request,
	}, nil
}

func (t faultyTransport) sendAndDiscard(request *http.Request) {
	if response, err := t.next.RoundTrip(request); err == nil {
		_ = response.Body.Close()
	}
}

// delayedBody is a response body that holds back what it reads while its watch is being delayed.
type delayedBody struct {
	io.ReadCloser
	connection *connection
	// release frees the request's context.
	release func()
	// watchedResource is empty unless the request is a watch.
	watchedResource string
}

func (b delayedBody) Read(into []byte) (int, error) {
	count, err := b.ReadCloser.Read(into)
	if until, ok := b.connection.watchDelays.Load(b.watchedResource); ok {
		time.Sleep(time.Until(until.(time.Time)))
	}
	return count, err
}

func (b delayedBody) Close() error {
	defer b.release()
	return b.ReadCloser.Close()
}
