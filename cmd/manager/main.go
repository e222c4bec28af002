// The manager runs the reconcilers and serves the webhooks. Every replica serves; the leader reconciles.
package main

import (
	"context"
	"crypto/tls"
	"errors"
	"flag"
	"net/url"
	"os"
	"strings"
	"time"

	_ "golang.org/x/crypto/x509roots/fallback" // for registries: the image has no certificates of its own
	"k8s.io/klog/v2"
	ctrl "sigs.k8s.io/controller-runtime"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log/zap"
	metrics "sigs.k8s.io/controller-runtime/pkg/metrics/server"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"windlass.dev/windlass/internal/controller/gatewaysecrets"
	"windlass.dev/windlass/internal/controller/taskset"
	"windlass.dev/windlass/internal/kube/scope"
	"windlass.dev/windlass/internal/manager"
	"windlass.dev/windlass/internal/spec/expr"
	"windlass.dev/windlass/internal/telemetry"
	"windlass.dev/windlass/internal/webhook/cert"
)

type settings struct {
	namespace, pod, image        string
	probeAddress, pprofAddress   string
	gatewayAddress, gatewayToken string
	callbackURL                  string
	metricsAddress, tracesURL    string
	maxActiveRuns                int32
	agent                        taskset.AgentSettings
	webhookPort                  int
	remit                        scope.Scope
	leaderElect, issue           bool
}

func main() {
	var (
		s       settings
		logging zap.Options
	)
	flag.StringVar(&s.namespace, "namespace", os.Getenv("POD_NAMESPACE"), "The namespace that Windlass is installed in; $POD_NAMESPACE by default.")
	flag.StringVar(&s.pod, "pod", os.Getenv("POD_NAME"), "The name of the manager's own pod; $POD_NAME by default.")
	flag.StringVar(&s.image, "image", "", "The image of the runner and the agent; that of the manager's own pod by default.")
	flag.StringVar(&s.probeAddress, "health-probe-bind-address", ":8081", "The address of /healthz and /readyz.")
	flag.StringVar(&s.pprofAddress, "pprof-bind-address", "", "The address of /debug/pprof, which asks for no credentials. It is off by default.")
	flag.StringVar(&s.gatewayAddress, "gateway-address", "", "The URL at which the manager and pods reach the gateway; https://windlass-gateway.NAMESPACE.svc by default.")
	flag.StringVar(&s.gatewayToken, "gateway-token-file", "/var/run/windlass/gateway/token", "The file with the manager's token for the gateway.")
	flag.StringVar(&s.callbackURL, "callback-url", "", "The URL at which delegates reach the gateway; its own address by default.")
	flag.StringVar(&s.metricsAddress, "metrics-bind-address", ":8080", "The address of /metrics, which asks for no credentials. 0 turns it off.")
	flag.Func("traces-url", "The `URL` that takes spans by OTLP over HTTP, such as http://collector:4318/v1/traces. Nothing is traced by default.", func(text string) error {
		if parsed, err := url.Parse(text); err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
			return errors.New("give a URL that starts with http:// or https://")
		}
		s.tracesURL = text
		return nil
	})
	flag.Func("max-active-runs", "The `number` of runs that may be under way in each namespace; any by default.", func(text string) (err error) {
		s.maxActiveRuns, err = expr.ParseCount(text, 0)
		return err
	})
	bindRemitFlags(flag.CommandLine, &s.remit)
	bindAgentFlags(flag.CommandLine, &s.agent)
	flag.BoolVar(&s.issue, "issue-certificates", true, "Issue and renew the certificates. Without it, something else must fill their Secrets, and the webhooks' caBundle.")
	flag.IntVar(&s.webhookPort, "webhook-port", webhook.DefaultPort, "The port of the webhooks.")
	flag.BoolVar(&s.leaderElect, "leader-elect", true, "Reconcile only while holding the lease. Without it, no two managers may ever run at once.")
	logging.BindFlags(flag.CommandLine)
	flag.Parse()

	log := zap.New(zap.UseFlagOptions(&logging))
	ctrl.SetLogger(log)
	klog.SetLogger(log)
	if err := run(ctrl.SetupSignalHandler(), s); err != nil {
		log.Error(err, "The manager stopped")
		os.Exit(1)
	}
}

func run(ctx context.Context, s settings) error {
	if s.namespace == "" {
		return errors.New("the namespace is unknown: set --namespace or $POD_NAMESPACE")
	}
	if err := fitMemory(); err != nil {
		return err
	}
	// This configuration has no client-side rate limit: the API server's own fairness applies.
	config, err := ctrl.GetConfig()
	if err != nil {
		return err
	}
	image, err := findImage(ctx, config, s)
	if err != nil {
		return err
	}
	keeper, err := cert.New(config, s.namespace)
	if err != nil {
		return err
	}
	gateway, gatewayHost, err := findGateway(s, keeper)
	if err != nil {
		return err
	}
	server := webhook.NewServer(webhook.Options{Port: s.webhookPort, TLSOpts: []func(*tls.Config){keeper.ConfigureTLS}})
	options := manager.Options{Namespace: s.namespace, Image: image, Gateway: gateway, Agent: s.agent, CallbackURL: s.callbackURL, MaxActiveRuns: s.maxActiveRuns}
	options.Scope, options.Manager = s.remit, ctrl.Options{
		WebhookServer:                 server,
		HealthProbeBindAddress:        s.probeAddress,
		PprofBindAddress:              s.pprofAddress,
		Metrics:                       metrics.Options{BindAddress: s.metricsAddress},
		LeaderElection:                s.leaderElect,
		LeaderElectionID:              strings.TrimSuffix("windlass-manager-"+s.remit.Instance, "-"),
		LeaderElectionNamespace:       s.namespace,
		LeaderElectionReleaseOnCancel: true,
	}
	mgr, err := manager.New(config, options)
	if err != nil {
		return err
	}
	if s.issue {
		err = errors.Join(keeper.IssueWebhookCertificate(mgr), keeper.IssueGatewayCertificate(mgr, gatewayHost))
	}
	if s.remit.Instance == "" {
		err = errors.Join(err, gatewaysecrets.Setup(mgr, s.namespace))
	}
	if err := errors.Join(err,
		keeper.AddTo(ctx, mgr),
		mgr.AddHealthzCheck("ping", healthz.Ping),
		mgr.AddReadyzCheck("certificate", keeper.CheckReady),
		mgr.AddReadyzCheck("webhooks", server.StartedChecker()),
	); err != nil {
		return err
	}
	ctrl.Log.Info("Starting the manager", "image", image.Name)
	return traced(ctx, s.tracesURL, mgr.Start)
}

// traced sends spans to an address while something runs, unless the address is empty.
func traced(ctx context.Context, address string, run func(context.Context) error) error {
	if address == "" {
		return run(ctx)
	}
	stop, err := telemetry.StartTracing(ctx, address)
	if err != nil {
		return err
	}
	err = run(ctx)
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	return errors.Join(err, stop(ctx))
}
