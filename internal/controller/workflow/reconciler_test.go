package workflow

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/trigger"
	"windlass.dev/windlass/internal/kube/expectations"
	"windlass.dev/windlass/internal/kube/kubetest"
	"windlass.dev/windlass/internal/kube/ownerindex"
	"windlass.dev/windlass/internal/spec/compile"
)

const oneStage = "stages: [{name: a, sleep: 1s}]"

// fixture is the reconciler on a fake client and a fake clock.
type fixture struct {
	Gomega
	t          *testing.T
	client     client.Client
	clock      *clocktesting.FakeClock
	reconciler *reconciler
	// workflow is the stored version as of the last reconcile.
	workflow *v1alpha1.Workflow
	// historyHasRuns is the fixture's answer as a historyGuard.
	historyHasRuns bool
}

func (f *fixture) MayDelete(context.Context, client.Object, *v1alpha1.WorkflowRun) (bool, time.Duration) {
	return f.historyHasRuns, 0
}

func newWorkflow(t *testing.T, name, spec string) *v1alpha1.Workflow {
	return &v1alpha1.Workflow{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "ns", Name: name, UID: "uid", CreationTimestamp: metav1.NewTime(kubetest.Now),
		},
		Spec: *kubetest.Decode[v1alpha1.WorkflowSpec](t, spec),
	}
}

// createWithGeneration sets the generation, as the API server would.
func createWithGeneration(
	ctx context.Context, c client.WithWatch, object client.Object, _ ...client.CreateOption,
) error {
	object.SetGeneration(1)
	return c.Create(ctx, object)
}

// newFixture returns a fixture with the Workflow "ci", and with some other objects.
func newFixture(t *testing.T, spec string, others ...client.Object) *fixture {
	f := &fixture{Gomega: NewWithT(t), t: t, clock: kubetest.NewClock(), workflow: newWorkflow(t, "ci", spec)}
	builder := kubetest.NewBuilder(append(others, f.workflow)...)
	f.Expect(ownerindex.Setup(t.Context(), builder)).To(Succeed())
	f.Expect(addIndexes(t.Context(), builder)).To(Succeed())
	f.client = builder.WithInterceptorFuncs(interceptor.Funcs{Create: createWithGeneration}).Build()
	f.reconciler = &reconciler{
		Options:      Options{Clock: f.clock, Programs: compile.NewCache()},
		client:       f.client,
		apiReader:    f.client,
		tracker:      expectations.New(f.client, f.client),
		recorder:     &events.FakeRecorder{},
		historyGuard: f,
	}
	return f
}

// reconcileAfter moves the clock forward, reconciles the Workflow once, and returns the delay that it asks for.
func (f *fixture) reconcileAfter(delay time.Duration) time.Duration {
	f.t.Helper()
	f.clock.Step(delay)
	result := kubetest.Reconcile(f.t, f.reconciler, f.workflow)
	f.workflow = kubetest.Reload(f.t, f.client, f.workflow)
	return result.RequeueAfter
}

// runs returns the runs in the order of their names, which for a schedule is that of their slots.
func (f *fixture) runs() []v1alpha1.WorkflowRun {
	var runs v1alpha1.WorkflowRunList
	f.Expect(f.client.List(f.t.Context(), &runs)).To(Succeed())
	return runs.Items
}

func TestTheConditionReady(t *testing.T) {
	tests := map[string]struct{ spec, wantReason string }{
		"a valid workflow":       {oneStage, v1alpha1.ReasonCompiled},
		"an invalid workflow":    {"stages: [{name: a, needs: [b], sleep: 1s}]", v1alpha1.ReasonInvalidSpec},
		"a library that exists":  {"stages: [{name: a, uses: {workflow: library}}]", v1alpha1.ReasonCompiled},
		"a library that is gone": {"stages: [{name: a, uses: {workflow: gone}}]", v1alpha1.ReasonWorkflowNotFound},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, test.spec, newWorkflow(t, "library", oneStage))
			f.Expect(f.reconcileAfter(0)).To(BeZero())
			ready := meta.FindStatusCondition(f.workflow.Status.Conditions, v1alpha1.ConditionReady)
			f.Expect(ready.Reason).To(Equal(test.wantReason))
			isReady := ready.Status == metav1.ConditionTrue
			f.Expect(isReady).To(Equal(test.wantReason == v1alpha1.ReasonCompiled))
		})
	}
}

func TestAChangedWorkflowRequeuesItsIndirectUsers(t *testing.T) {
	base := newWorkflow(t, "base", oneStage)
	middle := newWorkflow(t, "middle", "stages: [{name: a, uses: {workflow: base}}]")
	f := newFixture(t, "stages: [{name: a, uses: {workflow: middle}}]", base, middle, newWorkflow(t, "other", oneStage))
	f.Expect(f.reconciler.findUsers(t.Context(), base)).
		To(ConsistOf(HaveField("Name", "middle"), HaveField("Name", "ci")))
}

// newHourlyFixture returns a fixture whose trigger has created the run of its first slot.
func newHourlyFixture(t *testing.T, triggerFields string) *fixture {
	f := newFixture(t, oneStage+"\ntriggers: [{name: hourly, cron: {schedules: ['30 * * * *']}, "+triggerFields+"}]")
	f.Expect(f.reconcileAfter(0)).To(Equal(30 * time.Minute))
	f.Expect(f.runs()).To(BeEmpty())
	f.Expect(f.reconcileAfter(30 * time.Minute)).To(Equal(time.Hour))
	f.Expect(f.runs()).To(HaveLen(1))
	return f
}

func TestASlotThatComesWhileARunIsActive(t *testing.T) {
	tests := map[v1alpha1.ConcurrencyPolicy]struct {
		wantRuns   int
		wantCancel v1alpha1.CancelMode
	}{
		v1alpha1.ConcurrencyAllow:   {wantRuns: 2},
		v1alpha1.ConcurrencyForbid:  {wantRuns: 1},
		v1alpha1.ConcurrencyReplace: {wantRuns: 2, wantCancel: v1alpha1.CancelStop},
	}
	for policy, test := range tests {
		t.Run(string(policy), func(t *testing.T) {
			f := newHourlyFixture(t, "concurrency: "+string(policy))
			f.reconcileAfter(time.Hour)
			f.reconcileAfter(0)
			f.Expect(f.runs()).To(HaveLen(test.wantRuns))
			f.Expect(f.runs()[0].Spec.Cancel).To(Equal(test.wantCancel))
		})
	}
}

func TestAReplacedRunNamesItsReplacementAndKeepsItsAnnotations(t *testing.T) {
	for _, annotations := range []map[string]string{nil, {"team": "data"}} {
		f := newHourlyFixture(t, "concurrency: Replace")
		old := &f.runs()[0]
		old.Annotations = annotations
		f.Expect(f.client.Update(t.Context(), old)).To(Succeed())

		f.reconcileAfter(time.Hour)
		runs := f.runs()
		f.Expect(trigger.ReplacedBy(&runs[0])).To(Equal(runs[1].Name))
		f.Expect(runs[0].Annotations["team"]).To(Equal(annotations["team"]))
	}
}

func TestAnOldRunIsDeletedOnceHistoryHasIt(t *testing.T) {
	f := newHourlyFixture(t, "history: {succeeded: 0}")
	run := &f.runs()[0]
	run.Status.Phase = v1alpha1.PhaseSucceeded
	run.Status.FinishedAt = &metav1.Time{Time: f.clock.Now()}
	f.Expect(f.client.Status().Update(t.Context(), run)).To(Succeed())

	f.reconcileAfter(time.Minute)
	f.Expect(f.runs()).To(HaveLen(1))
	f.historyHasRuns = true
	f.reconcileAfter(time.Minute)
	f.Expect(f.runs()).To(BeEmpty())
}
