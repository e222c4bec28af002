package runtree

import (
	"fmt"
	"strings"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
)

var epoch = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)

func second(n int) *metav1.MicroTime {
	return &metav1.MicroTime{Time: epoch.Add(time.Duration(n) * time.Second)}
}

// finished returns an execution between two seconds, which has made a pod.
func finished(from, to int, periods ...v1alpha1.Period) v1alpha1.ExecutionStatus {
	record := v1alpha1.ExecutionStatus{StartedAt: second(from), FinishedAt: second(to), Periods: periods}
	record.Phase, record.Attempt, record.Launch.Name = v1alpha1.PhaseSucceeded, 1, "pod"
	return record
}

// stageNode returns the node of a stage, which is a loop if it has items.
func stageNode(record v1alpha1.ExecutionStatus, items ...v1alpha1.ExecutionStatus) *Node {
	stage := &v1alpha1.Stage{Status: v1alpha1.StageStatus{ExecutionStatus: record}}
	for i, item := range items {
		stage.Status.Loop = &v1alpha1.LoopStatus{Total: int32(len(items))}
		stage.Status.Items = append(stage.Status.Items, v1alpha1.ItemStatus{Index: int32(i), ExecutionStatus: item})
	}
	node := &Node{Path: "a", Stage: stage, StatusOwner: stage, Loop: stage.Status.Loop, snapshot: NewSnapshot(nil)}
	node.setExecution(&stage.Status.ExecutionStatus)
	return node
}

// periodsText gives each period's wait, and the second at which it ends.
func periodsText(node *Node) string {
	var words []string
	for _, period := range periodsOf(node, intervalOf(node, epoch), epoch) {
		words = append(words, fmt.Sprintf("%s-%.0f", period.Wait, period.To.Sub(epoch).Seconds()))
	}
	return strings.Join(words, " ")
}

func TestALoopWorksOnlyWhileAnItemDoes(t *testing.T) {
	g := NewWithT(t)
	loop := stageNode(finished(0, 40),
		finished(0, 30, v1alpha1.Period{Wait: "Lock"}, v1alpha1.Period{At: 10_000},
			v1alpha1.Period{At: 12_000, Wait: "Backoff"}, v1alpha1.Period{At: 29_000}),
		finished(0, 20, v1alpha1.Period{Wait: "Lock"}, v1alpha1.Period{At: 15_000}),
		finished(-100, -10, v1alpha1.Period{}), // it is kept from an earlier round
	)
	g.Expect(periodsText(loop)).To(Equal("Lock-10 -12 Backoff-15 -20 Backoff-29 -30 Starting-40"))
	slowest, busiest := SlowestItems(loop, epoch)
	g.Expect([]string{slowest.Node.Name, busiest.Node.Name}).To(Equal([]string{"#0", "#1"}))
	g.Expect(slowest.Periods.WaitReasons()).To(Equal([]string{"Backoff", "Lock"}))
}

func TestRecordsWithoutPeriodsClaimNoMoreThanTheyHold(t *testing.T) {
	g := NewWithT(t)
	record := finished(0, 10)
	record.Worked = []v1alpha1.WorkSpan{{Attempt: 1, From: *second(4), To: second(10)}}
	g.Expect(periodsText(stageNode(record))).To(Equal("Other-4 -10"))
	g.Expect(periodsText(stageNode(finished(0, 10), finished(0, 10)))).To(Equal("Unrecorded-10"))
}

func TestTheSizeOfAnArtifactSaysIfItIsTheCompressedOne(t *testing.T) {
	g, blob := NewWithT(t), &v1alpha1.Blob{Size: 80}
	g.Expect(SizeText(new(int64(2048)), blob)).To(Equal("2.0 KiB"))
	g.Expect(SizeText(nil, blob)).To(Equal("80 B compressed"))
}
