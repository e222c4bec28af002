// Package server is Windlass's one HTTP service. It decides who may read, write and delete what is
// kept for runs, so that a step needs no permissions and never sees a store's credentials.
package server

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/errgroup"
	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	authenticationv1client "k8s.io/client-go/kubernetes/typed/authentication/v1"
	authorizationv1client "k8s.io/client-go/kubernetes/typed/authorization/v1"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/history/recorder"
	"windlass.dev/windlass/internal/gateway/logarchive"
	"windlass.dev/windlass/internal/gateway/namespaces"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/gateway/repoconfig"
	"windlass.dev/windlass/internal/gateway/repository"
	"windlass.dev/windlass/internal/gateway/retention"
	"windlass.dev/windlass/internal/gateway/store"
	"windlass.dev/windlass/internal/kube/listwatch"
)

// Options is what a gateway is made from.
type Options struct {
	// Namespace holds its certificate, its list of repositories and their Secrets.
	Namespace string
	// Served, if set, is the only namespace whose runs are watched.
	WatchNamespace string
	// ManagerUser is the user that the manager's token stands for. By default it is the service account
	// windlass-manager of Namespace.
	ManagerUser string
	// ManagerAddress is the host and port to which deliveries for webhook triggers are passed. By default
	// it is the manager's Service in Namespace.
	ManagerAddress string
	// Dir is its folder on the volume.
	Dir string
	// NoVolume says that Dir does not last, so that only buckets can be used.
	NoVolume bool
	// History is nil if none is kept.
	History *recorder.Settings
	// ShutdownGrace is how long transfers may go on once it is told to stop.
	ShutdownGrace time.Duration
	// Clock ages cache entries and records, and times the sweeps. It is the real clock by default.
	Clock clock.WithTicker
	// Log gets what an administrator may have to act on.
	Log logr.Logger
}

// Gateway is the service. It is served once.
type Gateway struct {
	options Options

	cluster  client.Reader
	core     corev1client.CoreV1Interface
	tokens   authenticationv1client.TokenReviewInterface
	access   authorizationv1client.SubjectAccessReviewInterface
	reviewed *utilcache.LRUExpireCache

	callbacks    *callbacks
	settings     *settings
	namespaces   *namespaces.Resolver
	repositories *repository.Set
	owners       *owners
	keeper       *retention.Service
	logs         *logarchive.Archiver
	// recorder is nil if no history is kept.
	recorder *recorder.Recorder
	// settingsChanged asks for a round of sweeps.
	settingsChanged chan struct{}
	// watching is true once every owner is being watched.
	watching atomic.Bool
}

// New returns a gateway that talks to the API server with a configuration.
func New(config *rest.Config, options Options) (*Gateway, error) {
	options.ManagerUser = cmp.Or(options.ManagerUser, accountPrefix+options.Namespace+":windlass-manager")
	options.Clock = cmp.Or[clock.WithTicker](options.Clock, clock.RealClock{})
	config = rest.CopyConfig(config)
	config.QPS = -1 // each upload costs a request or two, and the API server shares itself out fairly
	config.Wrap(listwatch.LimitJSONDepth)
	web, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	core, coreErr := corev1client.NewForConfigAndClient(config, web)
	authentication, authenticationErr := authenticationv1client.NewForConfigAndClient(config, web)
	authorization, authorizationErr := authorizationv1client.NewForConfigAndClient(config, web)
	objects, objectsErr := metadata.NewForConfigAndClient(config, web)
	scheme := runtime.NewScheme()
	schemeErr := errors.Join(
		v1alpha1.AddToScheme(scheme), appsv1.AddToScheme(scheme), corev1.AddToScheme(scheme), admissionv1.AddToScheme(scheme))
	cluster, clusterErr := client.NewWithWatch(config, client.Options{Scheme: scheme, HTTPClient: web})
	if err := errors.Join(coreErr, schemeErr, clusterErr, authenticationErr, authorizationErr, objectsErr); err != nil {
		return nil, err
	}
	volume, err := store.OpenVolume(options.Dir)
	if err != nil {
		return nil, fmt.Errorf("opening the volume: %w", err)
	}
	g := &Gateway{
		options: options, core: core, tokens: authentication.TokenReviews(), access: authorization.SubjectAccessReviews(),
		cluster: cluster, callbacks: newCallbacks(cluster),
		namespaces: namespaces.NewResolver(cluster, options.WatchNamespace), settingsChanged: make(chan struct{}, 1),
		reviewed: utilcache.NewLRUExpireCache(maxReviewed), settings: newSettings(core, options.Namespace), owners: newOwners(objects, options.WatchNamespace),
	}
	g.logs = logarchive.New(core, options.Log)
	g.repositories = repository.NewSet(volume, g.settings, g.namespaces, options.Log)
	g.repositories.NoVolume = options.NoVolume
	g.keeper = retention.New(g.repositories, g.namespaces, g.owners, options.Clock)
	if options.History != nil {
		if g.recorder, err = recorder.New(*options.History, cluster, g.namespaces, options.Clock, options.Log.WithName("history")); err != nil {
			return nil, fmt.Errorf("opening history: %w", err)
		}
		g.keeper.History = recordedRuns{recorder: g.recorder, retention: options.History.Retention}
		volume.SharedWithHistory = true
	}
	return g, nil
}

// Ready returns why the gateway cannot take a request yet, or nil.
func (g *Gateway) Ready() error {
	if !g.settings.loaded.Load() {
		return errors.New("the settings have not been read yet")
	}
	if !g.watching.Load() {
		return errors.New("the runs and Stages have not been listed yet")
	}
	_, err := g.settings.certificate(nil)
	return err
}

// Serve answers on a listener, and on any further ones only what reads. It also records and sweeps. It
// returns once ctx has ended, and with it all that it has started.
func (g *Gateway) Serve(ctx context.Context, listener net.Listener, forReading ...net.Listener) error {
	listeners := append([]net.Listener{listener}, forReading...)
	for _, listener := range listeners {
		defer listener.Close()
	}
	var tasks sync.WaitGroup
	defer tasks.Wait()
	ctx, stop := context.WithCancel(logr.NewContext(ctx, g.options.Log))
	defer stop()
	defer g.logs.Close()
	if g.recorder != nil {
		g.recorder.Start(ctx, &tasks)
	}
	if err := g.watchSettings(ctx, &tasks); err != nil || ctx.Err() != nil {
		return err
	}
	if err := g.startSweeping(ctx, &tasks); err != nil || ctx.Err() != nil {
		return err
	}
	servers, ctx := errgroup.WithContext(ctx)
	routes := g.routes()
	servers.Go(func() error { return g.answer(ctx, listener, routes) })
	for _, listener := range forReading {
		servers.Go(func() error { return g.answer(ctx, listener, onlyReading(routes)) })
	}
	return servers.Wait()
}

// watchSettings returns once the settings have been read, or ctx has ended.
func (g *Gateway) watchSettings(ctx context.Context, tasks *sync.WaitGroup) error {
	return g.settings.watch(ctx, tasks, map[string]func(map[string]string){
		repoconfig.LocationsConfigMap: g.repositories.SetLocations,
		repoconfig.ConfigMap: func(data map[string]string) {
			g.repositories.Configure(data)
			g.requestRound()
		},
		protocol.DecisionsConfigMap: func(data map[string]string) {
			g.namespaces.SetDecisions(data)
			g.requestRound()
		},
	})
}

// requestRound asks for a round of sweeps, unless the first is still to come.
func (g *Gateway) requestRound() {
	if g.settings.loaded.Load() {
		request(g.settingsChanged)
	}
}

// answer serves over TLS until ctx ends, and returns once its connections have.
func (g *Gateway) answer(ctx context.Context, listener net.Listener, routes http.Handler) error {
	var tasks sync.WaitGroup
	ctx, stop := context.WithCancel(ctx)
	requests, cut := context.WithCancel(context.WithoutCancel(ctx))
	defer cut()
	server := &http.Server{
		Handler:           routes,
		BaseContext:       func(net.Listener) context.Context { return requests },
		ReadHeaderTimeout: time.Minute,
		IdleTimeout:       2 * time.Minute, // longer than the client's, so that it is the one to close
		MaxHeaderBytes:    64 << 10,
		ErrorLog:          slog.NewLogLogger(logr.ToSlogHandler(g.options.Log), slog.LevelDebug),
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				tasks.Add(1)
			case http.StateClosed:
				tasks.Done()
			default:
			}
		},
	}
	tasks.Go(func() {
		<-ctx.Done()
		grace, cancel := context.WithTimeout(requests, g.options.ShutdownGrace)
		defer cancel()
		_ = server.Shutdown(grace) // what has not ended by then is cut, and its client tries again
		cut()
		_ = server.Close()
	})
	// This offers no HTTP/2, which moves one large stream more slowly.
	err := server.Serve(tls.NewListener(listener, &tls.Config{GetCertificate: g.settings.certificate, MinVersion: tls.VersionTLS12}))
	stop()
	tasks.Wait()
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return err
}
