// Command gateway runs the gateway in a cluster. The gateway stores artifacts, large values, cache entries and logs on
// its volume or in buckets, and keeps the history of runs. See internal/gateway/server.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"github.com/go-logr/logr"
	_ "golang.org/x/crypto/x509roots/fallback" // The image has no root certificates, and buckets need them.
	coordinationv1client "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	"sigs.k8s.io/controller-runtime/pkg/client/config"
	logf "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	"sigs.k8s.io/controller-runtime/pkg/manager/signals"

	"windlass.dev/windlass/internal/gateway/election"
	_ "windlass.dev/windlass/internal/gateway/history/database/postgres" // Registers the driver for PostgreSQL.
	"windlass.dev/windlass/internal/gateway/history/recorder"
	"windlass.dev/windlass/internal/gateway/metrics"
	"windlass.dev/windlass/internal/gateway/quota"
	"windlass.dev/windlass/internal/gateway/server"
)

// flags holds the values of the command-line flags.
type flags struct {
	options        server.Options
	history        recorder.Settings
	noHistory      bool
	isReplicated   bool
	podName        string
	shutdownDelay  time.Duration
	address        string
	readAddress    string
	probeAddress   string
	metricsAddress string
	logging        zap.Options
}

func main() {
	f := parseFlags()
	log := zap.New(zap.UseFlagOptions(&f.logging))
	logf.SetLogger(log)
	klog.SetLogger(log)
	if err := run(signals.SetupSignalHandler(), f, log); err != nil {
		exit(log, err)
	}
}

func exit(log logr.Logger, err error) {
	log.Error(err, "The gateway stopped")
	os.Exit(exitCodeOf(err))
}

func parseFlags() *flags {
	f := &flags{}
	flag.StringVar(&f.options.Namespace, "namespace", os.Getenv("POD_NAMESPACE"),
		"The namespace that Windlass is installed in. Defaults to $POD_NAMESPACE.")
	flag.StringVar(&f.podName, "pod-name", os.Getenv("HOSTNAME"),
		"The name under which this gateway holds its Lease. Defaults to $HOSTNAME.")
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
	flag.DurationVar(&f.shutdownDelay, "shutdown-delay", 0,
		"How long new requests are still accepted after SIGTERM, while the Service stops sending them.")
	flag.BoolVar(&f.isReplicated, "replicated", false,
		"Refuse to start unless everything is stored where other replicas can reach it.")
	flag.IntVar(&f.options.VolumeShare, "namespace-share", quota.DefaultVolumeShare,
		"The percentage that one namespace may use of the space that the others leave on the volume.")
	flag.StringVar(&f.address, "bind-address", ":8443",
		"The address on which the gateway serves all requests.")
	flag.StringVar(&f.readAddress, "read-bind-address", ":8444",
		"The address on which the gateway serves the CLI and the UI, through the API server's proxy.")
	flag.StringVar(&f.probeAddress, "health-probe-bind-address", ":8081",
		"The address on which /healthz and /readyz are served.")
	flag.StringVar(&f.metricsAddress, "metrics-bind-address", ":8080",
		"The address on which /metrics is served. 0 turns the metrics off.")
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
	if options.VolumeShare < 1 || options.VolumeShare > 100 {
		return server.Options{}, errors.New("--namespace-share is out of range: write a percentage from 1 to 100")
	}
	if f.isReplicated && !options.NoVolume {
		return server.Options{}, errors.New("replicas cannot share a volume, so --replicated needs --no-volume: " +
			"make a bucket the repository default, and add the component s3")
	}
	if f.isReplicated && !hasDatabase && !f.noHistory {
		return server.Options{}, errors.New("replicas cannot share SQLite, so --replicated needs " +
			"$WINDLASS_HISTORY_URL or --no-history: add the component postgresql")
	}
	return options, nil
}

func run(ctx context.Context, f *flags, log logr.Logger) error {
	// The URL is not a flag because it may contain a password.
	options, err := f.serverOptions(os.Getenv("WINDLASS_HISTORY_URL"))
	if err != nil {
		return err
	}
	options.Log = log
	options.Metrics = metrics.New()
	restConfig, err := config.GetConfig()
	if err != nil {
		return fmt.Errorf("loading the configuration for the API server: %w", err)
	}
	candidate, err := newCandidate(restConfig, f, log)
	if err != nil {
		return err
	}

	health := newHealth(log)
	if err := serveMonitoring(ctx, f, health, options.Metrics); err != nil {
		return err
	}
	if options.NoVolume {
		options.Lead = candidate.Lead
		return serve(ctx, f, restConfig, options, health)
	}
	if err := checkVolume(options); err != nil {
		return err
	}
	return candidate.HoldVolume(ctx, election.VolumeUser{
		Dir:    options.Dir,
		OnWait: health.setWaiting,
		Serve:  func(ctx context.Context) error { return serve(ctx, f, restConfig, options, health) },
		OnLost: func(err error) { exit(log, err) },
	})
}

func newCandidate(restConfig *rest.Config, f *flags, log logr.Logger) (election.Candidate, error) {
	// One request that hangs must not use up all the time for renewing the Lease.
	restConfig = rest.CopyConfig(restConfig)
	restConfig.Timeout = election.DefaultTiming.RenewDeadline / 2
	leases, err := coordinationv1client.NewForConfig(restConfig)
	if err != nil {
		return election.Candidate{}, fmt.Errorf("creating the client for the Lease: %w", err)
	}
	if f.podName == "" {
		return election.Candidate{}, errors.New("the pod's name is unknown: set --pod-name or $HOSTNAME")
	}
	return election.Candidate{
		Leases:    leases,
		Namespace: f.options.Namespace,
		Name:      f.podName,
		Timing:    election.DefaultTiming,
		Log:       log.WithName("election"),
	}, nil
}

// serve runs the gateway until the shutdown delay has passed after the end of ctx.
func serve(ctx context.Context, f *flags, restConfig *rest.Config, options server.Options, health *health) error {
	gateway, err := server.New(restConfig, options)
	if err != nil {
		return err
	}
	var listenConfig net.ListenConfig
	listener, listenErr := listenConfig.Listen(ctx, "tcp", f.address)
	readListener, readListenErr := listenConfig.Listen(ctx, "tcp", f.readAddress)
	if err := errors.Join(listenErr, readListenErr); err != nil {
		return err
	}
	health.setServing(gateway.Ready)

	serveCtx, stopServing := context.WithCancel(context.WithoutCancel(ctx))
	defer stopServing()
	context.AfterFunc(ctx, func() {
		health.setWaiting(errors.New("the gateway is stopping"))
		time.AfterFunc(f.shutdownDelay, stopServing)
	})
	options.Log.Info("Starting the gateway", "address", listener.Addr().String(), "history", options.History != nil)
	return gateway.Serve(serveCtx, listener, readListener)
}
