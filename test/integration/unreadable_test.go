package integration

import (
	"context"
	"path"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	etcd "go.etcd.io/etcd/client/v3"

	api "windlass.dev/windlass/api/v1alpha1"
	. "windlass.dev/windlass/test/scenario"
)

var _ = Describe("An object that cannot be decoded", func() {
	// addToStatus sets a field of an object's status until the spec ends. It writes directly to etcd, because the API
	// server takes many seconds to accept a value that is nested this deeply.
	addToStatus := func(ctx context.Context, resource, name, field string) {
		GinkgoHelper()
		store, err := etcd.NewFromURL(cluster.EtcdURL())
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(store.Close)
		key := path.Join("/registry", api.GroupVersion.Group, resource, ns.Name, name)
		stored, err := store.Get(ctx, key)
		Expect(err).NotTo(HaveOccurred())
		original := string(stored.Kvs[0].Value)
		Expect(original).To(HaveSuffix("}}\n"), "the status comes last")
		Expect(store.Put(ctx, key, strings.TrimSuffix(original, "}}\n")+","+field+"}}")).Error().NotTo(HaveOccurred())
		DeferCleanup(func(ctx SpecContext) { Expect(store.Put(ctx, key, original)).Error().NotTo(HaveOccurred()) })
	}
	// deepValue returns nested lists that bring an object to the API server's limit of 10,000 levels, when they are
	// placed depth levels inside it.
	deepValue := func(depth int) string {
		return strings.Repeat("[", 10000-depth) + strings.Repeat("]", 10000-depth)
	}

	It("does not keep the manager, the gateway or the agent from working or from starting", func(ctx SpecContext) {
		web := newWebServer()
		workflow := web.expand(`workflow: {stages: [{name: a, http: {url: $WEB/count}}]}`)
		deep, mistyped := ns.StartRun("deep", workflow), ns.StartRun("mistyped", workflow)
		Expect(deep.WaitForEnd()).To(HaveSucceeded())
		Expect(mistyped.WaitForEnd()).To(HaveSucceeded())
		Eventually(ns.TaskSets).Should(And(
			haveNoFinalizers,
			HaveEach(haveCondition(api.ConditionCompleted, "True", 1)),
		))
		Eventually(ns.Stages).Should(haveNoFinalizers)
		Eventually(ns.Runs).Should(HaveEach(HaveField("Finalizers", BeEmpty())))
		set, stage := deep.Stage("a").Status.Launch.Name, mistyped.Stage("a").Name

		addToStatus(ctx, "tasksets", set,
			`"results": [{"name": "call", "phase": "Succeeded", "outputs": {"o": `+deepValue(5)+`}}]`)
		addToStatus(ctx, "stages", stage, `"items": "none"`)
		addToStatus(ctx, "workflowruns", "deep", `"outputs": {"o": `+deepValue(3)+`}`)
		addToStatus(ctx, "workflowruns", "mistyped", `"stages": 7`)
		Expect(ns.StartRun("after", workflow).WaitForEnd()).To(HaveSucceeded())

		ns.MustDelete(waitForAgentPod(ns))
		withoutGateway(func() { restartManager() })
		Expect(ns.StartRun("restarted", workflow).WaitForEnd()).To(HaveSucceeded())
		// A run loses its finalizer once the gateway has recorded it.
		Eventually(ns.Run("restarted").Get).Should(HaveField("Finalizers", BeEmpty()))
		Expect(mistyped.Status()).To(HaveState(api.PhaseError, api.ReasonUnreadable, "status.stages"))
		Expect(web.receivedRequests()).To(HaveLen(4))
	})
})
