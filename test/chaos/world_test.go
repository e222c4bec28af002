//go:build chaos

package chaos

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/go-logr/logr"
	"github.com/go-logr/logr/funcr"
	. "github.com/onsi/gomega"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/local"
	"windlass.dev/windlass/internal/manager"
	"windlass.dev/windlass/test/literal"
)

const (
	// atOnce is how many runs are kept under way. After each pause comes a volley of faults.
	atOnce, volley = 8, 6
	pause          = 200 * time.Millisecond
	// patience bounds each wait once the faults have stopped.
	patience = 3 * time.Minute
)

// made lists the kinds that runs make, pods first.
var made = []schema.GroupVersionKind{
	corev1.SchemeGroupVersion.WithKind("Pod"), corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim"), appsv1.SchemeGroupVersion.WithKind("ControllerRevision"),
	v1alpha1.GroupVersion.WithKind(v1alpha1.KindWorkflowRun), v1alpha1.GroupVersion.WithKind(v1alpha1.KindStage), v1alpha1.GroupVersion.WithKind(v1alpha1.KindTaskSet),
}

// world is a local cluster with two managers, and a user who keeps it busy.
type world struct {
	client.Client
	t         *testing.T
	cluster   *local.Cluster
	witness   *witness
	replicas  replicas
	mishaps   chan mishap
	unguarded bool

	seed uint64
	// namespaces holds those in use, and every all that there have been.
	namespaces, every []string
	runs              map[string]*run
	live              []*run
}

func newWorld(t *testing.T, seed uint64, unguarded bool) *world {
	t.Helper()
	w := &world{t: t, seed: seed, unguarded: unguarded, witness: newWitness(t), mishaps: make(chan mishap), runs: map[string]*run{}}
	options := local.Options{Log: logr.Discard(), Notices: os.Stderr, NoManager: true}
	if *logs {
		options.Log = funcr.New(func(name, fields string) { fmt.Fprintln(os.Stderr, name, fields) }, funcr.Options{LogTimestamp: true})
	}
	var err error
	w.cluster, err = local.Start(t.Context(), options)
	w.must(err)
	var managers sync.WaitGroup
	t.Cleanup(func() {
		managers.Wait()
		w.must(w.cluster.Stop())
	})
	w.Client, err = client.New(w.cluster.Config, client.Options{Scheme: manager.Scheme()})
	w.must(err)
	for replica := range len(w.replicas) {
		managers.Go(func() { w.keepUp(t.Context(), replica) })
	}
	for range 3 {
		w.namespaces = append(w.namespaces, w.newNamespace(t.Context()))
	}
	return w
}

func (w *world) must(err error) {
	w.t.Helper()
	NewWithT(w.t).Expect(err).NotTo(HaveOccurred())
}

// insist does something until the cluster takes it.
func (w *world) insist(ctx context.Context, do func() error) {
	w.t.Helper()
	NewWithT(w.t).Eventually(do).WithContext(ctx).Within(time.Minute).ProbeEvery(pause).Should(Succeed())
}

func (w *world) newNamespace(ctx context.Context) string {
	name := fmt.Sprint("chaos-", len(w.every))
	w.every = append(w.every, name)
	w.createNamespace(ctx, name)
	return name
}

func (w *world) createNamespace(ctx context.Context, name string) {
	w.insist(ctx, func() error {
		return client.IgnoreAlreadyExists(w.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
	})
}

func (w *world) deleteAll(ctx context.Context, kind schema.GroupVersionKind, namespace string) {
	all := &metav1.PartialObjectMetadata{}
	all.SetGroupVersionKind(kind)
	w.insist(ctx, func() error { return w.DeleteAllOf(ctx, all, client.InNamespace(namespace)) })
}

// submit starts a run, whose plan follows from the seed and its number alone.
func (w *world) submit(ctx context.Context) {
	number := len(w.runs)
	r := &run{plan: newPlan(rand.New(rand.NewPCG(w.seed, uint64(number)+1)), w.witness, fmt.Sprint("run-", number), w.namespaces[number%len(w.namespaces)])}
	object := &v1alpha1.WorkflowRun{ObjectMeta: metav1.ObjectMeta{Namespace: r.namespace, Name: r.name}, Spec: *literal.Decode[v1alpha1.WorkflowRunSpec](w.t, r.spec)}
	w.insist(ctx, func() error { return client.IgnoreAlreadyExists(w.Create(ctx, object)) })
	w.insist(ctx, func() error { return w.Get(ctx, client.ObjectKeyFromObject(object), object) })
	r.uid, r.deletedPods = object.UID, sets.New[string]()
	w.runs[r.name], w.live = r, append(w.live, r)
}

// follow notes which runs have ended, and reports whether all have.
func (w *world) follow(ctx context.Context) bool {
	w.live = slices.DeleteFunc(w.live, func(r *run) bool {
		var object v1alpha1.WorkflowRun
		if w.Get(ctx, client.ObjectKey{Namespace: r.namespace, Name: r.name}, &object) == nil {
			r.status = object.Status
			r.started = r.started || object.Status.StartedAt != nil
		}
		return r.gone || r.status.Phase.Ended()
	})
	return len(w.live) == 0
}

// storm injects so many faults while runs are under way, and counts them by name. Each volley ends with a
// kind that has yet to be injected, if there is one, so that a short storm has the rare kinds too.
func (w *world) storm(ctx context.Context, among []fault, count int) map[string]int {
	dice, injected := rand.New(rand.NewPCG(w.seed, 0)), map[string]int{}
	for count > 0 {
		for w.follow(ctx); len(w.live) < atOnce; {
			w.submit(ctx)
		}
		time.Sleep(pause)
		for left := min(volley, count); left > 0; left-- {
			f, own := draw(dice, among), rand.New(rand.NewPCG(dice.Uint64(), 0))
			for _, kind := range among {
				if left == 1 && injected[kind.name] == 0 {
					f = kind
				}
			}
			if f.inject(w, ctx, own) {
				injected[f.name]++
				count--
			}
		}
	}
	return injected
}

// verdict lets the runs end, and returns the promises that were broken.
func (w *world) verdict(ctx context.Context) []string {
	j := &judge{runs: w.runs}
	_ = wait.PollUntilContextTimeout(ctx, pause, patience, true, func(ctx context.Context) (bool, error) { return w.follow(ctx), nil }) // the judge says which have not
	if len(w.live) == 0 {
		w.awaitNone(ctx, j, "after its run had ended", func(object *metav1.PartialObjectMetadata) bool {
			return len(object.Finalizers) > 0 || object.Kind == "PersistentVolumeClaim"
		})
		for _, namespace := range w.every {
			w.deleteAll(ctx, v1alpha1.GroupVersion.WithKind(v1alpha1.KindWorkflowRun), namespace)
		}
		w.awaitNone(ctx, j, "after its run had been deleted", func(object *metav1.PartialObjectMetadata) bool {
			return object.Labels[v1alpha1.LabelComponent] != v1alpha1.ComponentAgent
		})
	}
	j.record = w.witness.entries(NewWithT(w.t))
	j.checkAttempts()
	j.checkLimits()
	j.checkOutcomes()
	if len(w.live) == 0 {
		j.checkHistory(w.readHistory(ctx))
		w.awaitSweep(ctx, j)
	}
	return j.violations
}

func (w *world) awaitNone(ctx context.Context, j *judge, when string, unwanted func(*metav1.PartialObjectMetadata) bool) {
	var left []string
	_ = wait.PollUntilContextTimeout(ctx, time.Second, patience, true, func(context.Context) (bool, error) {
		left = nil
		for _, kind := range made {
			objects, err := w.list(ctx, kind)
			w.must(err)
			for i := range objects {
				if object := &objects[i]; unwanted(object) {
					left = append(left, fmt.Sprintf("%s %s/%s with the finalizers %v", kind.Kind, object.Namespace, object.Name, object.Finalizers))
				}
			}
		}
		return left == nil, nil
	})
	for _, object := range left {
		j.objects("%s was left %s", object, when)
	}
}
