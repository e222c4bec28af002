package agent

import (
	"context"
	"crypto/rand"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/controller/guard"
	"windlass.dev/windlass/internal/httpcall"
)

// maxWritePause bounds the wait between tries to store a result.
const maxWritePause = 5 * time.Second

var cancelled = v1alpha1.State{Phase: v1alpha1.PhaseCancelled, Message: "the call was cancelled"}

type claimer struct {
	// process tells this process's claims from those of an agent that has died.
	process string
	client  client.Client
	guard   *guard.Guard
	calls   *calls
	sender  *sender
	onError func(error)
}

func setup(mgr manager.Manager, calls *calls, onError func(error)) error {
	finished := source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		calls.wake = func(set types.NamespacedName) { queue.Add(reconcile.Request{NamespacedName: set}) }
		return nil
	})
	limiter := workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](10*time.Millisecond, maxWritePause)
	return builder.ControllerManagedBy(mgr).Named("agent").For(&v1alpha1.TaskSet{}).WatchesRawSource(finished).
		WithOptions(controller.Options{RateLimiter: limiter}).
		Complete(&claimer{
			process: rand.Text(), client: mgr.GetClient(), guard: guard.New(mgr.GetClient(), mgr.GetAPIReader()),
			calls: calls, sender: newSender(), onError: onError,
		})
}

// batch is what one write of a TaskSet's status carries.
type batch struct {
	set     *v1alpha1.TaskSet
	changed bool
	// claims holds the calls to send once the write has succeeded.
	claims []claim
}

type claim struct {
	id   taskID
	send func() v1alpha1.TaskResult
}

// Reconcile stores a TaskSet's new claims and results in one guarded write, and then sends the calls.
func (c *claimer) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	defer c.calls.offerRoom()
	key, b := request.NamespacedName, &batch{set: &v1alpha1.TaskSet{}}
	current, err := c.guard.Get(ctx, key, b.set)
	if err != nil || !current && b.set.UID != "" {
		return reconcile.Result{}, err
	}
	inHand := c.calls.of(key)
	for id := range inHand {
		if result := b.set.Status.Result(id.task); id.set != b.set.UID || result != nil && result.Phase.Ended() {
			c.calls.drop(key, id)
		}
	}
	for i := range b.set.Spec.Tasks {
		c.consider(ctx, b, &b.set.Spec.Tasks[i], inHand)
	}
	if !b.changed {
		return reconcile.Result{}, nil
	}
	written, err := c.guard.WriteStatus(ctx, b.set)
	for _, claimed := range b.claims {
		if written {
			go func() { c.calls.finish(key, claimed.id, claimed.send()) }()
		} else {
			c.calls.drop(key, claimed.id)
		}
	}
	c.onError(err)
	return reconcile.Result{}, err
}

func (c *claimer) consider(ctx context.Context, b *batch, task *v1alpha1.Task, inHand map[taskID]call) {
	id, stored := taskID{set: b.set.UID, task: task.Name}, b.set.Status.Result(task.Name)
	held, ours := inHand[id]
	unwanted := task.Cancel || b.set.DeletionTimestamp != nil
	switch {
	case stored != nil && stored.Phase.Ended():
	case ours && held.result != nil:
		b.put(*held.result)
	case ours:
		if unwanted {
			held.abort()
		}
	case c.calls.isDraining(): // the rest is for the next agent, which may be up already
	case task.HTTP == nil:
		b.put(v1alpha1.TaskResult{Name: task.Name, State: v1alpha1.State{
			Phase: v1alpha1.PhaseError, Reason: v1alpha1.ReasonInvalidSpec, Message: "the task has no call",
		}})
	// A claim of this process that is not in hand was never sent: the reply to its write was lost.
	case stored != nil && stored.Agent != c.process && !httpcall.Idempotent(task.HTTP):
		lost := *stored
		lost.State = httpcall.OutcomeUnknown("the agent stopped during the call")
		b.put(lost)
	case unwanted:
		b.put(v1alpha1.TaskResult{Name: task.Name, State: cancelled})
	default:
		c.claim(ctx, b, *task.DeepCopy(), stored)
	}
}

func (c *claimer) claim(ctx context.Context, b *batch, task v1alpha1.Task, earlier *v1alpha1.TaskResult) {
	id := taskID{set: b.set.UID, task: task.Name}
	ctx = c.calls.reserve(context.WithoutCancel(ctx), client.ObjectKeyFromObject(b.set), id)
	if ctx == nil {
		return
	}
	record := v1alpha1.TaskResult{Name: task.Name, State: v1alpha1.State{Phase: v1alpha1.PhaseRunning}, Agent: c.process, StartedAt: new(metav1.NowMicro())}
	if earlier != nil && earlier.StartedAt != nil {
		record.StartedAt = earlier.StartedAt
	}
	b.put(record)
	b.claims = append(b.claims, claim{id: id, send: func() v1alpha1.TaskResult {
		record.State, record.Outputs = c.sender.perform(ctx, &task, string(id.set)+"-"+id.task, record.StartedAt.Time)
		return record
	}})
}

// put copies the result, since the client decodes its answer into the TaskSet.
func (b *batch) put(result v1alpha1.TaskResult) {
	b.changed = true
	if stored := b.set.Status.Result(result.Name); stored != nil {
		*stored = *result.DeepCopy()
	} else {
		b.set.Status.Results = append(b.set.Status.Results, *result.DeepCopy())
	}
}
