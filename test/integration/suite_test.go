// Package integration tests the reconcilers, the webhooks and the agent against a real API server. Local mode stands in
// for a node, and runs each pod as processes on this machine. Images are never pulled, so most specs name the image "x"
// or "i".
//
// Each spec gets a namespace of its own, ns. It applies YAML there and checks how the run ends, with the helpers of
// test/scenario. The scripts in that YAML often use the commands `mark` and `await`, which stepSync explains.
package integration

import (
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/internal/local"
	"windlass.dev/windlass/internal/manager"
	"windlass.dev/windlass/test/scenario"
)

var (
	// cluster is the local cluster that all specs share.
	cluster *local.Cluster
	admin   client.Client
	// network injects faults between the manager and the API server.
	network = &networkFaults{}

	// ns and steps are created anew for each spec.
	ns    *scenario.Namespace
	steps stepSync
)

func TestMain(m *testing.M) {
	local.RunIfPodProgram()
	os.Exit(m.Run())
}

func TestIntegration(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(time.Minute)
	SetDefaultEventuallyPollingInterval(20 * time.Millisecond)
	SetDefaultConsistentlyDuration(400 * time.Millisecond)
	RunSpecs(t, "Integration")
}

var _ = BeforeSuite(func(ctx SpecContext) {
	var err error
	cluster, err = local.Start(ctx, local.Options{Log: GinkgoLogr, Notices: os.Stderr, NoManager: true})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(cluster.Stop)
	admin = scenario.Connect(cluster.Config)
	startManager()
})

var _ = BeforeEach(func() {
	steps = stepSync(GinkgoT().TempDir())
	ns = scenario.NewNamespace(admin)
	DeferCleanup(network.reset)
})

// startManager starts the manager, with its requests going through network. Each function in adjust may change the
// manager's options first.
func startManager(adjust ...func(*manager.Options)) {
	GinkgoHelper()
	Expect(cluster.StartManager(func(config *rest.Config, options *manager.Options) {
		config.Wrap(func(next http.RoundTripper) http.RoundTripper {
			return faultyTransport{networkFaults: network, next: next}
		})
		for _, change := range adjust {
			change(options)
		}
	})).To(Succeed())
}

// withoutManager stops the manager, calls do, and starts a manager with the default options.
func withoutManager(do func()) {
	GinkgoHelper()
	cluster.StopManager()
	defer startManager()
	do()
}

// restartManager replaces the manager with a new one. Each function in adjust may change its options first.
func restartManager(adjust ...func(*manager.Options)) {
	GinkgoHelper()
	cluster.StopManager()
	startManager(adjust...)
}

// restoreDefaultManagerAfterSpec restarts the manager with its default options when the spec ends.
func restoreDefaultManagerAfterSpec() {
	DeferCleanup(func() { restartManager() })
}

// stepSync is a temporary folder through which a spec observes and controls the steps of its runs. A step's script can
// use two commands:
//
//   - `mark X` records the word X. The spec reads the recorded words, in order, with marks.
//   - `await X` blocks until the spec calls openGate("X").
type stepSync string

// expand replaces each `mark` and `await` in a workflow's YAML with the shell code that implements it.
func (s stepSync) expand(workflow string) string {
	return strings.NewReplacer(
		"mark ", "echo >>"+s.path("trace")+" ",
		"await ", "sh -c 'until test -e "+string(s)+"/$0; do sleep 0.02; done' ",
	).Replace(workflow)
}

func (s stepSync) path(name string) string { return filepath.Join(string(s), name) }

// openGate lets every `await` of this gate return, now and later.
func (s stepSync) openGate(gate string) {
	GinkgoHelper()
	Expect(os.WriteFile(s.path(gate), nil, 0o600)).To(Succeed())
}

// marks returns the words that steps have recorded with `mark`, oldest first.
func (s stepSync) marks() []string {
	text, _ := os.ReadFile(s.path("trace")) // nothing may have been marked yet
	return strings.Fields(string(text))
}

// startRun starts a run of an inline workflow, whose scripts may use `mark` and `await`.
func startRun(workflow string) scenario.Run {
	GinkgoHelper()
	return ns.Start(steps.expand(workflow))
}
