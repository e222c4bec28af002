package resourceaction

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/kubetest"
	"windlass.dev/windlass/internal/spec/resource"
)

// serveDenial starts an API server that denies every request for Jobs as a request for deniedVerb. Its access reviews
// allow the granted verbs. If granted is nil, it has no access reviews.
func serveDenial(t *testing.T, deniedVerb string, granted []string) *rest.Config {
	t.Helper()
	mux := http.NewServeMux()
	mux.HandleFunc("/apis/batch/v1", func(w http.ResponseWriter, _ *http.Request) {
		_, _ = io.WriteString(w, `{"resources":[{"name":"jobs","kind":"Job","namespaced":true}]}`)
	})
	mux.HandleFunc("/apis/batch/v1/", func(w http.ResponseWriter, _ *http.Request) {
		cause := fmt.Errorf(`User "system:serviceaccount:ci:weak" cannot %s resource "jobs" in API group "batch" `+
			`in the namespace "ci"`, deniedVerb)
		status := apierrors.NewForbidden(schema.GroupResource{Group: "batch", Resource: "jobs"}, "", cause).Status()
		status.APIVersion, status.Kind = "v1", "Status"
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(http.StatusForbidden)
		_ = json.NewEncoder(w).Encode(status)
	})
	if granted != nil {
		mux.HandleFunc("POST "+accessReviewPath, func(w http.ResponseWriter, r *http.Request) {
			var review authorizationv1.SelfSubjectAccessReview
			_ = json.NewDecoder(r.Body).Decode(&review)
			asked := review.Spec.ResourceAttributes
			isForJobs := asked.Namespace == "ci" && asked.Group == "batch" && asked.Resource == "jobs"
			review.Status.Allowed = isForJobs && slices.Contains(granted, asked.Verb)
			_ = json.NewEncoder(w).Encode(review)
		})
	}
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return &rest.Config{Host: server.URL}
}

func TestADenialNamesEveryMissingVerb(t *testing.T) {
	const (
		manifest = "manifest: {apiVersion: batch/v1, kind: Job, metadata: {name: a}}"
		selector = "target: {apiVersion: batch/v1, kind: Job, selector: a=b}"
		wait     = ", successCondition: 'false'"
	)
	none := []string{}
	for name, tc := range map[string]struct {
		block   string
		granted []string
		// want starts with the verb that is denied.
		want string
	}{
		"create":                {"action: create, " + manifest, none, "create"},
		"create and wait":       {"action: create, " + manifest + wait, none, "create,list,watch"},
		"apply":                 {"action: apply, " + manifest, none, "patch,create"},
		"apply and wait":        {"action: apply, " + manifest + wait, none, "patch,create,list,watch"},
		"delete":                {"action: delete, " + manifest, none, "delete,list,watch"},
		"get and wait":          {"action: get, " + manifest + wait, none, "get,list,watch"},
		"get by selector":       {"action: get, " + selector, none, "list"},
		"patch by selector":     {"action: patch, manifest: {}, " + selector, none, "list,patch"},
		"some verbs granted":    {"action: apply, " + manifest + wait, []string{"create", "list"}, "patch,watch"},
		"without access review": {"action: create, " + manifest + wait, nil, "create,list,watch"},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			deniedVerb, _, _ := strings.Cut(tc.want, ",")
			job := &resource.Job{Namespace: "ci", Resource: *kubetest.Decode[v1alpha1.Resource](t, "{"+tc.block+"}")}

			failure := run(t.Context(), serveDenial(t, deniedVerb, tc.granted), job, nil).Failure

			g.Expect(failure).To(HaveField("Reason", v1alpha1.ReasonForbidden))
			g.Expect(failure.Message).To(ContainSubstring(" --verb=" + tc.want + " --resource=jobs.batch`"))
		})
	}
}

func TestTheMessageOfADenial(t *testing.T) {
	g := NewWithT(t)
	denied := denial{
		accountNamespace: "ci",
		accountName:      "weak",
		verb:             "create",
		resource:         schema.GroupResource{Resource: "pods"},
		namespace:        "web",
	}
	g.Expect(denied.describe([]string{"list", "watch"})).To(Equal(
		"service account ci/weak may not create pods in namespace web, nor list or watch them, " +
			"which the stage also needs: set serviceAccountName to one that may, or run " +
			"`kubectl create role weak-create-pods -n web --verb=create,list,watch --resource=pods` and " +
			"`kubectl create rolebinding weak-create-pods -n web --role=weak-create-pods --serviceaccount=ci:weak`"))

	denied.namespace = ""
	g.Expect(denied.describe(nil)).To(Equal(
		"service account ci/weak may not create pods across the cluster: " +
			"set serviceAccountName to one that may, or run " +
			"`kubectl create clusterrole weak-create-pods --verb=create --resource=pods` and " +
			"`kubectl create clusterrolebinding weak-create-pods --clusterrole=weak-create-pods " +
			"--serviceaccount=ci:weak`"))
}
