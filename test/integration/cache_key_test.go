package integration

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sync"

	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	api "windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/manager"
	. "windlass.dev/windlass/test/scenario"
)

var _ = Describe("A cache key", func() {
	setConfigMap := func(value string) {
		ns.ApplyManifest(`{apiVersion: v1, kind: ConfigMap, metadata: {name: site}, data: {REGION: ` + value + `}}`)
	}
	setSecret := func(value string) {
		ns.ApplyManifest(`{apiVersion: v1, kind: Secret, metadata: {name: api}, stringData: {TOKEN: ` + value + `}}`)
	}
	runToSuccess := func(workflow string) Run {
		GinkgoHelper()
		run := startRun(workflow)
		Expect(run.WaitForEnd()).To(HaveSucceeded())
		return run
	}

	It("changes with the ConfigMaps and Secrets that a pod, a call or a graph reads", func() {
		web := newWebServer()
		workflow := web.expand(`
			templates:
			  - name: graph
			    params: [{name: region, valueFrom: {configMapKeyRef: {name: site, key: REGION}}}]
			    stages: [{name: s, container: {image: i, envFrom: [{secretRef: {name: api}}], script: mark graph-$TOKEN}}]
			stages:
			  - name: pod
			    cache: {}
			    container: {image: i, envFrom: [{configMapRef: {name: site}}], script: mark pod-$REGION}
			  - name: call
			    cache: {}
			    http: {url: $WEB/count, headers: [{name: X-Token, valueFrom: {secretKeyRef: {name: api, key: TOKEN}}}]}
			  - {name: graph, needs: [pod], cache: {}, uses: {template: graph}}`)
		setConfigMap("east")
		setSecret("one")
		runToSuccess(workflow)
		runToSuccess(workflow)
		setSecret("two")
		runToSuccess(workflow)
		setConfigMap("west")
		runToSuccess(workflow)
		setConfigMap("east")
		runToSuccess(workflow)

		Expect(steps.marks()).To(Equal([]string{"pod-east", "graph-one", "graph-two", "pod-west", "graph-two"}))
		Expect(web.receivedRequests()).To(HaveExactElements(
			HaveField("Header", HaveKeyWithValue("X-Token", []string{"one"})),
			HaveField("Header", HaveKeyWithValue("X-Token", []string{"two"}))))
	})

	It("gets no entry if an input changed while the stage ran, even if it changed back", func() {
		const workflow = `
			stages:
			  - name: a
			    cache: {}
			    container: {image: i, envFrom: [{configMapRef: {name: site}}], script: "mark ran; await gate"}`
		setConfigMap("east")
		run := startRun(workflow)
		run.RunningPod("a")
		setConfigMap("west")
		setConfigMap("east")
		steps.openGate("gate")
		Expect(run.WaitForEnd()).To(HaveSucceeded())
		Expect(run.Stage("a").Status.Message).To(Equal("not cached, since what it depends on changed while it ran"))

		runToSuccess(workflow)
		runToSuccess(workflow)
		Expect(steps.marks()).To(HaveLen(2))
	})

	It("includes the digest of an image's tag, and is not used while the registry is down", func() {
		server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
		DeferCleanup(server.Close)
		tag, err := name.NewTag(server.Listener.Addr().String() + "/app:latest")
		Expect(err).NotTo(HaveOccurred())
		push := func(version string) (pinned string) {
			image, err := mutate.Config(empty.Image, v1.Config{Entrypoint: []string{"echo", version}})
			Expect(err).NotTo(HaveOccurred())
			Expect(remote.Write(tag, image)).To(Succeed())
			digest, err := image.Digest()
			Expect(err).NotTo(HaveOccurred())
			return tag.String() + "@" + digest.String()
		}
		restartManager(func(options *manager.Options) { options.IgnoreImages = false })
		restoreDefaultManagerAfterSpec()
		workflow := fmt.Sprintf(`
			templates: [{name: graph, stages: [{name: s, container: {image: %[1]q, script: "true"}}]}]
			stages:
			  - {name: pod, cache: {}, container: {image: %[1]q, script: "true"}}
			  - {name: graph, cache: {}, uses: {template: graph}}`, tag)
		podImages := func() (all []string) {
			for _, pod := range ns.Pods() {
				all = append(all, pod.Spec.Containers[0].Image)
			}
			return all
		}

		oldImage := push("old")
		runToSuccess(workflow)
		runToSuccess(workflow)
		newImage := push("new")
		runToSuccess(workflow)
		Expect(podImages()).To(ConsistOf(oldImage, oldImage, newImage, newImage))

		plain := startRun(fmt.Sprintf(
			`stages: [{name: a, container: {image: %q}, outputs: [{name: o, stdout: true}]}]`,
			tag,
		))
		Expect(plain.WaitForEnd()).To(HaveSucceeded())
		Expect(plain.Stage("a").Status).To(HaveOutputs("o: new"))

		server.Close()
		run := runToSuccess(workflow)
		Expect(run.Stage("pod").Status).To(HaveState(api.PhaseSucceeded, "", "not cached", "cannot be resolved"))
		Expect(podImages()).To(ConsistOf(oldImage, oldImage, newImage, newImage, newImage, tag.String(), tag.String()))
	})

	It("is ignored by the stages that a rerun names and by their children, which replace the entries", func() {
		const workflow = `
			templates:
			  - name: count
			    params: [{name: as}]
			    cache: {}
			    container: {image: i, script: 'mark ${{ quote(params.as) }}; echo $$'}
			    outputs: [{name: pid, stdout: true}]
			  - {name: graph, stages: [{name: s, uses: {template: count}, with: {as: nested}}]}
			stages:
			  - {name: items, forEach: [item], uses: {template: count}, with: {as: "${{ item }}"}}
			  - {name: graph, cache: {}, uses: {template: graph}}
			  - {name: after, needs: [items, graph], uses: {template: count}, with: {as: after}}
			outputs: [{name: pids, value: "${{ stages.items.outputs.pid }}"}]`
		run := runToSuccess(workflow)
		first := run.Status().Outputs
		run.Patch(`{rerun: {count: 1, stages: [items, graph]}}`)
		Expect(run.WaitForEnd()).To(HaveSucceeded())
		Expect(run.Status().Outputs).NotTo(Equal(first))

		Expect(runToSuccess(workflow).Status().Outputs).To(Equal(run.Status().Outputs))
		Expect(steps.marks()).To(ConsistOf("item", "item", "nested", "nested", "after"))
	})

	It("gets no entry from a rerun graph that kept stages from before its inputs changed", func() {
		const workflow = `
			templates:
			  - name: graph
			    stages:
			      - {name: read, container: &site {image: i, envFrom: [{configMapRef: {name: site}}], script: mark $REGION}}
			      - {name: check, needs: [read], container: {<<: *site, script: test $REGION = west}}
			stages: [{name: a, cache: {}, uses: {template: graph}}]`
		setConfigMap("east")
		run := startRun(workflow)
		Expect(run.WaitForEnd().Phase).To(Equal(api.PhaseFailed))
		setConfigMap("west")
		run.Patch(`{rerun: {count: 1}}`)
		Expect(run.WaitForEnd()).To(HaveSucceeded())

		runToSuccess(workflow)
		Expect(steps.marks()).To(Equal([]string{"east", "west"}))
	})

	It("includes the run's params for a delegate, because the delegate receives them", func() {
		web := newWebServer()
		ns.Apply(api.KindWorkflow, "w", web.expand(`
			params: [{name: scene}]
			stages: [{name: a, cache: {}, delegate: {url: $WEB/count}}]`))
		for i, scene := range []string{"one", "two"} {
			run := ns.StartRun(scene, "{workflowRef: {name: w}, params: {scene: "+scene+"}}")
			Expect(web.callback(i + 1).report(`{"phase": "Succeeded"}`)).To(HavePrefix("204"))
			Expect(run.WaitForEnd()).To(HaveSucceeded())
		}
		Expect(ns.StartRun("again", "{workflowRef: {name: w}, params: {scene: one}}").WaitForEnd()).To(HaveSucceeded())
		Expect(web.receivedRequests()).To(HaveLen(2))
	})

	It("works for a standalone Stage that uses a Workflow", func() {
		ns.Apply(api.KindWorkflow, "w", steps.expand(`stages: [{name: a, container: {image: i, script: mark ran}}]`))
		for _, name := range []string{"first", "second"} {
			ns.Apply(api.KindStage, name, `{cache: {key: k}, uses: {workflow: w}}`)
			Eventually(Getter[api.Stage](ns, name)).Should(HaveField("Status.Phase", api.PhaseSucceeded))
		}
		Expect(steps.marks()).To(HaveLen(1))
	})

	It("excludes an output's destination, and a cache hit still uploads the output there", func() {
		var files sync.Map
		server := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
			body, _ := io.ReadAll(r.Body)
			files.Store(r.URL.Path, string(body))
		}))
		DeferCleanup(server.Close)
		workflow := `
			templates:
			  - name: build
			    params: [{name: as}]
			    cache: {}
			    container: {image: i, script: 'mark built; echo ${{ quote(params.as) }} > "$OUTPUTS/app"; seq 1000'}
			    outputs:
			      - {name: app, type: artifact, to: {http: {url: "` + server.URL + `/${{ run.name }}/${{ params.as }}"}}}
			      - {name: log, stdout: true}
			stages:
			  - {name: one, uses: {template: build}, with: {as: one}}
			  - {name: items, forEach: [item], uses: {template: build}, with: {as: "${{ item }}"}}
			outputs: [{name: sizes, value: "${{ [stages.one.outputs.log.size(), stages.items.outputs.log[0].size()] }}"}]`
		runToSuccess(workflow)
		run := runToSuccess(workflow)

		Expect(steps.marks()).To(HaveLen(2))
		Expect(run.Status()).To(HaveOutputs("sizes: [3892, 3892]"))
		Expect(run.Stage("one").Status).To(HaveState(api.PhaseSucceeded, api.ReasonCached))
		for _, as := range []string{"one", "item"} {
			sent, _ := files.Load("/" + run.Name + "/" + as)
			Expect(sent).To(Equal(as + "\n"))
		}
		Expect(ns.Pods()).To(HaveEach(HaveField("Status.Phase", corev1.PodSucceeded)))
	})
})
