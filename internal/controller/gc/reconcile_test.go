package gc

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/events"
	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/controller/podlogs"
	"windlass.dev/windlass/internal/kube/kubetest"
	"windlass.dev/windlass/internal/kube/throttle"
)

// fakeHistory gives the same answer for every run.
type fakeHistory int

const (
	historyIsDown fakeHistory = iota
	historyIsBehind
	historyHasAll
)

func (h fakeHistory) IsRecorded(client.Object, *v1alpha1.WorkflowRun, events.EventRecorder) bool {
	return h == historyHasAll
}

func (h fakeHistory) IsInBacklog(*v1alpha1.WorkflowRun) bool { return h == historyIsBehind }

func newClient(objects ...client.Object) client.Client {
	builder := kubetest.NewBuilder(objects...)
	_ = addIndexes(context.Background(), builder) // The builder never fails.
	return builder.Build()
}

// newRun returns the run "r", which ended an hour before kubetest.Now.
func newRun(t *testing.T, metadata, status string) *v1alpha1.WorkflowRun {
	return kubetest.Decode[v1alpha1.WorkflowRun](t, `{
		metadata: {namespace: ns, name: r, uid: r, `+metadata+`},
		status: {finishedAt: "2030-01-01T11:00:00Z", `+status+`}}`)
}

// newPod returns a pod of the Stage "s" of the run "r".
func newPod(t *testing.T, metadata string) *corev1.Pod {
	return kubetest.Decode[corev1.Pod](t, `metadata: {
		namespace: ns, name: p, labels: {windlass.dev/component: step, windlass.dev/run: r},
		ownerReferences: [{name: s, uid: s, controller: true}], `+metadata+`}`)
}

func TestTTL(t *testing.T) {
	const awaitingLogs = `finalizers: [windlass.dev/outcome], annotations: {windlass.dev/logs: "{}"}`
	for name, c := range map[string]struct {
		ttl, pod         string
		history          fakeHistory
		wantDeleted      bool
		wantRequeueAfter time.Duration
	}{
		"the time is up":        {ttl: "1h", history: historyHasAll, wantDeleted: true},
		"there is time left":    {ttl: "3h", history: historyHasAll, wantRequeueAfter: 2 * time.Hour},
		"history lacks the run": {ttl: "1h", history: historyIsDown},
		"history lacks a log":   {ttl: "1h", pod: awaitingLogs, history: historyHasAll, wantRequeueAfter: time.Second},
	} {
		g, run := NewWithT(t), newRun(t, "", `phase: Succeeded, ttl: {succeeded: `+c.ttl+`}`)
		cluster := newClient(run, newPod(t, c.pod))
		guard := HistoryGuard{history: c.history, cache: cluster}
		r := ttlReconciler{client: cluster, clock: kubetest.NewClock(), historyGuard: guard}
		g.Expect(kubetest.Reconcile(t, r, run).RequeueAfter).To(Equal(c.wantRequeueAfter), name)
		g.Expect(kubetest.Reload(t, cluster, run) == nil).To(Equal(c.wantDeleted), name)
	}
}

func TestPodGC(t *testing.T) {
	for name, c := range map[string]struct {
		run, pod, stageUID string
		wantDeleted        bool
	}{
		"the run has succeeded":  {"phase: Succeeded", "", "s", true},
		"the run has failed":     {"phase: Failed", "", "s", false},
		"the pod is still held":  {"phase: Succeeded", "finalizers: [windlass.dev/outcome]", "s", false},
		"its Stage was replaced": {"phase: Succeeded", "", "other", false},
	} {
		pod := newPod(t, c.pod)
		stage := kubetest.Decode[v1alpha1.Stage](t, `metadata: {namespace: ns, name: s, uid: `+c.stageUID+`}`)
		cluster := newClient(pod, stage, newRun(t, "", `frozen: {podGC: OnRunSuccess}, `+c.run))
		kubetest.Reconcile(t, podReconciler{client: cluster, gate: throttle.NewScheduler().NewGate()}, pod)
		stored := kubetest.Reload(t, cluster, pod)
		NewWithT(t).Expect(stored == nil || stored.DeletionTimestamp != nil).To(Equal(c.wantDeleted), name)
	}
}

func TestAClaimIsDeletedAccordingToRetain(t *testing.T) {
	for _, c := range []struct {
		retain, phase string
		wantDeleted   bool
	}{
		{"Never", "Running", false},
		{"Never", "Failed", true},
		{"OnFailure", "Failed", false},
		{"OnFailure", "Succeeded", true},
	} {
		claim := kubetest.Decode[corev1.PersistentVolumeClaim](t,
			`metadata: {namespace: ns, name: c, ownerReferences: [{name: r, uid: r, controller: true}]}`)
		claim.Annotations = map[string]string{v1alpha1.AnnotationRetain: c.retain}
		cluster := newClient(claim, newRun(t, "", "phase: "+c.phase))
		kubetest.Reconcile(t, claimReconciler{client: cluster}, claim)
		NewWithT(t).Expect(kubetest.Reload(t, cluster, claim) == nil).To(Equal(c.wantDeleted), "%+v", c)
	}
}

func TestWhenTheRecordFinalizerIsRemoved(t *testing.T) {
	const deleted = `deletionTimestamp: "2030-01-01T11:30:00Z"`
	for name, c := range map[string]struct {
		run, namespace string
		history        fakeHistory
		leaderFor      time.Duration
		wantRemoved    bool
	}{
		"it is recorded":                 {history: historyHasAll, wantRemoved: true},
		"it is not recorded":             {leaderFor: time.Hour},
		"deleted, under a new leader":    {run: deleted, leaderFor: time.Minute},
		"deleted, and the wait is over":  {run: deleted, leaderFor: time.Hour, wantRemoved: true},
		"deleted, and history is behind": {run: deleted, history: historyIsBehind, leaderFor: time.Hour},
		"its namespace is being deleted": {run: deleted, namespace: deleted, leaderFor: time.Minute, wantRemoved: true},
	} {
		run := newRun(t, `finalizers: [windlass.dev/record, example.com/keep], `+c.run, "phase: Failed")
		namespace := kubetest.Decode[corev1.Namespace](t, `metadata: {name: ns, finalizers: [a], `+c.namespace+`}`)
		cluster := newClient(run, namespace)
		var noArchiver *podlogs.Archiver
		kubetest.Reconcile(t, &recordReconciler{
			client: cluster, apiReader: cluster, clock: kubetest.NewClock(),
			history: c.history, logs: noArchiver.NewWatcher(), gate: throttle.NewScheduler().NewGate(),
			leaderSince:   func() time.Time { return kubetest.Now.Add(-c.leaderFor) },
			lastInBacklog: lru.New(1),
		}, run)
		NewWithT(t).Expect(awaitsRecord(kubetest.Reload(t, cluster, run))).To(Equal(!c.wantRemoved), name)
	}
}

func TestTheWaitForARecordStartsAgainAfterABacklog(t *testing.T) {
	g, clock := NewWithT(t), kubetest.NewClock()
	run := newRun(t, `finalizers: [windlass.dev/record], deletionTimestamp: "2030-01-01T11:00:00Z"`, "phase: Failed")
	cluster := newClient(kubetest.Decode[corev1.Namespace](t, `metadata: {name: ns}`))
	r := &recordReconciler{apiReader: cluster, clock: clock, history: historyIsBehind, lastInBacklog: lru.New(1)}
	leaderSince := kubetest.Now.Add(-time.Hour)
	g.Expect(r.shouldGiveUp(t.Context(), run, leaderSince)).To(BeFalse())

	r.history = historyIsDown
	clock.SetTime(kubetest.Now.Add(recordTimeout))
	g.Expect(r.shouldGiveUp(t.Context(), run, leaderSince)).To(BeFalse())
	clock.SetTime(kubetest.Now.Add(recordTimeout + time.Second))
	g.Expect(r.shouldGiveUp(t.Context(), run, leaderSince)).To(BeTrue())
}
