//go:build memory

// Package memory checks that the manager stays within the memory limit that it is installed with, even if the cluster
// holds a million loop items. Run it with `make test-memory`.
//
// Each test starts local mode's API server, which itself needs about 8 GiB for this, and runs the manager in a separate
// process. It then creates large loops of `sleep` stages, which need no pods, and reads the manager's peak resident
// memory from /proc.
package memory

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"slices"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	etcd "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/local"
	"windlass.dev/windlass/internal/spec/loop"
	. "windlass.dev/windlass/test/scenario"
)

var (
	cluster *local.Cluster
	admin   client.Client
)

// TestMain runs a manager instead of the tests if startManager has started this process.
func TestMain(m *testing.M) {
	if settings := os.Getenv(settingsVariable); settings != "" {
		if err := runManager(settings); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	os.Exit(m.Run())
}

func TestMemory(t *testing.T) {
	RegisterFailHandler(Fail)
	SetDefaultEventuallyTimeout(20 * time.Minute)
	SetDefaultEventuallyPollingInterval(time.Second)
	RunSpecs(t, "Memory")
}

var _ = BeforeEach(func(ctx SpecContext) {
	var err error
	cluster, err = local.Start(ctx, local.Options{Log: GinkgoLogr, Notices: os.Stderr, NoNode: true, NoManager: true})
	Expect(err).NotTo(HaveOccurred())
	DeferCleanup(cluster.Stop)
	admin = Connect(cluster.Config)
})

// newNamespace creates a namespace that is not cleaned up until the whole cluster stops. The usual cleanup deletes and
// describes the namespace's objects, which would take minutes here.
func newNamespace(ctx context.Context) *Namespace {
	GinkgoHelper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	Expect(admin.Create(ctx, namespace)).To(Succeed())
	return &Namespace{Client: client.NewNamespacedClient(admin, namespace.Name), Name: namespace.Name}
}

// loopWorkflow returns a workflow with one loop, whose outputs are all collected and then sampled. The items from 100
// up to blockUntil sleep for a day, and the others end at once. extraField is added to the loop's stage.
func loopWorkflow(items, blockUntil int, extraField string) string {
	return fmt.Sprintf(`
	stages:
	  - name: each
	    forEach: range(%d)
	    %[3]s
	    sleep: "${{ item < 100 || item >= %[2]d ? '0s' : '24h' }}"
	    outputs: [{name: v, value: "${{ item }}"}]
	outputs:
	  - {name: count, value: "${{ size(stages.each.outputs.v) }}"}
	  - {name: sample, value: "${{ [0, 234, %[1]d - 1].all(i, stages.each.outputs.v[i] == i) }}"}`,
		items, blockUntil, extraField)
}

// haveCollectedOutputs matches the status of a run of loopWorkflow that has collected the outputs of all its items.
func haveCollectedOutputs(items int) OmegaMatcher {
	return And(HaveSucceeded(), HaveOutputs(fmt.Sprintf("{count: %d, sample: true}", items)))
}

// fastForward makes it look as if a loop's items had succeeded up to an index, since really running them would take too
// long. It writes copies of the first shard, which has really run, straight into etcd. No manager may be running.
func fastForward(ctx context.Context, loopStage, firstShard *v1alpha1.Stage, upTo int32) {
	GinkgoHelper()
	store, err := etcd.NewFromURL(cluster.EtcdURL())
	Expect(err).NotTo(HaveOccurred())
	defer store.Close()
	put := func(stage *v1alpha1.Stage) {
		stage.SetGroupVersionKind(v1alpha1.GroupVersion.WithKind(v1alpha1.KindStage))
		stage.ResourceVersion = ""
		data, err := json.Marshal(stage)
		Expect(err).NotTo(HaveOccurred())
		key := path.Join("/registry", v1alpha1.GroupVersion.Group, "stages", stage.Namespace, stage.Name)
		_, err = store.Put(ctx, key, string(data))
		Expect(err).NotTo(HaveOccurred())
	}
	for offset := int32(loop.ShardSize); offset < upTo; offset += loop.ShardSize {
		shard := firstShard.DeepCopy()
		shard.Name = names.Shard(loopStage.Name, loopStage.UID, offset)
		shard.UID = uuid.NewUUID()
		// The annotation that marks a child as started contains its name, so each copy needs its own.
		if _, marked := v1alpha1.StartedAs(firstShard); marked {
			v1alpha1.MarkChildAsStarted(shard)
		}
		shard.Spec.Origin.Shard.Offset = offset
		for i := range shard.Status.Items {
			item := &shard.Status.Items[i]
			item.Index += offset
			item.Outputs = v1alpha1.Values{"v": {Raw: fmt.Append(nil, item.Index)}}
		}
		put(shard)
	}
	loopStage.Status.Loop.Shards = upTo / loop.ShardSize
	put(loopStage)
}

// waitForFirstShard waits until the first shard of a namespace's only loop has succeeded.
func waitForFirstShard(space *Namespace) (loopStage, firstShard *v1alpha1.Stage) {
	GinkgoHelper()
	Eventually(func() bool {
		for _, stage := range space.Stages() {
			shard := stage.Spec.Origin.Shard
			if shard == nil {
				loopStage = &stage
			} else if shard.Offset == 0 {
				firstShard = &stage
			}
		}
		return firstShard != nil && firstShard.Status.Phase == v1alpha1.PhaseSucceeded
	}).Should(BeTrue())
	return loopStage, firstShard
}

var _ = It("ends a loop of a million items, and collects their outputs", func(ctx SpecContext) {
	const finishedItems = loop.MaxItems - 1000
	mgr := startManager(ctx)
	space := newNamespace(ctx)
	run := space.Start(loopWorkflow(loop.MaxItems, finishedItems, "parallelism: 100"))
	loopStage, firstShard := waitForFirstShard(space)
	mgr.kill()
	fastForward(ctx, loopStage, firstShard, finishedItems)

	mgr = startManager(ctx)
	mgr.checkPeakMemory("after starting with 999,000 finished items of a running loop")
	Expect(run.WaitForEnd()).To(haveCollectedOutputs(loop.MaxItems))
	mgr.checkPeakMemory("after collecting a million outputs")
})

var _ = It("runs ten loops of 10,000 beside 640,000 finished items of an earlier version", func(ctx SpecContext) {
	mgr := startManager(ctx)
	space := newNamespace(ctx)
	Expect(space.Start(loopWorkflow(300, 0, "")).WaitForEnd()).To(haveCollectedOutputs(300))
	Eventually(space.Stages).Should(HaveEach(HaveField("Finalizers", BeEmpty())))
	loopStage, firstShard := waitForFirstShard(space)
	mgr.kill()
	// An earlier version did not mark its shards. The manager must mark them before it can drop them from its memory.
	firstShard.Annotations = nil
	fastForward(ctx, loopStage, firstShard, 640_000)

	mgr = startManager(ctx)
	mgr.checkPeakMemory("after starting with 640,000 finished items")
	busy := newNamespace(ctx)
	var runs []Run
	for range 10 {
		runs = append(runs, busy.Start(loopWorkflow(10_000, 0, "")))
	}
	for _, run := range runs {
		Expect(run.WaitForEnd()).To(haveCollectedOutputs(10_000))
	}
	mgr.checkPeakMemory("after ten loops of 10,000 beside them")
})

var _ = It("holds back loops with more items under way than fit, and goes on with small runs", func(ctx SpecContext) {
	mgr := startManager(ctx)
	space := newNamespace(ctx)
	var runs []Run
	for range 20 {
		runs = append(runs, space.Start(`stages: [{name: a, forEach: range(1000000), sleep: 24h}]`))
	}
	countActiveItems := func() (count int32) {
		for _, run := range runs {
			owner := run.Get()
			stage, err := Getter[v1alpha1.Stage](space, names.Stage(owner.Name, owner.UID, "a", 0))()
			if err == nil && stage.Status.Loop != nil {
				count += stage.Status.Loop.Active
			}
		}
		return count
	}
	isNotHeldBack := func(run Run) bool { return run.Status().Reason != v1alpha1.ReasonManagerMemory }
	By("waiting until every loop is held back, and none grows any more")
	Eventually(func() bool {
		activeBefore := countActiveItems()
		time.Sleep(20 * time.Second)
		mgr.checkPeakMemory(fmt.Sprintf("with %d items under way", activeBefore))
		return !slices.ContainsFunc(runs, isNotHeldBack) && countActiveItems() == activeBefore
	}).WithTimeout(time.Hour).Should(BeTrue())
	Expect(space.Start(`stages: [{name: a, forEach: range(50), sleep: 0s}]`).WaitForEnd()).To(HaveSucceeded())
	mgr.checkPeakMemory("with twenty loops of a million sleeping items")
})
