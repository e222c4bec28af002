package statusclient

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/kubetest"
)

func TestAStatusUpdateLeavesOutTheSpec(t *testing.T) {
	g, bodies := NewWithT(t), make(chan map[string]json.RawMessage, 1)
	mux := http.NewServeMux()
	mux.HandleFunc("PUT /apis/windlass.dev/v1alpha1/namespaces/ns/stages/s/status",
		func(w http.ResponseWriter, request *http.Request) {
			var body map[string]json.RawMessage
			_ = json.NewDecoder(request.Body).Decode(&body)
			bodies <- body
			w.Header().Set("Content-Type", "application/json")
			_, _ = w.Write([]byte(`{"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadata",
				"metadata": {"resourceVersion": "2"}}`))
		})
	server := httptest.NewServer(mux)
	defer server.Close()
	cluster, err := NewClient(&rest.Config{Host: server.URL}, client.Options{HTTPClient: server.Client()})
	g.Expect(err).NotTo(HaveOccurred())

	stage := kubetest.Decode[v1alpha1.Stage](t,
		`{metadata: {namespace: ns, name: s, resourceVersion: "1"}, spec: {suspend: true}, status: {phase: Running}}`)
	want := stage.DeepCopy()
	want.ResourceVersion = "2"
	g.Expect(cluster.Status().Update(t.Context(), stage)).To(Succeed())
	g.Expect(stage).To(Equal(want))
	g.Expect(<-bodies).To(And(HaveKey("kind"), HaveKey("metadata"), HaveKey("status"), Not(HaveKey("spec"))))

	stage.Name = "gone"
	g.Expect(cluster.Status().Update(t.Context(), stage)).To(Satisfy(apierrors.IsNotFound))
}
