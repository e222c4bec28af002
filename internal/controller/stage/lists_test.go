package stage

import (
	"context"
	"testing"
	"time"

	. "github.com/onsi/gomega"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/workload"
)

// listsTest has room for 100 MiB of lists, and a clock of its own.
type listsTest struct {
	*loopLists
	now time.Time
}

func newListsTest() *listsTest { return &listsTest{newLoopLists(100 << 20), time.Unix(0, 0)} }

func (l *listsTest) loop(namespace, name string) *v1alpha1.Stage {
	l.now = l.now.Add(time.Millisecond)
	stage := &v1alpha1.Stage{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: name, UID: types.UID(name)}}
	stage.Status.StartedAt = &metav1.MicroTime{Time: l.now}
	return stage
}

// runs does what a reconcile does for a loop whose list has so many MiB, and reports whether it could go on.
func (l *listsTest) runs(stage *v1alpha1.Stage, mebibytes int64) bool {
	plan, queued := l.get(stage, l.now)
	if plan == nil && !queued {
		queued = l.put(stage, &loopPlan{}, mebibytes<<20, l.now)
	}
	if !queued && stage.Status.Loop == nil {
		stage.Status.Loop = &v1alpha1.LoopStatus{}
	}
	return !queued
}

func (l *listsTest) inMemory() (names []string) {
	for key, entry := range l.entries {
		if entry.plan != nil {
			names = append(names, key.Name)
		}
	}
	return names
}

func TestLoopsWhoseListsDoNotFitWaitInOrder(t *testing.T) {
	g, l := NewWithT(t), newListsTest()
	first, second, third := l.loop("a", "first"), l.loop("a", "second"), l.loop("a", "third")
	g.Expect(l.runs(first, 40)).To(BeTrue())
	g.Expect(l.runs(second, 40)).To(BeFalse())
	g.Expect(l.runs(third, 1)).To(BeFalse(), "it would fit, but must not overtake")
	g.Expect(l.runs(l.loop("a", "small"), 0)).To(BeTrue())
	g.Expect(l.runs(l.loop("b", "neighbour"), 40)).To(BeTrue(), "one namespace cannot take all the room")
	g.Expect(l.runs(l.loop("c", "late"), 40)).To(BeFalse())

	urgent := l.loop("a", "urgent")
	urgent.Spec.Origin.Priority = 1
	l.forget(client.ObjectKeyFromObject(first))
	g.Expect(l.runs(urgent, 1)).To(BeTrue())
	l.forget(client.ObjectKeyFromObject(urgent))
	g.Expect(l.runs(third, 1)).To(BeFalse())
	g.Expect(l.runs(second, 40)).To(BeTrue())

	third.Spec.Cancel = v1alpha1.CancelStop
	g.Expect(l.runs(third, 1)).To(BeTrue())
	g.Expect(l.inMemory()).To(ConsistOf("small", "neighbour", "second", "third"))
}

func TestALoopThatStandsStillMakesRoomForTheOneThatItWaitsFor(t *testing.T) {
	g, l := NewWithT(t), newListsTest()
	outer, inner := l.loop("a", "outer"), l.loop("a", "inner")
	g.Expect(l.runs(outer, 500)).To(BeTrue(), "a list of any size fits when it is alone")

	l.now = l.now.Add(stalledAfter)
	outer.Status.Loop.Succeeded++
	g.Expect(l.runs(outer, 500)).To(BeTrue())
	g.Expect(l.runs(inner, 60)).To(BeFalse())

	l.now = l.now.Add(stalledAfter)
	g.Expect(l.runs(outer, 500)).To(BeTrue())
	g.Expect(l.runs(inner, 60)).To(BeTrue())
	g.Expect(l.inMemory()).To(ConsistOf("inner"))

	g.Expect(l.runs(outer, 500)).To(BeTrue(), "a loop that has begun never waits")
	g.Expect(l.inMemory()).To(ConsistOf("outer"))
}

// noStages is a cache from which every object is gone.
type noStages struct{ client.Client }

func (noStages) Get(context.Context, client.ObjectKey, client.Object, ...client.GetOption) error {
	return apierrors.NewNotFound(schema.GroupResource{}, "")
}

func TestAShardDoesNotBringBackTheListOfADeletedLoop(t *testing.T) {
	g, l := NewWithT(t), newListsTest()
	deleted := l.loop("a", "deleted")
	g.Expect(l.runs(deleted, 1)).To(BeTrue())

	r := &Reconciler{loopLists: l.loopLists, clients: workload.Clients{Client: noStages{}}}
	shard := &reconcileState{Reconciler: r, stage: l.loop("a", "shard"), specOwner: deleted}
	shard.forgetListIfLoopIsOver(t.Context())
	g.Expect(l.entries).To(BeEmpty())
}
