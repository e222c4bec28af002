package integration

import (
	"context"
	"fmt"
	"net/url"
	"os"
	"regexp"
	"strings"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	kubeconfig "k8s.io/client-go/tools/clientcmd/api"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/local"
	"windlass.dev/windlass/internal/manager"
	. "windlass.dev/windlass/test/scenario"
)

// documented returns the manifest of a kind that docs/reference/remote-pods.md shows.
func documented(kind string) string {
	GinkgoHelper()
	page, err := os.ReadFile("../../docs/reference/remote-pods.md")
	Expect(err).NotTo(HaveOccurred())
	block := regexp.MustCompile("```yaml\n(apiVersion: \\S+\nkind: " + kind + "\n[^`]*)```").FindSubmatch(page)
	Expect(block).NotTo(BeNil())
	return string(block[1])
}

// allowPods gives a user the rights that the manual lists.
func allowPods(in *Space, user string) {
	GinkgoHelper()
	in.ApplyManifest(documented("Role"))
	in.ApplyManifest(fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: %s},
		roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: windlass-pods}, subjects: [{kind: User, name: %[1]s}]}`, user))
}

var _ = Describe("A run with execution in another cluster", Ordered, ContinueOnFailure, func() {
	var (
		farAdmin client.Client
		visitor  *rest.Config
		server   string
		there    *Space
		line     *relay
	)
	BeforeAll(func(ctx SpecContext) {
		// It has a manager of its own, which must leave the pods alone.
		far, err := local.Start(ctx, local.Options{Log: GinkgoLogr})
		Expect(err).NotTo(HaveOccurred())
		DeferCleanup(far.Stop)
		farAdmin = Connect(far.Config)
		visitor, err = far.AddUser("visitor")
		Expect(err).NotTo(HaveOccurred())
		address, err := url.Parse(visitor.Host)
		Expect(err).NotTo(HaveOccurred())
		server = address.Host
	})
	secret := func() *corev1.Secret { return &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: "edge"}} }
	storeSecret := func(user kubeconfig.AuthInfo) {
		GinkgoHelper()
		data, err := clientcmd.Write(kubeconfig.Config{
			CurrentContext: "c", Contexts: map[string]*kubeconfig.Context{"c": {Cluster: "c", AuthInfo: "u"}}, AuthInfos: map[string]*kubeconfig.AuthInfo{"u": &user},
			Clusters: map[string]*kubeconfig.Cluster{"c": {Server: "https://" + line.Addr().String(), CertificateAuthorityData: visitor.CAData}},
		})
		Expect(err).NotTo(HaveOccurred())
		space.ApplyManifest(fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: edge}, stringData: {kubeconfig: %q}}`, data))
	}
	storeVisitor := func() {
		storeSecret(kubeconfig.AuthInfo{ClientCertificateData: visitor.CertData, ClientKeyData: visitor.KeyData})
	}
	BeforeEach(func(ctx SpecContext) {
		there, line = NewSpace(farAdmin), newRelay(ctx, server)
		allowPods(there, "visitor")
		storeVisitor()
		DeferCleanup(func(ctx context.Context) {
			Expect(space.DeleteAllOf(ctx, &api.WorkflowRun{})).To(Succeed())
			Eventually(space.Stages).Should(BeEmpty())
			line.route("", false)
			Expect(line.Close()).To(Succeed())
		})
	})
	away := func(workflow string) Run {
		GinkgoHelper()
		return space.StartRun(fmt.Sprintf("away-%d", len(space.Runs())), fmt.Sprintf(
			"execution: {namespace: %s, kubeconfigSecretRef: {name: edge, key: kubeconfig}}\nworkflow:%s",
			there.Name, regexp.MustCompile(`\n\t*`).ReplaceAllString("\n"+disk.script(workflow), "\n  ")))
	}
	statusOf := func(run Run, stage string) func() api.StageStatus {
		return func() api.StageStatus { return run.Stage(stage).Status }
	}
	const held = `stages: [{name: work, container: {image: i, script: "mark work; await go"}}]`

	It("runs the manual's example there, and its pods are gone once it is deleted", func() {
		space.ApplyManifest(strings.Replace(documented("WorkflowRun"), "namespace: batch", "namespace: "+there.Name, 1))
		Eventually(space.Runs).Should(ConsistOf(HaveField("Status", And(HaveSucceeded(), HaveOutputs("namespace: "+there.Name)))))
		Expect(space.Pods()).To(BeEmpty())
		Eventually(there.Pods).Should(ConsistOf(And(HaveField("OwnerReferences", BeEmpty()), HaveField("Finalizers", BeEmpty()))))

		space.Remove(&space.Runs()[0])
		Eventually(there.Pods).Should(BeEmpty())
	})

	It("has retries, timeouts, steps, daemons, locks, nested runs, small values and podGC", func() {
		run := away(`
			podGC: OnRunCompletion
			templates:
			  - {name: inner, stages: [{name: deep, container: {image: i, script: "mark deep"}}]}
			stages:
			  - {name: server, daemon: true, container: {image: i, command: [sleep, "600"]}}
			  - {name: flaky, needs: [server], retry: {limit: 1, backoff: {initial: 10ms}}, container: {image: i, script: "test ${{ attempt }} = 2"}}
			  - {name: slow, timeout: 1s, allowFailure: true, container: {image: i, command: [sleep, "600"]}}
			  - {name: nest, uses: {template: inner}}
			  - name: shout
			    forEach: [a, b]
			    locks: [{name: one}]
			    inputs: [{name: word, value: "${{ item }}"}]
			    steps:
			      - {name: first, image: i, script: "cp $INPUTS/word $WORKSPACE/w"}
			      - {name: second, image: i, script: "tr a-z A-Z <$WORKSPACE/w"}
			    outputs: [{name: loud, stdout: true}]
			outputs: [{name: loud, value: "${{ stages.shout.outputs.loud }}"}]`)
		Expect(run.End()).To(And(HaveSucceeded(), HaveOutputs(`loud: [A, B]`)))
		Expect(run.Stage("slow").Status).To(BeIn(api.PhaseFailed, api.ReasonTimedOut))
		Expect(disk.trace()).To(Equal([]string{"deep"}))
		Expect(space.Pods()).To(BeEmpty())
		Eventually(there.Pods).Should(BeEmpty())
		Eventually(space.Stages).Should(HaveEach(HaveField("Finalizers", BeEmpty())))
	})

	It("does not take a step that exits with 0 when its pod is deleted for a success", func() {
		run := away(`stages: [{name: work, container: {image: i, script: ` + obeysStop + `}}]`)
		Eventually(disk.trace).Should(HaveLen(1))
		there.Remove(&there.Pods()[0])

		run.End()
		Expect(run.Stage("work").Status).To(BeIn(api.PhaseError, api.ReasonPodLost))
	})

	It("keeps a waiting container from starting when it is cancelled", func() {
		run := away(`stages: [{name: work, container: {image: i, script: mark ran, envFrom: [{configMapRef: {name: late}}]}}]`)
		Eventually(statusOf(run, "work")).Should(BeIn(api.PhasePending, api.ReasonContainerConfig))
		run.Patch("{cancel: Terminate}")

		Expect(run.End().Phase).To(Equal(api.PhaseCancelled))
		Expect(Getter[corev1.ConfigMap](there, there.Pods()[0].Name+"-stopped")()).To(HaveField("Data", HaveLen(1)))
	})

	It("fails at once what would need the gateway", func() {
		run := away(`
			stages:
			  - {name: out, container: {image: i, script: "seq 20000"}, outputs: [{name: big, stdout: true}]}
			  - {name: in, container: {image: i, script: "true"}, inputs: [{name: big, value: ` + strings.Repeat("x", 40<<10) + `}]}`)
		run.End()
		Expect(run.Stage("out").Status).To(BeIn(api.PhaseFailed, api.ReasonOutputTooLarge, "output big", "runs elsewhere"))
		Expect(run.Stage("in").Status).To(BeIn(api.PhaseError, api.ReasonInvalidSpec, "input big", "32 KiB"))
	})

	It("refuses a kubeconfig that names a file, and picks up one that is mended", func() {
		storeSecret(kubeconfig.AuthInfo{TokenFile: disk.path("token")})
		refused := away(held)
		refused.End()
		Expect(refused.Stage("work").Status).To(BeIn(api.PhaseError, api.ReasonKubeconfig, "user.tokenFile"))

		storeSecret(kubeconfig.AuthInfo{Token: "expired"})
		run := away(held)
		Eventually(statusOf(run, "work")).Should(BeIn(api.PhasePending, api.ReasonCluster, "does not accept the credentials"))
		storeVisitor()
		disk.open("go")
		Expect(run.End()).To(HaveSucceeded())
	})

	It("neither takes nor deletes a stranger's pod, and keeps track of its own", func() {
		run := away(`stages: [{name: work, retry: {limit: 1, backoff: {initial: 10ms}}, container: {image: i, script: "mark work; await go"}}]`)
		Eventually(disk.trace).Should(HaveLen(1))
		stage, own := run.Stage("work"), &there.Pods()[0]
		stranger := func(name string, annotations map[string]string) {
			Expect(there.Create(context.Background(), &corev1.Pod{
				ObjectMeta: metav1.ObjectMeta{Name: name, Labels: own.Labels, Annotations: annotations},
				Spec:       corev1.PodSpec{RestartPolicy: corev1.RestartPolicyNever, Containers: []corev1.Container{{Name: "main", Image: "i", Command: []string{"true"}}}},
			})).To(Succeed())
		}
		stranger("copy-0", own.Annotations)
		stranger(names.Launch(stage.Name, stage.UID, 1), nil)
		Expect(there.TryPatch(own, `metadata: {labels: {windlass.dev/home: null}}`)).To(Succeed())
		Eventually(Getter[corev1.Pod](there, own.Name)).Should(HaveField("Labels", HaveKey(api.LabelStageNamespace)))

		Expect(there.TryPatch(own, `metadata: {finalizers: null}`)).To(Succeed())
		there.Remove(own, client.GracePeriodSeconds(0))
		run.End()
		Expect(run.Stage("work").Status).To(And(
			BeIn(api.PhaseError, api.ReasonRefused, "another owner"), HaveField("Attempts", ConsistOf(HaveField("Reason", api.ReasonPodLost)))))
		space.Remove(run.Get())
		Eventually(space.Stages).Should(BeEmpty())
		Expect(there.Pods()).To(HaveEach(HaveField("DeletionTimestamp", BeNil())))
		Expect(there.Pods()).To(HaveLen(2))
	})

	It("waits for a cluster that is out of reach, and runs its pod once", func() {
		run := away(held)
		run.Await("work", api.PhaseRunning)
		line.route("", false)
		Eventually(statusOf(run, "work")).Should(BeIn(api.PhaseRunning, api.ReasonCluster, "Secret edge"))
		Expect(run.Stage("work").Status.Message).NotTo(ContainSubstring("127.0.0.1"))
		disk.open("go")
		line.route(server, false)
		Expect(run.End()).To(HaveSucceeded())
		Expect(disk.trace()).To(HaveLen(1))
	})

	It("holds up no other run while its cluster is silent, and can be cancelled", func() {
		line.route("", true)
		var stages []string
		for i := range 20 { // more than there are workers
			stages = append(stages, fmt.Sprintf(`{name: s%d, container: {image: i, script: "mark away"}}`, i))
		}
		run := away("stages: [" + strings.Join(stages, ", ") + "]")
		Eventually(statusOf(run, "s19")).Should(BeIn(api.PhasePending, api.ReasonCluster))
		Expect(start(`stages: [{name: home, container: {image: i, script: "mark home"}}]`).End()).To(HaveSucceeded())
		run.Patch("{cancel: Terminate}")
		Expect(run.End()).To(HaveField("Phase", api.PhaseCancelled))
		Expect(disk.trace()).To(Equal([]string{"home"}))
		line.route(server, false)
	})

	It("deletes its pods though the Secret has gone first, as in a deleted namespace", func() {
		run := away(held)
		run.Await("work", api.PhaseRunning)
		space.Remove(secret())
		space.Remove(run.Get())
		Eventually(there.Pods).Should(BeEmpty())
	})

	It("deletes its pods though the manager was down when it was deleted", func() {
		run := away(held)
		run.Await("work", api.PhaseRunning)
		withoutManager(func() {
			space.Remove(run.Get(), client.PropagationPolicy(metav1.DeletePropagationForeground))
			Eventually(space.Stages).Should(ConsistOf(HaveField("DeletionTimestamp", Not(BeNil()))))
			Expect(there.Pods()).To(ConsistOf(HaveField("Finalizers", ConsistOf(api.FinalizerRemoteOutcome))))
		})
		Eventually(there.Pods).Should(BeEmpty())
	})

	It("gives up, with an event, on pods that it has no way to reach", func() {
		run := away(held)
		run.Await("work", api.PhaseRunning)
		cluster.StopManager()
		space.Remove(secret())
		startManager(func(options *manager.Options) { options.RemoteCleanupTimeout = time.Second })
		DeferCleanup(withoutManager, func() {})
		run.Patch("{cancel: Stop}")
		run.End()
		Expect(run.Stage("work").Status).To(BeIn(api.PhaseCancelled, api.ReasonCancelled, "has not confirmed"))
		space.Remove(run.Get())
		Eventually(space.Stages).Should(BeEmpty())
		Eventually(space.Events).Should(ContainElement("Stage Warning " + api.ReasonPodsLeftBehind))
	})
})
