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
	"sigs.k8s.io/controller-runtime/pkg/reconcile"

	podworkload "windlass.dev/windlass/internal/workload/pod"
)

// The reasons that a kubelet gives for a container's state.
const (
	reasonInitializing = "PodInitializing"
	reasonConfigError  = "CreateContainerConfigError"
	reasonStartError   = "StartError"
	reasonUnknown      = "ContainerStatusUnknown"

	exitStartError = 128
	exitKilled     = 137
)

// sandbox is what the node holds for one pod. It, and not the pod's status, says what has been
// started, so a stale read starts nothing twice. Only Reconcile changes it.
type sandbox struct {
	node  *node
	name  string
	uid   types.UID
	dir   string
	since time.Time
	// wake has the pod reconciled.
	wake func()

	inits, mains []*container
	// filled is set once the volumes have their files.
	filled bool
	// killAt is when the grace period ends, once the pod is stopping.
	killAt  time.Time
	expired bool

	reported corev1.PodStatus
}

type container struct {
	spec    corev1.Container
	state   corev1.ContainerState
	log     *log
	process *process
	// signalled is set once it has been told to stop.
	signalled bool
	// begun is set once it is no longer waiting. Unlike state, it may be read outside Reconcile.
	begun atomic.Bool
}

func (n *node) newSandbox(pod *corev1.Pod) *sandbox {
	request := reconcile.Request{NamespacedName: client.ObjectKeyFromObject(pod)}
	box := &sandbox{
		node: n, name: pod.Name, uid: pod.UID, dir: filepath.Join(n.podsDir(), string(pod.UID)), since: time.Now(),
		wake: func() { n.queue.Add(request) },
	}
	waiting := func(specs []corev1.Container) (containers []*container) {
		for _, spec := range specs {
			containers = append(containers, &container{
				spec:  spec,
				state: corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: reasonInitializing}},
				log:   newLog(box.path(logsDir, spec.Name)),
			})
		}
		return containers
	}
	box.inits, box.mains = waiting(pod.Spec.InitContainers), waiting(pod.Spec.Containers)
	err := refusal(pod)
	if err == nil {
		err = box.makeFolders(pod)
	}
	if err != nil {
		first := podworkload.StepNames(pod)[0] // the step whose end is read
		for _, c := range box.containers() {
			if c.spec.Name == first || slices.Contains(box.mains, c) {
				c.end(exitStartError, reasonStartError, err.Error())
			}
		}
	}
	return box
}

func (s *sandbox) containers() []*container { return slices.Concat(s.inits, s.mains) }

// advance brings the processes in line with the pod, and returns how long it is to its next
// deadline, or zero.
func (s *sandbox) advance(ctx context.Context, pod *corev1.Pod) time.Duration {
	for _, c := range s.containers() {
		if c.state.Running != nil && c.process.ended() {
			c.state = corev1.ContainerState{Terminated: s.terminated(ctx, c)}
		}
	}
	if s.ended() {
		return 0
	}
	now := time.Now()
	var deadline time.Time
	if seconds := pod.Spec.ActiveDeadlineSeconds; seconds != nil {
		deadline = s.since.Add(time.Duration(*seconds) * time.Second)
		s.expired = !now.Before(deadline)
	}
	if s.expired || pod.DeletionTimestamp != nil {
		grace := ptr.Deref(pod.DeletionGracePeriodSeconds, ptr.Deref(pod.Spec.TerminationGracePeriodSeconds, 0))
		return s.stop(now, time.Duration(grace)*time.Second)
	}
	s.launch(ctx, pod)
	if deadline.IsZero() {
		return 0
	}
	return deadline.Sub(now)
}

// launch starts the next init container, or once all have succeeded, the others.
func (s *sandbox) launch(ctx context.Context, pod *corev1.Pod) {
	due := s.mains
	if i := slices.IndexFunc(s.inits, func(c *container) bool { return !c.succeeded() }); i >= 0 {
		due = s.inits[i : i+1]
	}
	for _, c := range due {
		if c.state.Waiting == nil {
			continue
		}
		env, err := s.environment(ctx, pod, &c.spec)
		if err == nil {
			err = s.fillVolumes(ctx, pod)
		}
		if err != nil {
			c.state.Waiting = &corev1.ContainerStateWaiting{Reason: reasonConfigError, Message: err.Error()}
			continue
		}
		if c.process, err = s.start(c, env); err != nil {
			c.end(exitStartError, reasonStartError, err.Error())
			continue
		}
		c.begun.Store(true)
		c.state = corev1.ContainerState{Running: &corev1.ContainerStateRunning{StartedAt: metav1.Now()}}
	}
}

func (s *sandbox) launched() bool {
	return all(s.mains, func(c *container) bool { return c.begun.Load() })
}

// stop sends SIGTERM, and SIGKILL once the grace period is over, which a later call can shorten.
// It returns what is left of that period.
func (s *sandbox) stop(now time.Time, grace time.Duration) time.Duration {
	first := s.killAt.IsZero()
	if at := now.Add(grace); first || at.Before(s.killAt) {
		s.killAt = at
	}
	for _, c := range s.containers() {
		c.signalled = c.signalled || c.state.Running != nil
		switch {
		case c.state.Running == nil:
		case !now.Before(s.killAt):
			c.process.signal(syscall.SIGKILL)
		case first:
			c.process.signal(syscall.SIGTERM)
		}
	}
	for _, c := range s.mains {
		if c.state.Waiting != nil {
			c.end(exitKilled, reasonUnknown, "The pod was stopped before the container started")
		}
	}
	return max(0, s.killAt.Sub(now))
}

// ended reports whether nothing runs, and nothing more will.
func (s *sandbox) ended() bool {
	idle := all(s.containers(), func(c *container) bool { return c.state.Running == nil })
	return idle && (s.launched() || slices.ContainsFunc(s.inits, (*container).failed))
}

// discard kills what is left of a pod that is gone, and removes its files.
func (s *sandbox) discard() error {
	for _, c := range s.containers() {
		if c.process != nil {
			c.process.signal(syscall.SIGKILL)
			<-c.process.done
		}
	}
	return os.RemoveAll(s.dir)
}

// end terminates a container that never ran.
func (c *container) end(code int32, reason, message string) {
	c.begun.Store(true)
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
