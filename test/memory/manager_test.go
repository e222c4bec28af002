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

// settingsVariable makes this program a manager. It holds managerSettings as JSON.
const settingsVariable = "WINDLASS_TEST_MANAGER"

var limitMiB = flag.Int64("limit", 1024, "the manager's memory limit in `MiB`, by default the installation's")

// managerSettings is what a manager in another process needs to join the local cluster.
type managerSettings struct {
	Limit                        int64
	Host                         string
	TLS                          rest.TLSClientConfig
	WebhookHost, WebhookCertDir  string
	WebhookPort                  int
	GatewayAddress, GatewayToken string
	GatewayAuthority             []byte
}

// runManager serves until its standard input is closed, so that it never outlives the test.
func runManager(encoded string) error {
	var s managerSettings
	if err := json.Unmarshal([]byte(encoded), &s); err != nil {
		return err
	}
	memory.SetLimitForContainer(s.Limit)
	logf.SetLogger(logr.Discard())
	klog.SetLogger(logr.Discard())
	options := manager.Options{Image: pod.Image{Name: "windlass:local"}, IgnoreImages: true, Gateway: gatewayclient.Endpoint{
		Address:  s.GatewayAddress,
		CABundle: func() ([]byte, error) { return s.GatewayAuthority, nil },
		Token:    func() (string, error) { return s.GatewayToken, nil },
	}}
	options.Manager.Metrics.BindAddress = "0"
	options.Manager.WebhookServer = webhook.NewServer(webhook.Options{
		Host: s.WebhookHost, Port: s.WebhookPort, CertDir: s.WebhookCertDir,
	})
	mgr, err := manager.New(&rest.Config{Host: s.Host, TLSClientConfig: s.TLS, QPS: -1}, options)
	if err != nil {
		return err
	}
	ctx, stop := context.WithCancel(context.Background())
	go func() {
		defer stop()
		_, _ = io.Copy(io.Discard, os.Stdin) // any end of it will do
	}()
	return mgr.Start(ctx)
}

func settingsOfCluster() (s managerSettings) {
	GinkgoHelper()
	_, err := cluster.NewManager(func(config *rest.Config, options *manager.Options) {
		hooks := options.Manager.WebhookServer.(*webhook.DefaultServer).Options
		s = managerSettings{
			Limit: *limitMiB << 20, Host: config.Host, TLS: config.TLSClientConfig,
			WebhookHost: hooks.Host, WebhookPort: hooks.Port, WebhookCertDir: hooks.CertDir,
		}
	})
	Expect(err).NotTo(HaveOccurred())
	gateway := cluster.GatewayEndpoint()
	s.GatewayAddress = gateway.Address
	s.GatewayAuthority, err = gateway.CABundle()
	Expect(err).NotTo(HaveOccurred())
	s.GatewayToken, err = gateway.Token()
	Expect(err).NotTo(HaveOccurred())
	return s
}

// managerProcess is a process of its own, so that its memory can be measured.
type managerProcess struct{ *exec.Cmd }

// startManager returns once a run has gone through the manager.
func startManager(ctx context.Context) managerProcess {
	GinkgoHelper()
	encoded, err := json.Marshal(settingsOfCluster())
	Expect(err).NotTo(HaveOccurred())
	m := managerProcess{exec.CommandContext(ctx, os.Args[0])}
	m.Env = append(os.Environ(), settingsVariable+"="+string(encoded))
	m.Stderr = os.Stderr
	_, err = m.StdinPipe()
	Expect(err).NotTo(HaveOccurred())
	Expect(m.Start()).To(Succeed())
	DeferCleanup(m.kill)

	probe := newSpace(ctx)
	const spec = `workflow: {stages: [{name: a, sleep: 0s}]}`
	Eventually(func() error { return probe.TryApply("WorkflowRun", "probe", spec) }).Should(Succeed())
	Expect(probe.Run("probe").End()).To(HaveSucceeded())
	return m
}

func (m managerProcess) kill() {
	_ = m.Process.Signal(syscall.SIGKILL) // it may have been killed already
	_ = m.Wait()                          // it reports the signal
}

// report prints the most memory that the manager has had resident, and requires that to be within the limit.
func (m managerProcess) report(when string) {
	GinkgoHelper()
	process, err := procfs.NewProc(m.Process.Pid)
	Expect(err).NotTo(HaveOccurred())
	status, err := process.NewStatus()
	Expect(err).NotTo(HaveOccurred())
	fmt.Printf("The manager's peak %s: %d MiB\n", when, status.VmHWM>>20)
	Expect(status.VmHWM).To(And(BeNumerically(">", 0), BeNumerically("<", *limitMiB<<20)))
}
