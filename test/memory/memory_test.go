//go:build memory

// Package memory measures the manager's memory against the installation's limit, with much finished work in the
// cluster. It uses local mode's API server, which itself needs about 5 GiB for this.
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

	api "windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/local"
	"windlass.dev/windlass/internal/spec/loop"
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
// The items from 100 up to the second argument sleep for a day. The third is a further field.
const sumLoop = `
	stages:
	  - name: each
	    forEach: range(%d)
	    %[3]s
	    sleep: "${{ item < 100 || item >= %[2]d ? '0s' : '24h' }}"
	    outputs: [{name: v, value: "${{ item }}"}]
	outputs:
	  - {name: count, value: "${{ size(stages.each.outputs.v) }}"}
	  - {name: sample, value: "${{ [0, 234, %[1]d - 1].all(i, stages.each.outputs.v[i] == i) }}"}`

// fastForward has a loop's items succeed up to an index, while no manager runs. It copies the first shard, which has
// really run, straight into etcd: to run them all would take long.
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
		key := path.Join("/registry", api.GroupVersion.Group, "stages", stage.Namespace, stage.Name)
		_, err = store.Put(ctx, key, string(data))
		Expect(err).NotTo(HaveOccurred())
	}
	for offset := int32(loop.ShardSize); offset < upTo; offset += loop.ShardSize {
		shard := first.DeepCopy()
		shard.Name, shard.UID = names.Shard(whole.Name, whole.UID, offset), uuid.NewUUID()
		if _, marked := api.StartedAs(first); marked {
			api.MarkChildAsStarted(shard)
		}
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

// firstShard waits until the first shard of a namespace's one loop has succeeded, and returns the loop and the shard.
func firstShard(space *Space) (whole, first *api.Stage) {
	GinkgoHelper()
	Eventually(func() bool {
		for _, stage := range space.Stages() {
			if shard := stage.Spec.Origin.Shard; shard == nil {
				whole = &stage
			} else if shard.Offset == 0 {
				first = &stage
			}
		}
		return first != nil && first.Status.Phase == api.PhaseSucceeded
	}).Should(BeTrue())
	return whole, first
}

func haveSummed(items int) OmegaMatcher {
	return And(HaveSucceeded(), HaveOutputs(fmt.Sprintf("{count: %d, sample: true}", items)))
}

var _ = It("ends a loop of a million items, and collects their outputs", func(ctx SpecContext) {
	const done = loop.MaxItems - 1000
	m, space := startManager(ctx), newSpace(ctx)
	run := space.Start(fmt.Sprintf(sumLoop, loop.MaxItems, done, "parallelism: 100"))
	whole, first := firstShard(space)
	m.kill()
	fastForward(ctx, whole, first, done)

	m = startManager(ctx)
	m.report("after starting with 999,000 finished items of a running loop")
	Expect(run.End()).To(haveSummed(loop.MaxItems))
	m.report("after collecting a million outputs")
})

var _ = It("runs ten loops of 10,000 beside 640,000 finished items of an earlier version", func(ctx SpecContext) {
	m, space := startManager(ctx), newSpace(ctx)
	Expect(space.Start(fmt.Sprintf(sumLoop, 300, 0, "")).End()).To(haveSummed(300))
	Eventually(space.Stages).Should(HaveEach(HaveField("Finalizers", BeEmpty())))
	whole, first := firstShard(space)
	m.kill()
	first.Annotations = nil // the manager has yet to mark these shards, and so cannot drop them at once
	fastForward(ctx, whole, first, 640_000)

	m = startManager(ctx)
	m.report("after starting with 640,000 finished items")
	busy := newSpace(ctx)
	var runs []Run
	for range 10 {
		runs = append(runs, busy.Start(fmt.Sprintf(sumLoop, 10_000, 0, "")))
	}
	for _, run := range runs {
		Expect(run.End()).To(haveSummed(10_000))
	}
	m.report("after ten loops of 10,000 beside them")
})

var _ = It("holds back loops with more items under way than fit, and goes on with small runs", func(ctx SpecContext) {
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
	By("waiting until every loop is held back, and none grows any more")
	Eventually(func() bool {
		before := active()
		time.Sleep(20 * time.Second)
		m.report(fmt.Sprintf("with %d items under way", before))
		free := slices.ContainsFunc(runs, func(run Run) bool { return run.Status().Reason != api.ReasonManagerMemory })
		return !free && active() == before
	}).WithTimeout(time.Hour).Should(BeTrue())
	Expect(space.Start(`stages: [{name: a, forEach: range(50), sleep: 0s}]`).End()).To(HaveSucceeded())
	m.report("with twenty loops of a million sleeping items")
})
