package listwatch

import (
	"io"
	"net/http"
	"strings"

	"windlass.dev/windlass/api/v1alpha1"
)

// maxDepth is far deeper than any valid object, since a value may have only 100 levels.
const maxDepth = 1000

// LimitJSONDepth returns a transport that keeps one deeply nested object from breaking a list or a watch of Windlass's
// kinds. It empties the arrays and objects that are nested too deeply. Pass it to rest.Config.Wrap.
//
// Go's JSON decoder refuses more than 10,000 levels of nesting. The API server can store an object that is just within
// that limit, and wrapping it in a list or a watch event then puts it over. The decoder would fail on the whole
// response, which has the objects of every namespace. So every program that watches these kinds uses this transport.
func LimitJSONDepth(next http.RoundTripper) http.RoundTripper { return depthTransport{next} }

type depthTransport struct{ next http.RoundTripper }

func (t depthTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := t.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	isWindlassKind := strings.Contains(request.URL.Path, "/apis/"+v1alpha1.GroupVersion.Group+"/")
	if isWindlassKind && strings.HasPrefix(response.Header.Get("Content-Type"), "application/json") {
		response.Body = &depthLimiter{ReadCloser: response.Body}
	}
	return response, nil
}

// WrappedRoundTripper lets client-go reach the transport beneath, to close its idle connections.
func (t depthTransport) WrappedRoundTripper() http.RoundTripper { return t.next }

// depthLimiter replaces the content of each array or object at maxDepth with spaces. The result is valid JSON of the
// same length, so nothing has to be buffered.
type depthLimiter struct {
	io.ReadCloser
	depth             int
	inString, escaped bool
}

func (l *depthLimiter) Read(buffer []byte) (int, error) {
	count, err := l.ReadCloser.Read(buffer)
	for i, char := range buffer[:count] {
		depthBefore := l.depth
		l.scan(char)
		if min(depthBefore, l.depth) >= maxDepth {
			buffer[i] = ' '
		}
	}
	return count, err
}

// scan updates the state for the next byte of the JSON text.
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
