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
	"windlass.dev/windlass/internal/engine/trigger"
	"windlass.dev/windlass/internal/gateway/history"
	"windlass.dev/windlass/internal/gateway/values"
	"windlass.dev/windlass/internal/workload"
)

// logsPatience is how long the end of a run is held back for a log that is being archived.
const logsPatience = 5 * time.Second

// needsStage reports whether a run's Stage must keep its finalizer. It does while the run is under way, and after that
// until history has the run. A Stage that still runs is released at once, which stops it, unless the garbage collector
// is about to delete it.
func needsStage(run *v1alpha1.WorkflowRun, stage *v1alpha1.Stage) bool {
	if underway(run) {
		return true
	}
	return controllerutil.ContainsFinalizer(run, v1alpha1.FinalizerRecord) &&
		(stage.Status.Phase.Ended() || controllerutil.ContainsFinalizer(run, metav1.FinalizerDeleteDependents))
}

// recordable reports whether history is to have the run. One that waits in a trigger's queue may yet be discarded.
func (p *reconcileState) recordable() bool {
	return p.Gateway.Address != "" && history.IsRecordable(p.run) && !trigger.IsQueued(p.run)
}

// finalizers returns the run's finalizers, with the one that keeps it until it is recorded if it is to be.
func (p *reconcileState) finalizers() []string {
	if !p.recordable() || controllerutil.ContainsFinalizer(p.run, v1alpha1.FinalizerRecord) {
		return p.run.Finalizers
	}
	return slices.Concat(p.run.Finalizers, []string{v1alpha1.FinalizerRecord})
}

// holdForHistory gives that finalizer to a run which did not get it along with its mark: one that has yet to start, or
// is being rerun. It sets p.stale if the run has changed.
func (p *reconcileState) holdForHistory(ctx context.Context) error {
	finalizers := p.finalizers()
	if len(finalizers) == len(p.run.Finalizers) {
		return nil
	}
	patched, err := restore.PatchMetadata(ctx, p.clients.Client, p.run, metav1.ObjectMeta{Finalizers: finalizers})
	if err != nil {
		// A policy may refuse the change. The run is then recorded unless it is deleted first.
		if _, final := workload.ClassifyCreateError(err); final {
			return nil
		}
		return err
	}
	p.stale = !patched
	p.run.Finalizers = finalizers
	return nil
}

// saveEndedRound stores the run as it has ended, before a rerun overwrites its status. The gateway records that round
// from the copy, so a rerun need not wait for the gateway.
func (p *reconcileState) saveEndedRound(ctx context.Context) error {
	if !p.recordable() {
		return nil
	}
	ended := *p.run
	ended.ManagedFields = nil
	data, err := json.Marshal(&ended)
	if err != nil {
		return fmt.Errorf("encoding the run before its rerun: %w", err)
	}
	owner := metav1.NewControllerRef(p.run, v1alpha1.GroupVersion.WithKind(v1alpha1.KindWorkflowRun))
	revision := &appsv1.ControllerRevision{Data: runtime.RawExtension{Raw: data}, ObjectMeta: metav1.ObjectMeta{
		Namespace: p.run.Namespace, Name: history.PreviousRoundRevisionName(p.run, p.run.RerunCount()),
		OwnerReferences: []metav1.OwnerReference{*owner},
	}}
	err = client.IgnoreAlreadyExists(p.clients.Client.Create(ctx, revision))
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsRequestEntityTooLargeError(err) {
		p.recorder.Eventf(p.run, nil, corev1.EventTypeWarning, values.ReasonNotRecorded, "Rerun",
			"history has the round before this one only if the gateway had read it: %.500v", err)
		return nil
	}
	if err != nil {
		return fmt.Errorf("saving the run before its rerun: %w", err)
	}
	return nil
}

// awaitLogs returns until when the end of an outermost run is held back, or the zero time if it may be reported.
// Someone may delete the run and its pods as soon as it is, and the kubelet then removes the logs.
// The run is woken when they are archived. It does not wait for a gateway that is failing.
func (p *reconcileState) awaitLogs(ctx context.Context) (time.Time, error) {
	if p.run != p.root || p.stored.Phase.Ended() || !p.run.Status.Phase.Ended() {
		return time.Time{}, nil
	}
	pending, err := p.logs.ArchiveRun(ctx, p.run)
	until := pending.RequestedAt.Add(logsPatience)
	if err != nil || !pending.Any() || pending.Failing || !until.After(p.now) {
		return time.Time{}, err
	}
	return until, nil
}
