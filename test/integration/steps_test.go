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
	It("run in order with shared folders, in a template, for each item, under the defaults and parallelism", func() {
		run := start(`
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

		Expect(run.End()).To(And(HaveSucceeded(), HaveOutputs(`all: [f, f, d1, d2, "d\nd1", "d\nd2"]`)))
		Expect(disk.trace()).To(HaveExactElements("one", "two", "one", "two"))
	})

	It("end at the first failure, which is named, keep what was written, and are retried from the first", func() {
		Expect(alone(`
			retry: {limit: 1, backoff: {initial: 10ms}, when: last.exitCode == 3}
			steps:
			  - {name: one, image: x, script: 'mark one; echo 1 > "$OUTPUTS/a"'}
			  - {name: two, image: x, script: 'echo 2 > "$OUTPUTS/b"; exit 3'}
			  - {name: three, image: x, script: mark three}
			outputs: [{name: a}, {name: b}, {name: c, stdout: true}]`),
		).To(And(BeIn(api.PhaseFailed, api.ReasonExitCode, "step two: exit code 3"), HaveOutputs(`{a: "1", b: "2"}`)))
		Expect(disk.trace()).To(HaveExactElements("one", "one"))
		Eventually(space.Pods).Should(released)
	})

	const slow = `steps: [{name: one, image: x, command: [sleep, "600"]}, {name: two, image: x, script: mark two}]`

	It("are Running in an early step, and a pod lost then has used its attempt", func() {
		run := start(`stages: [{name: a, ` + slow + `}]`)
		run.Await("a", api.PhaseRunning)
		space.Remove(&space.Pods()[0])
		run.End()
		Expect(run.Stage("a").Status).To(BeIn(api.PhaseError, api.ReasonPodLost))
		Expect(run.Stage("a").Status.Launch.Number).To(BeZero())
	})

	It("are stopped in an early step by a timeout or a cancellation", func() {
		run := start(`stages: [{name: a, ` + slow + `}]`)
		run.Await("a", api.PhaseRunning)
		run.Patch("{cancel: Terminate}")
		Expect(run.End().Phase).To(Equal(api.PhaseCancelled))
		Expect(alone(`{timeout: 1s, ` + slow + `}`)).To(BeIn(api.PhaseFailed, api.ReasonTimedOut))
		Expect(disk.trace()).To(BeEmpty())
	})

	It("are refused by name in local mode if one needs its image's entrypoint", func() {
		Expect(alone(`{steps: [{name: one, image: x, script: mark one}, {name: two, image: "127.0.0.1:1/x"}], outputs: [{name: o}]}`)).
			To(BeIn(api.PhaseFailed, api.ReasonStartError, "the entrypoint of image 127.0.0.1:1/x"))
	})
})

var _ = Describe("A container with outputs and no command", func() {
	It("waits, saying why, for its image's entrypoint, which its service account's pull secret unlocks", func() {
		var gate sync.RWMutex
		images := registry.New(registry.Logger(log.New(io.Discard, "", 0)))
		server := httptest.NewServer(http.HandlerFunc(func(response http.ResponseWriter, request *http.Request) {
			gate.RLock()
			defer gate.RUnlock()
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
		image, err := mutate.Config(empty.Image, v1.Config{Entrypoint: []string{"echo", "$(OUTPUTS)"}, Cmd: []string{"ahoy"}})
		Expect(err).NotTo(HaveOccurred())
		Expect(remote.Write(tag, image, remote.WithAuth(&authn.Basic{Username: "u", Password: "right"}))).To(Succeed())

		space.ApplyManifest(`{apiVersion: v1, kind: ServiceAccount, metadata: {name: puller}, imagePullSecrets: [{name: pull}]}`)
		cluster.StopManager()
		startManager(func(options *manager.Options) { options.IgnoreImages = false })
		DeferCleanup(withoutManager, func() {})
		gate.Lock()
		answer := sync.OnceFunc(gate.Unlock)
		DeferCleanup(answer)

		run := start(fmt.Sprintf(`stages: [{name: a, pod: {serviceAccountName: puller}, container: {image: %q}, outputs: [{name: o, stdout: true}]}]`, tag))
		Eventually(run.Status).Should(BeIn(api.PhaseRunning, api.ReasonEntrypointLookup, "waiting for the entrypoint of image "+tag.String()))
		answer()
		Eventually(run.Status).Should(BeIn(api.PhaseRunning, api.ReasonEntrypointLookup, "401", "pull secret pull does not exist", "give a command"))
		space.ApplyManifest(fmt.Sprintf(`{apiVersion: v1, kind: Secret, metadata: {name: pull}, type: kubernetes.io/dockercfg,
			stringData: {.dockercfg: '{%q: {"username": "u", "password": "right"}}'}}`, tag.RegistryStr()))
		Expect(run.End()).To(HaveSucceeded())
		Expect(run.Stage("a").Status).To(HaveOutputs(`o: "$(OUTPUTS) ahoy"`))
	})
})
