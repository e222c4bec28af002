package workflowrun

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller/controllerutil"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/controller/restore"
	"windlass.dev/windlass/internal/engine/backup"
	"windlass.dev/windlass/internal/engine/trigger"
	"windlass.dev/windlass/internal/gateway/history"
	"windlass.dev/windlass/internal/gateway/values"
	"windlass.dev/windlass/internal/kube/requeue"
	"windlass.dev/windlass/internal/workload"
)

// The gateway records finished runs in history, and archives their logs. This file keeps what it needs for that from
// being deleted or overwritten too early.

// logArchiveTimeout is how long the end of a run is held back while a log is being archived.
const logArchiveTimeout = 5 * time.Second

// needsStage reports whether a run's Stage must keep its finalizer. It must while the run is active, and after that
// until history has the run.
//
// The exception is a Stage that is still running when its run is over. It is released at once, which stops it, unless
// the garbage collector is about to delete it anyway.
func needsStage(run *v1alpha1.WorkflowRun, stage *v1alpha1.Stage) bool {
	if isActive(run) {
		return true
	}
	if !controllerutil.ContainsFinalizer(run, v1alpha1.FinalizerRecord) {
		return false
	}
	return stage.Status.Phase.Ended() || controllerutil.ContainsFinalizer(run, metav1.FinalizerDeleteDependents)
}

// belongsInHistory reports whether the gateway should record the run. A run in a trigger's queue may still be
// discarded, so it does not count yet.
func (s *reconcileState) belongsInHistory() bool {
	return s.Gateway.Address != "" && history.IsRecordable(s.run) && !trigger.IsQueued(s.run)
}

// desiredFinalizers returns the run's finalizers, plus the one that keeps it until history has it, if it needs that.
func (s *reconcileState) desiredFinalizers() []string {
	if !s.belongsInHistory() || controllerutil.ContainsFinalizer(s.run, v1alpha1.FinalizerRecord) {
		return s.run.Finalizers
	}
	return slices.Concat(s.run.Finalizers, []string{v1alpha1.FinalizerRecord})
}

// addHistoryFinalizer adds that finalizer to a run that did not get it from markAsStarted: one that cannot begin yet,
// or one that is being rerun.
func (s *reconcileState) addHistoryFinalizer(ctx context.Context) error {
	finalizers := s.desiredFinalizers()
	if len(finalizers) == len(s.run.Finalizers) {
		return nil
	}
	patched, err := restore.PatchMetadata(ctx, s.clients.Client, s.run, metav1.ObjectMeta{Finalizers: finalizers})
	if err != nil {
		// An admission policy may refuse the finalizer. The run is then still recorded, unless it is deleted first.
		if _, isFinal := workload.ClassifyLocalCreateError(err); isFinal {
			return nil
		}
		return fmt.Errorf("adding the finalizer for history: %w", err)
	}
	if !patched {
		return requeue.ErrStale
	}
	s.run.Finalizers = finalizers
	return nil
}

// saveEndedRound copies the ended run into a ControllerRevision, before a rerun overwrites its status. The gateway
// records that round from the copy, so the rerun does not have to wait for the gateway.
func (s *reconcileState) saveEndedRound(ctx context.Context) error {
	if !s.belongsInHistory() {
		return nil
	}
	ended := *s.run
	ended.ManagedFields = nil
	data, err := json.Marshal(&ended)
	if err != nil {
		return fmt.Errorf("encoding the run before its rerun: %w", err)
	}
	revision := &appsv1.ControllerRevision{
		ObjectMeta: metav1.ObjectMeta{
			Namespace:       s.run.Namespace,
			Name:            history.PreviousRoundRevisionName(s.run, s.run.RerunCount()),
			OwnerReferences: ownedBy(s.run),
		},
		Data: runtime.RawExtension{Raw: data},
	}

	err = client.IgnoreAlreadyExists(s.clients.Create(ctx, revision))
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsRequestEntityTooLargeError(err) {
		s.recorder.Eventf(s.run, nil, corev1.EventTypeWarning, values.ReasonNotRecorded, "Rerun",
			"history has the round before this one only if the gateway had read it: %.500v", err)
		return nil
	}
	if err != nil {
		return fmt.Errorf("saving the run before its rerun: %w", err)
	}
	return nil
}

// waitForLogs holds back the end of an outermost run until the logs of its pods are archived. As soon as the end is
// reported, someone may delete the run and its pods, and the kubelet then removes the logs.
//
// The log watcher requeues the run when they are archived. The run does not wait for a gateway that is failing.
func (s *reconcileState) waitForLogs(ctx context.Context) error {
	isEndingNow := s.run.Status.Phase.Ended() && !s.storedStatus.Phase.Ended()
	if !isEndingNow || !backup.IsOutermost(s.run) {
		return nil
	}
	pending, err := s.logWatcher.ArchiveRun(ctx, s.run)
	if err != nil {
		return fmt.Errorf("archiving the run's logs: %w", err)
	}
	deadline := pending.RequestedAt.Add(logArchiveTimeout)
	if pending.Any() && !pending.Failing && deadline.After(s.now) {
		return requeue.At(deadline, "its logs to be archived")
	}
	return nil
}
