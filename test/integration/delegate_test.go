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

type callback struct{ URL, Token, CABundle string }

// callback waits for so many delegations, and returns the callback of the last.
func (s *server) callback(count int) callback {
	GinkgoHelper()
	Eventually(s.seen).Should(HaveLen(count))
	var sent struct{ Callback callback }
	Expect(json.Unmarshal([]byte(s.seen()[count-1].Body), &sent)).To(Succeed())
	return sent.Callback
}

// report returns the status of the answer, and its text.
func (c callback) report(body string) string {
	GinkgoHelper()
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM([]byte(c.CABundle))
	request, err := http.NewRequestWithContext(context.Background(), http.MethodPost, c.URL, strings.NewReader(body))
	Expect(err).NotTo(HaveOccurred())
	request.Header.Set("Authorization", "Bearer "+c.Token)
	response, err := (&http.Client{Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: roots}, DisableKeepAlives: true}}).Do(request)
	Expect(err).NotTo(HaveOccurred())
	defer response.Body.Close()
	text, _ := io.ReadAll(response.Body)
	return response.Status + " " + string(text)
}

var _ = Describe("A delegate", func() {
	var web *server
	BeforeEach(func() { web = newServer() })
	const done = `{"phase": "Succeeded", "outputs": {"id": 9007199254740993}}`

	It("is completed by the example service, before or after its answer, and for each item", func() {
		counter := httptest.NewServer(http.HandlerFunc(service.Accept))
		DeferCleanup(counter.Close)
		run := start(`
			stages:
			  - name: a
			    forEach: [quick, slow]
			    delegate: {url: "` + counter.URL + `", type: "${{ item }}", config: "a b ${{ index == 0 ? '' : 'c' }}"}
			    outputs: [{name: words, type: integer}]
			outputs: [{name: words, value: "${{ stages.a.outputs.words }}"}]`)

		Expect(run.End()).To(HaveOutputs("words: [2, 3]"))
	})

	It("is sent in Cyclone's form, and waits across restarts for the one report that has its token", func() {
		space.Apply(api.KindWorkflow, "w", web.in(`stages: [{name: a, delegate: {url: $WEB/count, type: t, config: "c=${{ 1 + 1 }}"}, outputs: [{name: id, type: integer}]}]`))
		run := space.StartRun("r", "workflowRef: {name: w}")
		run.Await("a", api.PhaseWaiting)
		var sent map[string]struct {
			Kind     string
			Metadata struct{ Name string }
			Spec     struct{ Delegation map[string]string }
		}
		Expect(json.Unmarshal([]byte(web.seen()[0].Body), &sent)).To(Succeed())
		Expect(sent["stage"].Spec.Delegation).To(Equal(map[string]string{"url": web.url + "/count", "type": "t", "config": "c=2"}))
		Expect([]string{sent["stage"].Kind, sent["workflow"].Metadata.Name, sent["workflowrun"].Metadata.Name}).To(Equal([]string{"Stage", "w", "r"}))
		Eventually(space.Events).Should(ContainElement("Stage Normal DelegationSucceed"))
		back := web.callback(1)
		Expect(json.Marshal(space.TaskSets())).NotTo(ContainSubstring(back.Token))

		space.Remove(agentOf(space))
		withoutGateway(func() { withoutManager(func() {}) })
		Expect(callback{URL: back.URL, CABundle: back.CABundle, Token: "other"}.report(done)).To(HavePrefix("401"))
		Expect(back.report(`{"phase": "Succeeded", "outputs": {"di": 1}}`)).To(MatchRegexp(`(?s)^422.* outputs.id: .*outputs.di: .*one of: id`))
		Expect(back.report(done)).To(HavePrefix("204"))
		Expect(back.report(done)).To(HavePrefix("204"))
		Expect(back.report(`{"phase": "Failed"}`)).To(HavePrefix("409"))

		Expect(run.End()).To(HaveSucceeded())
		Expect(run.Stage("a").Status).To(HaveOutputs("id: 9007199254740993"))
		Expect(web.seen()).To(HaveLen(1))
	})

	It("is not written to while it waits, and takes no redirect's page for acceptance", func() {
		run := start(web.in(`stages: [{name: waits, delegate: {url: $WEB/count}}, {name: moved, delegate: {url: "$WEB/redirect?to=/count"}}]`))
		run.Await("waits", api.PhaseWaiting)
		version := run.Stage("waits").ResourceVersion
		run.Await("moved", api.PhaseFailed)
		Expect(run.Stage("moved").Status).To(BeIn(api.PhaseFailed, api.ReasonDelegationFailure, "302"))
		Consistently(func() string { return run.Stage("waits").ResourceVersion }, "300ms").Should(Equal(version))
	})

	It("counts a report that comes while its POST hangs", func() {
		run := start(web.in(`stages: [{name: a, delegate: {url: $WEB/hang}, outputs: [{name: id, type: integer}]}]`))
		Expect(web.callback(1).report(done)).To(HavePrefix("204"))
		Expect(run.End()).To(HaveSucceeded())
	})

	It("gives each attempt a result and a token of its own", func() {
		run := start(web.in(`
			stages:
			  - name: a
			    retry: {limit: 3, backoff: {initial: 1ms}}
			    timeout: "${{ attempt == 2 ? '1s' : '1h' }}"
			    delegate: {url: $WEB/count}
			    outputs: [{name: why, value: "${{ attempts.map(a, a.reason) }}"}]`))
		first := web.callback(1)
		Expect(space.TryPatch(run.Stage("a"), "spec: {result: {phase: Failed, message: no disk}}")).To(Succeed())
		Eventually(func() int { return len(web.seen()) }).Should(Equal(3))
		Expect(first.report(`{"phase": "Succeeded"}`)).To(HavePrefix("410"))
		Expect(space.TryPatch(run.Stage("a"), "spec: {result: {phase: Succeeded, attempt: 1}}")).To(MatchError(ContainSubstring("the current one is 3")))
		Expect(space.TryPatch(run.Stage("a"), "spec: {result: {phase: Succeeded}}")).To(Succeed())

		Expect(run.End()).To(HaveSucceeded())
		Expect(run.Stage("a").Status).To(HaveOutputs("why: [DelegateFailed, TimedOut]"))
	})

	It("fails if its service refuses, and is cancelled with its run", func() {
		run := start(web.in(`stages: [{name: refused, delegate: {url: $WEB/broken}}, {name: waits, always: true, needs: [refused], delegate: {url: $WEB/count}}]`))
		run.Await("waits", api.PhaseWaiting)
		Expect(run.Stage("refused").Status).To(BeIn(api.PhaseFailed, api.ReasonDelegationFailure, "502"))

		run.Patch("{cancel: Stop}")
		Expect(run.End()).To(HaveStages(Phases{"waits": api.PhaseCancelled}))
		Expect(web.callback(2).report(`{"phase": "Succeeded"}`)).To(HavePrefix("410"))
	})

	It("has its Secrets and its token masked in its report", func() {
		space.ApplyManifest(`{apiVersion: v1, kind: Secret, metadata: {name: farm}, stringData: {token: s3cret/token}}`)
		run := start(web.in(`
			stages:
			  - name: a
			    delegate:
			      url: $WEB/hang
			      headers: [{name: X-Token, valueFrom: {secretKeyRef: {name: farm, key: token}}}]
			    outputs: [{name: seen, type: array}]`))
		back := web.callback(1)
		report := `{"phase": "Succeeded", "message": "used s3cret%2Ftoken",
			"outputs": {"seen": ["s3cret\/token", "czNjcmV0L3Rva2Vu", "` + back.Token + `", 1]}}`
		Expect(back.report(report)).To(HavePrefix("204"))
		Expect(back.report(report)).To(HavePrefix("204"))

		Expect(run.End()).To(HaveSucceeded())
		Expect(run.Stage("a").Status).To(HaveOutputs(`seen: ["***", "***", "***", 1]`))
		Expect(run.Stage("a").Status.Message).To(Equal("used ***"))
		Expect(json.Marshal(space.TaskSets())).NotTo(ContainSubstring("s3cret"))
	})
})

var _ = Describe("A plugin in local mode", func() {
	It("is refused by name", func() {
		Expect(alone("plugin: {hello: {}}")).To(BeIn(api.PhaseError, api.ReasonPluginUnavailable, "real node"))
	})
})
