package integration

import (
	"errors"
	"io"
	"net/http"
	"path"
	"sync"
	"sync/atomic"
)

// faults is what is wrong between the manager and the API server.
type faults struct {
	// frozen maps a resource to a channel that is closed when its watch may go on.
	frozen sync.Map
	// lossy maps a method and a resource to the number of replies still to lose.
	lossy sync.Map
}

// freeze holds back a resource's watch events, so that the manager's cache goes stale.
func (f *faults) freeze(resource string) { f.frozen.Store(resource, make(chan struct{})) }

// loseReplies lets so many requests take effect, and then reports that they failed. The resource is
// the last element of the path. It returns the number still to lose.
func (f *faults) loseReplies(method, resource string, count int32) func() int32 {
	left := &atomic.Int32{}
	left.Store(count)
	f.lossy.Store(method+" "+resource, left)
	return func() int32 { return max(left.Load(), 0) }
}

func (f *faults) heal() {
	f.lossy.Clear()
	for resource, thaw := range f.frozen.Range {
		f.frozen.Delete(resource)
		close(thaw.(chan struct{}))
	}
}

type faulty struct {
	*faults
	next http.RoundTripper
}

func (f faulty) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := f.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	resource := path.Base(request.URL.Path)
	if left, lossy := f.lossy.Load(request.Method + " " + resource); lossy && left.(*atomic.Int32).Add(-1) >= 0 {
		return nil, errors.Join(errors.New("the reply was lost"), response.Body.Close())
	}
	if request.URL.Query().Has("watch") {
		response.Body = watchBody{ReadCloser: response.Body, faults: f.faults, resource: resource}
	}
	return response, nil
}

type watchBody struct {
	io.ReadCloser
	*faults
	resource string
}

func (w watchBody) Read(into []byte) (int, error) {
	count, err := w.ReadCloser.Read(into)
	if thaw, frozen := w.frozen.Load(w.resource); frozen {
		<-thaw.(chan struct{})
	}
	return count, err
}
