package recorder

import (
	"context"
	"errors"
	"io"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/tools/cache"
	clocktesting "k8s.io/utils/clock/testing"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/namespaces"
	"windlass.dev/windlass/internal/kube/kubetest"
)

const testRetention = 24 * time.Hour

// fixture is a Recorder with a SQLite database and a fake cluster. The tests call its steps themselves, instead of
// starting its goroutines.
type fixture struct {
	*WithT
	*Recorder
	ctx       context.Context
	fakeClock *clocktesting.FakeClock
	run       *v1alpha1.WorkflowRun
}

// newFixture returns a fixture whose cluster has a run that failed just now, with the given changes.
func newFixture(t *testing.T, change func(*v1alpha1.WorkflowRun)) *fixture {
	t.Helper()
	f := &fixture{WithT: NewWithT(t), ctx: t.Context(), fakeClock: kubetest.NewClock()}
	f.run = kubetest.Decode[v1alpha1.WorkflowRun](t, `{metadata: {namespace: team, name: build, uid: run-uid},
		status: {phase: Failed, finishedAt: "2030-01-01T12:00:00Z"}}`)
	change(f.run)
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: "team", UID: "team-uid"}}
	cluster := kubetest.NewClient(f.run, namespace)

	var err error
	settings := Settings{Dir: t.TempDir(), Retention: testRetention}
	f.Recorder, err = New(settings, cluster, namespaces.NewResolver(cluster, ""), f.fakeClock, logr.Discard())
	f.Expect(err).NotTo(HaveOccurred())
	t.Cleanup(func() { f.Expect(f.db.Close()).To(Succeed()) })
	f.Expect(f.reopenAfterFailure(f.ctx)).To(Succeed())
	close(f.firstOpenDone)
	return f
}

func unchanged(*v1alpha1.WorkflowRun) {}

// captureRun captures the run, and reports whether its record is in the spool afterwards.
func (f *fixture) captureRun() bool {
	f.Expect(f.tryCapture()).To(Succeed())
	return f.spool.hasRound(string(f.run.UID), 0)
}

func (f *fixture) tryCapture() error {
	cachedRuns := cache.NewStore(cache.MetaNamespaceKeyFunc)
	f.Expect(cachedRuns.Add(trimRun(f.run))).To(Succeed())
	key := runKey{NamespacedName: client.ObjectKeyFromObject(f.run), uid: string(f.run.UID)}
	return f.capture(f.ctx, key, cachedRuns)
}

func (f *fixture) flush() {
	f.Expect(f.flushSpool(f.ctx)).To(Succeed())
}

func (f *fixture) confirm() error {
	return f.Confirm(f.ctx, client.ObjectKeyFromObject(f.run), string(f.run.UID), currentRound(f.run))
}

func TestWhichRunsAreCaptured(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*v1alpha1.WorkflowRun)
		want   bool
	}{
		"ended":   {unchanged, true},
		"running": {func(run *v1alpha1.WorkflowRun) { run.Status.Phase = v1alpha1.PhaseRunning }, false},
		"deleted while running": {func(run *v1alpha1.WorkflowRun) {
			run.Status.Phase = v1alpha1.PhaseRunning
			run.DeletionTimestamp = &metav1.Time{Time: kubetest.Now}
			run.Finalizers = []string{v1alpha1.FinalizerRecord}
		}, true},
		"restored from a backup": {func(run *v1alpha1.WorkflowRun) {
			run.Annotations = map[string]string{v1alpha1.AnnotationStartedAs: "build/original-uid"}
		}, false},
		"already past its retention": {func(run *v1alpha1.WorkflowRun) {
			run.Status.FinishedAt.Time = kubetest.Now.Add(-2 * testRetention)
		}, false},
	} {
		f := newFixture(t, test.change)
		f.Expect(f.captureRun()).To(Equal(test.want), name)
	}
}

func TestARunIsRecordedOnceItsNamespaceHasRoom(t *testing.T) {
	f, errFull := newFixture(t, unchanged), errors.New("full")
	f.CheckRoom = func(context.Context, string) error { return errFull }
	f.Expect(f.tryCapture()).To(MatchError(errFull))

	f.CheckRoom = func(context.Context, string) error { return nil }
	f.Expect(f.captureRun()).To(BeTrue())
	f.flush()
	f.Expect(f.db.SizeOf(f.ctx, namespaces.Identity{Name: "team", UID: "team-uid"})).To(BeNumerically(">", 1024))
	f.Expect(f.db.SizeOf(f.ctx, namespaces.Identity{Name: "team", UID: "another"})).To(BeZero())
}

func TestARecordIsStoredOnceAndExpires(t *testing.T) {
	f := newFixture(t, unchanged)
	f.captureRun()
	f.flush()
	f.Expect(f.Stat(f.ctx, "run-uid")).To(HaveField("NamespaceUID", "team-uid"))
	f.Expect(f.confirm()).To(Succeed())
	f.Expect(f.captureRun()).To(BeFalse())

	f.fakeClock.Step(testRetention)
	f.Expect(f.deleteExpired(f.ctx)).To(Succeed())
	f.Expect(f.Stat(f.ctx, "run-uid")).NotTo(BeNil())
	f.fakeClock.Step(time.Second)
	f.Expect(f.deleteExpired(f.ctx)).To(Succeed())
	f.Expect(f.Stat(f.ctx, "run-uid")).To(BeNil())
}

func TestAnErasedRunIsConfirmedWithoutARecord(t *testing.T) {
	f := newFixture(t, unchanged)
	f.Expect(f.db.MarkErased(f.ctx, "team", "run-uid", kubetest.Now)).To(Succeed())
	f.Expect(f.captureRun()).To(BeFalse())
	f.Expect(f.confirm()).To(Succeed())
}

func TestConfirmSaysWhyARecordCannotBeWritten(t *testing.T) {
	f := newFixture(t, unchanged)
	f.Expect(f.spool.add("other-uid", 0, func(io.Writer) error { return syscall.ENOSPC })).NotTo(Succeed())
	f.Expect(f.confirm()).To(MatchError(ContainSubstring("volume is full")))
	f.setWriteError(errors.New("the disk has failed"))
	f.Expect(f.confirm()).To(MatchError("history's database cannot be used: the disk has failed"))
}

func TestABacklogIsToldFromAFailure(t *testing.T) {
	f := newFixture(t, unchanged)
	f.queue = newQueue()
	defer f.queue.ShutDown()
	waiting := runKey{uid: "waiting-uid"}
	f.queue.Add(waiting)
	f.Expect(f.explainDelay(waiting, 0)).NotTo(MatchError(ErrBacklog), "nothing has ever been stored")

	f.captureRun()
	f.flush()
	f.Expect(f.explainDelay(waiting, 0)).To(MatchError(ErrBacklog))

	f.queue.AddRateLimited(waiting)
	f.Expect(f.explainDelay(waiting, 0)).NotTo(MatchError(ErrBacklog), "capturing this run has failed")
}

func TestADamagedFileIsPutAsideAndTheRestIsStored(t *testing.T) {
	f := newFixture(t, unchanged)
	damaged := filepath.Join(f.spool.dir, "a-damaged")
	f.Expect(os.WriteFile(damaged, []byte("not a record"), 0o600)).To(Succeed())
	f.captureRun()
	f.flush()
	f.Expect(f.confirm()).To(Succeed())
	f.Expect(filepath.Glob(filepath.Join(f.spool.dir, "*"))).To(ConsistOf(damaged + unreadableExtension))
}
