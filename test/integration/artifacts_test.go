package integration

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"sync"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	api "windlass.dev/windlass/api/v1alpha1"
	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/protocol"
	. "windlass.dev/windlass/test/scenario"
	"windlass.dev/windlass/test/stores"
)

// newGatewayClient returns a client that calls the gateway with the manager's token.
func newGatewayClient() *gatewayclient.Client {
	GinkgoHelper()
	endpoint := cluster.GatewayEndpoint()
	caBundle, err := endpoint.CABundle()
	Expect(err).NotTo(HaveOccurred())
	return gatewayclient.New(endpoint.Address, caBundle, endpoint.Token)
}

// readBlob returns a function that reads a blob from the gateway, for use with Eventually.
func readBlob(blob api.Blob) func() (string, error) {
	return func() (string, error) {
		data, err := newGatewayClient().GetBytes(context.Background(), protocol.Blob(blob))
		return string(data), err
	}
}

// isBlobDeleted returns a function that reports whether the gateway has deleted a blob, for use with Eventually.
func isBlobDeleted(blob api.Blob) func() bool {
	return func() bool {
		_, err := readBlob(blob)()
		return gatewayclient.IsNotFound(err)
	}
}

// withoutGateway stops the gateway, calls do, and starts the gateway again.
func withoutGateway(do func()) {
	GinkgoHelper()
	cluster.StopGateway()
	defer func() { Expect(cluster.StartGateway()).To(Succeed()) }()
	do()
}

var _ = Describe("Artifacts", func() {
	It("pass through params and nested runs, whole or in part", func() {
		run := startRun(`
			templates:
			  - name: graph
			    params: [{name: files, type: artifact}]
			    stages:
			      - name: read
			        inputs:
			          - {name: all, value: "${{ params.files }}"}
			          - {name: one, value: "${{ params.files }}", subPath: sub/file, mode: 0700}
			          - {name: json, value: {k: ["${{ 1 + 1 }}"]}}
			        container:
			          image: i
			          script: 'cd "$INPUTS"; test -d all/empty -a -L all/link -a -x one; cat all/link one json > "$OUTPUTS/copy"'
			        outputs: [{name: copy, type: artifact}]
			    outputs: [{name: copy, value: "${{ stages.read.outputs.copy }}"}]
			stages:
			  - name: make
			    container: {image: i, script: 'cd "$OUTPUTS"; mkdir -p t/empty t/sub; printf in > t/sub/file; ln -s sub/file t/link'}
			    outputs: [{name: t, type: artifact}]
			  - {name: nest, uses: {template: graph}, with: {files: "${{ stages.make.outputs.t }}"}}
			  - name: show
			    inputs: [{name: copy, value: "${{ stages.nest.outputs.copy }}"}]
			    container: {image: i, script: 'cat "$INPUTS/copy"'}
			    outputs: [{name: text, stdout: true}]
			outputs: [{name: text, value: "${{ stages.show.outputs.text }}"}]`)

		Expect(run.WaitForEnd()).To(And(HaveSucceeded(), HaveOutputs(`text: 'inin{"k":[2]}'`)))
	})

	It("are collected from a loop by index, even if the loop is empty or an item fails", func() {
		run := startRun(`
			templates:
			  - name: part
			    params: [{name: i, type: integer}]
			    container: {image: i, script: 'test ${{ params.i }} != 1; echo ${{ params.i }} > "$OUTPUTS/part"'}
			    outputs: [{name: part, type: artifact}]
			stages:
			  - {name: some, forEach: range(3), maxFailures: 1, uses: {template: part}, with: {i: "${{ item }}"}}
			  - {name: none, forEach: range(0), uses: {template: part}, with: {i: "${{ item }}"}}
			  - name: join
			    inputs: [{name: some, value: "${{ stages.some.outputs.part }}"}, {name: none, value: "${{ stages.none.outputs.part }}"}]
			    container: {image: i, script: 'cd "$INPUTS"; rmdir none; echo $(grep . some/*)'}
			    outputs: [{name: text, stdout: true}]`)

		Expect(run.WaitForEnd()).To(HaveSucceeded())
		Expect(run.Stage("join").Status).To(HaveOutputs(`text: "some/0:0 some/2:2"`))
	})

	It("are saved when their stage fails, and may be absent if they are optional", func() {
		run := startRun(`
			stages:
			  - name: test
			    allowFailure: true
			    container: {image: i, script: 'echo report > "$OUTPUTS/report"; exit 1'}
			    outputs: [{name: report, type: artifact}, {name: core, type: artifact, optional: true}]
			  - name: read
			    inputs:
			      - {name: report, value: "${{ stages.test.outputs.report }}"}
			      - {name: core, value: "${{ stages.test.outputs.core }}", optional: true}
			    container: {image: i, script: 'ls "$INPUTS"'}
			    outputs: [{name: text, stdout: true}]
			  - {name: forgets, allowFailure: true, container: {image: i, script: "true"}, outputs: [{name: a, type: artifact}]}`)

		Expect(run.WaitForEnd()).To(HaveSucceeded())
		Expect(run.Stage("read").Status).To(HaveOutputs("text: report"))
		Expect(run.Stage("forgets").Status).To(HaveState(api.PhaseFailed, api.ReasonOutputMissing, "$OUTPUTS/a"))
	})

	It("are deleted with their run unless retained, and a retained one can be another run's param", func() {
		run := startRun(`
			stages:
			  - name: make
			    container: {image: i, script: 'cd "$OUTPUTS"; echo a > plain; echo b > retained'}
			    outputs: [{name: plain, type: artifact}, {name: retained, type: artifact, retain: true}]
			outputs: [{name: plain, value: "${{ stages.make.outputs.plain }}"}, {name: retained, value: "${{ stages.make.outputs.retained }}"}]`)
		outputs := run.WaitForEnd().Outputs
		ns.MustDelete(run.Get())
		Eventually(isBlobDeleted(*outputs["plain"].Artifact().Blob)).Should(BeTrue())

		startReader := func(name string) Run {
			return ns.StartRun(name, `
				params: {file: `+string(outputs[name].Raw)+`}
				workflow:
				  params: [{name: file, type: artifact}]
				  stages: [{name: read, inputs: [{name: f, value: "${{ params.file }}"}], container: {image: i, script: 'grep b "$INPUTS/f"'}}]`)
		}
		Expect(startReader("retained").WaitForEnd()).To(HaveSucceeded())
		Expect(startReader("plain").WaitForEnd()).To(HaveState(api.PhaseFailed, api.ReasonStageFailed, "input f"))
	})

	It("wait while the gateway is down, but stages that do not need the gateway still run", func() {
		var run Run
		withoutGateway(func() {
			run = startRun(`
				stages:
				  - {name: small, container: {image: i, script: echo s}, outputs: [{name: o, stdout: true}]}
				  - {name: make, container: {image: i, script: 'mark made; echo a > "$OUTPUTS/a"'}, outputs: [{name: a, type: artifact}]}
				  - {name: big, sleep: 0s, outputs: [{name: o, value: "${{ range(20000) }}"}]}`)
			run.WaitForStage("small", api.PhaseSucceeded)
			Eventually(steps.marks).Should(HaveLen(1))
			Eventually(run.Status).Should(HaveState(api.PhaseRunning, api.ReasonGateway, "stage big", "not available"))
		})

		Expect(run.WaitForEnd()).To(HaveSucceeded())
		Expect(steps.marks()).To(HaveLen(1))
	})

	It("end their stage with an error that names the repository, if that does not exist", func() {
		run := startRun(`
			repository: typo
			stages: [{name: make, container: {image: i, script: 'echo a > "$OUTPUTS/a"'}, outputs: [{name: a, type: artifact}]}]`)

		run.WaitForEnd()
		Expect(run.Stage("make").Status).
			To(HaveState(api.PhaseError, api.ReasonTransferFailed, "output a", "typo", "default"))
	})

	It("are uploaded to S3 and downloaded again through an artifact param", func() {
		bucket := stores.S3(GinkgoTB())
		keys, _ := json.Marshal(bucket.Secret)
		ns.ApplyManifest(`{apiVersion: v1, kind: Secret, metadata: {name: s3}, stringData: ` + string(keys) + `}`)
		s3Location := fmt.Sprintf(
			`{s3: {endpoint: %q, bucket: %s, key: "${{ run.name }}/site", secretRef: {name: s3}}}`, bucket.Endpoint,
			bucket.Name,
		)
		run := startRun(`
			params: [{name: site, type: artifact, default: ` + s3Location + `}]
			stages:
			  - name: send
			    container: {image: i, script: 'mkdir -p "$OUTPUTS/site/a b"; echo in > "$OUTPUTS/site/a b/file"'}
			    outputs: [{name: site, type: artifact, to: ` + s3Location + `}]
			  - name: fetch
			    needs: [send]
			    inputs: [{name: part, value: "${{ params.site }}", subPath: a b}]
			    container: {image: i, script: 'cat "$INPUTS/part/file"'}
			    outputs: [{name: text, stdout: true}]`)

		Expect(run.WaitForEnd()).To(HaveSucceeded())
		Expect(run.Stage("fetch").Status).To(HaveOutputs("text: in"))
	})

	It("are sent to a location and fetched from it, with a Secret", func() {
		var files sync.Map
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			content, found := files.Load(r.URL.EscapedPath())
			user, password, _ := r.BasicAuth()
			switch {
			case user+password != "usecret":
				w.WriteHeader(http.StatusUnauthorized)
			case r.Method == http.MethodPut:
				body, _ := io.ReadAll(r.Body)
				files.Store(r.URL.EscapedPath(), body)
			case found:
				_, _ = w.Write(content.([]byte))
			default:
				w.WriteHeader(http.StatusNotFound)
			}
		}))
		DeferCleanup(server.Close)
		ns.ApplyManifest(
			`{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {username: u, password: secret}}`,
		)
		location := func(file string) string {
			return `archive: Tar, http: {url: "` + server.URL + `/${{ '` + file + `' }}", secretRef: {name: login}}`
		}
		run := startRun(`
			stages:
			  - name: send
			    container: {image: i, script: 'mkdir "$OUTPUTS/a"; echo in > "$OUTPUTS/a/file"'}
			    outputs: [{name: a, type: artifact, to: {` + location("a/b?") + `}}]
			  - name: fails
			    allowFailure: true
			    container: {image: i, script: 'echo half > "$OUTPUTS/a"; exit 1'}
			    outputs: [{name: a, type: artifact, to: {` + location("half") + `}}]
			  - name: fetch
			    needs: [send, fails]
			    inputs: [{name: a, ` + location("a/b?") + `}, {name: half, optional: true, ` + location("half") + `}]
			    container: {image: i, script: 'cd "$INPUTS"; grep -r . *'}
			    outputs: [{name: text, stdout: true}]
			  - {name: misses, allowFailure: true, inputs: [{name: a, ` + location("none") + `}], container: {image: i, script: mark ran}}`)

		Expect(run.WaitForEnd()).To(HaveSucceeded())
		_, escaped := files.Load("/a%2Fb%3F")
		Expect(escaped).To(BeTrue())
		Expect(run.Stage("fetch").Status).To(HaveOutputs("text: a/file:in"))
		Expect(run.Stage("misses").Status).To(HaveState(api.PhaseFailed, api.ReasonInputMissing, "input a", "/none"))
		Expect(steps.marks()).To(BeEmpty())
	})
})
