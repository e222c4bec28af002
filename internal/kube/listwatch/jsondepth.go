// Package listwatch keeps one deeply nested object from stopping a list or a watch.
//
// Go's JSON decoder refuses more than 10,000 levels of nesting. The API server stores an object that is just
// within that limit, and a list or a watch event then puts it over. The decoder fails on the whole response,
// which has the objects of every namespace. So each program that watches Windlass's kinds wraps its transport
// with this package.
package listwatch

import (
	"io"
	"net/http"
	"strings"

	"windlass.dev/windlass/api/v1alpha1"
)

// maxDepth is far more than any valid object has, since a value may have only 100 levels.
const maxDepth = 1000

// LimitJSONDepth returns a transport that empties the arrays and objects which are nested too deeply in a response
// about Windlass's kinds. It is meant for rest.Config.Wrap.
func LimitJSONDepth(next http.RoundTripper) http.RoundTripper { return depthTransport{next} }

type depthTransport struct{ next http.RoundTripper }

func (t depthTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	ours := strings.Contains(request.URL.Path, "/apis/"+v1alpha1.GroupVersion.Group+"/")
	if ours && strings.HasPrefix(response.Header.Get("Content-Type"), "application/json") {
		response.Body = &depthLimiter{ReadCloser: response.Body}
	}
	return response, nil
}

// WrappedRoundTripper lets client-go reach the transport beneath, to close its idle connections.
func (t depthTransport) WrappedRoundTripper() http.RoundTripper { return t.next }

// depthLimiter overwrites with spaces the content of each array or object at maxDepth. The result is valid JSON of
// the same length, so nothing has to be buffered.
type depthLimiter struct {
	io.ReadCloser
	depth             int
	inString, escaped bool
}

func (l *depthLimiter) Read(buffer []byte) (int, error) {
	count, err := l.ReadCloser.Read(buffer)
	for i, char := range buffer[:count] {
		before := l.depth
		l.scan(char)
		if min(before, l.depth) >= maxDepth {
			buffer[i] = ' '
		}
	}
	return count, err
}

func (l *depthLimiter) scan(char byte) {
	switch {
	case l.escaped:
		l.escaped = false
	case char == '"':
		l.inString = !l.inString
	case l.inString:
		l.escaped = char == '\\'
	case char == '[' || char == '{':
		l.depth++
	case char == ']' || char == '}':
		l.depth--
	}
}
