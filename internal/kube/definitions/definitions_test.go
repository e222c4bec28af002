package definitions

import (
	"testing"

	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/kubetest"
)

func TestAFinderLooksInOneNamespace(t *testing.T) {
	g := NewWithT(t)
	workflow := kubetest.Decode[v1alpha1.Workflow](t, `{metadata: {namespace: a, name: w}, spec: {stages: [name: s]}}`)
	cluster := kubetest.NewClient(workflow)
	g.Expect(NewFinder(cluster, "a")(t.Context(), "w")).To(Equal(&workflow.Spec))
	g.Expect(NewFinder(cluster, "b")(t.Context(), "w")).To(BeNil())
}

func TestReadFrozen(t *testing.T) {
	g := NewWithT(t)
	cluster := kubetest.NewClient(kubetest.Decode[appsv1.ControllerRevision](t,
		`{metadata: {name: large}, data: {workflow: {stages: [name: in-revision]}}}`))
	for text, want := range map[string]string{
		`{spec: {workflow: {stages: [name: inline]}}, status: {frozen: {}}}`: "inline",
		`status: {frozen: {workflow: {stages: [name: in-status]}}}`:          "in-status",
		`status: {frozen: {revision: large}}`:                                "in-revision",
	} {
		frozen, err := ReadFrozen(t.Context(), cluster, kubetest.Decode[v1alpha1.WorkflowRun](t, text))
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(frozen.Workflow.Stages).To(ConsistOf(HaveField("Name", want)))
	}

	run := kubetest.Decode[v1alpha1.WorkflowRun](t, `status: {frozen: {revision: gone}}`)
	g.Expect(ReadFrozen(t.Context(), cluster, run)).Error().To(Satisfy(apierrors.IsNotFound))
	g.Expect(ReadFrozen(t.Context(), cluster, run)).Error().To(MatchError(HavePrefix("controllerrevisions.apps")))
}
