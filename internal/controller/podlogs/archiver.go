// Package podlogs has the gateway archive the logs of step pods, and tells the controllers that release or delete
// things whether it has. It writes nothing to the API server. A pod keeps its finalizer until its logs are archived,
// so a new leader finds what is left to do.
//
// The kubelet removes the logs of a deleted pod whether or not a finalizer holds it. So logs are archived as soon as
// a pod's work ends, when it is deleted, just after each step starts, and at growing intervals while it runs.
package podlogs

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/gateway/values"
)

// ReasonNotArchived is the reason of the event on a pod whose logs could not be archived.
const ReasonNotArchived = "LogsNotArchived"

const (
	workers        = 16
	requestTimeout = 2 * time.Minute
	minRetryPause  = 250 * time.Millisecond
	maxRetryPause  = 15 * time.Second
	// nodePatience is how long a pod is kept while its node does not serve its logs.
	nodePatience = 10 * time.Minute
	// startCheckpoint is how long a step runs before its log is first archived. The kubelet may rotate the start of a log
	// away at any time after the log has passed its limit, and a step can write that much in a second.
	startCheckpoint = 500 * time.Millisecond
	// minCheckpointPause is the least pause before each later checkpoint. The pauses grow with the pod's age.
	// That saves most of a log whose node is lost.
	minCheckpointPause = 10 * time.Second
	// ownerIndex finds the pods whose logs are still to be archived, by the run or Stage that the logs belong to.
	ownerIndex = "logsOwner"
)

// Archiver asks the gateway to archive logs, in the background. A nil Archiver archives nothing.
type Archiver struct {
	cache    client.Reader
	connect  func() (*gatewayclient.Client, error)
	recorder events.EventRecorder
	queue    workqueue.TypedRateLimitingInterface[types.UID]
	// gatewayDown is true from a request that met an outage until the next that the gateway answers.
	gatewayDown atomic.Bool

	mutex sync.Mutex
	tasks map[types.UID]*task
}

// task is the archiving of one pod's logs.
type task struct {
	pod   client.ObjectKey
	place protocol.Scope
	// since is when the pod was first seen with a log.
	since time.Time
	// step is the one that was last seen running.
	step string
	// wanted is the progress at which the logs were last asked for, and archived that at which they were last stored.
	wanted, archived progress
	// askedAt is when the logs were last asked for.
	askedAt time.Time
	// failingSince is the time of the first of the latest failures, or zero if the last request succeeded.
	failingSince time.Time
	waiters      sets.Set[waiter]
}

// Setup adds an Archiver to a manager. It returns nil if there is no gateway.
func Setup(ctx context.Context, mgr manager.Manager, gateway gatewayclient.Endpoint) (*Archiver, error) {
	if gateway.Address == "" {
		return nil, nil
	}
	pauses := workqueue.NewTypedItemExponentialFailureRateLimiter[types.UID](minRetryPause, maxRetryPause)
	archiver := &Archiver{
		cache:    mgr.GetClient(),
		connect:  values.NewAsyncStore(gateway).Client,
		recorder: mgr.GetEventRecorder("windlass.dev/stage"),
		queue:    workqueue.NewTypedRateLimitingQueue(pauses),
		tasks:    map[types.UID]*task{},
	}
	if err := mgr.GetFieldIndexer().IndexField(ctx, &corev1.Pod{}, ownerIndex, indexByOwner); err != nil {
		return nil, fmt.Errorf("indexing pods by the owner of their logs: %w", err)
	}
	return archiver, mgr.Add(manager.RunnableFunc(func(ctx context.Context) error {
		informer, err := mgr.GetCache().GetInformer(ctx, &corev1.Pod{})
		if err != nil {
			return fmt.Errorf("watching pods for their logs: %w", err)
		}
		_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{
			AddFunc:    func(pod any) { archiver.observe(pod.(*corev1.Pod)) },
			UpdateFunc: func(_, pod any) { archiver.observe(pod.(*corev1.Pod)) },
		})
		if err != nil {
			return fmt.Errorf("watching pods for their logs: %w", err)
		}
		archiver.run(ctx)
		return nil
	}))
}

func indexByOwner(pod client.Object) []string {
	if where, wanted := destination(pod.(*corev1.Pod)); wanted {
		return []string{where.Owner}
	}
	return nil
}

// observe is told of each change of a pod.
func (a *Archiver) observe(pod *corev1.Pod) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	task := a.taskOf(pod)
	if task == nil {
		return
	}
	if urgent(pod) {
		a.request(task, pod)
	} else if step := runningStep(pod); step != "" && step != task.step {
		task.step = step
		a.queue.AddAfter(pod.UID, startCheckpoint)
	}
}

// taskOf returns a pod's task, which it makes if need be, or nil if there is nothing to archive.
// The mutex must be held.
func (a *Archiver) taskOf(pod *corev1.Pod) *task {
	where, wanted := destination(pod)
	if !wanted || progressOf(pod) == notStarted {
		return nil
	}
	if a.tasks[pod.UID] == nil {
		a.tasks[pod.UID] = &task{
			pod: client.ObjectKeyFromObject(pod), place: values.ResolveScope(pod.Namespace, where),
			since: time.Now(), waiters: sets.New[waiter](),
		}
		a.queue.AddAfter(pod.UID, minCheckpointPause)
	}
	return a.tasks[pod.UID]
}

// request has the logs archived, unless they have been asked for since the pod last changed. The mutex must be held.
func (a *Archiver) request(task *task, pod *corev1.Pod) {
	if reached := progressOf(pod); reached > task.wanted {
		task.wanted = reached
		task.askedAt = time.Now()
		a.queue.Add(pod.UID)
	}
}

// run works on the queue until ctx ends.
func (a *Archiver) run(ctx context.Context) {
	context.AfterFunc(ctx, a.queue.ShutDown)
	var running sync.WaitGroup
	for range workers {
		running.Go(func() {
			for ctx.Err() == nil {
				uid, closed := a.queue.Get()
				if closed {
					return
				}
				a.work(ctx, uid)
				a.queue.Done(uid)
			}
		})
	}
	running.Wait()
}

// work archives a pod's logs if they have been asked for or a checkpoint is due. It forgets a pod that has been
// released or is gone.
func (a *Archiver) work(ctx context.Context, uid types.UID) {
	before, found := a.snapshot(uid)
	if !found {
		return
	}
	var pod corev1.Pod
	err := a.cache.Get(ctx, before.pod, &pod, client.UnsafeDisableDeepCopy)
	_, held := destination(&pod)
	held = held && err == nil && pod.UID == uid
	// A pod also leaves the cache when someone changes its labels, so a new request gets one try in any case.
	untried := before.wanted > before.archived && before.failingSince.IsZero()
	switch {
	case !held && !untried:
		a.forget(uid)
	case before.archived == finished:
		a.queue.AddAfter(uid, minCheckpointPause)
	default:
		failure := a.archive(ctx, before)
		if ctx.Err() != nil {
			return
		}
		if failure != nil && held && before.wanted > before.archived {
			a.report(&pod, before, failure)
		}
		a.finish(uid, before, failure)
	}
}

func (a *Archiver) snapshot(uid types.UID) (task, bool) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if found := a.tasks[uid]; found != nil {
		return *found, true
	}
	return task{}, false
}

func (a *Archiver) forget(uid types.UID) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.tasks[uid].wake()
	delete(a.tasks, uid)
	a.queue.Forget(uid)
}

func (a *Archiver) archive(ctx context.Context, task task) error {
	gateway, err := a.connect()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	return gateway.ArchiveLogs(ctx, task.place, task.pod.Name)
}

// report makes an event of the first failure, and of the last. An outage of the gateway is reported on runs, of which
// there are fewer.
func (a *Archiver) report(pod *corev1.Pod, before task, failure error) {
	const action = "ArchiveLogs"
	if hopeless(failure, before.failingSince, time.Now()) {
		a.recorder.Eventf(pod, nil, corev1.EventTypeWarning, ReasonNotArchived, action, "%.500v", failure)
	} else if before.failingSince.IsZero() && statusOf(failure) != 0 {
		a.recorder.Eventf(pod, nil, corev1.EventTypeWarning, ReasonNotArchived, action,
			"the pod is kept until its logs can be archived: %.500v", failure)
	}
}

// finish stores what came of a request, and plans the next.
func (a *Archiver) finish(uid types.UID, before task, failure error) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	task, now := a.tasks[uid], time.Now()
	defer task.wake()
	unanswered := failure != nil && statusOf(failure) == 0
	a.gatewayDown.Store(unanswered)
	// A checkpoint that fails is not tried again before the next is due.
	if failure != nil && before.wanted > before.archived && !hopeless(failure, before.failingSince, now) {
		if task.failingSince.IsZero() || unanswered {
			task.failingSince = now
		}
		a.queue.AddRateLimited(uid)
		return
	}
	task.archived = before.wanted
	task.failingSince = time.Time{}
	a.queue.Forget(uid)
	if task.archived == finished {
		a.queue.AddAfter(uid, minCheckpointPause)
	} else {
		a.queue.AddAfter(uid, max(minCheckpointPause, now.Sub(task.since)))
	}
}

// hopeless reports whether a failure is a reason to let a pod go without its logs. A gateway that is down, and a
// repository that is full or has wrong settings, are waited for however long it takes.
func hopeless(failure error, failingSince, now time.Time) bool {
	switch statusOf(failure) {
	case http.StatusBadRequest, http.StatusForbidden, http.StatusNotFound:
		return true
	case protocol.StatusNodeFailed:
		return !failingSince.IsZero() && now.Sub(failingSince) > nodePatience
	}
	return false
}

// statusOf returns the HTTP status with which the gateway answered, or 0 if it did not.
func statusOf(failure error) int {
	if refusal, answered := errors.AsType[*gatewayclient.ResponseError](failure); answered {
		return refusal.Code
	}
	return 0
}
