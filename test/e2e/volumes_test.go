//go:build e2e

package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	api "windlass.dev/windlass/api/v1alpha1"
	. "windlass.dev/windlass/test/scenario"
)

var _ = Describe("Volumes and sidecars", func() {
	It("share a claim, which is deleted with its pods when the run ends", func() {
		kubectl("create", "configmap", "words", "--from-literal", "word=ahoy")
		run := ns.Start(`
			params: [{name: map, default: words}]
			volumes: [{name: words, configMap: {name: "${{ params.map }}"}}]
			volumeClaims: [{name: site, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}]
			stages:
			  - name: a
			    pod:
			      initContainers:
			        - {name: seed, image: $IMAGE, mirrorVolumeMounts: true, volumeMounts: [{name: words, mountPath: /words}], script: "#!/bin/sh\ncp /words/word /site"}
			      sidecars:
			        - name: web
			          image: $IMAGE
			          mirrorVolumeMounts: true
			          script: trap exit TERM; httpd -f -h /site & wait
			          startupProbe: {tcpSocket: {port: 80}, periodSeconds: 1, failureThreshold: 60}
			    container: {image: $IMAGE, script: "wget -qO- http://127.0.0.1/word", volumeMounts: [{name: site, mountPath: /site}]}
			    outputs: [{name: word, stdout: true}]
			outputs: [{name: word, value: "${{ stages.a.outputs.word }}"}]`)

		Expect(run.WaitForEnd()).To(And(HaveSucceeded(), HaveOutputs("word: ahoy")))
		Eventually(func() string { return kubectl("get", "pvc,pods", "--output", "name") }).Should(BeEmpty())
	})

	It("say what went wrong", func() {
		run := ns.Start(`
			volumes: [{name: keys, secret: {secretName: late}}]
			defaults: {pod: {patch: {terminationGracePeriodSeconds: 1}}}
			stages:
			  - name: stuck
			    container: {image: $IMAGE, command: ["true"], volumeMounts: [{name: keys, mountPath: /keys}]}
			  - name: broken
			    pod: {sidecars: [{name: web, image: $IMAGE, command: [nowhere]}]}
			    container: {image: $IMAGE, command: ["true"]}`)

		run.WaitForStage("broken", api.PhaseFailed)
		Expect(stageStatus(run, "broken")).
			To(HaveState(api.PhaseFailed, api.ReasonStartError, "sidecar web", "nowhere"))
		Eventually(run.Status).Should(HaveState(api.PhaseRunning, api.ReasonVolume, "volume keys"))
	})
})
