package follow_test

import (
	"context"
	"io"
	"testing"
	"testing/iotest"
	"time"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
)

const (
	pending   = v1alpha1.PhasePending
	active    = v1alpha1.PhaseRunning
	succeeded = v1alpha1.PhaseSucceeded
	failed    = v1alpha1.PhaseFailed
)

func TestEachChangeIsPrintedOnceAndInOrder(t *testing.T) {
	simulate(t, func(sim *simulation) {
		sim.follow()
		sim.run.Status.State = v1alpha1.State{Phase: pending, Message: "waiting for Workflow w"}
		sim.save(sim.run)
		stage := stageOf(sim.run, "build")
		stage.Status.StartedAt = new(metav1.NowMicro())
		sim.set(stage, pending, "", "")
		sim.set(stage, pending, v1alpha1.ReasonQuota, "waiting for quota")
		sim.save(stage)
		sim.launch(stage, 0, terminated, completeLog("first try\n"))
		stage.Status.Attempt, stage.Status.Launch.Number = 2, 1
		sim.set(stage, active, v1alpha1.ReasonBackoff, "attempt 1: exit code 1")
		sim.set(stage, active, "", "")
		sim.launch(stage, 1, terminated, completeLog("second try\n", "\n", "no newline"))
		time.Sleep(1500 * time.Millisecond)
		stage.Status.FinishedAt = new(metav1.NowMicro())
		sim.set(stage, failed, v1alpha1.ReasonExitCode, "exit code 1: \x1b[2J\u009b\rgone\n")
		sim.run.Status.Stages = []v1alpha1.StageSummary{
			{Name: "build", State: stage.Status.State},
			{Name: "ship", State: v1alpha1.State{Phase: v1alpha1.PhaseOmitted, Message: "build failed"}},
		}
		sim.Expect(sim.end(failed)).To(Equal([]string{
			"WorkflowRun run Pending: waiting for Workflow w",
			"[build] Pending: waiting for quota",
			"[build] Running",
			"[build] | first try",
			"[build] Retrying: attempt 1: exit code 1",
			"[build] Running (attempt 2)",
			"[build] | second try",
			"[build] | ",
			"[build] | no newline",
			`[build] Failed in 1.5s: exit code 1: \x1b[2J\u009b\rgone\n (attempt 2)`,
			"[ship] Omitted: build failed",
			"WorkflowRun run Failed",
		}))
	})
}

func TestARunThatHasAlreadyEndedIsPrintedInFull(t *testing.T) {
	simulate(t, func(sim *simulation) {
		stage := stageOf(sim.run, "loop")
		sim.set(stage, succeeded, "", "")
		sim.launch(stage, 0, terminated, completeLog("a\n"))
		sim.launch(stage, 1, terminated, completeLog("b\n"))
		sim.run.Status.Phase = succeeded
		sim.save(sim.run)
		sim.follow()
		sim.Expect((<-sim.results).Phase).To(Equal(succeeded))
		sim.Expect(sim.lines()).To(ContainElements("[loop] | a", "[loop] | b", "[loop] Succeeded"))
		sim.Expect(sim.lines()[len(sim.lines())-1]).To(Equal("WorkflowRun run Succeeded"))
	})
}

func TestOnlyDescendantsArePrintedWhateverTheOrderOfEvents(t *testing.T) {
	simulate(t, func(sim *simulation) {
		sim.follow()
		namesake := sim.run.DeepCopy()
		namesake.UID = "deleted"
		old := stageOf(namesake, "old")
		sim.set(old, failed, "", "")
		sim.launch(old, 0, terminated, completeLog("of another run\n"))

		outer := stageOf(sim.run, "outer")
		nested := &v1alpha1.WorkflowRun{ObjectMeta: childOf(outer, v1alpha1.KindStage, "nested", "outer")}
		inner := stageOf(nested, "inner")
		sim.launch(inner, 0, terminated, completeLog("deep\n"))
		sim.set(inner, succeeded, "", "")
		sim.save(nested)
		sim.set(outer, succeeded, "", "")
		sim.Expect(sim.end(succeeded)).To(Equal([]string{
			"[outer/inner] Running",
			"[outer/inner] | deep",
			"[outer/inner] Succeeded",
			"[outer] Succeeded",
			"WorkflowRun run Succeeded",
		}))
	})
}

func TestABrokenLogResumesWithNoLineLostOrRepeated(t *testing.T) {
	simulate(t, func(sim *simulation) {
		sim.follow()
		stage := stageOf(sim.run, "s")
		sim.save(stage)
		requests := 0
		sim.launch(stage, 0, running, func(ctx context.Context, options *corev1.PodLogOptions) (io.Reader, error) {
			requests++
			switch requests {
			case 1:
				lines := stamped(options, "same\n", "same\n", "same\n", "ha")
				return io.MultiReader(lines, iotest.ErrReader(io.ErrUnexpectedEOF)), nil
			case 2:
				return nil, io.ErrClosedPipe
			case 3:
				lines := stamped(options, "same\n", "same\n", "same\n", "half\n")
				return io.MultiReader(lines, silentReader{ctx.Done()}), nil
			}
			return stamped(options, "same\n", "same\n", "same\n", "half\n", "last\n"), nil
		})
		time.Sleep(time.Minute)
		sim.Expect(sim.lines()).To(ContainElement("[s] | half"), "a log is live")
		sim.set(stage, succeeded, "", "")
		sim.Expect(sim.end(succeeded)).To(Equal([]string{
			"[s] Running",
			"[s] | same",
			"[s] | same",
			"[s] | same",
			"[s] | half",
			"[s] | last",
			"[s] Succeeded",
			"WorkflowRun run Succeeded",
		}))
	})
}

func TestASilentNodeCostsAWarningAndNotTheEnd(t *testing.T) {
	simulate(t, func(sim *simulation) {
		sim.follow()
		stage := stageOf(sim.run, "s")
		sim.save(stage)
		sim.launch(stage, 0, running, func(ctx context.Context, _ *corev1.PodLogOptions) (io.Reader, error) {
			return silentReader{ctx.Done()}, nil
		})
		sim.Expect(sim.end(v1alpha1.PhaseError)).To(Equal([]string{
			"[s] Running",
			"warning: [s] the log of pod " + stage.Name + "-0 may be incomplete: the node did not answer",
			"WorkflowRun run Error",
		}))
	})
}

func TestWatchesResume(t *testing.T) {
	simulate(t, func(sim *simulation) {
		sim.follow()
		sim.breakWatches()
		time.Sleep(time.Minute)
		sim.set(stageOf(sim.run, "s"), active, "", "")
		sim.Expect(sim.lines()).To(Equal([]string{"[s] Running"}))
		sim.Expect(sim.end(succeeded)).To(HaveLen(2))
	})
}

func TestADeletedRunIsCancelled(t *testing.T) {
	for name, early := range map[string]bool{"before it is watched": true, "while it is watched": false} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(sim *simulation) {
				if !early {
					sim.follow()
				}
				sim.Expect(sim.Delete(sim.t.Context(), sim.run)).To(Succeed())
				if early {
					sim.follow()
				}
				sim.Expect((<-sim.results).Phase).To(Equal(v1alpha1.PhaseCancelled))
				sim.Expect(sim.lines()).To(Equal([]string{"WorkflowRun run Cancelled: it was deleted"}))
			})
		})
	}
}
