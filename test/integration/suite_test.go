// Package integration tests the reconcilers, the webhooks and the agent against a real API server.
// Pods run as host processes, on local mode's stand-in for a node.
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
	cluster *local.Cluster
	admin   client.Client
	network = &faults{}

	space *scenario.Space
	disk  scratch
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
	disk = scratch(GinkgoT().TempDir())
	space = scenario.NewSpace(admin)
	DeferCleanup(network.heal)
})

func startManager(adjust ...func(*manager.Options)) {
	GinkgoHelper()
	Expect(cluster.StartManager(func(config *rest.Config, options *manager.Options) {
		config.Wrap(func(next http.RoundTripper) http.RoundTripper { return faulty{faults: network, next: next} })
		for _, change := range adjust {
			change(options)
		}
	})).To(Succeed())
}

// withoutManager does something while the manager is down.
func withoutManager(do func()) {
	GinkgoHelper()
	cluster.StopManager()
	defer startManager()
	do()
}

// scratch is a folder in which steps leave a trace, and wait for a spec's word.
type scratch string

// script writes two shell functions into a workflow: `mark X` adds X to the trace, and `await X`
// returns once the spec has opened X.
func (s scratch) script(workflow string) string {
	return strings.NewReplacer(
		"mark ", "echo >>"+s.path("trace")+" ",
		"await ", "sh -c 'until test -e "+string(s)+"/$0; do sleep 0.02; done' ",
	).Replace(workflow)
}

func (s scratch) path(name string) string { return filepath.Join(string(s), name) }

func (s scratch) open(gate string) {
	GinkgoHelper()
	Expect(os.WriteFile(s.path(gate), nil, 0o600)).To(Succeed())
}

func (s scratch) trace() []string {
	text, _ := os.ReadFile(s.path("trace")) // nothing may have been marked yet
	return strings.Fields(string(text))
}

func start(workflow string) scenario.Run {
	GinkgoHelper()
	return space.Start(disk.script(workflow))
}
