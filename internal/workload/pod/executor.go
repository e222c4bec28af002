// Package pod is the `container`, `steps` and `resource` workloads. It decides what pod a launch is, and what became of it.
package pod

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/kube/scope"
	"windlass.dev/windlass/internal/workload"
	"windlass.dev/windlass/internal/workload/pod/entrypoint"
)

// Executor runs a container in a pod.
type Executor struct {
	workload.Clients
	// Image holds the runner.
	Image Image
	// Gateway is what the runner is told of.
	Gateway gatewayclient.Endpoint
	// Entrypoints is nil where images are ignored.
	Entrypoints *entrypoint.Finder
}

// Start implements workload.Executor.
func (w Executor) Start(ctx context.Context, launch attempt.Launch) (attempt.Observation, error) {
	pod, err := w.build(launch)
	if err != nil {
		return attempt.EndedInError(v1alpha1.ReasonExpression, err.Error()), nil
	}
	if obstacle, err := w.addEntrypoints(ctx, pod, launch); obstacle != nil || err != nil {
		return ptr.Deref(obstacle, attempt.Observation{}), err
	}
	if err := AddGatewayAddress(pod, w.Gateway); err != nil {
		return attempt.Observation{}, err
	}
	made, refusal, err := w.CreateChild(ctx, launch, pod, &corev1.Pod{})
	if made == nil {
		return refusal, err
	}
	return w.judge(ctx, made.(*corev1.Pod), launch)
}

// build returns the pod of a launch, which can be kept from starting.
func (w Executor) build(launch attempt.Launch) (*corev1.Pod, error) {
	build := Build
	if launch.CachedOutputs != nil {
		build = buildCachedSender
	}
	pod, err := build(launch, w.Image)
	if err != nil {
		return nil, err
	}
	pinImages(&pod.Spec, launch.ImageDigests)
	addGate(pod)
	return pod, nil
}

// Observe implements workload.Executor.
func (w Executor) Observe(ctx context.Context, launch attempt.Launch) (attempt.Observation, error) {
	var pod corev1.Pod
	found, err := w.FindChild(ctx, launch, &pod)
	switch {
	case found:
		return w.judge(ctx, &pod, launch)
	case err != nil || launch.Status.Name == "":
		return attempt.Observation{}, err
	case pod.Name != "" && metav1.GetControllerOf(&pod) == nil && !HasStopped(&pod):
		// Someone has taken its owner off, so it brings no events. It must stop before another starts.
		seen := attempt.Observation{Progress: attempt.Running, RecheckAt: launch.Now.Add(time.Second)}
		return seen, Stop(ctx, w.Client, &pod)
	case launch.Status.Stop != nil:
		return attempt.Observation{Progress: attempt.Ended, Outcome: v1alpha1.Outcome{State: launch.Status.Stop.State}}, nil
	}
	return attempt.EndedInError(v1alpha1.ReasonPodLost, fmt.Sprintf("pod %s was removed before its outcome was known", launch.Status.Name)), nil
}

// judge first puts back the labels that the manager watches pods by, if someone has changed them.
func (w Executor) judge(ctx context.Context, pod *corev1.Pod, launch attempt.Launch) (attempt.Observation, error) {
	if instance := scope.InstanceOf(launch.Stage); pod.Labels[v1alpha1.LabelComponent] != v1alpha1.ComponentStep || !(scope.Scope{Instance: instance}).Contains(pod) {
		value := "null"
		if instance != "" {
			value = strconv.Quote(instance)
		}
		patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:%q,%q:%s}}}`, v1alpha1.LabelComponent, v1alpha1.ComponentStep, v1alpha1.LabelInstance, value)
		if err := w.Patch(ctx, pod, client.RawPatch(types.MergePatchType, patch)); err != nil {
			return attempt.Observation{}, err
		}
	}
	if !NeedsEvents(pod) {
		return ObservePod(pod, launch), nil
	}
	informed, err := WithEvents(ctx, w.APIReader, pod)
	if err != nil {
		return attempt.Observation{}, err
	}
	return ObservePod(informed, launch), nil
}

// Stop implements workload.Executor.
func (w Executor) Stop(ctx context.Context, launch attempt.Launch) error {
	var pod corev1.Pod
	if found, err := w.FindChild(ctx, launch, &pod); !found {
		return err
	}
	return Stop(ctx, w.Client, &pod)
}

var expire = client.RawPatch(types.MergePatchType, []byte(`{"spec":{"activeDeadlineSeconds":1}}`))

// Stop stops a pod if anything in it is still up, and keeps the rest of it from starting.
func Stop(ctx context.Context, writer client.Writer, pod *corev1.Pod) error {
	var err error
	if mayYetStart(pod) {
		err = BlockStart(ctx, writer, pod)
	}
	return errors.Join(err, terminate(ctx, writer, pod))
}

// terminate gives a pod that a kubelet has taken a deadline in the past, which ends it and keeps its logs.
// It deletes any other.
func terminate(ctx context.Context, writer client.Writer, pod *corev1.Pod) error {
	switch {
	case !up(pod) || pod.DeletionTimestamp != nil:
		return nil
	case pod.Status.StartTime == nil:
		return client.IgnoreNotFound(writer.Delete(ctx, pod, client.Preconditions{UID: &pod.UID}))
	case pod.Spec.ActiveDeadlineSeconds != nil && *pod.Spec.ActiveDeadlineSeconds == 1:
		return nil
	}
	return client.IgnoreNotFound(writer.Patch(ctx, pod.DeepCopy(), expire))
}

// up reports whether a container of the pod runs, or may yet.
func up(pod *corev1.Pod) bool {
	ended := 0
	for _, status := range pod.Status.ContainerStatuses {
		if status.State.Terminated != nil {
			ended++
		}
	}
	return !IsTerminal(pod) && ended < len(pod.Spec.Containers)
}

// HasStopped reports whether a pod's main container or steps, and its sender, have ended or never will run.
func HasStopped(pod *corev1.Pod) bool {
	sending := StepState(pod, senderContainer).Running != nil
	return IsTerminal(pod) || progressOf(pod).current.State.Terminated != nil && !sending
}

// IsTerminal reports whether a pod has reached its last phase.
func IsTerminal(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}
