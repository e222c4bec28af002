package pod

import (
	"context"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// +kubebuilder:rbac:groups="",resources=configmaps,verbs=create

// A kubelet that is pulling an image does not notice that the pod has been deleted or given a deadline.
// When the pull ends, however much later, it starts the container. The only things that it reads afresh
// at that point are the ConfigMaps and Secrets of the container's variables. So each container has an
// optional variable from a ConfigMap that does not exist. To keep the containers from starting, the manager
// creates that ConfigMap, with a value that no process can be given.

const (
	// BlockStartEnv is that variable. It is never set in a process that runs.
	BlockStartEnv = "WINDLASS_STOPPED"
	gateKey       = "stopped"
	// gateClosedAnnotation marks a pod whose ConfigMap has been created.
	gateClosedAnnotation = "windlass.dev/start-blocked"
)

var markGateClosed = client.RawPatch(types.MergePatchType,
	[]byte(`{"metadata":{"annotations":{"`+gateClosedAnnotation+`":"true"}}}`))

func gateName(pod *corev1.Pod) string { return pod.Name + "-stopped" }

// addGate gives the variable to each container of a pod.
func addGate(pod *corev1.Pod) {
	for _, containers := range [][]corev1.Container{pod.Spec.InitContainers, pod.Spec.Containers} {
		for i := range containers {
			containers[i].Env = append(containers[i].Env, corev1.EnvVar{Name: BlockStartEnv, ValueFrom: &corev1.EnvVarSource{
				ConfigMapKeyRef: &corev1.ConfigMapKeySelector{
					LocalObjectReference: corev1.LocalObjectReference{Name: gateName(pod)},
					Key:                  gateKey,
					Optional:             new(true),
				},
			}})
		}
	}
}

func gateClosed(pod *corev1.Pod) bool { return pod.Annotations[gateClosedAnnotation] != "" }

// mayYetStart reports whether a node could still start one of a pod's steps.
func mayYetStart(pod *corev1.Pod) bool { return !gateClosed(pod) && HasUnstartedStep(pod) }

// HasUnstartedStep reports whether a node has a pod, and has yet to start one of its steps.
func HasUnstartedStep(pod *corev1.Pod) bool {
	if pod.Spec.NodeName == "" || IsTerminal(pod) {
		return false
	}
	steps, current := StepNames(pod), progressOf(pod).current
	return current.State.Terminated == nil && (current.State.Running == nil || current.Name != steps[len(steps)-1])
}

// BlockStart keeps a pod's containers from starting. If the ConfigMap is refused, as by a quota, the gate
// stays open, and Judge waits longer for the node to confirm the stop.
func BlockStart(ctx context.Context, writer client.Writer, pod *corev1.Pod) error {
	// The Stage is an owner too, because a pod that is deleted by force goes before its kubelet has noticed.
	owners := []metav1.OwnerReference{{APIVersion: "v1", Kind: "Pod", Name: pod.Name, UID: pod.UID}}
	if stage := metav1.GetControllerOf(pod); stage != nil {
		stage.Controller, stage.BlockOwnerDeletion = nil, nil
		owners = append(owners, *stage)
	}
	err := writer.Create(ctx, &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: gateName(pod), OwnerReferences: owners},
		Data:       map[string]string{gateKey: "\x00"},
	})
	if apierrors.IsForbidden(err) {
		return nil
	}
	if client.IgnoreAlreadyExists(err) == nil {
		err = client.IgnoreNotFound(writer.Patch(ctx, pod.DeepCopy(), markGateClosed))
	}
	if err != nil {
		return fmt.Errorf("keeping the containers of pod %s from starting: %w", pod.Name, err)
	}
	return nil
}

// stoppedAtGate reports whether a container's end is only that of a start which the gate has prevented.
func stoppedAtGate(pod *corev1.Pod, end *corev1.ContainerStateTerminated) bool {
	return gateClosed(pod) && end != nil && failedToStart(end)
}

func failedToStart(end *corev1.ContainerStateTerminated) bool {
	return end.Reason == "StartError" || end.Reason == "ContainerCannotRun"
}
