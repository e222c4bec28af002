package restore

import (
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/history"
	"windlass.dev/windlass/internal/kube/expectations"
	"windlass.dev/windlass/internal/kube/kubetest"
)

type fakeHistory struct {
	outcomes  *history.Outcomes
	isPending bool
	err       error
}

func (h fakeHistory) RecordedOutcomes(client.Object, *v1alpha1.WorkflowRun) (*history.Outcomes, bool, error) {
	return h.outcomes, !h.isPending, h.err
}

// newReconciler returns the reconciler for the kind of the first object.
func newReconciler(t *testing.T, recorded fakeHistory, objects ...client.Object) *reconciler {
	builder := kubetest.NewBuilder(objects...)
	NewWithT(t).Expect(addIndexes(t.Context(), builder)).To(Succeed())
	cluster := builder.Build()
	r := &reconciler{
		client: cluster, tracker: expectations.New(cluster, cluster),
		recorder: &events.FakeRecorder{}, clock: kubetest.NewClock(), history: recorded,
	}
	groupVersionKind, _ := cluster.GroupVersionKindFor(objects[0])
	for _, kind := range kinds {
		if kind.name == groupVersionKind.Kind {
			r.kind = kind
		}
	}
	return r
}

// restoredMeta returns the metadata of an object that was restored a minute ago.
func restoredMeta(name string) metav1.ObjectMeta {
	return metav1.ObjectMeta{
		Namespace: "ns", Name: name, UID: "new",
		CreationTimestamp: metav1.NewTime(kubetest.Now.Add(-time.Minute)),
		Annotations:       map[string]string{v1alpha1.AnnotationStartedAs: name + "/original"},
	}
}

func TestARestoredRunGetsItsOutcome(t *testing.T) {
	record := kubetest.Decode[v1alpha1.WorkflowRun](t, `{metadata: {name: r, uid: original}, status: {phase: Failed}}`)
	outage := &gatewayclient.UnavailableError{Cause: errors.New("refused")}
	for name, c := range map[string]struct {
		history          fakeHistory
		wantPhase        v1alpha1.Phase
		wantRequeueAfter time.Duration
	}{
		"history has yet to answer": {fakeHistory{isPending: true}, "", 0},
		"history has the run":       {fakeHistory{outcomes: &history.Outcomes{Run: record}}, v1alpha1.PhaseFailed, 0},
		"history lacks the run":     {fakeHistory{err: errors.New("no record")}, v1alpha1.PhaseError, 15 * time.Second},
		"the gateway is down":       {fakeHistory{err: outage}, v1alpha1.PhasePending, 15 * time.Second},
	} {
		g, run := NewWithT(t), &v1alpha1.WorkflowRun{ObjectMeta: restoredMeta("r")}
		r := newReconciler(t, c.history, run)
		g.Expect(kubetest.Reconcile(t, r, run).RequeueAfter).To(Equal(c.wantRequeueAfter), name)
		g.Expect(kubetest.Reload(t, r.client, run).Status.Phase).To(Equal(c.wantPhase), name)
	}
}

func TestARestoredStageGetsItsOwnerAndEnds(t *testing.T) {
	g := NewWithT(t)
	run, stage := &v1alpha1.WorkflowRun{ObjectMeta: restoredMeta("r")}, &v1alpha1.Stage{ObjectMeta: restoredMeta("s")}
	stage.UID, stage.Labels = "stage", map[string]string{v1alpha1.LabelRun: "r"}
	r := newReconciler(t, fakeHistory{}, stage, run)

	kubetest.Reconcile(t, r, stage)
	kubetest.Reconcile(t, r, stage)
	stage = kubetest.Reload(t, r.client, stage)
	g.Expect(stage.OwnerReferences).To(ConsistOf(And(HaveField("Name", "r"), HaveField("Controller", BeNil()))))
	g.Expect(stage.Status.State).To(Equal(restoredState(adviceStartParent)))
}

func TestARestoredTaskSetKeepsTheResultsThatItHas(t *testing.T) {
	taskSet := kubetest.Decode[v1alpha1.TaskSet](t, `{
		spec: {tasks: [name: a, name: b]},
		status: {results: [{name: a, phase: Succeeded}, {name: b, phase: Running}]}}`)
	taskSet.ObjectMeta = restoredMeta("calls")
	r := newReconciler(t, fakeHistory{}, taskSet)
	kubetest.Reconcile(t, r, taskSet)
	NewWithT(t).Expect(kubetest.Reload(t, r.client, taskSet).Status.Results).To(HaveExactElements(
		HaveField("Phase", v1alpha1.PhaseSucceeded), HaveField("Reason", v1alpha1.ReasonRestored)))
}

func TestAStandaloneStageIsMarkedAsStarted(t *testing.T) {
	stage := kubetest.Decode[v1alpha1.Stage](t, `metadata: {namespace: ns, name: s, uid: u, annotations: {a: b}}`)
	r := newReconciler(t, fakeHistory{}, stage)
	kubetest.Reconcile(t, r, stage)
	NewWithT(t).Expect(kubetest.Reload(t, r.client, stage).Annotations).
		To(Equal(map[string]string{"a": "b", v1alpha1.AnnotationStartedAs: "s/u"}))
}

func TestPatchMetadataRefusesAStaleObject(t *testing.T) {
	g, stage := NewWithT(t), kubetest.Decode[v1alpha1.Stage](t, `metadata: {namespace: ns, name: s}`)
	cluster := kubetest.NewClient(stage)
	stale, changes := stage.DeepCopy(), metav1.ObjectMeta{Finalizers: []string{"example.com/a"}}
	g.Expect(PatchMetadata(t.Context(), cluster, stage, changes)).To(BeTrue())
	g.Expect(kubetest.Reload(t, cluster, stage).ResourceVersion).To(Equal(stage.ResourceVersion))
	g.Expect(PatchMetadata(t.Context(), cluster, stale, changes)).To(BeFalse())
}

func TestOnlyAnUnscheduledRestoredPodIsDeleted(t *testing.T) {
	for text, wantDeleted := range map[string]bool{
		`metadata: {name: p, labels: {windlass.dev/restored: "true"}}`:                        true,
		`{metadata: {name: p, labels: {windlass.dev/restored: "true"}}, spec: {nodeName: a}}`: false,
		`metadata: {name: p}`: false,
	} {
		pod := kubetest.Decode[corev1.Pod](t, text)
		cluster := kubetest.NewClient(pod)
		kubetest.Reconcile(t, podReconciler{client: cluster}, pod)
		NewWithT(t).Expect(kubetest.Reload(t, cluster, pod) == nil).To(Equal(wantDeleted), text)
	}
}
