//go:build e2e

package e2e

import (
	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	api "windlass.dev/windlass/api/v1alpha1"
	. "windlass.dev/windlass/test/scenario"
)

var _ = Describe("The cache", func() {
	It("includes the user and a mounted Secret in the key, and uploads the output on a hit", func() {
		marks := startWitness()
		const workflow = `
			volumes: [{name: key, secret: {secretName: key}}]
			templates:
			  - name: read
			    params: [{name: user, type: integer}]
			    cache: {}
			    pod: {patch: {securityContext: {runAsUser: "${{ params.user }}"}}}
			    container:
			      image: $IMAGE
			      volumeMounts: [{name: key, mountPath: /key}]
			      script: echo $(id -u) $(cat /key/value) | tee "$OUTPUTS/file"
			    outputs:
			      - {name: text, stdout: true}
			      - {name: file, type: artifact, to: {http: {url: "http://witness/cgi-bin/mark?${{ run.name }}"}}}
			stages:
			  - {name: one, uses: {template: read}, with: {user: 1001}}
			  - {name: two, needs: [one], uses: {template: read}, with: {user: 1002}}
			  - {name: again, needs: [one], uses: {template: read}, with: {user: 1001}}
			outputs:
			  - {name: texts, value: "${{ [stages.one.outputs.text, stages.two.outputs.text, stages.again.outputs.text] }}"}`
		ns.ApplyManifest(`{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {value: old}}`)
		first := ns.Start(workflow)
		Expect(first.WaitForEnd()).To(HaveOutputs("texts: [1001 old, 1002 old, 1001 old]"))
		Expect(first.Stage("again").Status).To(HaveState(api.PhaseSucceeded, api.ReasonCached))
		Expect(marks()).To(HaveLen(3))

		ns.ApplyManifest(`{apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {value: new}}`)
		Expect(ns.Start(workflow).WaitForEnd()).To(HaveOutputs("texts: [1001 new, 1002 new, 1001 new]"))
	})

	It("needs an explicit key for a stage with a volume, and never skips a stage that fills a claim", func() {
		const workflow = `
			volumes: [{name: host, hostPath: {path: /etc}}]
			volumeClaims: [{name: work, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}]
			templates:
			  - name: look
			    container: {image: $IMAGE, command: ["true"], volumeMounts: [{name: host, mountPath: /mnt, readOnly: true}]}
			  - name: fill
			    params: [{name: file}]
			    container:
			      image: $IMAGE
			      command: [touch, "/mnt/${{ params.file }}"]
			      volumeMounts: [{name: work, mountPath: /mnt}]
			  - {name: graph, stages: [{name: inner, uses: {template: fill}, with: {file: b}}]}
			stages:
			  - {name: unknown, cache: {}, uses: {template: look}}
			  - {name: vouched, cache: {key: a}, uses: {template: look}}
			  - {name: fills, cache: {key: b}, uses: {template: fill}, with: {file: a}}
			  - {name: graph, cache: {key: c}, uses: {template: graph}}
			  - name: list
			    needs: [fills, graph]
			    container: {image: $IMAGE, script: "echo /mnt/?", volumeMounts: [{name: work, mountPath: /mnt}]}
			    outputs: [{name: files, stdout: true}]
			outputs: [{name: files, value: "${{ stages.list.outputs.files }}"}]`
		Expect(ns.Start(workflow).WaitForEnd()).To(HaveSucceeded())
		run := ns.Start(workflow)

		Expect(run.WaitForEnd()).To(HaveOutputs("files: /mnt/a /mnt/b"))
		Expect(run.Stage("unknown").Status).
			To(HaveState(api.PhaseSucceeded, "", "not cached", "volume host", "cache.key"))
		Expect(run.Stage("vouched").Status).To(HaveState(api.PhaseSucceeded, api.ReasonCached))
		Expect(run.Stage("fills").Status.Cache.NotCached).To(ContainSubstring("the run's claim work"))
		Eventually(ns.Events).Should(ContainElement("Stage Warning NotCached"))
	})
})
