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

const asking = `stages: [{name: ask, approval: {}}]`

var _ = Describe("Access", func() {
	It("takes the token of this launch, on every route", func() {
		run, other := space.Start(asking), launchUI()
		stop := url.Values{"order": {"stop"}, "uid": {string(run.Get().UID)}}
		for _, credential := range []string{"", "Bearer ", "Bearer " + other.token(), "Basic " + ui.token()} {
			for _, path := range []string{"/", "runs", "history", "workflows", "runs/run-1", "runs/run-1/log?stage=ask", "runs/run-1/artifact", "/absent"} {
				Expect(ui.request(http.MethodGet, path, nil, "Authorization", credential)).
					To(And(says(http.StatusUnauthorized, "needs its token"), HaveField("Body", Not(ContainSubstring(space.Name)))), path)
			}
			Expect(ui.request(http.MethodPost, "runs/run-1?token="+ui.token(), stop, "Authorization", credential)).To(says(http.StatusUnauthorized))
		}
		Expect(run.Get().Spec.Cancel).To(BeEmpty())
		Expect(ui.request(http.MethodGet, "/?token="+ui.token(), nil, "Authorization", "")).To(shows("run-1"))
	})

	It("is refused under another Host and from another Origin, even with the token", func() {
		for header, values := range map[string][]string{
			"Host":   {"example.com", "127.0.0.1.example.com:" + ui.link.Port(), "localhost.example.com"},
			"Origin": {"http://example.com", "null", "http://127.0.0.1:1", "https://" + ui.link.Host},
		} {
			for _, value := range values {
				Expect(ui.request(http.MethodGet, "runs", nil, header, value)).To(says(http.StatusForbidden, header), value)
				Expect(ui.request(http.MethodGet, "/static/app.js", nil, header, value)).To(says(http.StatusForbidden), value)
			}
		}
		own := ui.request(http.MethodGet, "runs", nil, "Host", "localhost:9", "Origin", "http://localhost:9")
		Expect(own).To(shows("No runs here"))
		Expect(own.Header.Get("Content-Security-Policy")).To(HavePrefix("default-src 'none'; script-src 'self';"))
	})

	It("goes as far as the user's role", func() {
		run := space.Start(asking)
		run.Await("ask", api.PhaseWaiting)
		done := space.Start(`{ttl: {succeeded: 0s}, archiveLogs: true, stages: [{name: say, container: {image: x, script: echo said}}]}`)
		viewer := launchUI("--as", "viewer")
		for _, path := range []string{"runs", "workflows", "history", "runs/run-1", "runs/run-1/log?stage=ask"} {
			Expect(viewer.get(path)).To(says(http.StatusForbidden), path)
		}

		space.ApplyManifest(`{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: view}, roleRef: {kind: ClusterRole, name: windlass-view}, subjects: [{kind: User, name: viewer}]}`)
		Eventually(viewer.get).WithArguments("runs/run-1?stage=ask").Should(shows("Needs approval", "Approve"))
		Eventually(space.Runs).Should(HaveLen(1))
		Expect(viewer.get("history")).To(shows("Succeeded " + done.Name))
		archived := "runs/" + done.Name + "/log?stage=say"
		Expect(viewer.get(archived)).To(says(http.StatusForbidden, "^you may not read this log, .* get pods/log"))
		const rbac = "apiVersion: rbac.authorization.k8s.io/v1, metadata: {name: logs}, "
		space.ApplyManifest(`{` + rbac + `kind: Role, rules: [{apiGroups: [""], resources: [pods/log], verbs: [get]}]}`)
		space.ApplyManifest(`{` + rbac + `kind: RoleBinding,
			roleRef: {kind: Role, name: logs}, subjects: [{kind: User, name: viewer}]}`)
		Eventually(viewer.get).WithArguments(archived).Should(shows("^said$"))
		Expect(viewer.order(run, "stop")).To(says(http.StatusForbidden, `"viewer" cannot patch`))
		Expect(viewer.order(run, "approve", "stage", "ask", "question", string(run.Stage("ask").UID))).To(says(http.StatusForbidden))
		for _, path := range []string{"/n/*/runs", "/n/*/history", "/n/default/history"} {
			Expect(viewer.get(path)).To(says(http.StatusForbidden, "Not allowed"), path)
		}
	})

	It("explains an address or a form that makes no sense", func() {
		run := space.Start(asking)
		Expect(ui.get("/absent")).To(says(http.StatusNotFound, "no page at this address"))
		Expect(ui.get("/n/a%2Fb/runs")).To(says(http.StatusBadRequest, "cannot be the name of a namespace"))
		Expect(ui.get("runs/run-2")).To(says(http.StatusNotFound, "run-2"))
		Expect(ui.get("runs/a%2Fb")).To(says(http.StatusNotFound))
		Expect(ui.get("workflows/a%2Fb")).To(says(http.StatusNotFound))
		Expect(ui.get("history?continue=x")).To(says(http.StatusBadRequest, "continue"))
		Eventually(ui.get).WithArguments("runs/run-1?stage=aks&page=-1&in=%00").Should(shows("No such stage", "use one of: ask"))
		Expect(ui.order(run, "explode")).To(says(http.StatusBadRequest, "none of suspend"))
		Expect(ui.order(run, "stop", "uid", "earlier")).To(says(http.StatusBadRequest, "another run has taken the name"))
		Expect(ui.order(run, "stop", "padding", strings.Repeat("x", 4<<20))).To(says(http.StatusBadRequest, "at most 4 MiB"))
		Expect(run.Status()).NotTo(BeIn(api.PhaseCancelled, ""))
	})
})
