// The gateway keeps artifacts, large values, cache entries and logs, on its volume or in buckets, and the history of runs.
package main

import (
	"context"
	"errors"
	"flag"
	"net"
	"net/http"
	"os"
	"runtime/debug"
	"strings"
	"time"

	_ "golang.org/x/crypto/x509roots/fallback" // for buckets: the image has no certificates of its own
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	logf "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	_ "windlass.dev/windlass/internal/gateway/history/database/postgres" // registers the driver for PostgreSQL
	"windlass.dev/windlass/internal/gateway/history/recorder"
	"windlass.dev/windlass/internal/gateway/server"
)

const gcPercent = 25

type settings struct {
	server.Options
	history                            recorder.Settings
	noHistory                          bool
	address, readAddress, probeAddress string
}

func main() {
	var (
		s       settings
		logging zap.Options
	)
	flag.StringVar(&s.Namespace, "namespace", os.Getenv("POD_NAMESPACE"), "The namespace that Windlass is installed in; $POD_NAMESPACE by default.")
	flag.StringVar(&s.ManagerUser, "manager-user", "", "The manager's user; system:serviceaccount:NAMESPACE:windlass-manager by default.")
	flag.StringVar(&s.Dir, "dir", "/var/lib/windlass/blobs", "The folder of the repository on the volume.")
	flag.BoolVar(&s.NoVolume, "no-volume", false, "Keep nothing in --dir: the repository default must be a bucket.")
	flag.StringVar(&s.WatchNamespace, "watch-namespace", "", "The only namespace that is served; all by default.")
	flag.BoolVar(&s.noHistory, "no-history", false, "Record no runs. The logs of deleted runs are then deleted too.")
	flag.StringVar(&s.history.Dir, "history-dir", "/var/lib/windlass/history", "The folder of history's SQLite database, and of the records that wait for a database.")
	flag.DurationVar(&s.history.Retention, "history-retention", recorder.DefaultRetention, "How long after its end a run stays in history; 0 is for ever.")
	flag.DurationVar(&s.ShutdownGrace, "grace", 20*time.Second, "How long transfers may go on after SIGTERM.")
	flag.StringVar(&s.address, "bind-address", ":8443", "The address of the service.")
	flag.StringVar(&s.readAddress, "read-bind-address", ":8444", "The address at which the API server's proxy reads for users.")
	flag.StringVar(&s.probeAddress, "health-probe-bind-address", ":8081", "The address of /healthz and /readyz.")
	logging.BindFlags(flag.CommandLine)
	flag.Parse()

	// Most of the heap is buffers, which cost the collector next to nothing to go over.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	s.Log = zap.New(zap.UseFlagOptions(&logging))
	logf.SetLogger(s.Log)
	klog.SetLogger(s.Log)
	if err := run(signals.SetupSignalHandler(), s); err != nil {
		s.Log.Error(err, "The gateway stopped")
		os.Exit(1)
	}
}

func run(ctx context.Context, s settings) error {
	if s.Namespace == "" {
		return errors.New("the namespace is unknown: set --namespace or $POD_NAMESPACE")
	}
	if s.history.Retention < 0 {
		return errors.New("--history-retention is negative: write a duration such as 720h, or 0 for ever")
	}
	// A password does not belong in a flag.
	if s.history.URL = strings.TrimSpace(os.Getenv("WINDLASS_HISTORY_URL")); !s.noHistory && (s.history.URL != "" || !s.NoVolume) {
		s.History = &s.history
	}
	gateway, err := config.GetConfig()
	if err != nil {
		return err
	}
	service, err := server.New(gateway, s.Options)
	if err != nil {
		return err
	}
	listener, listenErr := new(net.ListenConfig).Listen(ctx, "tcp", s.address)
	forReading, readingErr := new(net.ListenConfig).Listen(ctx, "tcp", s.readAddress)
	probes, probesErr := new(net.ListenConfig).Listen(ctx, "tcp", s.probeAddress)
	if err := errors.Join(listenErr, readingErr, probesErr); err != nil {
		return err
	}
	go serveProbes(probes, service.Ready)
	s.Log.Info("Starting the gateway", "address", listener.Addr().String(), "history", s.History != nil)
	return service.Serve(ctx, listener, forReading)
}

// serveProbes answers for as long as the process lives. If it fails, so does the liveness probe.
func serveProbes(listener net.Listener, ready func() error) {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	})
	_ = (&http.Server{Handler: routes, ReadHeaderTimeout: time.Minute}).Serve(listener)
}
