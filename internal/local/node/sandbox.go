package node

import (
	"context"
	"os"
	"path/filepath"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	podworkload "windlass.dev/windlass/internal/workload/pod"
)

// These are the reasons and the exit codes that a kubelet reports for a container.
const (
	reasonInitializing = "PodInitializing"
	reasonConfigError  = "CreateContainerConfigError"
	reasonStartError   = "StartError"
	reasonUnknown      = "ContainerStatusUnknown"

	exitStartError = 128
	exitKilled     = 137
)

// sandbox is the node's state for one pod. It is the record of which containers have been started. The pod's status is
// not used for that, so a stale read cannot start a container twice. Only Reconcile changes a sandbox.
type sandbox struct {
	node *node
	name string
	uid  types.UID
	// dir is the folder that holds all of the pod's files.
	dir       string
	startedAt time.Time
	// requeue adds the pod to the work queue.
	requeue func()

	initContainers, mainContainers []*container
	volumesWritten                 bool
	// killAt is the end of the grace period. It is zero until the pod is stopping.
	killAt time.Time
	// deadlineExceeded is true if the pod has run for longer than its activeDeadlineSeconds.
	deadlineExceeded bool

	// lastStatus is the status that was last written to the pod.
	lastStatus corev1.PodStatus
}

type container struct {
	spec    corev1.Container
	state   corev1.ContainerState
	log     *containerLog
	process *process
	// signalled is true once the container has been told to stop.
	signalled bool
	// started is true once the container is running or terminated. Unlike state, it may be read outside Reconcile.
	started atomic.Bool
}

// newSandbox creates a pod's folders. If the pod cannot run on this node, its containers are terminated from the start.
func (n *node) newSandbox(ctx context.Context, pod *corev1.Pod) *sandbox {
	request := reconcile.Request{NamespacedName: client.ObjectKeyFromObject(pod)}
	s := &sandbox{
		node:      n,
		name:      pod.Name,
		uid:       pod.UID,
		dir:       filepath.Join(n.podsDir(), string(pod.UID)),
		startedAt: time.Now(),
		requeue:   func() { n.queue.Add(request) },
	}
	s.initContainers = s.newContainers(pod.Spec.InitContainers)
	s.mainContainers = s.newContainers(pod.Spec.Containers)
	err := checkSupported(pod)
	if err == nil {
		err = s.makeFolders(pod)
	}
	if err != nil {
		log.FromContext(ctx).V(2).Info("Failing a pod that cannot run on this machine", "reason", err.Error())
		// The manager looks at the first step, which may be an init container.
		firstStep := podworkload.StepNames(pod)[0]
		for _, c := range s.containers() {
			if c.spec.Name == firstStep || slices.Contains(s.mainContainers, c) {
				c.terminateUnstarted(exitStartError, reasonStartError, err.Error())
			}
		}
	}
	return s
}

func (s *sandbox) newContainers(specs []corev1.Container) (containers []*container) {
	for _, spec := range specs {
		containers = append(containers, &container{
			spec:  spec,
			state: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reasonInitializing}},
			log:   newContainerLog(s.path(logsDir, spec.Name)),
		})
	}
	return containers
}

func (s *sandbox) containers() []*container { return slices.Concat(s.initContainers, s.mainContainers) }

// sync notes the processes that have ended, and starts or stops others as the pod requires. It returns the time until
// the pod's next deadline, or zero if there is none.
func (s *sandbox) sync(ctx context.Context, pod *corev1.Pod) time.Duration {
	for _, c := range s.containers() {
		if c.state.Running != nil && c.process.hasEnded() {
			c.state = corev1.ContainerState{Terminated: s.terminatedState(ctx, c)}
			log.FromContext(ctx).V(2).Info("A container ended", "container", c.spec.Name, "code", c.process.exitCode)
		}
	}
	if s.hasEnded() {
		return 0
	}
	now := time.Now()
	var deadline time.Time
	if seconds := pod.Spec.ActiveDeadlineSeconds; seconds != nil {
		deadline = s.startedAt.Add(time.Duration(*seconds) * time.Second)
		s.deadlineExceeded = !now.Before(deadline)
	}
	if s.deadlineExceeded || pod.DeletionTimestamp != nil {
		grace := ptr.Deref(pod.DeletionGracePeriodSeconds, ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, 0))
		log.FromContext(ctx).V(2).Info("Stopping the pod", "deadlineExceeded", s.deadlineExceeded, "grace", grace)
		return s.stop(now, time.Duration(grace)*time.Second)
	}
	s.startContainers(ctx, pod)
	if deadline.IsZero() {
		return 0
	}
	return deadline.Sub(now)
}

// startContainers starts the next init container or, once all of those have succeeded, the main containers.
func (s *sandbox) startContainers(ctx context.Context, pod *corev1.Pod) {
	containers := s.mainContainers
	if i := slices.IndexFunc(s.initContainers, func(c *container) bool { return !c.succeeded() }); i >= 0 {
		containers = s.initContainers[i : i+1]
	}
	for _, c := range containers {
		if c.state.Waiting != nil {
			s.startContainer(ctx, pod, c)
		}
	}
}

// startContainer starts a container's process. If a Secret, a ConfigMap or a service account that it needs is missing,
// the container keeps waiting.
func (s *sandbox) startContainer(ctx context.Context, pod *corev1.Pod, c *container) {
	logger := log.FromContext(ctx, "container", c.spec.Name).V(2)
	env, err := s.resolveEnvironment(ctx, pod, &c.spec)
	if err == nil {
		err = s.writeVolumes(ctx, pod)
	}
	if err != nil {
		logger.Info("A container is waiting for its configuration", "reason", err.Error())
		c.state.Waiting = &corev1.ContainerStateWaiting{Reason: reasonConfigError, Message: err.Error()}
		return
	}
	c.process, err = s.startProcess(c, env)
	if err != nil {
		logger.Info("A container could not be started", "reason", err.Error())
		c.terminateUnstarted(exitStartError, reasonStartError, err.Error())
		return
	}
	logger.Info("Started a container", "pid", c.process.leader.Pid)
	c.started.Store(true)
	c.state = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}}
}

// hasStarted reports whether none of the main containers is still waiting.
func (s *sandbox) hasStarted() bool {
	return all(s.mainContainers, func(c *container) bool { return c.started.Load() })
}

// stop sends SIGTERM on its first call, and SIGKILL once the grace period is over. A later call can shorten that
// period, but not extend it. stop returns what is left of the period.
func (s *sandbox) stop(now time.Time, grace time.Duration) time.Duration {
	isFirstCall := s.killAt.IsZero()
	if killAt := now.Add(grace); isFirstCall || killAt.Before(s.killAt) {
		s.killAt = killAt
	}
	for _, c := range s.containers() {
		if c.state.Running == nil {
			continue
		}
		c.signalled = true
		if !now.Before(s.killAt) {
			c.process.signal(syscall.SIGKILL)
		} else if isFirstCall {
			c.process.signal(syscall.SIGTERM)
		}
	}
	for _, c := range s.mainContainers {
		if c.state.Waiting != nil {
			c.terminateUnstarted(exitKilled, reasonUnknown, "The pod was stopped before the container started")
		}
	}
	return max(0, s.killAt.Sub(now))
}

// hasEnded reports whether no container is running and none will be started.
func (s *sandbox) hasEnded() bool {
	idle := all(s.containers(), func(c *container) bool { return c.state.Running == nil })
	return idle && (s.hasStarted() || slices.ContainsFunc(s.initContainers, (*container).failed))
}

// discard kills the remaining processes of a pod that no longer exists, and removes its files.
func (s *sandbox) discard() error {
	for _, c := range s.containers() {
		if c.process != nil {
			c.process.signal(syscall.SIGKILL)
			<-c.process.done
		}
	}
	return os.RemoveAll(s.dir)
}

// terminateUnstarted marks a container that never ran as terminated.
func (c *container) terminateUnstarted(code int32, reason, message string) {
	c.started.Store(true)
	c.state = corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{
		ExitCode: code, Reason: reason, Message: message, FinishedAt: metav1.Now(),
	}}
}

func (c *container) succeeded() bool {
	return c.state.Terminated != nil && c.state.Terminated.ExitCode == 0
}

func (c *container) failed() bool {
	return c.state.Terminated != nil && c.state.Terminated.ExitCode != 0
}
