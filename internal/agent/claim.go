package agent

import (
	"context"
	"crypto/rand"
	"encoding/json"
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
	"windlass.dev/windlass/internal/outputs"
)

const (
	// maxWritePause bounds the wait between tries to store a result.
	maxWritePause = 5 * time.Second
	// maxSetSize is where a TaskSet takes no more outputs. The rest of etcd's 1.5 MiB is for the
	// messages of the results still to come.
	maxSetSize = 1280 << 10
)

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

func setup(mgr manager.Manager, calls *calls, sender *sender, onError func(error)) error {
	finished := source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		calls.wake = func(set types.NamespacedName) { queue.Add(reconcile.Request{NamespacedName: set}) }
		return nil
	})
	limiter := workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](10*time.Millisecond, maxWritePause)
	return builder.ControllerManagedBy(mgr).Named("agent").For(&v1alpha1.TaskSet{}).WatchesRawSource(finished).
		WithOptions(controller.Options{RateLimiter: limiter}).
		Complete(&claimer{
			process: rand.Text(), client: mgr.GetClient(), guard: guard.New(mgr.GetClient(), mgr.GetAPIReader()),
			calls: calls, sender: sender, onError: onError,
		})
}

// batch is what one write of a TaskSet's status carries.
type batch struct {
	set     *v1alpha1.TaskSet
	changed bool
	// size is that of the TaskSet as JSON, once it has been measured.
	size int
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
		b.put(b.fitted(*held.result))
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

// fitted returns a result without the outputs that the TaskSet has no room for, since with them it
// could never be stored.
func (b *batch) fitted(result v1alpha1.TaskResult) v1alpha1.TaskResult {
	if len(result.Outputs) <= 1 { // nothing but the status code
		return result
	}
	if b.size == 0 {
		set, _ := json.Marshal(b.set) // a decoded object always encodes
		b.size = len(set)
	}
	if values, _ := json.Marshal(result.Outputs); b.size+len(values) <= maxSetSize {
		b.size += len(values)
		return result
	}
	result.Outputs = v1alpha1.Values{outputs.StatusCode: result.Outputs[outputs.StatusCode]}
	if result.Phase == v1alpha1.PhaseSucceeded {
		result.State = v1alpha1.State{
			Phase: v1alpha1.PhaseFailed, Reason: v1alpha1.ReasonOutputTooLarge, Message: "its outputs take the TaskSet over the limit of 1.25 MiB",
		}
	}
	return result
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
