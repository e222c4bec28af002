//go:build memory

// Package memory measures the manager's memory against the installation's limit, with much finished work in the
// cluster. It uses local mode's API server, which itself needs about 8 GiB for this.
package memory

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path"
	"testing"
	"time"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	etcd "go.etcd.io/etcd/client/v3"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/uuid"
	"sigs.k8s.io/controller-runtime/pkg/client"

	api "windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/local"
	"windlass.dev/windlass/internal/loop"
	"windlass.dev/windlass/internal/names"
	. "windlass.dev/windlass/test/scenario"
)

var (
	cluster *local.Cluster
	admin   client.Client
)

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

// newSpace makes a namespace that goes with the cluster. To delete or describe its objects would take minutes.
func newSpace(ctx context.Context) *Space {
	GinkgoHelper()
	namespace := &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{GenerateName: "test-"}}
	Expect(admin.Create(ctx, namespace)).To(Succeed())
	return &Space{Client: client.NewNamespacedClient(admin, namespace.Name), Name: namespace.Name}
}

// sumLoop is a workflow with one loop, whose outputs are all collected and checked.
// The items from 100 up to the second argument sleep for a day.
const sumLoop = `
	stages:
	  - name: each
	    forEach: range(%d)
	    parallelism: 100
	    sleep: "${{ item < 100 || item >= %[2]d ? '0s' : '24h' }}"
	    outputs: [{name: v, value: "${{ item }}"}]
	outputs:
	  - {name: count, value: "${{ size(stages.each.outputs.v) }}"}
	  - {name: sample, value: "${{ [0, 4321, %[1]d - 1].all(i, stages.each.outputs.v[i] == i) }}"}`

// fastForward has a loop's items succeed up to an index, while no manager runs. It copies the first shard, which has
// really run, straight into etcd: to run them all would take hours.
func fastForward(ctx context.Context, whole, first *api.Stage, upTo int32) {
	GinkgoHelper()
	store, err := etcd.NewFromURL(cluster.EtcdURL())
	Expect(err).NotTo(HaveOccurred())
	defer store.Close()
	put := func(stage *api.Stage) {
		stage.SetGroupVersionKind(api.GroupVersion.WithKind(api.KindStage))
		stage.ResourceVersion = ""
		data, err := json.Marshal(stage)
		Expect(err).NotTo(HaveOccurred())
		_, err = store.Put(ctx, path.Join("/registry", api.GroupVersion.Group, "stages", stage.Namespace, stage.Name), string(data))
		Expect(err).NotTo(HaveOccurred())
	}
	for offset := int32(loop.ShardSize); offset < upTo; offset += loop.ShardSize {
		shard := first.DeepCopy()
		shard.Name, shard.UID = names.Shard(whole.Name, whole.UID, offset), uuid.NewUUID()
		api.MarkPart(shard)
		shard.Spec.Origin.Shard.Offset = offset
		for i := range shard.Status.Items {
			item := &shard.Status.Items[i]
			item.Index += offset
			item.Outputs = api.Values{"v": {Raw: fmt.Append(nil, item.Index)}}
		}
		put(shard)
	}
	whole.Status.Loop.Shards = upTo / loop.ShardSize
	put(whole)
}

// nearlyEnded returns a run whose loop has 1,000 of its items left, with no manager running.
func nearlyEnded(ctx context.Context, space *Space, items int32) Run {
	GinkgoHelper()
	m := startManager(ctx)
	done := items - 1000
	run := space.Start(fmt.Sprintf(sumLoop, items, done))
	var whole, first api.Stage
	Eventually(func() api.Phase {
		for _, stage := range space.Stages() {
			if shard := stage.Spec.Origin.Shard; shard == nil {
				whole = stage
			} else if shard.Offset == 0 {
				first = stage
			}
		}
		return first.Status.Phase
	}).Should(Equal(api.PhaseSucceeded))
	m.kill()
	fastForward(ctx, &whole, &first, done)
	return run
}

func haveSummed(items int) OmegaMatcher {
	return And(HaveSucceeded(), HaveOutputs(fmt.Sprintf("{count: %d, sample: true}", items)))
}

var _ = It("ends a loop of a million items, and then runs ten loops of 10,000 beside its records", func(ctx SpecContext) {
	space := newSpace(ctx)
	million := nearlyEnded(ctx, space, loop.MaxItems)

	m := startManager(ctx)
	m.report("after starting with 999,000 finished items of a running loop")
	Expect(million.End()).To(haveSummed(loop.MaxItems))
	m.report("after collecting a million outputs")
	held := func() (count int) {
		shards := &metav1.PartialObjectMetadataList{}
		shards.SetGroupVersionKind(api.GroupVersion.WithKind(api.KindStage + "List"))
		Expect(space.List(ctx, shards)).To(Succeed())
		for _, shard := range shards.Items {
			count += len(shard.Finalizers)
		}
		return count
	}
	Eventually(held).WithPolling(15 * time.Second).Should(BeZero())
	m.report("after releasing the shards")
	m.kill()

	m = startManager(ctx)
	m.report("after starting with a million finished items")
	busy := newSpace(ctx)
	var runs []Run
	for range 10 {
		runs = append(runs, busy.Start(fmt.Sprintf(sumLoop, 10_000, 0)))
	}
	for _, run := range runs {
		Expect(run.End()).To(haveSummed(10_000))
	}
	m.report("after ten loops of 10,000 beside them")
})

var _ = It("holds back loops that would have millions of items under way, and goes on with small runs", func(ctx SpecContext) {
	m := startManager(ctx)
	space := newSpace(ctx)
	var runs []Run
	for range 20 {
		runs = append(runs, space.Start(`stages: [{name: a, forEach: range(1000000), sleep: 24h}]`))
	}
	active := func() (count int32) {
		for _, run := range runs {
			owner := run.Get()
			stage, err := Getter[api.Stage](space, names.Stage(owner.Name, owner.UID, "a", 0))()
			if err == nil && stage.Status.Loop != nil {
				count += stage.Status.Loop.Active
			}
		}
		return count
	}
	By("waiting until no loop grows any more")
	Eventually(func() bool {
		before := active()
		time.Sleep(time.Minute)
		fmt.Printf("%d items are under way\n", before)
		m.report("so far")
		return before > 0 && active() == before
	}).WithTimeout(time.Hour).Should(BeTrue())
	for _, run := range runs {
		Expect(run.Status().Reason).To(Equal(api.ReasonManagerMemory))
	}
	Expect(space.Start(`stages: [{name: a, forEach: range(50), sleep: 0s}]`).End()).To(HaveSucceeded())
	m.report("with twenty loops of a million sleeping items")
})
