package integration

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	api "windlass.dev/windlass/api/v1alpha1"
	service "windlass.dev/windlass/examples/delegate-service"
	. "windlass.dev/windlass/test/scenario"
)

// callback tells a delegate where and how to report its result.
type callback struct{ URL, Token, CABundle string }

// callback waits until the server has received count requests, and returns the callback in the last one.
func (s *webServer) callback(count int) callback {
	GinkgoHelper()
	Eventually(s.receivedRequests).Should(HaveLen(count))
	var sent struct{ Callback callback }
	Expect(json.Unmarshal([]byte(s.receivedRequests()[count-1].Body), &sent)).To(Succeed())
	return sent.Callback
}

// report posts a result as the delegate would, and returns the response's status line and body.
func (c callback) report(body string) string {
	GinkgoHelper()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(c.CABundle))
	request, err := http.NewRequestWithContext(context.Background(), http.MethodPost, c.URL, strings.NewReader(body))
	Expect(err).NotTo(HaveOccurred())
	request.Header.Set("Authorization", "Bearer "+c.Token)
	transport := &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}
	response, err := (&http.Client{Transport: transport}).Do(request)
	Expect(err).NotTo(HaveOccurred())
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.Status + " " + string(text)
}

var _ = Describe("A delegate", func() {
	var web *webServer
	BeforeEach(func() { web = newWebServer() })
	const successReport = `{"phase": "Succeeded", "outputs": {"id": 9007199254740993}}`

	It("is completed by the example service for each item, before or after the service responds", func() {
		counter := httptest.NewServer(http.HandlerFunc(service.Accept))
		DeferCleanup(counter.Close)
		run := startRun(`
			stages:
			  - name: a
			    forEach: [quick, slow]
			    delegate: {url: "` + counter.URL + `", type: "${{ item }}", config: "a b ${{ index == 0 ? '' : 'c' }}"}
			    outputs: [{name: words, type: integer}]
			outputs: [{name: words, value: "${{ stages.a.outputs.words }}"}]`)

		Expect(run.WaitForEnd()).To(HaveOutputs("words: [2, 3]"))
	})

	It("is sent in Cyclone's format, and waits across restarts for one report with the right token", func() {
		ns.Apply(
			api.KindWorkflow, "w",
			web.expand(`stages: [{name: a, delegate: {url: $WEB/count, type: t, config: "c=${{ 1 + 1 }}"}, outputs: [{name: id, type: integer}]}]`),
		)
		run := ns.StartRun("r", "workflowRef: {name: w}")
		run.WaitForStage("a", api.PhaseWaiting)
		var sent map[string]struct {
			Kind     string
			Metadata struct{ Name string }
			Spec     struct{ Delegation map[string]string }
		}
		Expect(json.Unmarshal([]byte(web.receivedRequests()[0].Body), &sent)).To(Succeed())
		Expect(sent["stage"].Spec.Delegation).
			To(Equal(map[string]string{"url": web.url + "/count", "type": "t", "config": "c=2"}))
		Expect([]string{sent["stage"].Kind, sent["workflow"].Metadata.Name, sent["workflowrun"].Metadata.Name}).
			To(Equal([]string{"Stage", "w", "r"}))
		Eventually(ns.Events).Should(ContainElement("Stage Normal DelegationSucceed"))
		delegation := web.callback(1)
		Expect(json.Marshal(ns.TaskSets())).NotTo(ContainSubstring(delegation.Token))

		ns.MustDelete(waitForAgentPod(ns))
		withoutGateway(func() { restartManager() })
		Expect(callback{URL: delegation.URL, CABundle: delegation.CABundle, Token: "other"}.report(successReport)).
			To(HavePrefix("401"))
		Expect(delegation.report(`{"phase": "Succeeded", "outputs": {"di": 1}}`)).
			To(MatchRegexp(`(?s)^422.* outputs.id: .*outputs.di: .*one of: id`))
		Expect(delegation.report(successReport)).To(HavePrefix("204"))
		Expect(delegation.report(successReport)).To(HavePrefix("204"))
		Expect(delegation.report(`{"phase": "Failed"}`)).To(HavePrefix("409"))

		Expect(run.WaitForEnd()).To(HaveSucceeded())
		Expect(run.Stage("a").Status).To(HaveOutputs("id: 9007199254740993"))
		Expect(web.receivedRequests()).To(HaveLen(1))
	})

	It("does not update its Stage while it waits, and treats a redirect as a failure", func() {
		run := startRun(web.expand(`stages: [{name: waits, delegate: {url: $WEB/count}}, {name: moved, delegate: {url: "$WEB/redirect?to=/count"}}]`))
		run.WaitForStage("waits", api.PhaseWaiting)
		version := run.Stage("waits").ResourceVersion
		run.WaitForStage("moved", api.PhaseFailed)
		Expect(run.Stage("moved").Status).To(HaveState(api.PhaseFailed, api.ReasonDelegationFailure, "302"))
		Consistently(func() string { return run.Stage("waits").ResourceVersion }, "300ms").Should(Equal(version))
	})

	It("accepts a report that arrives before its POST has been answered", func() {
		run := startRun(web.expand(
			`stages: [{name: a, delegate: {url: $WEB/hang}, outputs: [{name: id, type: integer}]}]`,
		))
		Expect(web.callback(1).report(successReport)).To(HavePrefix("204"))
		Expect(run.WaitForEnd()).To(HaveSucceeded())
	})

	It("gives each attempt a result and a token of its own", func() {
		run := startRun(web.expand(`
			stages:
			  - name: a
			    retry: {limit: 3, backoff: {initial: 1ms}}
			    timeout: "${{ attempt == 2 ? '1s' : '1h' }}"
			    delegate: {url: $WEB/count}
			    outputs: [{name: why, value: "${{ attempts.map(a, a.reason) }}"}]`))
		first := web.callback(1)
		Expect(ns.TryPatch(run.Stage("a"), "spec: {result: {phase: Failed, message: no disk}}")).To(Succeed())
		Eventually(func() int { return len(web.receivedRequests()) }).Should(Equal(3))
		Expect(first.report(`{"phase": "Succeeded"}`)).To(HavePrefix("410"))
		Expect(ns.TryPatch(run.Stage("a"), "spec: {result: {phase: Succeeded, attempt: 1}}")).
			To(MatchError(ContainSubstring("the current one is 3")))
		Expect(ns.TryPatch(run.Stage("a"), "spec: {result: {phase: Succeeded}}")).To(Succeed())

		Expect(run.WaitForEnd()).To(HaveSucceeded())
		Expect(run.Stage("a").Status).To(HaveOutputs("why: [DelegateFailed, TimedOut]"))
	})

	It("fails if its service rejects the request, and is cancelled with its run", func() {
		run := startRun(web.expand(`stages: [{name: refused, delegate: {url: $WEB/broken}}, {name: waits, always: true, needs: [refused], delegate: {url: $WEB/count}}]`))
		run.WaitForStage("waits", api.PhaseWaiting)
		Expect(run.Stage("refused").Status).To(HaveState(api.PhaseFailed, api.ReasonDelegationFailure, "502"))

		run.Patch("{cancel: Stop}")
		Expect(run.WaitForEnd()).To(HaveStages(Phases{"waits": api.PhaseCancelled}))
		Expect(web.callback(2).report(`{"phase": "Succeeded"}`)).To(HavePrefix("410"))
	})

	It("has its Secrets and its token masked in its report", func() {
		ns.ApplyManifest(`{apiVersion: v1, kind: Secret, metadata: {name: farm}, stringData: {token: s3cret/token}}`)
		run := startRun(web.expand(`
			stages:
			  - name: a
			    delegate:
			      url: $WEB/hang
			      headers: [{name: X-Token, valueFrom: {secretKeyRef: {name: farm, key: token}}}]
			    outputs: [{name: seen, type: array}]`))
		delegation := web.callback(1)
		report := `{"phase": "Succeeded", "message": "used s3cret%2Ftoken",
			"outputs": {"seen": ["s3cret\/token", "czNjcmV0L3Rva2Vu", "` + delegation.Token + `", 1]}}`
		Expect(delegation.report(report)).To(HavePrefix("204"))
		Expect(delegation.report(report)).To(HavePrefix("204"))

		Expect(run.WaitForEnd()).To(HaveSucceeded())
		Expect(run.Stage("a").Status).To(HaveOutputs(`seen: ["***", "***", "***", 1]`))
		Expect(run.Stage("a").Status.Message).To(Equal("used ***"))
		Expect(json.Marshal(ns.TaskSets())).NotTo(ContainSubstring("s3cret"))
	})
})

var _ = Describe("A plugin in local mode", func() {
	It("ends with an error that says that it needs a real node", func() {
		Expect(runStandaloneStage("plugin: {hello: {}}")).
			To(HaveState(api.PhaseError, api.ReasonPluginUnavailable, "real node"))
	})
})
