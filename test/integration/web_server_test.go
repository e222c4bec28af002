package integration

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	. "github.com/onsi/ginkgo/v2"
)

// webServer is the server that http stages and delegates call in these specs. It records every request, so a spec can
// detect one that was sent twice.
type webServer struct {
	url string
	// release lets the requests to /hang return.
	release func()
	// aborted counts the requests to /hang that the client gave up.
	aborted atomic.Int32

	mutex    sync.Mutex
	requests []recordedRequest
}

type recordedRequest struct {
	Method, URI, Body string
	Header            http.Header
}

// newWebServer starts a server that runs until the spec ends. Each route shows one behaviour that specs need.
func newWebServer() *webServer {
	released := make(chan struct{})
	s := &webServer{release: sync.OnceFunc(func() { close(released) })}
	routes := http.NewServeMux()
	routes.HandleFunc("/echo/", func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) })
	routes.HandleFunc("/broken", func(w http.ResponseWriter, _ *http.Request) {
		http.Error(w, "out of order", http.StatusBadGateway)
	})
	routes.HandleFunc("/count", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, len(s.receivedRequests()))
	})
	routes.HandleFunc("/drop", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	routes.HandleFunc("/mebibytes/{count}", func(w http.ResponseWriter, r *http.Request) {
		count, _ := strconv.Atoi(r.PathValue("count"))
		_, _ = w.Write(bytes.Repeat([]byte("x"), count<<20))
	})
	routes.HandleFunc("/slow", func(http.ResponseWriter, *http.Request) { time.Sleep(20 * time.Millisecond) })
	routes.HandleFunc("/redirect", func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, r.FormValue("to"), http.StatusFound)
	})
	routes.HandleFunc("/reflect", func(w http.ResponseWriter, r *http.Request) {
		http.Error(w, r.Header.Get("X-Token"), http.StatusForbidden)
	})
	routes.HandleFunc("/repeat/{padding}", func(w http.ResponseWriter, r *http.Request) {
		token := r.Header.Get("X-Token")
		padding, _ := strconv.Atoi(r.PathValue("padding"))
		w.Header().Set("Location", "/?token="+url.QueryEscape(token))
		_ = json.NewEncoder(w).Encode([]string{
			token, base64.StdEncoding.EncodeToString([]byte(token)), strings.Repeat("x", padding), token,
		})
	})
	routes.HandleFunc("/latin", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/plain; charset=ISO-8859-1")
		fmt.Fprint(w, "caf\xe9")
	})
	routes.HandleFunc("/shaky", func(w http.ResponseWriter, _ *http.Request) {
		count := len(s.receivedRequests())
		switch count {
		case 1:
			panic(http.ErrAbortHandler)
		case 2:
			http.Error(w, "out of order", http.StatusBadGateway)
		default:
			fmt.Fprint(w, count)
		}
	})
	routes.HandleFunc("/hang", func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-released:
		case <-r.Context().Done():
			s.aborted.Add(1)
		}
	})
	httpServer := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		s.mutex.Lock()
		s.requests = append(
			s.requests,
			recordedRequest{Method: r.Method, URI: r.RequestURI, Body: string(body), Header: r.Header},
		)
		s.mutex.Unlock()
		routes.ServeHTTP(w, r)
	}))
	s.url = httpServer.URL
	DeferCleanup(httpServer.Close)
	DeferCleanup(s.release)
	return s
}

func (s *webServer) receivedRequests() []recordedRequest {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Clone(s.requests)
}

// expand replaces $WEB in a text with the server's URL.
func (s *webServer) expand(text string) string { return strings.ReplaceAll(text, "$WEB", s.url) }
