package agent

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	. "github.com/onsi/gomega"

	"windlass.dev/windlass/internal/kube/kubetest"
)

func TestAResponseDecidesHowACallEnds(t *testing.T) {
	const (
		done = "successCondition: response.json.state == 'done'"
		poll = done + ", pollInterval: 1m"
	)
	for name, tc := range map[string]struct {
		http              string
		responses         []string
		want, wantMessage string
	}{
		"2xx": {"", []string{"204 "}, "Succeeded", ""},
		"5xx": {
			"", []string{"503 try\n later"}, "Failed BadResponse", "503 Service Unavailable: try later",
		},
		"successCondition overrides the status": {done, []string{`404 {"state":"done"}`}, "Succeeded", ""},
		"successCondition is false": {
			done, []string{`200 {"state":"busy"}`}, "Failed BadResponse", "so successCondition does not hold",
		},
		"the response lacks a field": {done, []string{`200 {}`}, "Failed BadResponse", "without response.json.state"},
		"failureCondition comes first": {
			done + ", failureCondition: 'true'", []string{`200 {"state":"done"}`},
			"Failed BadResponse", "so failureCondition holds",
		},
		"a condition is broken": {
			"successCondition: response.json.state + 1 == 2", []string{`200 {"state":"done"}`},
			"Error Expression", "successCondition: ",
		},
		"a poll goes on through an error page": {
			poll, []string{`200 {"state":"busy"}`, "502 <html>", `200 {"state":"done"}`}, "Succeeded", "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			task := "http: {url: 'SERVER', " + tc.http + "}"
			f := newFixture(t, fixtureSpec{task: task, handler: respondInTurn(tc.responses...)})
			result := f.run()
			f.Expect(summarize(result)).To(HavePrefix(tc.want))
			f.Expect(result.Message).To(ContainSubstring(tc.wantMessage))
			f.Expect(f.requests.Load()).To(BeEquivalentTo(len(tc.responses)))
		})
	}
}

func TestADroppedConnectionLeavesOnlyAPostInDoubt(t *testing.T) {
	for task, want := range map[string]string{getTask: "Error RequestFailed", postTask: "Error OutcomeUnknown"} {
		f := newFixture(t, fixtureSpec{task: task, handler: dropConnection})
		f.Expect(summarize(f.run())).To(Equal(want))
		f.Expect(f.requests.Load()).To(BeEquivalentTo(1))
	}
}

func TestTheTimeoutCountsFromTheFirstClaim(t *testing.T) {
	startedAt := kubetest.Now.Add(-time.Hour).Format("2006-01-02T15:04:05.000000Z")
	f := newFixture(t, fixtureSpec{task: getTask + ", timeout: 1h", stored: "phase: Running, startedAt: " + startedAt})
	result := f.run()
	f.Expect(summarize(result)).To(Equal("Failed TimedOut"))
	f.Expect(result.Message).To(Equal("timed out after 1h0m0s"))
}

func TestASecretIsSentButNotStored(t *testing.T) {
	const header = "{name: Authorization, prefix: 'Bearer ', valueFrom: {secretKeyRef: {name: login, key: token}}}"
	received := make(chan http.Header, 1)
	f := newFixture(t, fixtureSpec{
		task: "http: {url: 'SERVER', headers: [" + header + "]}, outputs: [{name: body}]",
		handler: func(w http.ResponseWriter, r *http.Request) {
			received <- r.Header
			w.WriteHeader(http.StatusUnauthorized)
			_, _ = io.WriteString(w, testSecretValue+" has expired")
		},
	})
	result := f.run()
	sent := <-received
	f.Expect(sent.Get("Authorization")).To(Equal("Bearer " + testSecretValue))
	f.Expect(sent.Get(idempotencyKeyHeader)).To(Equal("uid-a"))
	f.Expect(result.Message).To(HaveSuffix("401 Unauthorized: *** has expired"))
	f.Expect(string(result.Outputs["body"].Raw)).To(Equal(`"*** has expired"`))
}

func TestAPluginsRepliesDecideHowItsTaskEnds(t *testing.T) {
	const (
		running   = `200 {"node":{"phase":"Running"}}`
		succeeded = `200 {"node":{"phase":"Succeeded","outputs":{"result":"r"}}}`
	)
	for name, tc := range map[string]struct {
		offers  string
		handler http.HandlerFunc
		want    string
	}{
		"it succeeds":                {"slack", respondInTurn(succeeded), "Succeeded"},
		"it is busy, and then works": {"slack", respondInTurn("503 ", running, succeeded), "Succeeded"},
		"it fails": {
			"slack", respondInTurn(`200 {"node":{"phase":"Failed"}}`), "Failed PluginFailed",
		},
		"it stays busy":                {"slack", respondInTurn("503 "), "Error PluginUnavailable"},
		"it drops the connection":      {"slack", dropConnection, "Error OutcomeUnknown"},
		"it declines":                  {"slack", respondInTurn("200 {}"), "Failed PluginDeclined"},
		"it declines, and one is left": {"slack, teams", respondInTurn("200 {}"), "Running"},
	} {
		t.Run(name, func(t *testing.T) {
			task := fmt.Sprintf("plugin: {offers: [%s], request: '{}'}", tc.offers)
			f := newFixture(t, fixtureSpec{task: task, handler: tc.handler})
			port := f.server.Listener.Addr().(*net.TCPAddr).Port
			f.reconciler.sender.options.Plugin = PluginOptions{Name: "slack", Port: port}
			f.Expect(summarize(f.run())).To(Equal(tc.want))
		})
	}
}
