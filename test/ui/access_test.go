package ui

import (
	"net/http"
	"net/url"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"

	api "windlass.dev/windlass/api/v1alpha1"
	. "windlass.dev/windlass/test/scenario"
)

const approvalWorkflow = `stages: [{name: ask, approval: {}}]`

var _ = Describe("Access", func() {
	It("needs the token of this server on every route", func() {
		run, other := ns.Start(approvalWorkflow), launchUI()
		stop := url.Values{"order": {"stop"}, "uid": {string(run.Get().UID)}}
		paths := []string{
			"/", "runs", "history", "workflows", "runs/run-1", "runs/run-1/log?stage=ask", "runs/run-1/artifact",
			"/absent",
		}
		for _, credential := range []string{"", "Bearer ", "Bearer " + other.token(), "Basic " + ui.token()} {
			for _, path := range paths {
				Expect(ui.request(http.MethodGet, path, nil, "Authorization", credential)).
					To(
						And(
							haveResponse(http.StatusUnauthorized, "needs its token"),
							HaveField("Body", Not(ContainSubstring(ns.Name))),
						),
						path,
					)
			}
			Expect(ui.request(http.MethodPost, "runs/run-1?token="+ui.token(), stop, "Authorization", credential)).
				To(haveResponse(http.StatusUnauthorized))
		}
		Expect(run.Get().Spec.Cancel).To(BeEmpty())
		Expect(ui.request(http.MethodGet, "/?token="+ui.token(), nil, "Authorization", "")).To(showText("run-1"))
	})

	It("is denied for another Host or Origin, even with the token", func() {
		for header, values := range map[string][]string{
			"Host":   {"example.com", "127.0.0.1.example.com:" + ui.link.Port(), "localhost.example.com"},
			"Origin": {"http://example.com", "null", "http://127.0.0.1:1", "https://" + ui.link.Host},
		} {
			for _, value := range values {
				Expect(ui.request(http.MethodGet, "runs", nil, header, value)).
					To(haveResponse(http.StatusForbidden, header), value)
				Expect(ui.request(http.MethodGet, "/static/app.js", nil, header, value)).
					To(haveResponse(http.StatusForbidden), value)
			}
		}
		own := ui.request(http.MethodGet, "runs", nil, "Host", "localhost:9", "Origin", "http://localhost:9")
		Expect(own).To(showText("No runs here"))
		Expect(own.Header.Get("Content-Security-Policy")).To(HavePrefix("default-src 'none'; script-src 'self';"))
	})

	It("is limited to what the user's role allows", func() {
		run := ns.Start(approvalWorkflow)
		run.WaitForStage("ask", api.PhaseWaiting)
		done := ns.Start(`{ttl: {succeeded: 0s}, archiveLogs: true, stages: [{name: say, container: {image: x, script: echo said}}]}`)
		viewer := launchUI("--as", "viewer")
		for _, path := range []string{"runs", "workflows", "history", "runs/run-1", "runs/run-1/log?stage=ask"} {
			Expect(viewer.get(path)).To(haveResponse(http.StatusForbidden), path)
		}

		ns.ApplyManifest(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: view}, roleRef: {kind: ClusterRole, name: windlass-view}, subjects: [{kind: User, name: viewer}]}`)
		Eventually(viewer.get).WithArguments("runs/run-1?stage=ask").Should(showText("Needs approval", "Approve"))
		Eventually(ns.Runs).Should(HaveLen(1))
		Expect(viewer.get("history")).To(showText("Succeeded " + done.Name))
		archived := "runs/" + done.Name + "/log?stage=say"
		Expect(viewer.get(archived)).
			To(haveResponse(http.StatusForbidden, "^you may not read this log, .* get pods/log"))
		const rbac = "apiVersion: rbac.authorization.k8s.io/v1, metadata: {name: logs}, "
		ns.ApplyManifest(`{` + rbac + `kind: Role, rules: [{apiGroups: [""], resources: [pods/log], verbs: [get]}]}`)
		ns.ApplyManifest(`{` + rbac + `kind: RoleBinding,
			roleRef: {kind: Role, name: logs}, subjects: [{kind: User, name: viewer}]}`)
		Eventually(viewer.get).WithArguments(archived).Should(showText("^said$"))
		Expect(viewer.submitAction(run, "stop")).To(haveResponse(http.StatusForbidden, `"viewer" cannot patch`))
		Expect(viewer.submitAction(run, "approve", "stage", "ask", "question", string(run.Stage("ask").UID))).
			To(haveResponse(http.StatusForbidden))
		for _, path := range []string{"/n/*/runs", "/n/*/history", "/n/default/history"} {
			Expect(viewer.get(path)).To(haveResponse(http.StatusForbidden, "Not allowed"), path)
		}
	})

	It("explains an invalid address or form", func() {
		run := ns.Start(approvalWorkflow)
		Expect(ui.get("/absent")).To(haveResponse(http.StatusNotFound, "no page at this address"))
		Expect(ui.get("/n/a%2Fb/runs")).To(haveResponse(http.StatusBadRequest, "cannot be the name of a namespace"))
		Expect(ui.get("runs/run-2")).To(haveResponse(http.StatusNotFound, "run-2"))
		Expect(ui.get("runs/a%2Fb")).To(haveResponse(http.StatusNotFound))
		Expect(ui.get("workflows/a%2Fb")).To(haveResponse(http.StatusNotFound))
		Expect(ui.get("history?continue=x")).To(haveResponse(http.StatusBadRequest, "continue"))
		Eventually(ui.get).WithArguments("runs/run-1?stage=aks&page=-1&in=%00").
			Should(showText("No such stage", "use one of: ask"))
		Expect(ui.submitAction(run, "explode")).To(haveResponse(http.StatusBadRequest, "none of suspend"))
		Expect(ui.submitAction(run, "stop", "uid", "earlier")).
			To(haveResponse(http.StatusBadRequest, "another run has taken the name"))
		Expect(ui.submitAction(run, "stop", "padding", strings.Repeat("x", 4<<20))).
			To(haveResponse(http.StatusBadRequest, "at most 4 MiB"))
		Expect(run.Status()).NotTo(HaveState(api.PhaseCancelled, ""))
	})
})
