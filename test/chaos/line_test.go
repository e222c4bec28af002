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

type mishap int

const (
	writeFails mishap = iota
	writeConflicts
	replyLost
)

// line is the way of one manager's process to the API server.
type line struct {
	// alive ends when the process is killed, and with it every request.
	alive context.Context
	cut   context.CancelFunc
	// mishaps hands the next write its fate.
	mishaps <-chan mishap
	// lags maps a resource to the time until which its watch is held back.
	lags sync.Map
	// unguarded takes the finalizer off each pod that is made.
	unguarded bool
}

type lineTransport struct {
	*line
	next http.RoundTripper
}

func (l lineTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	if l.alive.Err() != nil {
		return nil, errors.New("the process was killed")
	}
	ctx, abort := context.WithCancel(request.Context())
	forget := context.AfterFunc(l.alive, abort)
	release := func() { forget(); abort() }
	response, err := l.send(request.WithContext(ctx))
	if err != nil {
		release()
		return nil, err
	}
	b := body{ReadCloser: response.Body, line: l.line, release: release}
	if request.URL.Query().Has("watch") {
		b.watched = path.Base(request.URL.Path)
	}
	response.Body = b
	return response, nil
}

func (l lineTransport) send(request *http.Request) (*http.Response, error) {
	resource := path.Base(request.URL.Path)
	if request.Method == http.MethodGet || strings.Contains(request.URL.Path, "/leases") || strings.Contains(request.URL.Path, "/events") {
		return l.next.RoundTrip(request)
	}
	if l.unguarded && resource == "pods" {
		data, _ := io.ReadAll(request.Body)
		data = bytes.Replace(data, []byte(`"`+v1alpha1.FinalizerOutcome+`"`), nil, 1)
		request.Body, request.GetBody, request.ContentLength = io.NopCloser(bytes.NewReader(data)), nil, int64(len(data))
	}
	select {
	case fate := <-l.mishaps:
		return l.suffer(fate, request)
	default:
		return l.next.RoundTrip(request)
	}
}

func (l lineTransport) suffer(fate mishap, request *http.Request) (*http.Response, error) {
	if fate == replyLost {
		if response, err := l.next.RoundTrip(request); err == nil {
			_ = response.Body.Close()
		}
		return nil, errors.New("the reply was lost")
	}
	// A conflict is made as a real one is, by another write that gets there first.
	if object, isStatus := strings.CutSuffix(request.URL.String(), "/status"); fate == writeConflicts && isStatus {
		patch := `{"metadata":{"annotations":{"chaos":"` + time.Now().String() + `"}}}`
		rival, _ := http.NewRequestWithContext(request.Context(), http.MethodPatch, object, strings.NewReader(patch)) // the URL was valid
		rival.Header.Set("Content-Type", "application/merge-patch+json")
		if response, err := l.next.RoundTrip(rival); err == nil {
			_ = response.Body.Close()
		}
		return l.next.RoundTrip(request)
	}
	return &http.Response{StatusCode: http.StatusInternalServerError, Header: http.Header{}, Body: http.NoBody, Request: request}, nil
}

type body struct {
	io.ReadCloser
	line    *line
	release func()
	// watched is the resource, if this is a watch.
	watched string
}

func (b body) Read(into []byte) (int, error) {
	count, err := b.ReadCloser.Read(into)
	if until, lags := b.line.lags.Load(b.watched); lags {
		time.Sleep(time.Until(until.(time.Time)))
	}
	return count, err
}

func (b body) Close() error {
	defer b.release()
	return b.ReadCloser.Close()
}
