package integration

import (
	"context"
	"net/http"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/statusclient"
	"windlass.dev/windlass/internal/manager"
	"windlass.dev/windlass/internal/workload"
	. "windlass.dev/windlass/test/scenario"
)

// hookTransport is an HTTP transport that calls a function before it sends each request.
type hookTransport struct {
	beforeSend func(*http.Request)
	next       http.RoundTripper
}

func (b hookTransport) RoundTrip(request *http.Request) (*http.Response, error) {
	b.beforeSend(request)
	return b.next.RoundTrip(request)
}

var _ = Describe("The manager's writes", func() {
	It("store the graph's outcome before finally starts, even in the reconcile that starts the run", func() {
		var (
			once   sync.Once
			stored = make(chan api.RoundStatus, 1)
		)
		stagesPath := "/apis/windlass.dev/v1alpha1/namespaces/" + ns.Name + "/stages"
		captureRound := func(request *http.Request) {
			if request.Method == http.MethodPost && request.URL.Path == stagesPath {
				once.Do(func() {
					run, _ := Getter[api.WorkflowRun](ns, "r")() // without the run, the round is empty
					stored <- run.Status.Round
				})
			}
		}
		cluster.StopManager()
		Expect(cluster.StartManager(func(config *rest.Config, _ *manager.Options) {
			config.Wrap(func(next http.RoundTripper) http.RoundTripper { return hookTransport{captureRound, next} })
		})).To(Succeed())
		restoreDefaultManagerAfterSpec()

		ns.StartRun("r", `workflow: {stages: [{name: a, when: false, sleep: 0s}], finally: [{name: b, sleep: 0s}]}`)
		Eventually(stored).Should(Receive(HaveField("Ending", Not(BeNil()))))
	})

	It("do not replace a Terminate with a Stop because of a stale cache", func(ctx context.Context) {
		run := startRun(`stages: [{name: a, sleep: 1h}]`)
		cached := run.Get()
		run.Patch(`{cancel: Terminate}`)
		run.WaitForEnd()

		managerUser, err := cluster.AddUser("system:serviceaccount:windlass-system:windlass-manager", "system:masters")
		Expect(err).NotTo(HaveOccurred())
		err = workload.PropagateRunControls(
			ctx,
			Connect(managerUser),
			cached,
			cached.Spec.RunControls,
			api.RunControls{Cancel: api.CancelStop},
		)
		Expect(err).To(HaveOccurred())
		Expect(run.Get().Spec.Cancel).To(Equal(api.CancelTerminate))
	})

	It("do not start a nested run's finally while its outer run is being deleted", func() {
		run := startRun(`
			templates:
			  - name: inner
			    stages: [{name: work, sleep: 1h}]
			    finally: [{name: sweep, container: {image: x, script: mark finally}}]
			stages: [{name: nested, uses: {template: inner}}]`)
		Eventually(func() api.Phase { return run.Stage("work").Status.Phase }).Should(Equal(api.PhaseWaiting))
		// These finalizers hold the state that a foreground deletion is in just before the garbage collector reaches
		// the nested run.
		Expect(ns.TryPatch(run.Get(), `metadata: {finalizers: [example.com/hold]}`)).To(Succeed())
		DeferCleanup(func() error { return ns.TryPatch(run.Get(), `metadata: {finalizers: null}`) })
		nested := run.Stage("nested")
		Expect(ns.TryPatch(nested, `metadata: {finalizers: [example.com/hold]}`)).To(Succeed())
		DeferCleanup(func() error { return ns.TryPatch(nested, `metadata: {finalizers: null}`) })
		ns.MustDelete(run.Get())
		ns.MustDelete(nested)

		Eventually(ns.Runs).Should(ContainElement(HaveField("Status", HaveStages(Phases{"sweep": api.PhaseOmitted}))))
		Expect(steps.marks()).To(BeEmpty())
	})

	It("change nothing when a status update is a dry run", func(ctx context.Context) {
		run := startRun(`stages: [{name: a, sleep: 0s}]`)
		run.WaitForEnd()
		httpClient, err := rest.HTTPClientFor(cluster.Config)
		Expect(err).NotTo(HaveOccurred())
		writer, err := statusclient.NewClient(
			cluster.Config,
			client.Options{Scheme: manager.Scheme(), HTTPClient: httpClient},
		)
		Expect(err).NotTo(HaveOccurred())

		Eventually(func() error { // the manager may still be writing to the run's metadata
			changed := run.Get()
			changed.Status.Message = "changed"
			return writer.Status().Update(ctx, changed, client.DryRunAll)
		}).Should(Succeed())
		Expect(run.Status().Message).To(BeEmpty())
	})
})
