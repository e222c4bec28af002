package agent

import (
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/builder"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/backup"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/kube/expectations"
	"windlass.dev/windlass/internal/spec/httpcall"
	"windlass.dev/windlass/internal/spec/outputs"
)

const (
	// maxWritePause bounds the wait between tries to store a result.
	maxWritePause = 5 * time.Second
	// pausePerTask is how long results wait for the rest of their batch, since each write carries all of it.
	pausePerTask = 2 * time.Millisecond
	// maxSetSize is where a TaskSet takes no more outputs. The rest of etcd's 1.5 MiB is for the
	// messages of the results still to come.
	maxSetSize = 1280 << 10
)

var cancelled = v1alpha1.State{Phase: v1alpha1.PhaseCancelled, Message: "the call was cancelled"}

type claimer struct {
	// process tells this process's claims from those of an agent that has died.
	process string
	client  client.Client
	guard   *expectations.Tracker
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
			process: rand.Text(), client: mgr.GetClient(), guard: expectations.New(mgr.GetClient(), mgr.GetAPIReader()),
			calls: calls, sender: sender, onError: onError,
		})
}

// batch is what one write of a TaskSet's status carries.
type batch struct {
	set     *v1alpha1.TaskSet
	changed bool
	// awaited is true if a call is still in flight.
	awaited bool
	// size is that of the TaskSet as JSON, once it has been measured.
	size int
	// claims holds the calls to send once the write has succeeded.
	claims []claim
}

type claim struct {
	send   func()
	ticket *ticket
}

// Reconcile stores a TaskSet's new claims and results in one guarded write, and then sends the calls.
func (c *claimer) Reconcile(ctx context.Context, request reconcile.Request) (reconcile.Result, error) {
	defer c.calls.pool.offer()
	key, b := request.NamespacedName, &batch{set: &v1alpha1.TaskSet{}}
	current, err := c.guard.GetCurrent(ctx, key, b.set)
	if err != nil || !current && b.set.UID != "" {
		return reconcile.Result{}, err
	}
	if b.set.UID != "" && !backup.MayStartWork(b.set) {
		return reconcile.Result{}, nil
	}
	inHand := c.calls.of(key)
	for id, held := range inHand {
		if result := b.set.Status.Result(id.task); id.set != b.set.UID || result != nil && (result.Phase.Ended() || held.finished && result.Agent != c.process) {
			c.calls.drop(key, id)
			delete(inHand, id)
		}
	}
	for i := range b.set.Spec.Tasks {
		c.consider(ctx, b, &b.set.Spec.Tasks[i], inHand)
	}
	if !b.changed {
		return reconcile.Result{}, nil
	}
	due := c.guard.LastWriteTime(b.set).Add(time.Duration(len(b.set.Spec.Tasks)) * pausePerTask)
	if b.claims == nil && b.awaited && time.Now().Before(due) {
		return expectations.RequeueAt(due), nil
	}
	written, err := c.guard.WriteStatus(ctx, b.set)
	for _, claimed := range b.claims {
		if written {
			go claimed.send()
		} else {
			claimed.ticket.leave()
			c.calls.drop(key, claimed.ticket.id)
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
	case ours && held.finished:
		result := *held.latest
		if runOf(b.set) == "" { // The TaskSet stands alone.
			result.Outputs = outputs.ToPlainJSON(result.Outputs)
		}
		b.put(b.fitted(result))
	case ours:
		if b.awaited = true; unwanted {
			held.abort()
		} else if held.latest != nil && !equality.Semantic.DeepEqual(held.latest, stored) {
			b.put(*held.latest)
		} else if held.onStored != nil {
			held.onStored()
		}
	case task.CurrentPlugin(stored) != c.sender.Plugin.Name: // it is another agent's
	case c.calls.isDraining(): // the rest is for the next agent, which may be up already
	case task.HTTP == nil && task.CurrentPlugin(stored) == "":
		b.put(v1alpha1.TaskResult{Name: task.Name, State: v1alpha1.State{
			Phase: v1alpha1.PhaseError, Reason: v1alpha1.ReasonInvalidSpec, Message: "the task has no call",
		}})
	// A claim of this process that is not in hand was never sent: the reply to its write was lost.
	case httpcall.IsOutcomeUnknown(task, stored) && stored.Agent != c.process:
		lost := *stored
		lost.State = httpcall.OutcomeUnknownState("the agent stopped during the call")
		b.put(lost)
	case unwanted:
		b.put(v1alpha1.TaskResult{Name: task.Name, State: cancelled})
	default:
		c.claim(ctx, b, task, stored)
	}
}

func (c *claimer) claim(ctx context.Context, b *batch, task *v1alpha1.Task, earlier *v1alpha1.TaskResult) {
	id := taskID{set: b.set.UID, task: task.Name}
	ctx, ticket := c.calls.reserve(context.WithoutCancel(ctx), client.ObjectKeyFromObject(b.set), id, runOf(b.set))
	if ticket == nil {
		return
	}
	record := ptr.Deref(earlier.DeepCopy(), v1alpha1.TaskResult{Name: task.Name})
	// The time is cut to what is stored, so that the record equals itself when read back.
	record.StartedAt = cmp.Or(record.StartedAt, &metav1.MicroTime{Time: time.Now().Truncate(time.Microsecond)})
	record.State, record.Agent = v1alpha1.State{Phase: v1alpha1.PhaseRunning}, c.process
	next := &attempt{sender: c.sender, ticket: ticket, task: task.DeepCopy()}
	if task.Storage != nil {
		next.room = outputs.MaxInlineSize / len(b.set.Spec.Tasks)
	}
	if task.Callback != nil {
		next.token = rand.Text()
		record.TokenHash = protocol.HashToken(next.token)
	}
	next.record = record
	b.put(record)
	b.claims = append(b.claims, claim{ticket: ticket, send: func() { next.perform(ctx) }})
}

// runOf names those whose calls share one part of the pool: a run, or else a Stage that stands alone.
func runOf(set *v1alpha1.TaskSet) string {
	return cmp.Or(set.Labels[v1alpha1.LabelRun], set.Labels[v1alpha1.LabelStage])
}

// fitted returns a result without the outputs that the TaskSet has no room for, since with them it
// could never be stored.
func (b *batch) fitted(result v1alpha1.TaskResult) v1alpha1.TaskResult {
	if _, coded := result.Outputs[outputs.StatusCode]; len(result.Outputs) == 0 || len(result.Outputs) == 1 && coded {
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
	result.Outputs = maps.Clone(result.Outputs)
	maps.DeleteFunc(result.Outputs, func(name string, _ v1alpha1.Value) bool { return name != outputs.StatusCode })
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
