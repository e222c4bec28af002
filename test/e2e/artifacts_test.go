//go:build e2e

package e2e

import (
	"fmt"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	api "windlass.dev/windlass/api/v1alpha1"
	. "windlass.dev/windlass/test/scenario"
)

const makeTreeStage = `
	  - name: make
	    container:
	      image: $IMAGE
	      script: |
	        mkdir -p /out/empty; cd /out
	        printf '#!/bin/sh\necho ran\n' > tool; chmod 700 tool; ln -s tool link
	    outputs: [{name: tree, type: artifact, path: /out}, {name: tool, type: artifact, path: /out/tool}]`

var _ = Describe("Artifacts", func() {
	It("keep their links, empty folders and modes, for any user and at any path", func() {
		run := ns.Start(`
			volumes: [{name: data, emptyDir: {}}]
			templates:
			  - name: read
			    params: [{name: tree, type: artifact}, {name: tool, type: artifact}]
			    inputs:
			      - {name: tree, value: "${{ params.tree }}", path: /tree}
			      - {name: tool, value: "${{ params.tool }}", path: /usr/bin/tool}
			      - {name: part, value: "${{ params.tree }}", subPath: tool, path: /opt/part}
			      - {name: key, value: secret, mode: 0600, path: /tree/key}
			      - {name: held, value: "${{ params.tree }}", path: /data/in}
			    pod:
			      sidecars: [{name: peer, image: $IMAGE, script: 'trap exit TERM; until cp /data/in/tool /data/seen; do sleep 0.1; done; sleep 600 & wait', mirrorVolumeMounts: true}]
			    container:
			      image: $IMAGE
			      securityContext: {readOnlyRootFilesystem: true}
			      volumeMounts: [{name: data, mountPath: /data}]
			      script: |
			        test -d /tree/empty -a -L /tree/link -a -O /tree -a -O /tree/tool
			        until test -e /data/seen; do sleep 0.1; done
			        echo $(/tree/link; tool; /opt/part; stat -c %a /tree/tool /usr/bin/tool /tree/key)
			    outputs: [{name: seen, stdout: true}]
			stages:` + makeTreeStage + `
			  - {name: root, uses: {template: read}, with: &files {tree: "${{ stages.make.outputs.tree }}", tool: "${{ stages.make.outputs.tool }}"}}
			  - {name: user, uses: {template: read}, with: *files, pod: {securityContext: {runAsUser: 1234}}}`)

		Expect(run.WaitForEnd()).To(HaveSucceeded())
		for _, reader := range []string{"root", "user"} {
			Expect(stageStatus(run, reader)).To(HaveOutputs("seen: ran ran ran 700 700 600"))
		}
	})

	It("are saved from the path of an optional input, whether or not that input exists", func() {
		run := ns.Start(`
			stages:
			  - {name: none, when: false, container: {image: $IMAGE, script: "true"}, outputs: [{name: state, type: artifact}]}
			  - name: first
			    inputs: [{name: state, value: "${{ stages.none.outputs.state }}", path: /state, optional: true}]
			    container: &append {image: $IMAGE, script: "printf x >> /state; cat /state"}
			    outputs: &state [{name: state, type: artifact, path: /state}, {name: text, stdout: true}]
			  - name: second
			    inputs: [{name: state, value: "${{ stages.first.outputs.state }}", path: /state, optional: true}]
			    container: *append
			    outputs: *state
			outputs: [{name: same, value: "${{ stages.first.outputs.state == stages.second.outputs.state }}"}, {name: text, value: "${{ stages.second.outputs.text }}"}]`)

		Expect(run.WaitForEnd()).To(HaveOutputs("{same: false, text: xx}"))
	})

	It("work at the restricted level in a small container, even if the gateway is killed", Serial, func() {
		kubectl("label", "namespace", ns.Name, "pod-security.kubernetes.io/enforce=restricted")
		run := ns.Start(`
			defaults:
			  pod:
			    securityContext: {runAsNonRoot: true, runAsUser: 1234, seccompProfile: {type: RuntimeDefault}}
			    patch:
			      containers: [{name: main, resources: {limits: {memory: 48Mi}}, securityContext: {allowPrivilegeEscalation: false, capabilities: {drop: [ALL]}}}]
			stages:
			  - name: make
			    container: {image: $IMAGE, script: 'head -c 100000000 /dev/urandom | tee "$OUTPUTS/data" | md5sum'}
			    outputs: [{name: data, type: artifact}, {name: sum, stdout: true}]
			  - {name: pause, needs: [make], approval: {}}
			  - name: check
			    needs: [pause]
			    inputs: [{name: data, value: "${{ stages.make.outputs.data }}"}]
			    container: {image: $IMAGE, script: 'md5sum < "$INPUTS/data"'}
			    outputs: [{name: sum, stdout: true}]
			outputs: [{name: intact, value: "${{ stages.make.outputs.sum == stages.check.outputs.sum }}"}]`)
		run.WaitForStage("pause", api.PhaseWaiting)

		kubectl(
			"--namespace", "windlass-system", "delete", "pods", "--selector", "app.kubernetes.io/component=gateway",
			"--force", "--grace-period", "0",
		)
		Expect(ns.TryPatch(run.Stage("pause"), "spec: {result: {phase: Succeeded}}")).To(Succeed())
		Expect(run.WaitForEnd()).To(HaveOutputs("intact: true"))
	})

	It("are downloaded from a location by windlass-courier", func() {
		startWitness()
		kubectl(
			"exec", "witness", "--", "sh", "-ec", "cd /site; mkdir in; echo fetched > in/file; tar czf in.tgz -C in .",
		)
		run := ns.Start(`
			stages:
			  - name: a
			    inputs:
			      - {name: site, path: /site, archive: Tar, http: {url: "http://witness/in.tgz"}}
			      - {name: none, path: /none, optional: true, http: {url: "http://witness/none"}}
			    container: {image: $IMAGE, script: "test ! -e /none; cat /site/file"}
			    outputs: [{name: text, stdout: true}]`)

		Expect(run.WaitForEnd()).To(HaveSucceeded())
		Expect(stageStatus(run, "a")).To(HaveOutputs("text: fetched"))
	})
})

var _ = Describe("A result near 4 KiB", func() {
	It("is not truncated in a pod with several containers", func() {
		run := ns.Start(`
			stages:
			  - name: a
			    pod: {initContainers: [{name: a, image: $IMAGE, script: "true"}, {name: b, image: $IMAGE, script: "true"}]}
			    container: {image: $IMAGE, script: "printf %04000d 7"}
			    outputs: [{name: o, stdout: true}]`)

		Expect(run.WaitForEnd()).To(HaveSucceeded())
		Expect(stageStatus(run, "a")).To(HaveOutputs(fmt.Sprintf(`o: "%04000d"`, 7)))
	})
})
