package podlogs

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	toolscache "k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/events"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/utils/clock"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/gateway/values"
	"windlass.dev/windlass/internal/telemetry"
)

const (
	workerCount    = 16
	requestTimeout = 2 * time.Minute
	minRetryDelay  = 250 * time.Millisecond
	maxRetryDelay  = 15 * time.Second
	// firstCheckpointDelay is how long a step runs before its log is first archived. The kubelet may rotate the start
	// of a log away at any time after the log passes its size limit, and a step can write that much in a second.
	firstCheckpointDelay = 500 * time.Millisecond
	// minCheckpointInterval is the least time between later checkpoints. The interval grows with the pod's age, which
	// still saves most of a log whose node is lost.
	minCheckpointInterval = 10 * time.Second
	// ownerIndex finds the pods whose logs are still to be archived, by the run or Stage that the logs belong to.
	ownerIndex = "logsOwner"
)

// Archiver asks the gateway to archive logs, in the background. A nil Archiver archives nothing.
type Archiver struct {
	cache    client.Reader
	recorder events.EventRecorder
	clock    clock.PassiveClock
	// archive asks the gateway to copy a pod's logs from its node.
	archive func(ctx context.Context, destination protocol.Scope, podName string) error
	// queue holds the UIDs of the pods whose tasks are due.
	queue workqueue.TypedRateLimitingInterface[types.UID]
	// isGatewayDown is true from a request that the gateway did not answer until the next one that it does.
	isGatewayDown atomic.Bool

	mutex sync.Mutex
	tasks map[types.UID]*task
}

// task is the state of archiving one pod's logs.
type task struct {
	pod         client.ObjectKey
	destination protocol.Scope
	// firstSeenAt is when the pod was first seen with a log.
	firstSeenAt time.Time
	// lastStep is the step that was last seen running.
	lastStep string
	// requested is the pod's progress when its logs were last requested, and requestedAt is the time of that.
	requested   progress
	requestedAt time.Time
	// archived is the pod's progress when its logs were last stored.
	archived progress
	// failingSince is when the current series of failures began. It is zero if the last attempt succeeded.
	failingSince time.Time
	waiters      sets.Set[waiter]
}

// isPending reports whether logs have been requested and are not archived yet. A checkpoint is not a request.
func (t *task) isPending() bool { return t.requested > t.archived }

// Setup adds an Archiver to a manager. It returns nil if there is no gateway.
func Setup(
	ctx context.Context, mgr manager.Manager, gateway gatewayclient.Endpoint, clk clock.PassiveClock,
) (*Archiver, error) {
	if gateway.Address == "" {
		return nil, nil
	}
	store := values.NewAsyncStore(gateway)
	archiver := newArchiver(mgr.GetClient(), mgr.GetEventRecorder("windlass.dev/stage"), clk)
	archiver.archive = func(ctx context.Context, destination protocol.Scope, podName string) error {
		gatewayClient, err := store.Client()
		if err != nil {
			return err
		}
		return gatewayClient.ArchiveLogs(ctx, destination, podName)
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
		archiver.run(log.IntoContext(ctx, mgr.GetLogger().WithName("podlogs")))
		return nil
	}))
}

func newArchiver(cache client.Reader, recorder events.EventRecorder, clk clock.PassiveClock) *Archiver {
	backoff := workqueue.NewTypedItemExponentialFailureRateLimiter[types.UID](minRetryDelay, maxRetryDelay)
	return &Archiver{
		cache:    cache,
		recorder: recorder,
		clock:    clk,
		queue:    workqueue.NewTypedRateLimitingQueue(backoff),
		tasks:    map[types.UID]*task{},
	}
}

func indexByOwner(pod client.Object) []string {
	if destination, found := destinationOf(pod.(*corev1.Pod)); found {
		return []string{destination.Owner}
	}
	return nil
}

// observe is called for each change of a pod. It requests the pod's logs, or schedules a checkpoint for a new step.
func (a *Archiver) observe(pod *corev1.Pod) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	task := a.ensureTask(pod)
	if task == nil {
		return
	}
	if isUrgent(pod) {
		a.request(task, pod)
	} else if step := runningStep(pod); step != "" && step != task.lastStep {
		task.lastStep = step
		a.queue.AddAfter(pod.UID, firstCheckpointDelay)
	}
}

// ensureTask returns a pod's task, which it creates if needed. It returns nil if there is nothing to archive.
// The mutex must be held.
func (a *Archiver) ensureTask(pod *corev1.Pod) *task {
	destination, found := destinationOf(pod)
	if !found || progressOf(pod) == notStarted {
		return nil
	}
	if a.tasks[pod.UID] == nil {
		a.tasks[pod.UID] = &task{
			pod:         client.ObjectKeyFromObject(pod),
			destination: values.ResolveScope(pod.Namespace, destination),
			firstSeenAt: a.clock.Now(),
			waiters:     sets.New[waiter](),
		}
		a.queue.AddAfter(pod.UID, minCheckpointInterval)
	}
	return a.tasks[pod.UID]
}

// request queues a pod's task, unless the logs have been requested since the pod last made progress.
// The mutex must be held.
func (a *Archiver) request(task *task, pod *corev1.Pod) {
	if current := progressOf(pod); current > task.requested {
		task.requested = current
		task.requestedAt = a.clock.Now()
		a.queue.Add(pod.UID)
	}
}

// run processes the queue until ctx ends.
func (a *Archiver) run(ctx context.Context) {
	context.AfterFunc(ctx, a.queue.ShutDown)
	var workers sync.WaitGroup
	for range workerCount {
		workers.Go(func() {
			for ctx.Err() == nil {
				uid, isShutDown := a.queue.Get()
				if isShutDown {
					return
				}
				a.process(ctx, uid)
				a.queue.Done(uid)
			}
		})
	}
	workers.Wait()
}

// process archives a pod's logs, because they were requested or a checkpoint is due. It drops the task of a pod that is
// gone or has had its finalizer removed.
func (a *Archiver) process(ctx context.Context, uid types.UID) {
	snapshot, found := a.copyTask(uid)
	if !found {
		return
	}
	var pod corev1.Pod
	err := a.cache.Get(ctx, snapshot.pod, &pod, client.UnsafeDisableDeepCopy)
	_, hasDestination := destinationOf(&pod)
	isPodHeld := err == nil && pod.UID == uid && hasDestination
	// A pod also leaves the cache when someone changes its labels, so a new request gets one attempt in any case.
	isNewRequest := snapshot.isPending() && snapshot.failingSince.IsZero()
	if !isPodHeld && !isNewRequest {
		a.dropTask(uid)
		return
	}
	if snapshot.archived == finished {
		a.queue.AddAfter(uid, minCheckpointInterval) // Come back later to drop the task.
		return
	}

	requestCtx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	failure := a.archive(requestCtx, snapshot.destination, snapshot.pod.Name)
	if ctx.Err() != nil {
		return
	}
	logger := log.FromContext(telemetry.WithRunLogger(ctx, &pod)).V(2)
	if failure == nil {
		logger.Info("Archived the pod's logs", "pod", snapshot.pod, "checkpoint", !snapshot.isPending())
	} else {
		logger.Info("Could not archive the pod's logs", "pod", snapshot.pod, "cause", failure)
	}
	if failure != nil && isPodHeld && snapshot.isPending() {
		a.recordFailureEvent(&pod, snapshot.failingSince, failure)
	}
	a.finishAttempt(uid, snapshot, failure)
}

// copyTask returns a copy of a task, so that the gateway can be called without holding the mutex.
func (a *Archiver) copyTask(uid types.UID) (snapshot task, found bool) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	if task := a.tasks[uid]; task != nil {
		return *task, true
	}
	return task{}, false
}

func (a *Archiver) dropTask(uid types.UID) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	a.tasks[uid].wakeWaiters()
	delete(a.tasks, uid)
	a.queue.Forget(uid)
}

// finishAttempt stores the outcome of an attempt, and schedules the next one. The snapshot is from before the attempt.
func (a *Archiver) finishAttempt(uid types.UID, snapshot task, failure error) {
	a.mutex.Lock()
	defer a.mutex.Unlock()
	task, now := a.tasks[uid], a.clock.Now()
	defer task.wakeWaiters()
	isGatewayDown := failure != nil && statusOf(failure) == 0
	a.isGatewayDown.Store(isGatewayDown)

	// Only a request is retried. A checkpoint that fails is left for the next checkpoint.
	if failure != nil && snapshot.isPending() && !shouldGiveUp(failure, snapshot.failingSince, now) {
		// Time in which the gateway is down does not count towards giving up on a node.
		if task.failingSince.IsZero() || isGatewayDown {
			task.failingSince = now
		}
		a.queue.AddRateLimited(uid)
		return
	}
	task.archived = snapshot.requested
	task.failingSince = time.Time{}
	a.queue.Forget(uid)
	if task.archived == finished {
		a.queue.AddAfter(uid, minCheckpointInterval)
	} else {
		a.queue.AddAfter(uid, max(minCheckpointInterval, now.Sub(task.firstSeenAt)))
	}
}
