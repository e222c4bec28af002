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
	// addToStatus sets a field of an object's status until the spec ends. It writes to etcd, since the
	// API server takes many seconds to accept a write that is nested this deeply.
	addToStatus := func(ctx context.Context, resource, name, field string) {
		GinkgoHelper()
		store, err := etcd.NewFromURL(cluster.EtcdURL())
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(store.Close)
		key := path.Join("/registry", api.GroupVersion.Group, resource, space.Name, name)
		stored, err := store.Get(ctx, key)
		Expect(err).NotTo(HaveOccurred())
		original := string(stored.Kvs[0].Value)
		Expect(original).To(HaveSuffix("}}\n"), "the status comes last")
		Expect(store.Put(ctx, key, strings.TrimSuffix(original, "}}\n")+","+field+"}}")).Error().NotTo(HaveOccurred())
		DeferCleanup(func(ctx SpecContext) { Expect(store.Put(ctx, key, original)).Error().NotTo(HaveOccurred()) })
	}
	// nested returns a value that takes an object to the API server's limit, from so many levels within it.
	nested := func(within int) string {
		return strings.Repeat("[", 10000-within) + strings.Repeat("]", 10000-within)
	}

	It("stops neither the manager, the gateway nor the agent, and none of them from starting", func(ctx SpecContext) {
		web := newServer()
		workflow := web.in(`workflow: {stages: [{name: a, http: {url: $WEB/count}}]}`)
		deep, mistyped := space.StartRun("deep", workflow), space.StartRun("mistyped", workflow)
		Expect(deep.End()).To(HaveSucceeded())
		Expect(mistyped.End()).To(HaveSucceeded())
		Eventually(space.TaskSets).Should(And(released, HaveEach(haveCondition(api.ConditionCompleted, "True", 1))))
		Eventually(space.Stages).Should(released)
		Eventually(space.Runs).Should(HaveEach(HaveField("Finalizers", BeEmpty())))
		set, stage := deep.Stage("a").Status.Launch.Name, mistyped.Stage("a").Name

		addToStatus(ctx, "tasksets", set,
			`"results": [{"name": "call", "phase": "Succeeded", "outputs": {"o": `+nested(5)+`}}]`)
		addToStatus(ctx, "stages", stage, `"items": "none"`)
		addToStatus(ctx, "workflowruns", "deep", `"outputs": {"o": `+nested(3)+`}`)
		addToStatus(ctx, "workflowruns", "mistyped", `"stages": 7`)
		Expect(space.StartRun("after", workflow).End()).To(HaveSucceeded())

		space.Remove(agentOf(space))
		withoutGateway(func() { withoutManager(func() {}) })
		Expect(space.StartRun("restarted", workflow).End()).To(HaveSucceeded())
		// A run loses its finalizer once the gateway has recorded it.
		Eventually(space.Run("restarted").Get).Should(HaveField("Finalizers", BeEmpty()))
		Expect(mistyped.Status()).To(BeIn(api.PhaseError, api.ReasonUnreadable, "status.stages"))
		Expect(web.seen()).To(HaveLen(4))
	})
})
