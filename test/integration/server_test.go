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

// server is what http stages call. It keeps every request, so it can tell one that came twice.
type server struct {
	url string
	// release ends the calls to /hang.
	release func()
	aborted atomic.Int32

	mutex    sync.Mutex
	requests []request
}

type request struct {
	Method, URI, Body string
	Header            http.Header
}

func newServer() *server {
	released := make(chan struct{})
	s := &server{release: sync.OnceFunc(func() { close(released) })}
	routes := http.NewServeMux()
	routes.HandleFunc("/echo/", func(w http.ResponseWriter, r *http.Request) { _, _ = io.Copy(w, r.Body) })
	routes.HandleFunc("/broken", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "out of order", http.StatusBadGateway) })
	routes.HandleFunc("/count", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, len(s.seen())) })
	routes.HandleFunc("/drop", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	routes.HandleFunc("/mebibytes/{count}", func(w http.ResponseWriter, r *http.Request) {
		count, _ := strconv.Atoi(r.PathValue("count"))
		_, _ = w.Write(bytes.Repeat([]byte("x"), count<<20))
	})
	routes.HandleFunc("/slow", func(http.ResponseWriter, *http.Request) { time.Sleep(20 * time.Millisecond) })
	routes.HandleFunc("/redirect", func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, r.FormValue("to"), http.StatusFound) })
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
		switch count := len(s.seen()); count {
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
	listening := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		r.Body = io.NopCloser(bytes.NewReader(body))
		s.mutex.Lock()
		s.requests = append(s.requests, request{Method: r.Method, URI: r.RequestURI, Body: string(body), Header: r.Header})
		s.mutex.Unlock()
		routes.ServeHTTP(w, r)
	}))
	s.url = listening.URL
	DeferCleanup(listening.Close)
	DeferCleanup(s.release)
	return s
}

func (s *server) seen() []request {
	s.mutex.Lock()
	defer s.mutex.Unlock()
	return slices.Clone(s.requests)
}

// in puts the server's address in the place of $WEB.
func (s *server) in(text string) string { return strings.ReplaceAll(text, "$WEB", s.url) }
