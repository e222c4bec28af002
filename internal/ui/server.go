package ui

import (
	"cmp"
	"context"
	"crypto/rand"
	"embed"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/internal/gateway/proxyclient"
	"windlass.dev/windlass/internal/ui/live"
	"windlass.dev/windlass/internal/view/runlog"
)

// maxCacheEntries is how many compiled programs, graph layouts and records are kept in memory.
const maxCacheEntries = 64

//go:embed static templates
var embeddedFiles embed.FS

// Options says which cluster the UI shows. Its clients have the rights of the user who started the UI.
type Options struct {
	Client  client.WithWatch
	OpenLog runlog.PodLogOpener
	Gateway *proxyclient.Client
	// Cluster is the name that the UI shows for the cluster.
	Cluster string
	// Namespace is the namespace that is shown first.
	Namespace string
}

// Server serves the UI on one port.
type Server struct {
	Options
	listener net.Listener
	// token must be sent with every request for a page. Each Server has a new, random one.
	token string
	// watches has the runs, Stages and Workflows that pages have asked for lately.
	watches *live.Cache
	// results has the values that are slow to compute or to fetch. See getOrBuild.
	results *utilcache.LRUExpireCache
}

// Listen opens a port on the loopback address. If port is zero, it picks a free one.
func Listen(ctx context.Context, port uint16, options Options) (*Server, error) {
	address := net.JoinHostPort("127.0.0.1", strconv.Itoa(int(port)))
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	return &Server{
		Options:  options,
		listener: listener,
		token:    rand.Text(),
		results:  utilcache.NewLRUExpireCache(maxCacheEntries),
	}, nil
}

// Link returns the URL that opens the UI. It has the token, so anyone who knows it can act as the user until the server
// stops.
func (s *Server) Link() string { return "http://" + s.listener.Addr().String() + "/?token=" + s.token }

// Serve serves the UI until ctx ends.
func (s *Server) Serve(ctx context.Context) error {
	s.watches = live.NewCache(ctx, s.Client)
	httpServer := &http.Server{
		Handler:           s.routes(),
		BaseContext:       func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: time.Minute,
	}
	cancelClose := context.AfterFunc(ctx, func() {
		_ = httpServer.Close() // The program is exiting, so the error is of no use.
	})
	defer cancelClose()
	if err := httpServer.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("serving the UI: %w", err)
	}
	return nil
}

func (s *Server) routes() http.Handler {
	const (
		runPath      = "/n/{namespace}/runs/{name}"
		workflowPath = "/n/{namespace}/workflows/{name}"
	)
	private := http.NewServeMux()
	private.HandleFunc("GET /{$}", s.redirectToSection)
	private.Handle("GET /", pageHandler(s, errorTemplate, buildUnknownPage))
	private.Handle("GET /n/{namespace}/runs", pageHandler(s, runsTemplate, s.buildRunsPage))
	private.Handle("GET /n/{namespace}/history", pageHandler(s, runsTemplate, s.buildHistoryPage))
	private.Handle("GET /n/{namespace}/workflows", pageHandler(s, workflowsTemplate, s.buildWorkflowsPage))
	private.Handle("GET "+workflowPath, pageHandler(s, workflowTemplate, s.buildWorkflowPage))
	private.Handle("POST "+workflowPath, formHandler(s.startRun))
	private.Handle("GET "+runPath, pageHandler(s, runTemplate, s.buildRunPage))
	private.Handle("POST "+runPath, formHandler(s.controlRun))
	private.Handle("GET "+runPath+"/log", textErrorHandler(s.serveLog))
	private.Handle("GET "+runPath+"/artifact", textErrorHandler(s.serveArtifact))

	public := http.NewServeMux()
	public.Handle("GET /static/", http.FileServerFS(embeddedFiles))
	public.Handle("/", s.requireToken(private))
	return requireSameOrigin(public)
}

// redirectToSection handles the link that opens the UI, and the form that switches to another namespace.
func (s *Server) redirectToSection(w http.ResponseWriter, r *http.Request) {
	section := r.FormValue("section")
	if section != sectionWorkflows && section != sectionHistory {
		section = sectionRuns
	}
	namespace := cmp.Or(strings.TrimSpace(r.FormValue("namespace")), s.Namespace)
	target := sectionLink(namespace, section)
	if r.FormValue("token") != "" {
		// The script has not stored the token yet, so it has to stay in the URL.
		target += "?" + url.Values{"token": {s.token}}.Encode()
	}
	http.Redirect(w, r, target, http.StatusSeeOther)
}

// getOrBuild returns the value that is cached under key. If there is none, it calls build, and caches the result for
// ttl unless build fails.
func getOrBuild[T any](s *Server, key string, ttl time.Duration, build func() (T, error)) (T, error) {
	if cached, found := s.results.Get(key); found {
		return cached.(T), nil
	}
	value, err := build()
	if err == nil {
		s.results.Add(key, value, ttl)
	}
	return value, err
}
