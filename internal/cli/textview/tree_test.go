package textview_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/cli/console"
	"windlass.dev/windlass/internal/cli/textview"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/view/runtree"
)

func TestALargeRunFitsASmallTerminal(t *testing.T) {
	running := v1alpha1.State{Phase: v1alpha1.PhaseRunning}
	run := &v1alpha1.WorkflowRun{ObjectMeta: metav1.ObjectMeta{Name: "big", UID: "1"}}
	run.Status.State = running
	for i := range 150 {
		run.Status.Stages = append(run.Status.Stages, v1alpha1.StageSummary{
			Name:  fmt.Sprint("s", i),
			State: v1alpha1.State{Phase: v1alpha1.PhaseSucceeded},
		})
	}
	run.Status.Stages[70].State = v1alpha1.State{
		Phase:   v1alpha1.PhaseFailed,
		Message: "\x1b[2J" + strings.Repeat("long ", 20),
	}
	run.Status.Stages[140].State = running
	loop := &v1alpha1.Stage{ObjectMeta: metav1.ObjectMeta{Name: names.Stage("big", "1", "s140", 0)}}
	loop.Status.State, loop.Status.Loop = running, &v1alpha1.LoopStatus{Total: 100_000, Succeeded: 50_000, Active: 9}
	snapshot := runtree.NewSnapshot(run)
	snapshot.Put(loop)

	tree := textview.Tree{Paint: func(_ console.Colour, text string) string { return text }, Width: 50, Height: 4}
	NewWithT(t).Expect(tree.Draw(snapshot.Root())).To(HaveExactElements(
		"● big █████░ 149/150",
		`├ ✗ s70  \x1b[2Jlong long long long long long lon…`,
		"└ ● s140 ███░░░ 50,000/100,000, 9 active",
		"… 148 more: 148 Succeeded",
	))
}
