package server

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/kube/kubetest"
	"windlass.dev/windlass/internal/storage/redact"
)

// The tests in this file need no cluster.

func TestPathsAndMethodsThatAreRejectedBeforeRouting(t *testing.T) {
	routes := readOnly(requirePlainPath(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {})))
	for request, want := range map[string]int{
		"GET /v1/blobs/default/team/":            http.StatusOK,
		"GET /v1/blobs/default/team/../other/":   http.StatusBadRequest,
		"GET /v1/blobs/default//team":            http.StatusBadRequest,
		"GET /v1/blobs/default/team%2Fruns":      http.StatusBadRequest,
		"POST /v1/blobs/default/team/runs/a/b":   http.StatusMethodNotAllowed,
		"DELETE /v1/blobs/default/team/retained": http.StatusMethodNotAllowed,
		"DELETE /v1/history/team/build/uid":      http.StatusOK,
	} {
		method, target, _ := strings.Cut(request, " ")
		response := httptest.NewRecorder()
		routes.ServeHTTP(response, httptest.NewRequestWithContext(t.Context(), method, target, nil))
		NewWithT(t).Expect(response.Code).To(Equal(want), request)
	}
}

func TestCallbackStoresOnlyTheFirstReportWithTheRightToken(t *testing.T) {
	const token = "the-token-of-the-callback"
	taskSet := kubetest.Decode[v1alpha1.TaskSet](t, fmt.Sprintf(`{metadata: {namespace: team, name: calls},
		spec: {tasks: [{name: open}, {name: cancelled, cancel: true}]},
		status: {results: [{name: open, tokenHash: %[1]q}, {name: cancelled, tokenHash: %[1]q}]}}`,
		protocol.HashToken(token)))
	cluster := kubetest.NewClient(taskSet)
	mux := http.NewServeMux()
	mux.Handle("/{namespace}/{taskset}/{task}", new(Gateway).reportErrors(newCallbackHandler(cluster).handle))

	const report = `{"phase": "Succeeded", "message": "used ` + token + `", "outputs": {"count": 3}}`
	const reportWithToken = `{"phase": "Failed", "token": "` + token + `"}`
	g := NewWithT(t)
	for _, step := range []struct {
		name, target, token, body string
		want                      int
	}{
		{"a wrong token", "/team/calls/open", "wrong", report, http.StatusUnauthorized},
		{"a missing TaskSet", "/team/missing/open", token, report, http.StatusUnauthorized},
		{"an unknown field", "/team/calls/open", token, `{"result": 1}`, http.StatusBadRequest},
		{"a cancelled task", "/team/calls/cancelled", token, report, http.StatusGone},
		{"the first report", "/team/calls/open", token, report, http.StatusNoContent},
		{"the same report again", "/team/calls/open", token, report, http.StatusNoContent},
		{"another report", "/team/calls/open", "", reportWithToken, http.StatusConflict},
	} {
		body := strings.NewReader(step.body)
		request := httptest.NewRequestWithContext(t.Context(), http.MethodPost, step.target, body)
		request.Header.Set("Authorization", "Bearer "+step.token)
		response := httptest.NewRecorder()
		mux.ServeHTTP(response, request)
		g.Expect(response.Code).To(Equal(step.want), "%s: %s", step.name, response.Body)
	}
	stored := kubetest.Reload(t, cluster, taskSet).Spec.Tasks[0].Report
	g.Expect(stored.Phase).To(Equal(v1alpha1.PhaseSucceeded))
	g.Expect(stored.Message).To(Equal("used " + redact.Mask))
}

func TestOnlyTheAPIServersOwn404ShowsThatAnOwnerIsGone(t *testing.T) {
	runs := ownerResources[protocol.OwnerKindRun].GroupResource()
	fromProxy := apierrors.NewGenericServerResponse(http.StatusNotFound, http.MethodGet, runs, "build", "", 0, true)
	g := NewWithT(t)
	g.Expect(isObjectNotFound(apierrors.NewNotFound(runs, "build"), "build")).To(BeTrue())
	g.Expect(isObjectNotFound(apierrors.NewNotFound(runs, ""), "build")).To(BeFalse())
	g.Expect(isObjectNotFound(fromProxy, "build")).To(BeFalse())
	g.Expect(isObjectNotFound(errors.New("connection refused"), "build")).To(BeFalse())
}

func TestWhichOwnersADeletionIsReportedFor(t *testing.T) {
	newRun := func(metadata string) *metav1.PartialObjectMetadata {
		run := kubetest.Decode[metav1.PartialObjectMetadata](t, "metadata: "+metadata)
		_, err := trimMetadata(run)
		NewWithT(t).Expect(err).NotTo(HaveOccurred())
		return run
	}
	var deletedUIDs []string
	events := deletionHandler(protocol.OwnerKindRun, func(deleted deletedOwner) {
		deletedUIDs = append(deletedUIDs, deleted.UID)
	})

	events.OnDelete(newRun(`{uid: plain}`))
	events.OnDelete(cache.DeletedFinalStateUnknown{Obj: newRun(`{uid: missed}`)})
	events.OnDelete(newRun(`{name: a, uid: restored, annotations: {` + v1alpha1.AnnotationStartedAs + `: a/original}}`))
	events.OnDelete(newRun(`{uid: nested, labels: {` + v1alpha1.LabelRun + `: a}, ownerReferences: [{name: b}]}`))
	events.OnUpdate(newRun(`{uid: updated}`), newRun(`{uid: updated}`))
	events.OnUpdate(newRun(`{uid: replaced}`), newRun(`{uid: replacement}`))
	NewWithT(t).Expect(deletedUIDs).To(Equal([]string{"plain", "missed", "restored", "original", "replaced"}))
}
