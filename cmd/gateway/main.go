// Command gateway runs the gateway in a cluster. The gateway stores artifacts, large values, cache entries and logs on
// its volume or in buckets, and keeps the history of runs. See internal/gateway/server.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"net/http"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/go-logr/logr"
	_ "golang.org/x/crypto/x509roots/fallback" // The image has no root certificates, and buckets need them.
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	logf "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	_ "windlass.dev/windlass/internal/gateway/history/database/postgres" // Registers the driver for PostgreSQL.
	"windlass.dev/windlass/internal/gateway/history/recorder"
	"windlass.dev/windlass/internal/gateway/server"
)

// gcPercent makes the garbage collector run more often than it does by default. That saves memory and costs little,
// because most of the heap is byte buffers, which the collector does not have to scan.
const gcPercent = 25

// flags holds the values of the command-line flags.
type flags struct {
	options      server.Options
	history      recorder.Settings
	noHistory    bool
	address      string
	readAddress  string
	probeAddress string
	logging      zap.Options
}

func main() {
	f := parseFlags()
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(gcPercent)
	}
	log := zap.New(zap.UseFlagOptions(&f.logging))
	logf.SetLogger(log)
	klog.SetLogger(log)
	if err := run(signals.SetupSignalHandler(), f, log); err != nil {
		log.Error(err, "The gateway stopped")
		os.Exit(1)
	}
}

func parseFlags() *flags {
	f := &flags{}
	flag.StringVar(&f.options.Namespace, "namespace", os.Getenv("POD_NAMESPACE"),
		"The namespace that Windlass is installed in. Defaults to $POD_NAMESPACE.")
	flag.StringVar(&f.options.ManagerUser, "manager-user", "",
		"The user name of the manager. Defaults to system:serviceaccount:NAMESPACE:windlass-manager.")
	flag.StringVar(&f.options.Dir, "dir", "/var/lib/windlass/blobs",
		"The folder on the volume that holds the repository named default.")
	flag.BoolVar(&f.options.NoVolume, "no-volume", false,
		"Store nothing in --dir. The repository named default must then be a bucket.")
	flag.StringVar(&f.options.WatchNamespace, "watch-namespace", "",
		"Serve only this namespace. By default, all namespaces are served.")
	flag.BoolVar(&f.noHistory, "no-history", false,
		"Do not record runs. A run's archived logs are then deleted with the run.")
	flag.StringVar(&f.history.Dir, "history-dir", "/var/lib/windlass/history",
		"The folder for history's SQLite database, and for the records that are not in the database yet.")
	flag.DurationVar(&f.history.Retention, "history-retention", recorder.DefaultRetention,
		"How long a run stays in history after it has ended. 0 keeps runs for ever.")
	flag.DurationVar(&f.options.ShutdownGrace, "grace", 20*time.Second,
		"How long transfers may continue after SIGTERM.")
	flag.StringVar(&f.address, "bind-address", ":8443",
		"The address on which the gateway serves all requests.")
	flag.StringVar(&f.readAddress, "read-bind-address", ":8444",
		"The address on which the gateway serves the CLI and the UI, through the API server's proxy.")
	flag.StringVar(&f.probeAddress, "health-probe-bind-address", ":8081",
		"The address on which /healthz and /readyz are served.")
	f.logging.BindFlags(flag.CommandLine)
	flag.Parse()
	return f
}

// serverOptions checks the flags and returns the gateway's options. databaseURL is empty for SQLite.
func (f *flags) serverOptions(databaseURL string) (server.Options, error) {
	options := f.options
	if options.Namespace == "" {
		return server.Options{}, errors.New("the namespace is unknown: set --namespace or $POD_NAMESPACE")
	}
	if f.history.Retention < 0 {
		return server.Options{}, errors.New(
			"--history-retention is negative: write a duration such as 720h, or 0 for ever")
	}
	settings := f.history
	settings.URL = strings.TrimSpace(databaseURL)
	// SQLite needs the volume, so without a volume there is history only if there is a PostgreSQL database.
	hasDatabase := settings.URL != "" || !options.NoVolume
	if hasDatabase && !f.noHistory {
		options.History = &settings
	}
	return options, nil
}

func run(ctx context.Context, f *flags, log logr.Logger) error {
	// The URL is not a flag because it contains a password.
	options, err := f.serverOptions(os.Getenv("WINDLASS_HISTORY_URL"))
	if err != nil {
		return err
	}
	options.Log = log
	restConfig, err := config.GetConfig()
	if err != nil {
		return fmt.Errorf("loading the configuration for the API server: %w", err)
	}
	gateway, err := server.New(restConfig, options)
	if err != nil {
		return err
	}

	var listenConfig net.ListenConfig
	listener, listenErr := listenConfig.Listen(ctx, "tcp", f.address)
	readListener, readListenErr := listenConfig.Listen(ctx, "tcp", f.readAddress)
	probeListener, probeListenErr := listenConfig.Listen(ctx, "tcp", f.probeAddress)
	if err := errors.Join(listenErr, readListenErr, probeListenErr); err != nil {
		return err
	}
	go serveProbes(probeListener, gateway.Ready)
	log.Info("Starting the gateway", "address", listener.Addr().String(), "history", options.History != nil)
	return gateway.Serve(ctx, listener, readListener)
}

// serveProbes serves /healthz and /readyz until the process exits.
func serveProbes(listener net.Listener, ready func() error) {
	routes := http.NewServeMux()
	routes.HandleFunc("GET /healthz", func(http.ResponseWriter, *http.Request) {})
	routes.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		if err := ready(); err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
		}
	})
	probeServer := &http.Server{Handler: routes, ReadHeaderTimeout: time.Minute}
	_ = probeServer.Serve(listener) // If this fails, so does the liveness probe, and the kubelet restarts the gateway.
}
