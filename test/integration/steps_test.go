package integration

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"sync"

	"github.com/google/go-containerregistry/pkg/authn"
	"github.com/google/go-containerregistry/pkg/name"
	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/empty"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	api "windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/manager"
	. "windlass.dev/windlass/test/scenario"
)

var _ = Describe("Steps", func() {
	It("run in order and share folders, also in a template, in a loop and with defaults", func() {
		run := startRun(`
			parallelism: 1
			defaults: {pod: {patch: {containers: [{name: main, env: [{name: TAG, value: d}]}]}}}
			templates:
			  - name: t
			    params: [{name: v, type: integer}]
			    steps:
			      - {name: one, image: x, script: 'mark one; echo noise; echo "${TAG}${{ params.v }}" > "$WORKSPACE/w"; echo f > "$OUTPUTS/file"'}
			      - {name: two, image: x, script: "#!/bin/sh\nmark two; echo $TAG; cat $WORKSPACE/w"}
			    outputs: [{name: file}, {name: said, stdout: true}, {name: kept, path: $WORKSPACE/w}]
			stages: [{name: a, forEach: [1, 2], uses: {template: t}, with: {v: "${{ item }}"}}]
			outputs: [{name: all, value: "${{ stages.a.outputs.file + stages.a.outputs.kept + stages.a.outputs.said }}"}]`)

		Expect(run.WaitForEnd()).To(And(HaveSucceeded(), HaveOutputs(`all: [f, f, d1, d2, "d\nd1", "d\nd2"]`)))
		Expect(steps.marks()).To(HaveExactElements("one", "two", "one", "two"))
	})

	It("stop at the first failure, keep the outputs so far, and are retried from the first step", func() {
		Expect(runStandaloneStage(`
			retry: {limit: 1, backoff: {initial: 10ms}, when: last.exitCode == 3}
			steps:
			  - {name: one, image: x, script: 'mark one; echo 1 > "$OUTPUTS/a"'}
			  - {name: two, image: x, script: 'echo 2 > "$OUTPUTS/b"; exit 3'}
			  - {name: three, image: x, script: mark three}
			outputs: [{name: a}, {name: b}, {name: c, stdout: true}]`),
		).To(And(
			HaveState(api.PhaseFailed, api.ReasonExitCode, "step two: exit code 3"),
			HaveOutputs(`{a: "1", b: "2"}`),
		))
		Expect(steps.marks()).To(HaveExactElements("one", "one"))
		Eventually(ns.Pods).Should(haveNoFinalizers)
	})

	const slowSteps = `steps: [{name: one, image: x, command: [sleep, "600"]}, {name: two, image: x, script: mark two}]`

	It("count as Running during an early step, so a pod that is lost then uses up its attempt", func() {
		run := startRun(`stages: [{name: a, ` + slowSteps + `}]`)
		run.WaitForStage("a", api.PhaseRunning)
		ns.MustDelete(&ns.Pods()[0])
		run.WaitForEnd()
		Expect(run.Stage("a").Status).To(HaveState(api.PhaseError, api.ReasonPodLost))
		Expect(run.Stage("a").Status.Launch.Number).To(BeZero())
	})

	It("are stopped in an early step by a timeout or a cancellation", func() {
		run := startRun(`stages: [{name: a, ` + slowSteps + `}]`)
		run.WaitForStage("a", api.PhaseRunning)
		run.Patch("{cancel: Terminate}")
		Expect(run.WaitForEnd().Phase).To(Equal(api.PhaseCancelled))
		Expect(runStandaloneStage(`{timeout: 1s, ` + slowSteps + `}`)).
			To(HaveState(api.PhaseFailed, api.ReasonTimedOut))
		Expect(steps.marks()).To(BeEmpty())
	})

	It("fail with an explanation in local mode if one needs its image's entrypoint", func() {
		Expect(runStandaloneStage(`{steps: [{name: one, image: x, script: mark one}, {name: two, image: "127.0.0.1:1/x"}], outputs: [{name: o}]}`)).
			To(HaveState(api.PhaseFailed, api.ReasonStartError, "the entrypoint of image 127.0.0.1:1/x"))
	})
})

var _ = Describe("A container with outputs and no command", func() {
	It("waits for its image's entrypoint, and looks it up with its service account's pull secret", func() {
		var registryGate sync.RWMutex
		images := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
		server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
			registryGate.RLock()
			defer registryGate.RUnlock()
			if _, password, _ := request.BasicAuth(); password != "right" {
				response.Header().Set("WWW-Authenticate", `Basic realm="test"`)
				response.WriteHeader(http.StatusUnauthorized)
				return
			}
			images.ServeHTTP(response, request)
		}))
		DeferCleanup(server.Close)
		tag, err := name.NewTag(server.Listener.Addr().String() + "/app:1")
		Expect(err).NotTo(HaveOccurred())
		image, err := mutate.Config(
			empty.Image,
			v1.Config{Entrypoint: []string{"echo", "$(OUTPUTS)"}, Cmd: []string{"ahoy"}},
		)
		Expect(err).NotTo(HaveOccurred())
		Expect(remote.Write(tag, image, remote.WithAuth(&authn.Basic{Username: "u", Password: "right"}))).To(Succeed())

		ns.ApplyManifest(
			`{apiVersion: v1, kind: ServiceAccount, metadata: {name: puller}, imagePullSecrets: [{name: pull}]}`,
		)
		restartManager(func(options *manager.Options) { options.IgnoreImages = false })
		restoreDefaultManagerAfterSpec()
		registryGate.Lock()
		unblockRegistry := sync.OnceFunc(registryGate.Unlock)
		DeferCleanup(unblockRegistry)

		run := startRun(fmt.Sprintf(
			`stages: [{name: a, pod: {serviceAccountName: puller}, container: {image: %q}, outputs: [{name: o, stdout: true}]}]`,
			tag,
		))
		Eventually(run.Status).Should(HaveState(
			api.PhaseRunning,
			api.ReasonEntrypointLookup,
			"waiting for the entrypoint of image "+tag.String(),
		))
		unblockRegistry()
		Eventually(run.Status).Should(HaveState(
			api.PhaseRunning, api.ReasonEntrypointLookup, "401", "pull secret pull does not exist", "give a command",
		))
		ns.ApplyManifest(fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: pull}, type: kubernetes.io/dockercfg,
			stringData: {.dockercfg: '{%q: {"username": "u", "password": "right"}}'}}`, tag.RegistryStr()))
		Expect(run.WaitForEnd()).To(HaveSucceeded())
		Expect(run.Stage("a").Status).To(HaveOutputs(`o: "$(OUTPUTS) ahoy"`))
	})
})
