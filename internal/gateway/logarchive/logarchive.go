// Package logarchive copies the logs of a pod's containers from its node to a repository. The gateway calls it when
// the manager asks. It keeps the head and the tail of a long log, and follows the logs of a pod that is being deleted,
// which the kubelet removes as soon as the containers have ended.
package logarchive

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"
	"sync"
	"time"

	"github.com/go-logr/logr"
	"golang.org/x/sync/semaphore"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/keymutex"

	"windlass.dev/windlass/internal/gateway/keys"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/gateway/store"
)

const (
	// initContainer brings the runner and the inputs. Its log matters only if it has failed.
	initContainer = "windlass-init"

	// readTimeout bounds the reading of one log. It is shorter than the manager's wait for the answer.
	readTimeout = 90 * time.Second
	// followSlack is how long past its pod's grace period a log is followed.
	followSlack = time.Minute
	// storeTimeout bounds the storing of a log that was followed.
	storeTimeout = time.Minute

	// followMemory bounds the logs that are followed at once. Each counts for its size, and for followOverhead more.
	followMemory   = 192 << 20
	followOverhead = 128 << 10
	// lockCount is the number of locks that the keys of all logs share.
	lockCount = 1024
)

// Archiver archives logs.
type Archiver struct {
	pods corev1client.PodsGetter
	log  logr.Logger
	// locks keeps two readings of one log from being stored in the wrong order.
	locks keymutex.KeyMutex

	// followed holds the keys of the logs that are being followed.
	followed  sync.Map
	memory    *semaphore.Weighted
	followers sync.WaitGroup
	open      context.Context
	close     context.CancelFunc
}

// Destination is where the logs of a pod go.
type Destination struct {
	Store store.Store
	Owner keys.Owner
	// Erased reports whether someone has deleted the owner's history, so that no log of it is to stay.
	Erased func(context.Context) bool
}

// containerLog is the log of one container, and its destination.
type containerLog struct {
	Destination
	pod       *corev1.Pod
	container string
}

func (l containerLog) key() string { return l.Owner.LogKey(l.pod.Name, l.container) }

// New returns an Archiver, which must be closed.
func New(pods corev1client.PodsGetter, log logr.Logger) *Archiver {
	a := &Archiver{
		pods: pods, log: log, locks: keymutex.NewHashed(lockCount), memory: semaphore.NewWeighted(followMemory),
	}
	a.open, a.close = context.WithCancel(context.Background())
	return a
}

// Close stops following, and returns once what had been read is stored.
func (a *Archiver) Close() {
	a.close()
	a.followers.Wait()
}

// Archive stores the logs of a pod's containers as they are now. If the pod is being deleted, the logs of the
// containers that still run are stored again when they end. One log that cannot be had does not cost the others.
func (a *Archiver) Archive(ctx context.Context, pod *corev1.Pod, to Destination) error {
	var first error
	for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
		if !worthKeeping(status) {
			continue
		}
		log := containerLog{Destination: to, pod: pod, container: status.Name}
		size, err := a.copy(ctx, log)
		if err == nil && pod.DeletionTimestamp != nil && status.State.Running != nil {
			err = a.follow(ctx, log, size)
		}
		first = cmp.Or(first, err)
	}
	return first
}

func worthKeeping(status corev1.ContainerStatus) bool {
	ended := status.State.Terminated
	if status.Name == initContainer {
		return ended != nil && ended.ExitCode != 0
	}
	return status.State.Running != nil || ended != nil || status.LastTerminationState.Terminated != nil
}

// copy stores a log as it is now, and returns the size of what it has read.
func (a *Archiver) copy(ctx context.Context, log containerLog) (int, error) {
	a.locks.LockKey(log.key())
	defer a.unlock(log)
	reading, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	stream, err := a.openStream(reading, log, false)
	if stream == nil {
		return 0, err
	}
	defer stream.Close()
	text, readErr := readExcerpt(stream)
	if readErr != nil && len(text) == 0 {
		return 0, nodeFailure(log, readErr)
	}
	if err := save(ctx, log, text); err != nil {
		return 0, err
	}
	if readErr != nil {
		return 0, nodeFailure(log, readErr)
	}
	return len(text), nil
}

// follow returns once the node has begun to send a log, and stores it in the background when it ends.
// A log that is followed already, or for which there is no memory, is left as it is.
func (a *Archiver) follow(ctx context.Context, log containerLog, size int) error {
	weight := int64(size + followOverhead)
	if !a.memory.TryAcquire(weight) {
		return nil
	}
	if _, already := a.followed.LoadOrStore(log.key(), true); already {
		a.memory.Release(weight)
		return nil
	}
	// A pod's deletionTimestamp is the end of its grace period.
	following, cancel := context.WithTimeout(a.open, max(0, time.Until(log.pod.DeletionTimestamp.Time))+followSlack)
	finish := func() {
		cancel()
		a.followed.Delete(log.key())
		a.memory.Release(weight)
	}
	detach := context.AfterFunc(ctx, cancel)
	stream, err := a.openStream(following, log, true)
	detach()
	if stream == nil {
		finish()
		return err
	}
	a.followers.Go(func() {
		defer finish()
		defer stream.Close()
		text, _ := readExcerpt(stream) // A stream that breaks off has brought all that can be had.
		storing, cancel := context.WithTimeout(context.WithoutCancel(following), storeTimeout)
		defer cancel()
		a.locks.LockKey(log.key())
		defer a.unlock(log)
		if err := save(storing, log, text); err != nil {
			a.log.Error(err, "The end of a deleted pod's log could not be archived", "key", log.key())
		}
	})
	return nil
}

func (a *Archiver) unlock(log containerLog) {
	_ = a.locks.UnlockKey(log.key()) // It has no error to return.
}

// openStream returns nil, and no error, if the node no longer has the log.
func (a *Archiver) openStream(ctx context.Context, log containerLog, follow bool) (io.ReadCloser, error) {
	options := &corev1.PodLogOptions{Container: log.container, Follow: follow}
	stream, err := a.pods.Pods(log.pod.Namespace).GetLogs(log.pod.Name, options).Stream(ctx)
	// The kubelet answers 400 for a container that it no longer has.
	if apierrors.IsNotFound(err) || apierrors.IsBadRequest(err) {
		return nil, nil
	}
	if err != nil {
		return nil, nodeFailure(log, err)
	}
	return stream, nil
}

func nodeFailure(log containerLog, cause error) error {
	return protocol.Errorf(protocol.StatusNodeFailed, "reading the log of container %s: %v", log.container, cause)
}

// save stores a reading of a log, merged with what is archived already. The log's lock must be held.
func save(ctx context.Context, log containerLog, reading []byte) error {
	reading, failed := withoutNotice(reading)
	if failed && len(reading) == 0 {
		return nil
	}
	archived, found, err := load(ctx, log)
	if err != nil {
		return err
	}
	if found {
		reading = merge(archived, reading)
		if bytes.Equal(reading, archived) {
			return nil
		}
	}
	if _, err := log.Store.Put(ctx, log.key(), bytes.NewReader(reading), store.ManagerUploader); err != nil {
		return err
	}
	// Whoever deletes a run's history marks the run first. So either they find this log, or this finds the mark.
	if log.Erased(ctx) {
		return log.Store.Delete(ctx, log.key())
	}
	return nil
}

func load(ctx context.Context, log containerLog) (text []byte, found bool, err error) {
	content, _, err := log.Store.Open(ctx, log.key(), 0)
	if protocol.IsNotFound(err) {
		return nil, false, nil
	}
	if err != nil {
		return nil, false, err
	}
	defer content.Close()
	// Only a log that was archived before there was a limit can be longer than this.
	text, err = io.ReadAll(io.LimitReader(content, HeadSize+TailSize+lineSlack))
	if err != nil {
		return nil, false, fmt.Errorf("reading the archived log %s: %w", log.key(), err)
	}
	return text, true, nil
}
