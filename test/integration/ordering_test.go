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

// beforeRequest is a transport that calls a function before it sends each request.
type beforeRequest struct {
	call func(*http.Request)
	next http.RoundTripper
}

func (b beforeRequest) RoundTrip(request *http.Request) (*http.Response, error) {
	b.call(request)
	return b.next.RoundTrip(request)
}

var _ = Describe("The manager's writes", func() {
	It("store a run's ending before finally starts, also in the pass that begins the run", func() {
		var (
			once   sync.Once
			stored = make(chan api.RoundStatus, 1)
		)
		stages := "/apis/windlass.dev/v1alpha1/namespaces/" + space.Name + "/stages"
		noteRound := func(request *http.Request) {
			if request.Method == http.MethodPost && request.URL.Path == stages {
				once.Do(func() {
					run, _ := Getter[api.WorkflowRun](space, "r")() // without the run, the round is empty
					stored <- run.Status.Round
				})
			}
		}
		cluster.StopManager()
		Expect(cluster.StartManager(func(config *rest.Config, _ *manager.Options) {
			config.Wrap(func(next http.RoundTripper) http.RoundTripper { return beforeRequest{noteRound, next} })
		})).To(Succeed())
		DeferCleanup(withoutManager, func() {})

		space.StartRun("r", `workflow: {stages: [{name: a, when: false, sleep: 0s}], finally: [{name: b, sleep: 0s}]}`)
		Eventually(stored).Should(Receive(HaveField("Ending", Not(BeNil()))))
	})

	It("do not weaken a Terminate that the cache has yet to show", func(ctx context.Context) {
		run := start(`stages: [{name: a, sleep: 1h}]`)
		cached := run.Get()
		run.Patch(`{cancel: Terminate}`)
		run.End()

		manager, err := cluster.AddUser("system:serviceaccount:windlass-system:windlass-manager", "system:masters")
		Expect(err).NotTo(HaveOccurred())
		err = workload.PropagateRunControls(ctx, Connect(manager), cached, cached.Spec.RunControls, api.RunControls{Cancel: api.CancelStop})
		Expect(err).To(HaveOccurred())
		Expect(run.Get().Spec.Cancel).To(Equal(api.CancelTerminate))
	})

	It("start no finally of a nested run when the run around it is being deleted", func() {
		run := start(`
			templates:
			  - name: inner
			    stages: [{name: work, sleep: 1h}]
			    finally: [{name: sweep, container: {image: x, script: mark finally}}]
			stages: [{name: nested, uses: {template: inner}}]`)
		Eventually(func() api.Phase { return run.Stage("work").Status.Phase }).Should(Equal(api.PhaseWaiting))
		// This is how a deletion in the foreground stands before the garbage collector comes to the nested run.
		Expect(space.TryPatch(run.Get(), `metadata: {finalizers: [example.com/hold]}`)).To(Succeed())
		DeferCleanup(func() error { return space.TryPatch(run.Get(), `metadata: {finalizers: null}`) })
		nested := run.Stage("nested")
		Expect(space.TryPatch(nested, `metadata: {finalizers: [example.com/hold]}`)).To(Succeed())
		DeferCleanup(func() error { return space.TryPatch(nested, `metadata: {finalizers: null}`) })
		space.Remove(run.Get())
		space.Remove(nested)

		Eventually(space.Runs).Should(ContainElement(HaveField("Status", HaveStages(Phases{"sweep": api.PhaseOmitted}))))
		Expect(disk.trace()).To(BeEmpty())
	})

	It("change nothing in a dry run of a status", func(ctx context.Context) {
		run := start(`stages: [{name: a, sleep: 0s}]`)
		run.End()
		httpClient, err := rest.HTTPClientFor(cluster.Config)
		Expect(err).NotTo(HaveOccurred())
		writer, err := statusclient.NewClient(cluster.Config, client.Options{Scheme: manager.Scheme(), HTTPClient: httpClient})
		Expect(err).NotTo(HaveOccurred())

		Eventually(func() error { // the manager may still be writing to the run's metadata
			changed := run.Get()
			changed.Status.Message = "changed"
			return writer.Status().Update(ctx, changed, client.DryRunAll)
		}).Should(Succeed())
		Expect(run.Status().Message).To(BeEmpty())
	})
})
