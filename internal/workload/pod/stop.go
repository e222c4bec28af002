package pod

import (
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// expiredDeadlineSeconds is the smallest activeDeadlineSeconds that the API server accepts.
const expiredDeadlineSeconds = 1

// Stop stops the running containers of a pod, and keeps the others from starting. It does not change the pod that it
// is given, which may be the cache's.
func Stop(ctx context.Context, writer client.Writer, pod *corev1.Pod) error {
	var blockErr error
	if mayStillStart(pod) {
		blockErr = BlockStart(ctx, writer, pod)
	}
	return errors.Join(blockErr, terminate(ctx, writer, pod))
}

// terminate ends a pod. If a kubelet has accepted the pod, it gets a deadline in the past, which stops its containers
// and keeps its logs. Any other pod has no logs, and is deleted. So is a pod on a failed node, because only a deletion
// lets the lock manager free its `parallelism` permits without the kubelet.
func terminate(ctx context.Context, writer client.Writer, pod *corev1.Pod) error {
	if !hasUnfinishedContainer(pod) || pod.DeletionTimestamp != nil {
		return nil
	}
	err := expireOrDelete(ctx, writer, pod)
	if client.IgnoreNotFound(err) != nil {
		return fmt.Errorf("stopping pod %s: %w", pod.Name, err)
	}
	return nil
}

func expireOrDelete(ctx context.Context, writer client.Writer, pod *corev1.Pod) error {
	logger := log.FromContext(ctx).V(2)
	if IsAwaitingNode(pod) {
		// The pod may be an old version from a cache. A later one may have run, and deleting it would lose its logs.
		logger.Info("Deleting the pod to stop it, unless it has changed", "pod", pod.Name)
		err := writer.Delete(ctx, pod, client.Preconditions{UID: &pod.UID, ResourceVersion: &pod.ResourceVersion})
		if !apierrors.IsConflict(err) {
			return err
		}
	}
	latest := pod.DeepCopy()
	var refusal error
	if !hasNodeFailed(pod) && ptr.Deref(pod.Spec.ActiveDeadlineSeconds, 0) != expiredDeadlineSeconds {
		latest.Spec.ActiveDeadlineSeconds = new(int64(expiredDeadlineSeconds))
		// A deadline moves a pod into the quota scope Terminating, which may have no room for it. An admission policy
		// may refuse the change too. The pod must stop all the same.
		err := writer.Patch(ctx, latest, client.MergeFrom(pod))
		if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
			refusal = err
		} else if err != nil {
			return err
		}
	}
	if refusal == nil && !hasNodeFailed(pod) && !IsAwaitingNode(latest) {
		return nil
	}
	logger.Info("Deleting the pod to stop it", "pod", pod.Name, "deadlineRefusal", refusal)
	return writer.Delete(ctx, pod, client.Preconditions{UID: &pod.UID})
}

// IsAwaitingNode reports whether a pod is waiting for a kubelet to accept it. Stop deletes such a pod.
func IsAwaitingNode(pod *corev1.Pod) bool {
	return pod.Status.StartTime == nil && pod.DeletionTimestamp == nil && hasUnfinishedContainer(pod)
}

// hasUnfinishedContainer reports whether a container of the pod is running, or may still start.
func hasUnfinishedContainer(pod *corev1.Pod) bool {
	terminatedCount := 0
	for _, status := range pod.Status.ContainerStatuses {
		if status.State.Terminated != nil {
			terminatedCount++
		}
	}
	return !IsTerminal(pod) && terminatedCount < len(pod.Spec.Containers)
}

// HasStopped reports whether a pod's work is over: its steps have ended or will never run, and its sender is not
// running. Sidecars may still be up.
func HasStopped(pod *corev1.Pod) bool {
	isSending := StepState(pod, senderContainer).Running != nil
	return IsTerminal(pod) || findStepProgress(pod).current.State.Terminated != nil && !isSending
}

// IsTerminal reports whether a pod's phase is Succeeded or Failed.
func IsTerminal(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}
