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
	simulate(t, func(w *world) {
		w.follow()
		w.run.Status.State = v1alpha1.State{Phase: pending, Message: "waiting for Workflow w"}
		w.save(w.run)
		stage := stageOf(w.run, "build")
		stage.Status.StartedAt = new(metav1.NowMicro())
		w.set(stage, pending, "", "")
		w.set(stage, pending, v1alpha1.ReasonQuota, "waiting for quota")
		w.save(stage)
		w.launch(stage, 0, terminated, whole("first try\n"))
		stage.Status.Attempt, stage.Status.Launch.Number = 2, 1
		w.set(stage, active, v1alpha1.ReasonBackoff, "attempt 1: exit code 1")
		w.set(stage, active, "", "")
		w.launch(stage, 1, terminated, whole("second try\n", "\n", "no newline"))
		time.Sleep(1500 * time.Millisecond)
		stage.Status.FinishedAt = new(metav1.NowMicro())
		w.set(stage, failed, v1alpha1.ReasonExitCode, "exit code 1: \x1b[2J\u009b\rgone\n")
		w.run.Status.Stages = []v1alpha1.StageSummary{
			{Name: "build", State: stage.Status.State},
			{Name: "ship", State: v1alpha1.State{Phase: v1alpha1.PhaseOmitted, Message: "build failed"}},
		}
		w.Expect(w.end(failed)).To(Equal([]string{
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
	simulate(t, func(w *world) {
		stage := stageOf(w.run, "loop")
		w.set(stage, succeeded, "", "")
		w.launch(stage, 0, terminated, whole("a\n"))
		w.launch(stage, 1, terminated, whole("b\n"))
		w.run.Status.Phase = succeeded
		w.save(w.run)
		w.follow()
		w.Expect((<-w.results).Phase).To(Equal(succeeded))
		w.Expect(w.lines()).To(ContainElements("[loop] | a", "[loop] | b", "[loop] Succeeded"))
		w.Expect(w.lines()[len(w.lines())-1]).To(Equal("WorkflowRun run Succeeded"))
	})
}

func TestOnlyDescendantsArePrintedWhateverTheOrderOfEvents(t *testing.T) {
	simulate(t, func(w *world) {
		w.follow()
		namesake := w.run.DeepCopy()
		namesake.UID = "deleted"
		old := stageOf(namesake, "old")
		w.set(old, failed, "", "")
		w.launch(old, 0, terminated, whole("of another run\n"))

		outer := stageOf(w.run, "outer")
		nested := &v1alpha1.WorkflowRun{ObjectMeta: childOf(outer, v1alpha1.KindStage, "nested", "outer")}
		inner := stageOf(nested, "inner")
		w.launch(inner, 0, terminated, whole("deep\n"))
		w.set(inner, succeeded, "", "")
		w.save(nested)
		w.set(outer, succeeded, "", "")
		w.Expect(w.end(succeeded)).To(Equal([]string{
			"[outer/inner] Running", "[outer/inner] | deep", "[outer/inner] Succeeded", "[outer] Succeeded", "WorkflowRun run Succeeded",
		}))
	})
}

func TestABrokenLogResumesWithNoLineLostOrRepeated(t *testing.T) {
	simulate(t, func(w *world) {
		w.follow()
		stage := stageOf(w.run, "s")
		w.save(stage)
		requests := 0
		w.launch(stage, 0, running, func(ctx context.Context, options *corev1.PodLogOptions) (io.Reader, error) {
			requests++
			switch requests {
			case 1:
				return io.MultiReader(stamped(options, "same\n", "same\n", "same\n", "ha"), iotest.ErrReader(io.ErrUnexpectedEOF)), nil
			case 2:
				return nil, io.ErrClosedPipe
			case 3:
				return io.MultiReader(stamped(options, "same\n", "same\n", "same\n", "half\n"), silence{ctx.Done()}), nil
			}
			return stamped(options, "same\n", "same\n", "same\n", "half\n", "last\n"), nil
		})
		time.Sleep(time.Minute)
		w.Expect(w.lines()).To(ContainElement("[s] | half"), "a log is live")
		w.set(stage, succeeded, "", "")
		w.Expect(w.end(succeeded)).To(Equal([]string{
			"[s] Running", "[s] | same", "[s] | same", "[s] | same", "[s] | half", "[s] | last", "[s] Succeeded", "WorkflowRun run Succeeded",
		}))
	})
}

func TestASilentNodeCostsAWarningAndNotTheEnd(t *testing.T) {
	simulate(t, func(w *world) {
		w.follow()
		stage := stageOf(w.run, "s")
		w.save(stage)
		w.launch(stage, 0, running, func(ctx context.Context, _ *corev1.PodLogOptions) (io.Reader, error) {
			return silence{ctx.Done()}, nil
		})
		w.Expect(w.end(v1alpha1.PhaseError)).To(Equal([]string{
			"[s] Running", "warning: [s] the log of pod " + stage.Name + "-0 may be incomplete: the node did not answer", "WorkflowRun run Error",
		}))
	})
}

func TestWatchesResume(t *testing.T) {
	simulate(t, func(w *world) {
		w.follow()
		w.breakWatches()
		time.Sleep(time.Minute)
		w.set(stageOf(w.run, "s"), active, "", "")
		w.Expect(w.lines()).To(Equal([]string{"[s] Running"}))
		w.Expect(w.end(succeeded)).To(HaveLen(2))
	})
}

func TestADeletedRunIsCancelled(t *testing.T) {
	for name, early := range map[string]bool{"before it is watched": true, "while it is watched": false} {
		t.Run(name, func(t *testing.T) {
			simulate(t, func(w *world) {
				if !early {
					w.follow()
				}
				w.Expect(w.Delete(w.t.Context(), w.run)).To(Succeed())
				if early {
					w.follow()
				}
				w.Expect((<-w.results).Phase).To(Equal(v1alpha1.PhaseCancelled))
				w.Expect(w.lines()).To(Equal([]string{"WorkflowRun run Cancelled: it was deleted"}))
			})
		})
	}
}
