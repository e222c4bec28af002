package stage

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/go-logr/logr"
	. "github.com/onsi/gomega"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/expectations"
	"windlass.dev/windlass/internal/kube/kubetest"
)

const container = `container: {image: i, command: [work]}`

func TestAStageEnds(t *testing.T) {
	tests := map[string]struct {
		stage string
		// exitCodes has one code for each wave of pods.
		exitCodes   []int32
		wantPhase   v1alpha1.Phase
		wantMessage string
	}{
		"a pod succeeds": {
			stage: container, exitCodes: []int32{0}, wantPhase: v1alpha1.PhaseSucceeded,
		},
		"a pod fails": {
			stage: container, exitCodes: []int32{3}, wantPhase: v1alpha1.PhaseFailed, wantMessage: "exit code 3",
		},
		"a retry succeeds": {
			stage: container + ", retry: {limit: 1}", exitCodes: []int32{3, 0}, wantPhase: v1alpha1.PhaseSucceeded,
		},
		"the retries run out": {
			stage: container + ", retry: {limit: 1}", exitCodes: []int32{3, 4},
			wantPhase: v1alpha1.PhaseFailed, wantMessage: "exit code 4",
		},
		"a loop runs two items at a time": {
			stage: container + ", forEach: 'range(5)', parallelism: 2", exitCodes: []int32{0, 0, 0},
			wantPhase: v1alpha1.PhaseSucceeded,
		},
		"failFast starts no more items": {
			stage: container + ", forEach: 'range(5)', parallelism: 1, failFast: true", exitCodes: []int32{3},
			wantPhase: v1alpha1.PhaseFailed, wantMessage: "1 of 5 items failed",
		},
		"a loop's list is no list": {
			stage: container + `, forEach: "fromJSON('7')"`, wantPhase: v1alpha1.PhaseError, wantMessage: "not a list",
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, "stages: [{name: a, "+test.stage+"}]", logr.Discard())
			for _, exitCode := range test.exitCodes {
				f.endPods(exitCode)
				f.wait(time.Minute)
			}
			f.Expect(f.unfinishedPods()).To(BeEmpty())
			status := f.stage("a").Status
			f.Expect(status.Phase).To(Equal(test.wantPhase))
			f.Expect(status.Message).To(ContainSubstring(test.wantMessage))
		})
	}
}

func TestARetryWaitsForItsBackoff(t *testing.T) {
	f := newFixture(t, "stages: [{name: a, retry: {limit: 1}, "+container+"}]", logr.Discard())
	f.endPods(3)
	stage := f.stage("a")
	backoff := stage.Status.Launch.NotBefore.Sub(f.clock.Now())
	f.Expect(kubetest.Reconcile(t, f.stages, stage).RequeueAfter).To(Equal(backoff))

	f.wait(backoff - time.Millisecond)
	f.Expect(f.unfinishedPods()).To(BeEmpty())
	f.wait(time.Millisecond)
	f.Expect(f.unfinishedPods()).To(HaveLen(1))
}

func TestTheStartOfAPodIsWrittenAfterADelay(t *testing.T) {
	f := newFixture(t, "stages: [{name: a, "+container+"}]", logr.Discard())
	f.Expect(f.stage("a").Status.Launch.Name).To(BeEmpty())
	f.wait(maxWriteDelay)
	f.Expect(f.stage("a").Status.Launch.Name).To(Equal(f.unfinishedPods()[0].Name))
}

func TestALockLetsOneStageRunAtATime(t *testing.T) {
	stage := "locks: [{name: db}], " + container
	f := newFixture(t, "stages: [{name: a, "+stage+"}, {name: b, "+stage+"}]", logr.Discard())
	for range 2 {
		f.Expect(f.unfinishedPods()).To(HaveLen(1))
		f.endPods(0)
	}
	f.Expect(f.run().Status.Phase).To(Equal(v1alpha1.PhaseSucceeded))
}

// outdatedClient is a cache that still has an old version of one Stage.
type outdatedClient struct {
	client.Client
	old *v1alpha1.Stage
}

func (c outdatedClient) Get(
	ctx context.Context, key client.ObjectKey, into client.Object, _ ...client.GetOption,
) error {
	if stage, isStage := into.(*v1alpha1.Stage); isStage {
		c.old.DeepCopyInto(stage)
		return nil
	}
	return c.Client.Get(ctx, key, into)
}

func TestNothingIsStartedFromAnOutdatedStage(t *testing.T) {
	f := newFixture(t, "stages: [{name: a, retry: {limit: 1}, "+container+"}]", logr.Discard())
	f.endPods(3)
	waitingForRetry := f.stage("a")
	cancelled := waitingForRetry.DeepCopy()
	cancelled.Spec.Cancel = v1alpha1.CancelStop
	f.update(cancelled)

	f.stages.Tracker = expectations.New(outdatedClient{Client: f.client, old: waitingForRetry}, f.client)
	f.clock.Step(time.Hour)
	f.Expect(kubetest.Reconcile(t, f.stages, waitingForRetry)).To(BeZero())
	f.Expect(f.unfinishedPods()).To(BeEmpty())
}

func TestACancelledStageSaysWhatCancelledIt(t *testing.T) {
	const nested = `
templates: [{name: graph, stages: [{name: inner, sleep: 1h}, {name: later, needs: [inner], sleep: 1s}]}]
stages: [{name: outer, uses: {template: graph}}]`
	cancelRun := func(f *fixture) {
		run := f.run()
		run.Spec.Cancel = v1alpha1.CancelStop
		f.update(run)
	}
	waitAMinute := func(f *fixture) { f.wait(time.Minute) }
	tests := map[string]struct {
		workflow string
		act      func(*fixture)
		want     string
	}{
		"a request to the Stage": {
			workflow: "stages: [{name: inner, sleep: 1h}]",
			act: func(f *fixture) {
				stage := f.stage("inner")
				stage.Spec.Cancel = v1alpha1.CancelTerminate
				f.update(stage)
			},
			want: `by a request that set spec.cancel to Terminate on Stage ci-inner-\w+`,
		},
		"a request to the outermost run": {
			workflow: nested, act: cancelRun, want: "by a request that set spec.cancel to Stop on run ci",
		},
		"the outermost run's timeout": {
			workflow: nested + "\ntimeout: 30s", act: waitAMinute, want: "because run ci timed out after 30s",
		},
		"failFast": {
			workflow: "{failFast: true, stages: [{name: inner, sleep: 1h}, {name: test, " + container + "}]}",
			act:      func(f *fixture) { f.endPods(3) },
			want:     "by failFast in run ci, because stage test failed",
		},
		"the parent Stage's timeout": {
			workflow: strings.Replace(nested, "name: outer,", "name: outer, timeout: 30s,", 1),
			act:      waitAMinute,
			want:     `by its parent Stage ci-outer-\w+: timed out after 30s`,
		},
	}
	for name, test := range tests {
		t.Run(name, func(t *testing.T) {
			f := newFixture(t, test.workflow, logr.Discard())
			test.act(f)
			status := f.stage("inner").Status
			f.Expect(status.Phase).To(Equal(v1alpha1.PhaseCancelled))
			f.Expect(status.Message).To(MatchRegexp("^it was cancelled " + test.want + "$"))
		})
	}
}

func TestALongLoopCreatesShardsAndEndsIfOneIsRemoved(t *testing.T) {
	f := newFixture(t, "stages: [{name: a, forEach: 'range(250)', parallelism: 1, sleep: 1h}]", logr.Discard())
	f.wait(maxWriteDelay)
	var loopStage, shard *v1alpha1.Stage
	var ranges []v1alpha1.Shard
	for _, stage := range f.listStages() {
		if stage.Spec.Origin.Shard == nil {
			loopStage = &stage
			continue
		}
		shard = &stage
		ranges = append(ranges, *stage.Spec.Origin.Shard)
	}
	f.Expect(ranges).To(ContainElements(v1alpha1.Shard{Count: 100}, v1alpha1.Shard{Offset: 100, Count: 100}))
	f.Expect(loopStage.Status.Loop.Active).To(BeEquivalentTo(1), "the shards share the loop's parallelism")

	shard.Finalizers = nil
	f.Expect(f.client.Update(t.Context(), shard)).To(Succeed())
	f.Expect(f.client.Delete(t.Context(), shard)).To(Succeed())
	f.settle()
	f.Expect(f.run().Status.Message).To(ContainSubstring("was removed before the loop had ended"))
}

func TestAPodIsNeededUntilItsOutcomeIsRecorded(t *testing.T) {
	f := newFixture(t, "stages: [{name: a, retry: {limit: 1}, "+container+"}]", logr.Discard())
	first := &f.unfinishedPods()[0]
	f.Expect(NeedsPod(f.stage("a"), first)).To(BeTrue())

	f.endPods(3)
	f.wait(time.Minute)
	second := &f.unfinishedPods()[0]
	f.Expect(NeedsPod(f.stage("a"), first)).To(BeFalse())
	f.Expect(NeedsPod(f.stage("a"), second)).To(BeTrue())
}
