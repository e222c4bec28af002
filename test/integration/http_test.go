package integration

import (
	"context"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	eventsv1 "k8s.io/api/events/v1"

	api "windlass.dev/windlass/api/v1alpha1"
	. "windlass.dev/windlass/test/scenario"
)

var _ = Describe("An http stage", func() {
	var web *webServer
	BeforeEach(func() { web = newWebServer() })

	It("sends a query, JSON and binary bodies, with values kept as data", func() {
		run := ns.StartRun("r", web.expand(`
			params: {text: "a&b=\"c\" #"}
			workflow:
			  params: [{name: text}]
			  stages:
			    - name: json
			      http:
			        method: POST
			        url: "$WEB/echo/?first=1"
			        query: {q: "${{ params.text }}", page: 2, tag: [x, "${{ 1 + 1 }}"], none: "${{ null }}"}
			        json: {text: "${{ params.text }}", id: "${{ 9007199254740993 }}", none: "${{ null }}"}
			    - {name: binary, needs: [json], http: {method: PUT, url: $WEB/echo/, bodyBase64: "/wD+"}, outputs: [{name: v, value: "${{ base64.encode(bytes(response.body)) }}"}]}
			  outputs: [{name: v, value: "${{ stages.binary.outputs.v }}"}]`))

		Expect(run.WaitForEnd()).To(HaveOutputs(`v: /wD+`))
		Expect(web.receivedRequests()).To(HaveExactElements(
			And(HaveField("URI", "/echo/?first=1&page=2&q=a%26b%3D%22c%22%20%23&tag=x&tag=2"),
				HaveField("Body", `{"id":9007199254740993,"none":null,"text":"a&b=\"c\" #"}`),
				HaveField("Header", HaveKeyWithValue("Content-Type", []string{"application/json"}))),
			HaveField("Body", "\xff\x00\xfe")))
	})

	It("stores a response over the size limit as an artifact, and converts other charsets to UTF-8", func() {
		run := startRun(web.expand(`
			stages:
			  - {name: get, http: {url: $WEB/mebibytes/65}, outputs: [{name: file, type: artifact}]}
			  - name: size
			    inputs: [{name: file, value: "${{ stages.get.outputs.file }}"}]
			    container: {image: i, script: 'wc -c < "$INPUTS/file"'}
			    outputs: [{name: bytes, type: integer, stdout: true}]
			  - {name: latin, http: {url: $WEB/latin}}
			outputs: [{name: bytes, value: "${{ stages.size.outputs.bytes }}"}, {name: text, value: "${{ stages.latin.outputs.body }}"}]`))

		Expect(run.WaitForEnd()).To(HaveOutputs(`{bytes: 68157440, text: café}`))
	})

	It("writes Secrets into no object, and does not send them to another host on a redirect", func() {
		other := newWebServer()
		run := startRun(web.expand(`
			stages:
			  - name: header
			    http:
			      url: $WEB/redirect
			      query: {to: ` + other.url + `/count}
			      headers: [&secret {name: X-Token, prefix: "Key ", valueFrom: {secretKeyRef: {name: api, key: token}}}]
			    outputs: [{name: sent, value: "${{ request.headers['X-Token'] }}"}]
			  - {name: repeated, allowFailure: true, http: {url: $WEB/reflect, headers: [*secret]}}
			  - {name: url, http: {urlFrom: {secretKeyRef: {name: api, key: url}}}, outputs: [{name: sent, value: "${{ request.url }}"}]}
			  - {name: closed, allowFailure: true, http: {urlFrom: {secretKeyRef: {name: api, key: closed}}}}`))
		Eventually(run.Status).Should(HaveState(api.PhaseRunning, api.ReasonSecretNotFound, "of Secret api"))
		closedServer := httptest.NewServer(nil)
		closedServer.Close()
		ns.ApplyManifest(web.expand(`{apiVersion: v1, kind: Secret, metadata: {name: api}, stringData: {token: "s3cret-token\n",
			url: "$WEB/redirect?key=s3cret-url&to=` + url.QueryEscape(other.url+"/count") + `", closed: "` + closedServer.URL + `/s3cret-path"}}`))

		Expect(run.WaitForEnd()).To(HaveSucceeded())
		Expect(web.receivedRequests()).
			To(ContainElement(HaveField("Header", HaveKeyWithValue("X-Token", []string{"Key s3cret-token"}))))
		Expect(run.Stage("repeated").Status).To(HaveState(api.PhaseFailed, api.ReasonBadResponse, "Key ***"))
		Expect(run.Stage("closed").Status).
			To(HaveState(api.PhaseError, api.ReasonRequestFailed, "the URL in Secret api", "refused"))
		var events eventsv1.EventList
		Expect(ns.List(context.Background(), &events)).To(Succeed())
		Expect(other.receivedRequests()).To(HaveLen(2))
		Expect(json.Marshal(struct{ A, B, C, D, E any }{
			run.Get(),
			ns.Stages(),
			ns.TaskSets(),
			events,
			other.receivedRequests(),
		})).NotTo(ContainSubstring("s3cret"))
	})

	It("masks a Secret that the server echoes in every kind of output, but not in its conditions", func() {
		ns.ApplyManifest(`{apiVersion: v1, kind: Secret, metadata: {name: api}, stringData: {token: "s3cret<&>token"}}`)
		run := startRun(web.expand(`
			stages:
			  - name: small
			    http:
			      url: $WEB/repeat/1
			      headers: &secret [{name: X-Token, valueFrom: {secretKeyRef: {name: api, key: token}}}]
			      successCondition: response.json[0].size() == 14
			    outputs:
			      - {name: json, value: "${{ response.json }}"}
			      - {name: cut, value: "${{ response.body.substring(0, 8) }}"}
			      - {name: header, value: "${{ response.headers.location }}"}
			  - {name: large, http: {url: $WEB/repeat/1000000, headers: *secret}, outputs: [{name: file, type: artifact}]}
			  - name: read
			    inputs:
			      - {name: file, value: "${{ stages.large.outputs.file }}"}
			      - {name: body, value: "${{ stages.large.outputs.body }}"}
			    container: {image: i, script: 'cat "$INPUTS/file" "$INPUTS/body" | tr -d "x\n"'}
			    outputs: [{name: text, stdout: true}]`))

		Expect(run.WaitForEnd()).To(HaveSucceeded())
		Expect(run.Stage("small").Status).To(HaveOutputs(
			`{json: ["***", "***", x, "***"], cut: '["***","', header: "/?token=***", statusCode: 200}`))
		Expect(run.Stage("read").Status).To(HaveOutputs(`text: '["***","***","","***"]["***","***","","***"]'`))
	})

	It("clears the message about a missing Secret once the Secret exists", func() {
		run := startRun(web.expand(`stages: [{name: a, http: {url: $WEB/hang, headers: [{name: X-Token, valueFrom: {secretKeyRef: {name: late, key: token}}}]}}]`))
		Eventually(run.Status).Should(HaveState(api.PhaseRunning, api.ReasonSecretNotFound, "of Secret late"))
		ns.ApplyManifest(`{apiVersion: v1, kind: Secret, metadata: {name: late}, stringData: {token: s3cret-token}}`)

		Eventually(web.receivedRequests).Should(HaveLen(1))
		Eventually(func() string { return run.Stage("a").Status.Message }).Should(BeEmpty())
	})

	It("trusts a private certificate authority only if it is in caBundle", func() {
		secure := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
		DeferCleanup(secure.Close)
		bundle := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: secure.Certificate().Raw})
		run := startRun(fmt.Sprintf(`
			stages:
			  - {name: trusts, http: {url: %q, caBundle: %q}}
			  - {name: skips, http: {url: %[1]q, insecureSkipVerify: true}}
			  - {name: doubts, needs: [trusts, skips], http: {url: %[1]q}}`, secure.URL, bundle))

		Expect(run.WaitForEnd()).To(HaveState(api.PhaseError, api.ReasonStageError, "stage doubts", "certificate"))
	})

	DescribeTable("polls", func(spec string, outcome OmegaMatcher) {
		Expect(runStandaloneStage(web.expand(spec))).To(outcome)
	},
		Entry("through errors and lost connections",
			`http: {method: POST, url: $WEB/shaky, pollInterval: 100ms, successCondition: "int(response.body) >= 4"}`,
			HaveSucceeded()),
		Entry("until its failureCondition is true",
			`http: {url: $WEB/count, pollInterval: 100ms, successCondition: response.json == 2, failureCondition: response.json == 2}`,
			HaveState(api.PhaseFailed, api.ReasonBadResponse, "failureCondition holds: 2")),
		Entry("until its timeout", `{timeout: 3s, http: {url: $WEB/broken, pollInterval: 100ms}}`,
			HaveState(api.PhaseFailed, api.ReasonTimedOut, "502")),
	)

	It("is polled at once by a replacement agent, and stops polling when it is cancelled", func() {
		run := startRun(web.expand(`stages: [{name: a, http: {method: POST, url: $WEB/broken, pollInterval: 1h}}]`))
		Eventually(run.Status).Should(HaveState(api.PhaseRunning, api.ReasonPolling, "502"))
		ns.MustDelete(waitForAgentPod(ns))
		Eventually(web.receivedRequests).Should(HaveLen(2))

		run.Patch("{cancel: Stop}")
		Expect(run.WaitForEnd().Phase).To(Equal(api.PhaseCancelled))
	})
})
