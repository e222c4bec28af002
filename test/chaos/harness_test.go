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
	// concurrentRuns is the number of runs that the harness keeps active.
	concurrentRuns = 8
	// faultsPerBatch is the number of faults that are injected in a row, without a pause.
	faultsPerBatch = 6
	// pollInterval is the pause between two batches of faults, and between two polls.
	pollInterval = 200 * time.Millisecond
	// settleTimeout limits each wait for the cluster to recover.
	settleTimeout = 3 * time.Minute
)

// runObjectKinds lists the kinds of the objects that make up a run. emptyNamespace relies on Pod being first.
var runObjectKinds = []schema.GroupVersionKind{
	corev1.SchemeGroupVersion.WithKind("Pod"),
	corev1.SchemeGroupVersion.WithKind("PersistentVolumeClaim"),
	appsv1.SchemeGroupVersion.WithKind("ControllerRevision"),
	v1alpha1.GroupVersion.WithKind(v1alpha1.KindWorkflowRun),
	v1alpha1.GroupVersion.WithKind(v1alpha1.KindStage),
	v1alpha1.GroupVersion.WithKind(v1alpha1.KindTaskSet),
}

type harnessOptions struct {
	// seed determines the workflows and the order of the faults.
	seed uint64
	// stripPodFinalizers removes Windlass's finalizer from each new pod, so that a pod's outcome can be lost.
	stripPodFinalizers bool
}

// harness is a local cluster with two managers, and the runs that the test has submitted to it. Its client talks to the
// API server directly, so the injected write faults do not affect it.
type harness struct {
	client.Client
	harnessOptions
	t         *testing.T
	cluster   *local.Cluster
	effectLog *effectLog
	replicas  managerReplicas
	// secondReplicaPort is the port of the second replica's webhook server.
	secondReplicaPort int
	// writeFaults is unbuffered. The next write that a manager makes takes the fault that is being sent.
	writeFaults chan writeFault

	// namespaces has the namespaces that are in use. allNamespaces also has those that have been deleted.
	namespaces, allNamespaces []string
	// runs has every run, by name. activeRuns has those that have neither ended nor been deleted.
	runs       map[string]*trackedRun
	activeRuns []*trackedRun
}

func newHarness(t *testing.T, options harnessOptions) *harness {
	t.Helper()
	h := &harness{
		harnessOptions: options,
		t:              t,
		effectLog:      newEffectLog(t),
		writeFaults:    make(chan writeFault),
		runs:           map[string]*trackedRun{},
	}
	clusterOptions := local.Options{Log: logr.Discard(), Notices: os.Stderr, NoManager: true}
	if *printLogs {
		printLine := func(name, fields string) { fmt.Fprintln(os.Stderr, name, fields) }
		clusterOptions.Log = funcr.New(printLine, funcr.Options{LogTimestamp: true, Verbosity: 2})
	}
	var err error
	h.cluster, err = local.Start(t.Context(), clusterOptions)
	h.must(err)
	var managers sync.WaitGroup
	t.Cleanup(func() {
		managers.Wait()
		h.must(h.cluster.Stop())
	})
	h.Client, err = client.New(h.cluster.Config, client.Options{Scheme: manager.Scheme()})
	h.must(err)
	h.secondReplicaPort = h.findFreePort()
	for replica := range len(h.replicas) {
		managers.Go(func() { h.keepManagerRunning(t.Context(), replica) })
	}
	for range 3 {
		h.namespaces = append(h.namespaces, h.addNamespace(t.Context()))
	}
	return h
}

func (h *harness) must(err error) {
	h.t.Helper()
	NewWithT(h.t).Expect(err).NotTo(HaveOccurred())
}

// retry repeats an operation until it succeeds, since a fault may have taken the API server or the webhooks down.
// After a restart of the API server, client-go alone can take a minute to watch again.
func (h *harness) retry(ctx context.Context, operation func() error) {
	h.t.Helper()
	NewWithT(h.t).Eventually(operation).WithContext(ctx).Within(settleTimeout).ProbeEvery(pollInterval).Should(Succeed())
}

// addNamespace creates a namespace with a name that has not been used, and returns the name.
func (h *harness) addNamespace(ctx context.Context) string {
	name := fmt.Sprint("chaos-", len(h.allNamespaces))
	h.allNamespaces = append(h.allNamespaces, name)
	h.createNamespace(ctx, name)
	return name
}

func (h *harness) createNamespace(ctx context.Context, name string) {
	h.retry(ctx, func() error {
		return client.IgnoreAlreadyExists(h.Create(ctx, &corev1.Namespace{ObjectMeta: metav1.ObjectMeta{Name: name}}))
	})
}

func (h *harness) listMetadata(
	ctx context.Context, kind schema.GroupVersionKind, options ...client.ListOption,
) ([]metav1.PartialObjectMetadata, error) {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	err := h.List(ctx, &list, options...)
	for i := range list.Items {
		list.Items[i].SetGroupVersionKind(kind)
	}
	return list.Items, err
}

func (h *harness) deleteAll(ctx context.Context, kind schema.GroupVersionKind, namespace string) {
	object := &metav1.PartialObjectMetadata{}
	object.SetGroupVersionKind(kind)
	h.retry(ctx, func() error { return h.DeleteAllOf(ctx, object, client.InNamespace(namespace)) })
}

// submitRun starts another run. Its workflow depends only on the seed and on the run's number, not on any timing.
func (h *harness) submitRun(ctx context.Context) {
	number := len(h.runs)
	random := rand.New(rand.NewPCG(h.seed, uint64(number)+1))
	namespace := h.namespaces[number%len(h.namespaces)]
	sharesPods := number%2 == 1 && !h.stripPodFinalizers
	run := &trackedRun{
		runPlan:     newRunPlan(random, h.effectLog, fmt.Sprint("run-", number), namespace, sharesPods),
		deletedPods: sets.New[string](),
	}
	object := run.newObject()
	object.Spec = *literal.Decode[v1alpha1.WorkflowRunSpec](h.t, run.spec)
	h.retry(ctx, func() error { return client.IgnoreAlreadyExists(h.Create(ctx, object)) })
	h.retry(ctx, func() error { return h.Get(ctx, run.objectKey(), object) })
	run.uid = object.UID
	h.runs[run.name] = run
	h.activeRuns = append(h.activeRuns, run)
}

// refreshActiveRuns reads the status of each active run, and drops the runs that have ended or been deleted.
func (h *harness) refreshActiveRuns(ctx context.Context) {
	for _, run := range h.activeRuns {
		var object v1alpha1.WorkflowRun
		if err := h.Get(ctx, run.objectKey(), &object); err == nil {
			run.status = object.Status
			run.started = run.started || object.Status.StartedAt != nil
		}
	}
	h.activeRuns = slices.DeleteFunc(h.activeRuns, func(run *trackedRun) bool {
		return run.deleted || run.status.Phase.Ended()
	})
}

// injectFaults injects count faults while it keeps runs active, and returns how often it injected each fault, by name.
func (h *harness) injectFaults(ctx context.Context, faults []fault, count int) map[string]int {
	random := rand.New(rand.NewPCG(h.seed, 0))
	injected := map[string]int{}
	for count > 0 {
		h.refreshActiveRuns(ctx)
		for len(h.activeRuns) < concurrentRuns {
			h.submitRun(ctx)
		}
		time.Sleep(pollInterval)
		for remaining := min(faultsPerBatch, count); remaining > 0; remaining-- {
			chosen := drawFault(random, faults)
			// Each fault gets a generator of its own, so that what it draws does not change the order of the faults.
			faultRandom := rand.New(rand.NewPCG(random.Uint64(), 0))
			// A batch ends with a fault that has not been injected yet, so that a short test has the rare ones too.
			for _, candidate := range faults {
				if remaining == 1 && injected[candidate.name] == 0 {
					chosen = candidate
				}
			}
			applied := chosen.inject(h, ctx, faultRandom)
			if applied {
				injected[chosen.name]++
				count--
			}
		}
	}
	return injected
}

// finishAndCheck waits for the active runs to end, deletes all runs, and returns the violations that it finds.
func (h *harness) finishAndCheck(ctx context.Context) []string {
	c := &checker{runs: h.runs}
	// After a timeout, checkOutcomes reports the runs that have not ended.
	_ = wait.PollUntilContextTimeout(ctx, pollInterval, settleTimeout, true, func(ctx context.Context) (bool, error) {
		h.refreshActiveRuns(ctx)
		return len(h.activeRuns) == 0, nil
	})
	allEnded := len(h.activeRuns) == 0
	if allEnded {
		h.checkObjectsGo(ctx, c, "after its run had ended", func(object *metav1.PartialObjectMetadata) bool {
			return len(object.Finalizers) > 0 || object.Kind == "PersistentVolumeClaim"
		})
		for _, namespace := range h.allNamespaces {
			h.deleteAll(ctx, v1alpha1.GroupVersion.WithKind(v1alpha1.KindWorkflowRun), namespace)
		}
		h.checkObjectsGo(ctx, c, "after its run had been deleted", func(object *metav1.PartialObjectMetadata) bool {
			return object.Labels[v1alpha1.LabelComponent] != v1alpha1.ComponentAgent
		})
	}
	c.effects = h.effectLog.read(NewWithT(h.t))
	c.checkAttempts()
	c.checkLimits()
	c.checkOutcomes()
	if allEnded {
		c.checkHistory(h.readHistory(ctx))
		h.checkSweeps(ctx, c)
	}
	return c.violations
}

// checkObjectsGo waits until no object matches isLeftover, and reports each one that still does at the timeout.
func (h *harness) checkObjectsGo(
	ctx context.Context, c *checker, when string, isLeftover func(*metav1.PartialObjectMetadata) bool,
) {
	var leftovers []string
	_ = wait.PollUntilContextTimeout(ctx, time.Second, settleTimeout, true, func(context.Context) (bool, error) {
		leftovers = nil
		for _, kind := range runObjectKinds {
			objects, err := h.listMetadata(ctx, kind)
			h.must(err)
			for _, object := range objects {
				if isLeftover(&object) {
					leftovers = append(leftovers, fmt.Sprintf("%s %s/%s with the finalizers %v",
						kind.Kind, object.Namespace, object.Name, object.Finalizers))
				}
			}
		}
		return leftovers == nil, nil
	})
	for _, leftover := range leftovers {
		c.violationf("%s was left %s", leftover, when)
	}
}
