//go:build memory

package memory

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"syscall"

	"github.com/go-logr/logr"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"github.com/prometheus/procfs"
	"k8s.io/client-go/rest"
	"k8s.io/klog/v2"
	logf "sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/kube/memory"
	"windlass.dev/windlass/internal/manager"
	"windlass.dev/windlass/internal/workload/pod"
	. "windlass.dev/windlass/test/scenario"
)

// settingsVariable is the environment variable that makes the test binary run as a manager. It holds managerSettings as
// JSON.
const settingsVariable = "WINDLASS_TEST_MANAGER"

var limitMiB = flag.Int64("limit", 1024, "the manager's memory limit in `MiB`, by default the installation's")

// managerSettings is what a manager in another process needs to join the local cluster.
type managerSettings struct {
	LimitBytes                   int64
	Host                         string
	TLS                          rest.TLSClientConfig
	WebhookHost, WebhookCertDir  string
	WebhookPort                  int
	GatewayAddress, GatewayToken string
	GatewayCABundle              []byte
}

// runManager is the main function of the manager's process. It runs until its standard input is closed, so that it
// never outlives the test.
func runManager(encodedSettings string) error {
	var settings managerSettings
	if err := json.Unmarshal([]byte(encodedSettings), &settings); err != nil {
		return fmt.Errorf("decoding %s: %w", settingsVariable, err)
	}
	memory.SetLimitForContainer(settings.LimitBytes)
	logf.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	options := manager.Options{
		Image:        pod.Image{Name: "windlass:local"},
		IgnoreImages: true,
		Gateway: gatewayclient.Endpoint{
			Address:  settings.GatewayAddress,
			CABundle: func() ([]byte, error) { return settings.GatewayCABundle, nil },
			Token:    func() (string, error) { return settings.GatewayToken, nil },
		},
	}
	options.Manager.Metrics.BindAddress = "0"
	options.Manager.WebhookServer = webhook.NewServer(webhook.Options{
		Host:    settings.WebhookHost,
		Port:    settings.WebhookPort,
		CertDir: settings.WebhookCertDir,
	})
	mgr, err := manager.New(&rest.Config{Host: settings.Host, TLSClientConfig: settings.TLS, QPS: -1}, options)
	if err != nil {
		return fmt.Errorf("creating the manager: %w", err)
	}
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		defer stop()
		_, _ = io.Copy(io.Discard, os.Stdin) // an error also means that the test has gone
	}()
	return mgr.Start(ctx)
}

// readManagerSettings returns the settings that the local cluster would give to a manager of its own. To get them, it
// has the cluster create a manager, which is never started.
func readManagerSettings() managerSettings {
	GinkgoHelper()
	settings := managerSettings{LimitBytes: *limitMiB << 20}
	_, err := cluster.NewManager(func(config *rest.Config, options *manager.Options) {
		settings.Host = config.Host
		settings.TLS = config.TLSClientConfig
		webhookOptions := options.Manager.WebhookServer.(*webhook.DefaultServer).Options
		settings.WebhookHost = webhookOptions.Host
		settings.WebhookPort = webhookOptions.Port
		settings.WebhookCertDir = webhookOptions.CertDir
	})
	Expect(err).NotTo(HaveOccurred())
	gateway := cluster.GatewayEndpoint()
	settings.GatewayAddress = gateway.Address
	settings.GatewayCABundle, err = gateway.CABundle()
	Expect(err).NotTo(HaveOccurred())
	settings.GatewayToken, err = gateway.Token()
	Expect(err).NotTo(HaveOccurred())
	return settings
}

// managerProcess is a manager that runs in a process of its own, so that its memory can be measured apart from the
// test's.
type managerProcess struct{ *exec.Cmd }

// startManager starts the test binary again as a manager, and returns once that manager has completed a run.
func startManager(ctx context.Context) managerProcess {
	GinkgoHelper()
	encodedSettings, err := json.Marshal(readManagerSettings())
	Expect(err).NotTo(HaveOccurred())
	m := managerProcess{exec.CommandContext(ctx, os.Args[0])}
	m.Env = append(os.Environ(), settingsVariable+"="+string(encodedSettings))
	m.Stderr = os.Stderr
	_, err = m.StdinPipe() // the pipe closes when the test's process ends
	Expect(err).NotTo(HaveOccurred())
	Expect(m.Start()).To(Succeed())
	DeferCleanup(m.kill)

	probe := newNamespace(ctx)
	const spec = `workflow: {stages: [{name: a, sleep: 0s}]}`
	Eventually(func() error { return probe.TryApply("WorkflowRun", "probe", spec) }).Should(Succeed())
	Expect(probe.Run("probe").WaitForEnd()).To(HaveSucceeded())
	return m
}

func (m managerProcess) kill() {
	_ = m.Process.Signal(syscall.SIGKILL) // it may have been killed already
	_ = m.Wait()                          // the error only reports the signal
}

// checkPeakMemory prints the most memory that the manager has had resident, and requires that to be within the limit.
func (m managerProcess) checkPeakMemory(when string) {
	GinkgoHelper()
	process, err := procfs.NewProc(m.Process.Pid)
	Expect(err).NotTo(HaveOccurred())
	status, err := process.NewStatus()
	Expect(err).NotTo(HaveOccurred())
	fmt.Printf("The manager's peak %s: %d MiB\n", when, status.VmHWM>>20)
	Expect(status.VmHWM).To(And(BeNumerically(">", 0), BeNumerically("<", *limitMiB<<20)))
}
