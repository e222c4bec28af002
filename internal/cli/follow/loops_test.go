package follow_test

import (
	"context"
	"fmt"
	"io"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
)

func itemPod(stage *v1alpha1.Stage, index int, state corev1.ContainerState) *corev1.Pod {
	pod := podOf(stage, index, state)
	pod.Labels[v1alpha1.LabelItem] = strconv.Itoa(index)
	return pod
}

func (sim *simulation) loop(name string, total int32) *v1alpha1.Stage {
	stage := stageOf(sim.run, name)
	stage.Status.Loop = &v1alpha1.LoopStatus{Total: total}
	sim.set(stage, active, "", "")
	return stage
}

func (sim *simulation) nest(stage *v1alpha1.Stage, name string, labels ...string) *v1alpha1.WorkflowRun {
	meta := childOf(stage, v1alpha1.KindStage, name, stage.Labels[v1alpha1.LabelStage])
	run := &v1alpha1.WorkflowRun{ObjectMeta: meta}
	for i := 0; i < len(labels); i += 2 {
		run.Labels[labels[i]] = labels[i+1]
	}
	sim.save(run)
	return run
}

func TestALongLoopIsPrintedAtASteadyPace(t *testing.T) {
	simulate(t, func(sim *simulation) {
		sim.follow()
		stage := sim.loop("s", 1000)
		shard := &v1alpha1.Stage{ObjectMeta: childOf(stage, v1alpha1.KindStage, "shard", "s")}
		shard.Spec.Origin.Shard = &v1alpha1.Shard{Count: 100}
		sim.set(shard, active, "", "")
		sim.start(itemPod(shard, 7, terminated), completeLog("seven\n"))
		for range 100 {
			stage.Status.Loop.Succeeded++
			sim.save(stage)
			time.Sleep(30 * time.Millisecond)
		}
		time.Sleep(time.Minute)
		want := []string{
			"[s] Running: 1000 items",
			"[s#7] | seven",
			"[s] Running: 67 of 1000 items done",
			"[s] Running: 100 of 1000 items done",
		}
		for index := range int32(50) {
			item := v1alpha1.ItemStatus{Index: index}
			item.State = v1alpha1.State{Phase: failed, Message: "exit code 1"}
			shard.Status.Items = append(shard.Status.Items, item)
			sim.save(shard)
			if index < 10 {
				want = append(want, fmt.Sprintf("[s#%d] Failed: exit code 1", index))
			}
		}
		stage.Status.Loop.Failed = 50
		sim.set(stage, succeeded, "", "")
		sim.Expect(sim.end(succeeded)).
			To(Equal(append(want, "[s] Succeeded: 1000 items, 50 failed", "WorkflowRun run Succeeded")))
	})
}

func TestFewLogsAreOpenAtOnceAndNoneIsLost(t *testing.T) {
	simulate(t, func(sim *simulation) {
		sim.follow()
		stage := sim.loop("s", 100)
		var (
			streams atomic.Int32
			want    []string
		)
		for index := range 100 {
			pod := itemPod(stage, index, running)
			sim.start(pod, func(ctx context.Context, options *corev1.PodLogOptions) (io.Reader, error) {
				if !options.Follow {
					return stamped(options, "line\n"), nil
				}
				streams.Add(1)
				return silentReader{ctx.Done()}, nil
			})
			want = append(want, fmt.Sprintf("[s#%d] | line", index))
		}
		sim.Expect(streams.Load()).To(BeEquivalentTo(32))
		sim.start(itemPod(stage, 100, terminated), completeLog("quick\n"))
		time.Sleep(time.Second)
		sim.Expect(sim.lines()).To(ContainElement("[s#100] | quick"), "it does not wait for those that run")
		sim.Expect(sim.end(succeeded)).To(ContainElements(want))
	})
}

func TestDeletedPodsCostOneWarning(t *testing.T) {
	simulate(t, func(sim *simulation) {
		sim.follow()
		stage := sim.loop("s", 5)
		for index := range 5 {
			pod := itemPod(stage, index, terminated)
			sim.start(pod, func(context.Context, *corev1.PodLogOptions) (io.Reader, error) {
				return nil, apierrors.NewNotFound(corev1.Resource("pods"), "p")
			})
		}
		sim.Expect(sim.end(succeeded)).To(HaveExactElements(
			"[s] Running: 5 items",
			MatchRegexp(`^warning: \[s#\d\] pod \S+ was deleted before its log`),
			"WorkflowRun run Succeeded"))
	})
}

func TestWithinALongLoopOnlyApprovalsArePrinted(t *testing.T) {
	simulate(t, func(sim *simulation) {
		sim.follow()
		sim.set(stageOf(sim.nest(sim.loop("short", 20), "a", v1alpha1.LabelItem, "3"), "work"), active, "", "")
		item := sim.nest(sim.loop("long", 21), "b", v1alpha1.LabelItem, "3")
		sim.set(stageOf(item, "work"), active, "", "")
		ask := stageOf(item, "ask")
		ask.Spec.Outputs = []v1alpha1.Output{{Name: "n", Type: v1alpha1.TypeInteger}, {Name: "note", Optional: true}}
		sim.set(ask, v1alpha1.PhaseWaiting, v1alpha1.ReasonApproval, "waiting for approval: Ship?")
		sim.save(ask)
		sim.Expect(sim.lines()).To(Equal([]string{
			"[short] Running: 20 items",
			"[short#3/work] Running",
			"[long] Running: 21 items",
			"[long#3/ask] Waiting for approval: Ship?",
			"  to approve, with your own outputs: windlass approve run 'long#3/ask' --set 'n=0' -n ns",
			"  to reject: windlass reject run 'long#3/ask' -n ns",
		}))
		sim.end(succeeded)
	})
}

func TestEachNestedRunIsPrintedAndNotEchoed(t *testing.T) {
	simulate(t, func(sim *simulation) {
		sim.follow()
		outer := stageOf(sim.run, "outer")
		outer.Spec.Work, outer.Status.Launch.Name = v1alpha1.Work{Uses: &v1alpha1.TemplateRef{Template: "t"}}, "first"
		sim.set(outer, active, v1alpha1.ReasonLock, "waiting for lock l")
		first := sim.nest(outer, "first")
		first.Status.State = v1alpha1.State{Phase: pending, Reason: v1alpha1.ReasonLock, Message: "waiting for lock l"}
		sim.save(first)
		sim.set(stageOf(first, "inner"), failed, "", "")
		sim.set(stageOf(sim.nest(outer, "second"), "inner"), succeeded, "", "")
		sim.Expect(sim.end(succeeded)).To(Equal([]string{
			"[outer] Running",
			"[outer] Pending: waiting for lock l",
			"[outer/inner] Failed",
			"[outer/inner] Succeeded",
			"WorkflowRun run Succeeded",
		}))
	})
}

func TestARerunIsFollowedIfItIsAskedForInTime(t *testing.T) {
	simulate(t, func(sim *simulation) {
		sim.follow()
		kept, old := stageOf(sim.run, "a"), stageOf(sim.run, "b")
		sim.set(kept, succeeded, "", "")
		sim.set(old, failed, "", "")
		sim.run.Status.Phase, sim.run.Spec.Rerun = failed, &v1alpha1.Rerun{Count: 1}
		sim.save(sim.run)
		sim.save(sim.run)
		sim.run.Status.Phase = active
		sim.run.Status.Round = v1alpha1.RoundStatus{Number: 1, Kept: map[string]string{"a": kept.Name}}
		sim.run.Status.StartedAt = new(metav1.Now())
		sim.save(sim.run)
		old.Labels = map[string]string{v1alpha1.LabelRun: "run", v1alpha1.LabelSuperseded: "b"}
		sim.save(old)
		fresh := stageOf(sim.run, "b")
		sim.set(fresh, succeeded, "", "")
		sim.run.Status.Stages = []v1alpha1.StageSummary{
			{Name: "a", State: kept.Status.State},
			{Name: "b", State: fresh.Status.State},
		}
		sim.Expect(sim.end(succeeded)).To(Equal([]string{
			"[a] Succeeded",
			"[b] Failed",
			"WorkflowRun run Failed",
			"WorkflowRun run Rerunning: rerun.count is 1",
			"[b] Succeeded",
			"WorkflowRun run Succeeded",
		}))
	})
}
