package workflowrun

import (
	"context"
	"errors"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/events"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/controller/lockmanager"
	"windlass.dev/windlass/internal/kube/expectations"
	"windlass.dev/windlass/internal/kube/kubetest"
	"windlass.dev/windlass/internal/kube/ownerindex"
	"windlass.dev/windlass/internal/kube/throttle"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/workload"
)

const chain = `workflow: {stages: [{name: a, sleep: 1s}, {name: b, needs: [a], sleep: 1s}]}`

// fixture is the reconciler with one run, on a fake client and a fake clock. The test plays the Stage reconciler.
type fixture struct {
	Gomega
	t          *testing.T
	client     client.Client
	clock      *clocktesting.FakeClock
	reconciler *Reconciler
	// run is the stored version as of the last reconcile.
	run *v1alpha1.WorkflowRun
}

func newFixture(t *testing.T, spec string, intercept interceptor.Funcs) *fixture {
	f := &fixture{Gomega: NewWithT(t), t: t, clock: kubetest.NewClock()}
	f.run = &v1alpha1.WorkflowRun{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "ns", Name: "ci", UID: "uid", CreationTimestamp: metav1.NewTime(kubetest.Now),
		},
		Spec: *kubetest.Decode[v1alpha1.WorkflowRunSpec](t, spec),
	}
	builder := kubetest.NewBuilder(f.run)
	f.Expect(ownerindex.Setup(t.Context(), builder)).To(Succeed())
	f.client = builder.WithInterceptorFuncs(intercept).Build()
	clients := workload.Clients{Client: f.client, APIReader: f.client}
	f.reconciler = NewReconciler(clients, &events.FakeRecorder{}, Options{
		Clock:        f.clock,
		Locks:        lockmanager.New(f.client, func(context.Context) error { return nil }),
		Scheduler:    throttle.NewScheduler(),
		StageTracker: expectations.New(f.client, f.client).WithClock(f.clock),
		Programs:     compile.NewCache(),
	})
	return f
}

// reconcileAfter moves the clock forward, reconciles the run once, and returns the delay that it asks for.
func (f *fixture) reconcileAfter(delay time.Duration) time.Duration {
	f.t.Helper()
	f.clock.Step(delay)
	result := kubetest.Reconcile(f.t, f.reconciler, f.run)
	f.run = kubetest.Reload(f.t, f.client, f.run)
	return result.RequeueAfter
}

// stages returns the current Stage of each stage that has one.
func (f *fixture) stages() map[string]*v1alpha1.Stage {
	var list v1alpha1.StageList
	f.Expect(f.client.List(f.t.Context(), &list, client.HasLabels{v1alpha1.LabelStage})).To(Succeed())
	byName := map[string]*v1alpha1.Stage{}
	for i, stage := range list.Items {
		byName[stage.Labels[v1alpha1.LabelStage]] = &list.Items[i]
	}
	return byName
}

// endStage gives a Stage a final phase, and reconciles the run.
func (f *fixture) endStage(name string, phase v1alpha1.Phase) {
	f.t.Helper()
	f.Expect(f.stages()).To(HaveKey(name))
	stage := f.stages()[name]
	stage.Status.State = v1alpha1.State{Phase: phase, Message: "so the test says"}
	f.Expect(f.client.Status().Update(f.t.Context(), stage)).To(Succeed())
	f.reconcileAfter(time.Second)
}

// updateRun stores the test's changes to f.run, and reconciles it.
func (f *fixture) updateRun() {
	f.t.Helper()
	f.Expect(f.client.Update(f.t.Context(), f.run)).To(Succeed())
	f.reconcileAfter(time.Second)
}

func TestTheFirstReconcile(t *testing.T) {
	overQuota := apierrors.NewForbidden(corev1.Resource("persistentvolumeclaims"), "c", errors.New("exceeded quota"))
	const withClaim = `
workflow:
  volumeClaims: [{name: work, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}]
  stages: [{name: a, sleep: 1s}]`
	tests := map[string]struct {
		spec        string
		createErr   error
		wantPhase   v1alpha1.Phase
		wantReason  string
		wantStages  int
		wantRequeue time.Duration
	}{
		"starts the stages that need nothing": {
			spec: chain, wantPhase: v1alpha1.PhaseRunning, wantStages: 1,
		},
		"waits for a missing Workflow": {
			spec:      "workflowRef: {name: missing}",
			wantPhase: v1alpha1.PhasePending, wantReason: v1alpha1.ReasonWorkflowNotFound,
			wantRequeue: missingObjectTimeout,
		},
		"waits while suspended": {
			spec: chain + "\nsuspend: true", wantPhase: v1alpha1.PhasePending, wantReason: v1alpha1.ReasonSuspended,
		},
		"waits for quota for a claim": {
			spec: withClaim, createErr: overQuota,
			wantPhase: v1alpha1.PhasePending, wantReason: v1alpha1.ReasonQuota, wantRequeue: 500 * time.Millisecond,
		},
		"ends if a claim is refused": {
			spec: withClaim, createErr: apierrors.NewBadRequest("no"),
			wantPhase: v1alpha1.PhaseError, wantReason: v1alpha1.ReasonRefused,
		},
		"ends if the workflow is invalid": {
			spec:      "workflow: {stages: [{name: a, needs: [nothing], sleep: 1s}]}",
			wantPhase: v1alpha1.PhaseError, wantReason: v1alpha1.ReasonInvalidSpec,
		},
		"ends if cancelled while it waits": {
			spec:      "{workflowRef: {name: missing}, cancel: Stop}",
			wantPhase: v1alpha1.PhaseCancelled, wantReason: v1alpha1.ReasonCancelled, wantRequeue: missingObjectTimeout,
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			var intercept interceptor.Funcs
			if test.createErr != nil {
				intercept.Create = func(
					context.Context,
					client.WithWatch,
					client.Object,
					...client.CreateOption,
				) error {
					return test.createErr
				}
			}
			f := newFixture(t, test.spec, intercept)
			f.Expect(f.reconcileAfter(0)).To(Equal(test.wantRequeue))
			f.Expect(f.run.Status.State).
				To(And(HaveField("Phase", test.wantPhase), HaveField("Reason", test.wantReason)))
			f.Expect(f.stages()).To(HaveLen(test.wantStages))
		})
	}
}

func TestARunGivesUpOnAMissingWorkflow(t *testing.T) {
	f := newFixture(t, "workflowRef: {name: missing}", interceptor.Funcs{})
	f.reconcileAfter(missingObjectTimeout)
	f.Expect(f.run.Status.Phase).To(Equal(v1alpha1.PhaseError))
	f.Expect(f.run.Status.Message).To(HavePrefix("gave up after five minutes of waiting for Workflow missing"))
}

func TestFinallyRunsThoughAUsedWorkflowIsMissing(t *testing.T) {
	f := newFixture(t, `
workflow:
  stages: [{name: a, uses: {workflow: missing}}]
  finally: [{name: notify, sleep: 1s}]`, interceptor.Funcs{})
	f.reconcileAfter(missingObjectTimeout)
	f.endStage("notify", v1alpha1.PhaseSucceeded)
	f.Expect(f.stages()).NotTo(HaveKey("a"))
	f.Expect(f.run.Status.Reason).To(Equal(v1alpha1.ReasonWorkflowNotFound))
}

func TestATimeoutCancelsTheStages(t *testing.T) {
	f := newFixture(t, "workflow: {timeout: 1m, stages: [{name: a, sleep: 1h}]}", interceptor.Funcs{})
	f.Expect(f.reconcileAfter(0)).To(Equal(time.Minute))
	f.reconcileAfter(time.Minute)
	f.Expect(f.stages()["a"].Spec.Cancel).To(Equal(v1alpha1.CancelStop))
	f.endStage("a", v1alpha1.PhaseCancelled)
	f.Expect(f.run.Status.Message).To(Equal("the run timed out after 1m0s"))
}

func TestACancelledRunSaysWhatCancelledIt(t *testing.T) {
	const byRequest = "by a request that set spec.cancel to Stop on run ci"
	tests := map[string]struct{ replacedBy, want string }{
		"a request": {want: byRequest},
		"a trigger": {
			"0/ci-2",
			"by trigger nightly, which has concurrency Replace, to make way for run ci-2",
		},
		"a trigger in another round": {"1/ci-2", byRequest},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, chain, interceptor.Funcs{})
			f.reconcileAfter(0)
			f.run.Spec.Cancel = v1alpha1.CancelStop
			f.run.Labels = map[string]string{v1alpha1.LabelTrigger: "nightly"}
			f.run.Annotations[v1alpha1.AnnotationReplacedBy] = test.replacedBy
			f.updateRun()
			f.endStage("a", v1alpha1.PhaseCancelled)
			f.Expect(f.run.Status.Message).To(Equal("the run was cancelled " + test.want))
		})
	}
}

func TestARerunKeepsWhatSucceeded(t *testing.T) {
	f := newFixture(t, chain, interceptor.Funcs{})
	f.reconcileAfter(0)
	f.endStage("a", v1alpha1.PhaseSucceeded)
	f.endStage("b", v1alpha1.PhaseFailed)
	f.Expect(f.run.Status.Message).To(Equal("stage b failed: so the test says"))
	before := f.stages()

	f.run.Spec.Rerun = &v1alpha1.Rerun{Count: 1}
	f.updateRun()
	f.reconcileAfter(time.Second)
	f.Expect(f.stages()["a"].Name).To(Equal(before["a"].Name))
	f.Expect(f.stages()["b"].Name).NotTo(Equal(before["b"].Name))
	f.Expect(kubetest.Reload(t, f.client, before["b"]).Labels).To(HaveKeyWithValue(v1alpha1.LabelSuperseded, "b"))

	f.endStage("b", v1alpha1.PhaseSucceeded)
	f.Expect(f.run.Status.Phase).To(Equal(v1alpha1.PhaseSucceeded))
}

func TestNoStageIsCreatedUnlessTheStartIsStored(t *testing.T) {
	refused := errors.New("connection refused")
	tests := map[string]struct{ writeErr, wantErr error }{
		"a conflict is a stale read": {writeErr: apierrors.NewConflict(corev1.Resource("runs"), "ci", refused)},
		"a failure is retried":       {writeErr: refused, wantErr: refused},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			failWrite := func(
				context.Context,
				client.Client,
				string,
				client.Object,
				...client.SubResourceUpdateOption,
			) error {
				return test.writeErr
			}
			f := newFixture(t, chain, interceptor.Funcs{SubResourceUpdate: failWrite})
			request := reconcile.Request{NamespacedName: client.ObjectKeyFromObject(f.run)}
			result, err := f.reconciler.Reconcile(t.Context(), request)
			f.Expect(errors.Is(err, test.wantErr)).To(BeTrue(), "got %v", err)
			f.Expect(result).To(BeZero())
			f.Expect(f.stages()).To(BeEmpty())
		})
	}
}

func TestSummaryWriteInterval(t *testing.T) {
	want := map[int]time.Duration{1: 250 * time.Millisecond, 100: time.Second, 2000: 5 * time.Second}
	for stages, interval := range want {
		NewWithT(t).Expect(summaryWriteInterval(stages)).To(Equal(interval))
	}
}
