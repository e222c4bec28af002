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
	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/kube/scope"
	"windlass.dev/windlass/internal/workload"
	"windlass.dev/windlass/internal/workload/pod/entrypoint"
)

// Workload runs a container in a pod.
type Workload struct {
	workload.Clients
	// Image holds the runner.
	Image Image
	// Gateway is what the runner is told of.
	Gateway gatewayclient.Endpoint
	// Entrypoints is nil where images are ignored.
	Entrypoints *entrypoint.Finder
}

// Start implements workload.Workload.
func (w Workload) Start(ctx context.Context, launch workload.Launch) (workload.Observation, error) {
	pod, err := w.build(launch)
	if err != nil {
		return workload.Errored(v1alpha1.ReasonExpression, err.Error()), nil
	}
	if obstacle, err := w.addEntrypoints(ctx, pod, launch); obstacle != nil || err != nil {
		return ptr.Deref(obstacle, workload.Observation{}), err
	}
	if err := Connect(pod, w.Gateway); err != nil {
		return workload.Observation{}, err
	}
	made, refusal, err := w.Create(ctx, launch, pod, &corev1.Pod{})
	if made == nil {
		return refusal, err
	}
	return w.judge(ctx, made.(*corev1.Pod), launch)
}

// build returns the pod of a launch, which can be kept from starting.
func (w Workload) build(launch workload.Launch) (*corev1.Pod, error) {
	build := Build
	if launch.Cached != nil {
		build = buildCachedSender
	}
	pod, err := build(launch, w.Image)
	if err != nil {
		return nil, err
	}
	pinImages(&pod.Spec, launch.Images)
	addGate(pod)
	return pod, nil
}

// Observe implements workload.Workload.
func (w Workload) Observe(ctx context.Context, launch workload.Launch) (workload.Observation, error) {
	var pod corev1.Pod
	found, err := w.Find(ctx, launch, &pod)
	switch {
	case found:
		return w.judge(ctx, &pod, launch)
	case err != nil || launch.Record.Name == "":
		return workload.Observation{}, err
	case pod.Name != "" && metav1.GetControllerOf(&pod) == nil && !Stopped(&pod):
		// Someone has taken its owner off, so it brings no events. It must stop before another starts.
		seen := workload.Observation{Progress: workload.Running, RecheckAt: launch.Now.Add(time.Second)}
		return seen, Halt(ctx, w.Client, &pod)
	case launch.Record.Stop != nil:
		return workload.Observation{Progress: workload.Ended, Outcome: v1alpha1.Outcome{State: launch.Record.Stop.State}}, nil
	}
	return workload.Errored(v1alpha1.ReasonPodLost, fmt.Sprintf("pod %s was removed before its outcome was known", launch.Record.Name)), nil
}

// judge first puts back the labels that the manager watches pods by, if someone has changed them.
func (w Workload) judge(ctx context.Context, pod *corev1.Pod, launch workload.Launch) (workload.Observation, error) {
	if instance := scope.Of(launch.Stage); pod.Labels[v1alpha1.LabelComponent] != v1alpha1.ComponentStep || !(scope.Remit{Instance: instance}).Has(pod) {
		value := "null"
		if instance != "" {
			value = strconv.Quote(instance)
		}
		patch := fmt.Appendf(nil, `{"metadata":{"labels":{%q:%q,%q:%s}}}`, v1alpha1.LabelComponent, v1alpha1.ComponentStep, v1alpha1.LabelInstance, value)
		if err := w.Patch(ctx, pod, client.RawPatch(types.MergePatchType, patch)); err != nil {
			return workload.Observation{}, err
		}
	}
	if !NeedsEvents(pod) {
		return Judge(pod, launch), nil
	}
	informed, err := WithEvents(ctx, w.Live, pod)
	if err != nil {
		return workload.Observation{}, err
	}
	return Judge(informed, launch), nil
}

// Stop implements workload.Workload.
func (w Workload) Stop(ctx context.Context, launch workload.Launch) error {
	var pod corev1.Pod
	if found, err := w.Find(ctx, launch, &pod); !found {
		return err
	}
	return Halt(ctx, w.Client, &pod)
}

var expire = client.RawPatch(types.MergePatchType, []byte(`{"spec":{"activeDeadlineSeconds":1}}`))

// Halt stops a pod if anything in it is still up, and keeps the rest of it from starting.
func Halt(ctx context.Context, writer client.Writer, pod *corev1.Pod) error {
	var err error
	if mayYetStart(pod) {
		err = CloseGate(ctx, writer, pod)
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
	return !Terminal(pod) && ended < len(pod.Spec.Containers)
}

// Stopped reports whether a pod's main container or steps, and its sender, have ended or never will run.
func Stopped(pod *corev1.Pod) bool {
	sending := State(pod, senderContainer).Running != nil
	return Terminal(pod) || progressOf(pod).current.State.Terminated != nil && !sending
}

// Terminal reports whether a pod has reached its last phase.
func Terminal(pod *corev1.Pod) bool {
	return pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
}
