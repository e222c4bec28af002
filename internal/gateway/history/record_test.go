package history_test

import (
	"bytes"
	"testing"

	"github.com/klauspost/compress/zstd"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/history"
	"windlass.dev/windlass/internal/kube/kubetest"
)

// newChildStage returns a Stage of the run named build.
func newChildStage(name string, phase v1alpha1.Phase) *v1alpha1.Stage {
	stage := &v1alpha1.Stage{ObjectMeta: metav1.ObjectMeta{
		Namespace:  "team",
		Name:       name,
		Labels:     map[string]string{v1alpha1.LabelRun: "build"},
		Finalizers: []string{v1alpha1.FinalizerOutcome},
	}}
	stage.Status.Phase = phase
	return stage
}

func writeRecord(t *testing.T, run *v1alpha1.WorkflowRun, objects ...client.Object) *bytes.Buffer {
	t.Helper()
	var record bytes.Buffer
	NewWithT(t).Expect(history.Write(t.Context(), &record, kubetest.NewClient(objects...), run)).To(Succeed())
	return &record
}

func TestARecordHasItsOwnRunsStagesWithoutFinalizers(t *testing.T) {
	g := NewWithT(t)
	run := kubetest.Decode[v1alpha1.WorkflowRun](t, `{metadata: {namespace: team, name: build},
		spec: {rerun: {count: 1}}, status: {phase: Succeeded}}`)
	otherRunsStage := newChildStage("other", v1alpha1.PhaseFailed)
	otherRunsStage.Labels[v1alpha1.LabelRun] = "another"

	record, err := history.Read(writeRecord(t, run, newChildStage("compile", v1alpha1.PhaseSucceeded), otherRunsStage))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(record.Run.IsFinished()).To(BeTrue(), "the rerun that has not begun is not recorded")
	g.Expect(record.Stages).To(ConsistOf(And(HaveField("Name", "compile"), HaveField("Finalizers", BeEmpty()))))
}

func TestARunThatWasDeletedEarlyIsRecordedAsCancelled(t *testing.T) {
	g := NewWithT(t)
	run := kubetest.Decode[v1alpha1.WorkflowRun](t, `{
		metadata: {namespace: team, name: build, deletionTimestamp: "2030-01-01T12:00:00Z"},
		status: {phase: Running, stages: [
			{name: compile, phase: Succeeded}, {name: test, phase: Running}, {name: ship, phase: Pending}]}}`)
	ended := newChildStage("compile", v1alpha1.PhaseSucceeded)
	running := newChildStage("test", v1alpha1.PhaseRunning)

	outcomes, err := history.ReadOutcomes(writeRecord(t, run, ended, running))
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(outcomes.Run.Status.Reason).To(Equal(v1alpha1.ReasonDeleted))
	g.Expect(outcomes.Run.Status.Stages).To(HaveExactElements(
		HaveField("Phase", v1alpha1.PhaseSucceeded),
		HaveField("Phase", v1alpha1.PhaseCancelled),
		HaveField("Phase", v1alpha1.PhaseOmitted)))
	g.Expect(outcomes.OfChild(ended).Phase).To(Equal(v1alpha1.PhaseSucceeded))
	g.Expect(outcomes.OfChild(running).Phase).To(Equal(v1alpha1.PhaseCancelled))
	g.Expect(outcomes.OfChild(running).FinishedAt.Time).To(BeTemporally("==", kubetest.Now))
}

func TestARecordThatIsCutShortIsAnError(t *testing.T) {
	run := kubetest.Decode[v1alpha1.WorkflowRun](t,
		`{metadata: {namespace: team, name: build}, status: {phase: Failed}}`)
	record := writeRecord(t, run, newChildStage("compile", v1alpha1.PhaseFailed))
	record.Truncate(record.Len() - 5)
	NewWithT(t).Expect(history.Read(record)).Error().To(HaveOccurred())
}

func TestARecordOfALaterFormatIsRefused(t *testing.T) {
	g := NewWithT(t)
	compressor, err := zstd.NewWriter(nil)
	g.Expect(err).NotTo(HaveOccurred())
	record := compressor.EncodeAll([]byte(`{"version": 2, "run": {}}`), nil)
	g.Expect(history.ReadRun(bytes.NewReader(record))).Error().To(MatchError(ContainSubstring("has format 2")))
}

func TestGetPreviousRoundAcceptsOnlyAnEndedEarlierRoundOfTheSameRun(t *testing.T) {
	run := kubetest.Decode[v1alpha1.WorkflowRun](t,
		`{metadata: {namespace: team, name: build, uid: a}, status: {round: {number: 1}}}`)
	for saved, wantFound := range map[string]bool{
		`{"metadata": {"uid": "a"}, "status": {"phase": "Failed"}}`:                         true,
		`{"metadata": {"uid": "b"}, "status": {"phase": "Failed"}}`:                         false,
		`{"metadata": {"uid": "a"}, "status": {"phase": "Running"}}`:                        false,
		`{"metadata": {"uid": "a"}, "status": {"phase": "Failed", "round": {"number": 1}}}`: false,
	} {
		revision := &appsv1.ControllerRevision{
			ObjectMeta: metav1.ObjectMeta{Namespace: "team", Name: history.PreviousRoundRevisionName(run, 1)},
			Data:       runtime.RawExtension{Raw: []byte(saved)},
		}
		byName := func(object client.Object) []string { return []string{object.GetName()} }
		cluster := kubetest.NewBuilder(revision).WithIndex(revision, "metadata.name", byName).Build()

		g := NewWithT(t)
		previous, err := history.GetPreviousRound(t.Context(), cluster, run)
		g.Expect(err).NotTo(HaveOccurred())
		g.Expect(previous != nil).To(Equal(wantFound), saved)
	}
}
