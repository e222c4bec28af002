package integration

import (
	"errors"
	"io"
	"net/http"
	"path"
	"sync"
	"sync/atomic"
)

// networkFaults holds the faults that a spec has injected between the manager and the API server.
type networkFaults struct {
	// frozenWatches maps a resource to a channel that is closed when its watch may continue.
	frozenWatches sync.Map
	// repliesToLose maps a method and a resource to the number of replies still to lose.
	repliesToLose sync.Map
}

// freezeWatch holds back a resource's watch events, so that the manager's cache goes stale.
func (f *networkFaults) freezeWatch(resource string) {
	f.frozenWatches.Store(resource, make(chan struct{}))
}

// loseReplies makes the next count matching requests take effect on the API server but fail for the manager. The
// resource is the last element of the URL's path, such as "pods" or "status". The returned function tells how many
// replies are still to be lost.
func (f *networkFaults) loseReplies(method, resource string, count int32) func() int32 {
	remaining := &atomic.Int32{}
	remaining.Store(count)
	f.repliesToLose.Store(method+" "+resource, remaining)
	return func() int32 { return max(remaining.Load(), 0) }
}

// reset removes all faults.
func (f *networkFaults) reset() {
	f.repliesToLose.Clear()
	for resource, unfrozen := range f.frozenWatches.Range {
		f.frozenWatches.Delete(resource)
		close(unfrozen.(chan struct{}))
	}
}

// faultyTransport is the manager's HTTP transport. It applies the faults to each request.
type faultyTransport struct {
	*networkFaults
	next http.RoundTripper
}

func (f faultyTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := f.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	resource := path.Base(request.URL.Path)
	remaining, isLossy := f.repliesToLose.Load(request.Method + " " + resource)
	if isLossy {
		remainingAfter := remaining.(*atomic.Int32).Add(-1)
		if remainingAfter >= 0 {
			return nil, errors.Join(errors.New("the reply was lost"), response.Body.Close())
		}
	}
	if request.URL.Query().Has("watch") {
		response.Body = watchBody{ReadCloser: response.Body, networkFaults: f.networkFaults, resource: resource}
	}
	return response, nil
}

// watchBody is the response body of a watch. Reading it blocks while the watch is frozen.
type watchBody struct {
	io.ReadCloser
	*networkFaults
	resource string
}

func (w watchBody) Read(buffer []byte) (int, error) {
	count, err := w.ReadCloser.Read(buffer)
	if unfrozen, frozen := w.frozenWatches.Load(w.resource); frozen {
		<-unfrozen.(chan struct{})
	}
	return count, err
}
