package ui

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"regexp"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	utilcache "k8s.io/apimachinery/pkg/util/cache"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/proxyclient"
	"windlass.dev/windlass/internal/kube/kubetest"
	"windlass.dev/windlass/internal/ui/live"
)

const testToken = "the-token"

// testUI is a UI for the namespace team of a fake cluster. Its gateway cannot be reached.
type testUI struct {
	t       *testing.T
	cluster client.WithWatch
	routes  http.Handler
}

func newTestUI(t *testing.T, objects ...client.Object) testUI {
	t.Helper()
	apiServer := httptest.NewServer(http.NotFoundHandler())
	t.Cleanup(apiServer.Close)
	restConfig := &rest.Config{Host: apiServer.URL, QPS: -1}
	cluster := kubetest.NewClient(objects...)
	s := &Server{
		Options: Options{
			Client:    cluster,
			Gateway:   proxyclient.New(restConfig, corev1client.NewForConfigOrDie(restConfig), "windlass-system"),
			Namespace: "team",
		},
		token:   testToken,
		watches: live.NewCache(t.Context(), cluster),
		results: utilcache.NewLRUExpireCache(maxCacheEntries),
	}
	return testUI{t: t, cluster: cluster, routes: s.routes()}
}

func (u testUI) send(method, target string, form url.Values) *httptest.ResponseRecorder {
	body := strings.NewReader(form.Encode())
	request := httptest.NewRequestWithContext(u.t.Context(), method, "http://127.0.0.1/n/team/"+target, body)
	request.Header.Set("Authorization", "Bearer "+testToken)
	request.Header.Set("Content-Type", "application/x-www-form-urlencoded")
	response := httptest.NewRecorder()
	u.routes.ServeHTTP(response, request)
	return response
}

var htmlTag = regexp.MustCompile(`<[^>]*>`)

// readPage returns the text of a page, with single spaces in place of its tags.
func (u testUI) readPage(target string) string {
	text := htmlTag.ReplaceAllString(u.send(http.MethodGet, target, nil).Body.String(), " ")
	return strings.Join(strings.Fields(text), " ")
}

const releaseSpec = `{params: [{name: count, type: integer, default: 1}],
	stages: [{name: build, sleep: 1s}, {name: test, needs: [build], sleep: 1s}]}`

func newReleaseWorkflow(t *testing.T) *v1alpha1.Workflow {
	t.Helper()
	return kubetest.Decode[v1alpha1.Workflow](t, `{metadata: {namespace: team, name: release}, spec: `+releaseSpec+`}`)
}

// newReleaseRun returns a run of the Workflow release, in which the stage build has the given phase, as has the run.
func newReleaseRun(t *testing.T, name string, phase v1alpha1.Phase) *v1alpha1.WorkflowRun {
	t.Helper()
	return kubetest.Decode[v1alpha1.WorkflowRun](t, fmt.Sprintf(`{
		metadata: {namespace: team, name: %[1]s, uid: %[1]s-uid},
		spec: {workflowRef: {name: release}},
		status: {phase: %[2]s, frozen: {hash: a, workflow: %[3]s},
			stages: [{name: build, phase: %[2]s}, {name: test, phase: Pending}]}}`, name, phase, releaseSpec))
}

func TestEachPageShowsItsObjects(t *testing.T) {
	ui := newTestUI(t, newReleaseWorkflow(t),
		newReleaseRun(t, "broken", v1alpha1.PhaseFailed), newReleaseRun(t, "busy", v1alpha1.PhaseRunning))
	for target, want := range map[string]string{
		"runs":                          "All 2 Active 1 Waiting 0 Succeeded 0 Failed 1",
		"runs?search=missing":           "No run matches",
		"runs/broken":                   "Stage build failed",
		"runs/broken?stage=test":        "needs build",
		"runs/broken?stage=missing":     "No such stage",
		"runs/busy":                     "Suspend Stop…",
		"runs/busy?view=timeline":       "Working Waiting",
		"history":                       "finding the gateway",
		"workflows":                     "History cannot be read",
		"workflows/release":             "Start a run count integer",
		"workflows/release?stage=build": "name: build sleep: 1s",
		"workflows/missing":             "Not found",
	} {
		NewWithT(t).Expect(ui.readPage(target)).To(ContainSubstring(want), target)
	}
}

func TestTheRerunDialogSaysThatTheWorkflowHasChanged(t *testing.T) {
	const note = "Workflow release has changed since the run began"
	g := NewWithT(t)
	workflow := newReleaseWorkflow(t)
	run := newReleaseRun(t, "broken", v1alpha1.PhaseFailed)
	g.Expect(newTestUI(t, workflow, run).readPage("runs/broken")).NotTo(ContainSubstring(note))
	workflow.Spec.Stages[0].Sleep = "2s"
	g.Expect(newTestUI(t, workflow, run).readPage("runs/broken")).To(ContainSubstring(note))
}

func TestAButtonActsOnlyOnTheRunThatThePageShowed(t *testing.T) {
	g := NewWithT(t)
	run := newReleaseRun(t, "busy", v1alpha1.PhaseRunning)
	ui := newTestUI(t, run)
	suspend := func(uid string) int {
		return ui.send(http.MethodPost, "runs/busy", url.Values{"order": {"suspend"}, "uid": {uid}}).Code
	}
	g.Expect(suspend("an-earlier-run")).To(Equal(http.StatusBadRequest))
	g.Expect(kubetest.Reload(t, ui.cluster, run).Spec.Suspend).To(BeFalse())
	g.Expect(suspend("busy-uid")).To(Equal(http.StatusOK))
	g.Expect(kubetest.Reload(t, ui.cluster, run).Spec.Suspend).To(BeTrue())
}

func TestAPageNeedsTheTokenAndTheUIsOwnOrigin(t *testing.T) {
	ui := newTestUI(t)
	for _, test := range []struct {
		method, target, origin string
		want                   int
	}{
		{http.MethodGet, "http://localhost/n/team/runs?token=" + testToken, "http://localhost", http.StatusOK},
		{http.MethodGet, "http://localhost/static/app.js", "", http.StatusOK},
		{http.MethodGet, "http://localhost/n/team/runs", "", http.StatusUnauthorized},
		{http.MethodPost, "http://localhost/n/team/runs/a?token=" + testToken, "", http.StatusUnauthorized},
		{http.MethodGet, "http://example.com/n/team/runs?token=" + testToken, "", http.StatusForbidden},
		{http.MethodGet, "http://localhost/n/team/runs?token=" + testToken, "http://example.com", http.StatusForbidden},
	} {
		request := httptest.NewRequestWithContext(t.Context(), test.method, test.target, nil)
		request.Header.Set("Origin", test.origin)
		response := httptest.NewRecorder()
		ui.routes.ServeHTTP(response, request)
		NewWithT(t).Expect(response.Code).To(Equal(test.want), "%+v", test)
	}
}
