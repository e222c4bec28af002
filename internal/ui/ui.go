// Package ui is the web UI. It decides what each page shows, and who may ask for one. Pages are made
// here, by templates that escape all text; the script only keeps them current.
package ui

import (
	"context"
	"crypto/rand"
	"embed"
	"errors"
	"net"
	"net/http"
	"strconv"
	"time"

	utilcache "k8s.io/apimachinery/pkg/util/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/internal/gateway/proxyclient"
	"windlass.dev/windlass/internal/ui/live"
	"windlass.dev/windlass/internal/view/runlog"
)

// remembered is how many programs, drawings and records are kept in memory.
const remembered = 64

//go:embed static templates
var files embed.FS

// Options is the cluster that a UI shows, with the rights of one user.
type Options struct {
	Client  client.WithWatch
	OpenLog runlog.PodLogOpener
	Gateway *proxyclient.Client
	// Cluster is what the user calls it.
	Cluster string
	// Namespace is the one that is shown first.
	Namespace string
}

// Server is one launch of the UI.
type Server struct {
	Options
	listener net.Listener
	token    string
	live     *live.Cluster
	memory   *utilcache.LRUExpireCache
}

// Listen takes a port of the loopback address, or with zero any that is free.
func Listen(ctx context.Context, port uint16, options Options) (*Server, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", net.JoinHostPort("127.0.0.1", strconv.Itoa(int(port))))
	if err != nil {
		return nil, err
	}
	return &Server{Options: options, listener: listener, token: rand.Text(), memory: utilcache.NewLRUExpireCache(remembered)}, nil
}

// Link opens the UI. Whoever has it can act as the user until the server ends.
func (s *Server) Link() string { return "http://" + s.listener.Addr().String() + "/?token=" + s.token }

// Serve answers until ctx ends.
func (s *Server) Serve(ctx context.Context) error {
	s.live = live.New(ctx, s.Client)
	server := &http.Server{Handler: s.routes(), BaseContext: func(net.Listener) context.Context { return ctx }, ReadHeaderTimeout: time.Minute}
	defer context.AfterFunc(ctx, func() { _ = server.Close() })() // there is no one left to tell
	if err := server.Serve(s.listener); !errors.Is(err, http.ErrServerClosed) {
		return err
	}
	return nil
}

func (s *Server) routes() http.Handler {
	const run, workflow = "/n/{namespace}/runs/{name}", "/n/{namespace}/workflows/{name}"
	private := http.NewServeMux()
	private.HandleFunc("GET /{$}", s.enter)
	private.Handle("GET /", show(s, "problem", func(*http.Request, *frame) (failure, error) { return failure{}, errNoPage }))
	private.Handle("GET /n/{namespace}/runs", show(s, "runs", s.runsPage))
	private.Handle("GET /n/{namespace}/history", show(s, "runs", s.historyPage))
	private.Handle("GET /n/{namespace}/workflows", show(s, "workflows", s.workflowsPage))
	private.Handle("GET "+workflow, show(s, "workflow", s.workflowPage))
	private.Handle("POST "+workflow, act(s.start))
	private.Handle("GET "+run, show(s, "run", s.runPage))
	private.Handle("POST "+run, act(s.order))
	private.Handle("GET "+run+"/log", send(s.log))
	private.Handle("GET "+run+"/artifact", send(s.artifact))

	public := http.NewServeMux()
	public.Handle("GET /static/", http.FileServerFS(files))
	public.Handle("/", s.requireToken(private))
	return guard(public)
}

// remember returns what build has returned for a key within some time, unless that was an error.
func remember[T any](s *Server, key string, life time.Duration, build func() (T, error)) (T, error) {
	if known, found := s.memory.Get(key); found {
		return known.(T), nil
	}
	made, err := build()
	if err == nil {
		s.memory.Add(key, made, life)
	}
	return made, err
}
