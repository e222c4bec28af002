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

// gatewayClient has the manager's token.
func gatewayClient() *gatewayclient.Client {
	GinkgoHelper()
	endpoint := cluster.GatewayEndpoint()
	authority, err := endpoint.CABundle()
	Expect(err).NotTo(HaveOccurred())
	return gatewayclient.New(endpoint.Address, authority, endpoint.Token)
}

// kept returns a function that reads a blob, for Eventually.
func kept(blob api.Blob) func() (string, error) {
	return func() (string, error) {
		data, err := gatewayClient().GetBytes(context.Background(), protocol.Blob(blob))
		return string(data), err
	}
}

func gone(blob api.Blob) func() bool {
	return func() bool {
		_, err := kept(blob)()
		return gatewayclient.IsNotFound(err)
	}
}

// withoutGateway does something while the gateway is down.
func withoutGateway(do func()) {
	GinkgoHelper()
	cluster.StopGateway()
	defer func() { Expect(cluster.StartGateway()).To(Succeed()) }()
	do()
}

var _ = Describe("Artifacts", func() {
	It("pass through params and nested runs, whole or in part", func() {
		run := start(`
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

		Expect(run.End()).To(And(HaveSucceeded(), HaveOutputs(`text: 'inin{"k":[2]}'`)))
	})

	It("fan in from a loop by index, also when it is empty or an item fails", func() {
		run := start(`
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

		Expect(run.End()).To(HaveSucceeded())
		Expect(run.Stage("join").Status).To(HaveOutputs(`text: "some/0:0 some/2:2"`))
	})

	It("are kept of a stage that fails, and an optional one may be absent", func() {
		run := start(`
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

		Expect(run.End()).To(HaveSucceeded())
		Expect(run.Stage("read").Status).To(HaveOutputs("text: report"))
		Expect(run.Stage("forgets").Status).To(BeIn(api.PhaseFailed, api.ReasonOutputMissing, "$OUTPUTS/a"))
	})

	It("go with their run unless retained, and can then be another run's param", func() {
		run := start(`
			stages:
			  - name: make
			    container: {image: i, script: 'cd "$OUTPUTS"; echo a > plain; echo b > retained'}
			    outputs: [{name: plain, type: artifact}, {name: retained, type: artifact, retain: true}]
			outputs: [{name: plain, value: "${{ stages.make.outputs.plain }}"}, {name: retained, value: "${{ stages.make.outputs.retained }}"}]`)
		made := run.End().Outputs
		space.Remove(run.Get())
		Eventually(gone(*made["plain"].Artifact().Blob)).Should(BeTrue())

		read := func(name string) Run {
			return space.StartRun(name, `
				params: {file: `+string(made[name].Raw)+`}
				workflow:
				  params: [{name: file, type: artifact}]
				  stages: [{name: read, inputs: [{name: f, value: "${{ params.file }}"}], container: {image: i, script: 'grep b "$INPUTS/f"'}}]`)
		}
		Expect(read("retained").End()).To(HaveSucceeded())
		Expect(read("plain").End()).To(BeIn(api.PhaseFailed, api.ReasonStageFailed, "input f"))
	})

	It("wait for the gateway, while work that does not need it goes on", func() {
		var run Run
		withoutGateway(func() {
			run = start(`
				stages:
				  - {name: small, container: {image: i, script: echo s}, outputs: [{name: o, stdout: true}]}
				  - {name: make, container: {image: i, script: 'mark made; echo a > "$OUTPUTS/a"'}, outputs: [{name: a, type: artifact}]}
				  - {name: big, sleep: 0s, outputs: [{name: o, value: "${{ range(20000) }}"}]}`)
			run.Await("small", api.PhaseSucceeded)
			Eventually(disk.trace).Should(HaveLen(1))
			Eventually(run.Status).Should(BeIn(api.PhaseRunning, api.ReasonGateway, "stage big", "not available"))
		})

		Expect(run.End()).To(HaveSucceeded())
		Expect(disk.trace()).To(HaveLen(1))
	})

	It("name a repository that does not exist", func() {
		run := start(`
			repository: typo
			stages: [{name: make, container: {image: i, script: 'echo a > "$OUTPUTS/a"'}, outputs: [{name: a, type: artifact}]}]`)

		run.End()
		Expect(run.Stage("make").Status).To(BeIn(api.PhaseError, api.ReasonTransferFailed, "output a", "typo", "default"))
	})

	It("go to S3, and come back through an artifact param", func() {
		bucket := stores.S3(GinkgoTB())
		keys, _ := json.Marshal(bucket.Secret)
		space.ApplyManifest(`{apiVersion: v1, kind: Secret, metadata: {name: s3}, stringData: ` + string(keys) + `}`)
		folder := fmt.Sprintf(`{s3: {endpoint: %q, bucket: %s, key: "${{ run.name }}/site", secretRef: {name: s3}}}`, bucket.Endpoint, bucket.Name)
		run := start(`
			params: [{name: site, type: artifact, default: ` + folder + `}]
			stages:
			  - name: send
			    container: {image: i, script: 'mkdir -p "$OUTPUTS/site/a b"; echo in > "$OUTPUTS/site/a b/file"'}
			    outputs: [{name: site, type: artifact, to: ` + folder + `}]
			  - name: fetch
			    needs: [send]
			    inputs: [{name: part, value: "${{ params.site }}", subPath: a b}]
			    container: {image: i, script: 'cat "$INPUTS/part/file"'}
			    outputs: [{name: text, stdout: true}]`)

		Expect(run.End()).To(HaveSucceeded())
		Expect(run.Stage("fetch").Status).To(HaveOutputs("text: in"))
	})

	It("are sent to a location and fetched from it, with a Secret", func() {
		var files sync.Map
		server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			content, found := files.Load(r.URL.EscapedPath())
			switch user, password, _ := r.BasicAuth(); {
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
		space.ApplyManifest(`{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {username: u, password: secret}}`)
		at := func(file string) string {
			return `archive: Tar, http: {url: "` + server.URL + `/${{ '` + file + `' }}", secretRef: {name: login}}`
		}
		run := start(`
			stages:
			  - name: send
			    container: {image: i, script: 'mkdir "$OUTPUTS/a"; echo in > "$OUTPUTS/a/file"'}
			    outputs: [{name: a, type: artifact, to: {` + at("a/b?") + `}}]
			  - name: fails
			    allowFailure: true
			    container: {image: i, script: 'echo half > "$OUTPUTS/a"; exit 1'}
			    outputs: [{name: a, type: artifact, to: {` + at("half") + `}}]
			  - name: fetch
			    needs: [send, fails]
			    inputs: [{name: a, ` + at("a/b?") + `}, {name: half, optional: true, ` + at("half") + `}]
			    container: {image: i, script: 'cd "$INPUTS"; grep -r . *'}
			    outputs: [{name: text, stdout: true}]
			  - {name: misses, allowFailure: true, inputs: [{name: a, ` + at("none") + `}], container: {image: i, script: mark ran}}`)

		Expect(run.End()).To(HaveSucceeded())
		_, escaped := files.Load("/a%2Fb%3F")
		Expect(escaped).To(BeTrue())
		Expect(run.Stage("fetch").Status).To(HaveOutputs("text: a/file:in"))
		Expect(run.Stage("misses").Status).To(BeIn(api.PhaseFailed, api.ReasonInputMissing, "input a", "/none"))
		Expect(disk.trace()).To(BeEmpty())
	})
})
