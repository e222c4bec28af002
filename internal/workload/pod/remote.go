package pod

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/runner"
)

// Namespace returns that of a launch's pod.
func Namespace(launch attempt.Launch) string {
	if place := launch.Spec.Origin.Execution; place != nil {
		return place.Namespace
	}
	return launch.Stage.Namespace
}

// BuildRemote returns the pod of a launch that runs elsewhere, or else nil with the observation that
// says why there is none. The pod is told of no gateway.
func (w Executor) BuildRemote(ctx context.Context, launch attempt.Launch) (*corev1.Pod, attempt.Observation, error) {
	pod, err := w.build(launch)
	if err != nil {
		return nil, attempt.EndedInError(v1alpha1.ReasonExpression, err.Error()), nil
	}
	if err := withoutGateway(pod); err != nil {
		return nil, attempt.EndedInError(v1alpha1.ReasonInvalidSpec, err.Error()), nil
	}
	// Pull secrets are read in this cluster, where a namespace of the other's name is not the submitter's.
	if launch.Spec.Origin.Execution.KubeconfigSecretRef == nil {
		pod.Namespace = Namespace(launch)
	}
	if obstacle, err := w.addEntrypoints(ctx, pod, launch); obstacle != nil || err != nil {
		return nil, ptr.Deref(obstacle, attempt.Observation{}), err
	}
	relocate(pod, launch)
	return pod, attempt.Observation{}, nil
}

// withoutGateway says which input cannot do without the gateway, if one cannot.
func withoutGateway(pod *corev1.Pod) error {
	var plan runner.Plan
	_ = json.Unmarshal([]byte(pod.Annotations[planAnnotation]), &plan) // a pod without files has none
	if plan.InputsBlob != nil {
		return errors.New("inputs: their list is over the limit of 96 KiB for a pod that runs elsewhere: pass fewer")
	}
	for _, in := range plan.Inputs {
		if slices.ContainsFunc(in.Parts, func(part runner.Part) bool { return part.Artifact != nil }) {
			return fmt.Errorf("input %s: the gateway has this artifact, and a pod that runs elsewhere cannot use the gateway: read it from a location", in.Name)
		}
		if slices.ContainsFunc(in.Parts, func(part runner.Part) bool { return part.Value != nil }) {
			return fmt.Errorf("input %s: it takes the inputs over the limit of 32 KiB for a pod that runs elsewhere: read it from a location", in.Name)
		}
	}
	return nil
}

// relocate swaps the marks by which a manager knows the pods of its own cluster, whichever manager
// that is, for those of a pod that runs elsewhere.
func relocate(pod *corev1.Pod, launch attempt.Launch) {
	pod.Namespace, pod.OwnerReferences, pod.Finalizers = Namespace(launch), nil, []string{v1alpha1.FinalizerRemoteOutcome}
	delete(pod.Labels, v1alpha1.LabelComponent)
	delete(pod.Annotations, v1alpha1.AnnotationHeld)
	maps.Copy(pod.Labels, RemoteLabels(launch.Stage))
	pod.Annotations[v1alpha1.AnnotationOwner] = launch.Stage.Name + "/" + string(launch.Stage.UID)
}

// RemoteLabels returns the labels by which a Stage's pods are found elsewhere.
func RemoteLabels(stage *v1alpha1.Stage) map[string]string {
	return map[string]string{v1alpha1.LabelStageNamespace: stage.Namespace, v1alpha1.LabelStageUID: string(stage.UID)}
}

// RemoteOwner returns the Stage that a pod elsewhere was made for, or nil. Marks can be copied to
// another pod, so they count only on one whose name that Stage would give.
func RemoteOwner(pod metav1.Object) *metav1.OwnerReference {
	stage, text, _ := strings.Cut(pod.GetAnnotations()[v1alpha1.AnnotationOwner], "/")
	name, uid := pod.GetName(), types.UID(text)
	number := names.LaunchNumberOf(name)
	if uid == "" || name != names.Launch(stage, uid, number) && name != names.ItemLaunch(stage, uid, names.ItemIndexOf(name), number) {
		return nil
	}
	return &metav1.OwnerReference{APIVersion: v1alpha1.GroupVersion.String(), Kind: v1alpha1.KindStage, Name: stage, UID: uid}
}

// IsRemotePodOf reports whether a pod elsewhere was made for a Stage.
func IsRemotePodOf(pod *corev1.Pod, stage *v1alpha1.Stage) bool {
	owner := RemoteOwner(pod)
	return owner != nil && owner.UID == stage.UID && owner.Name == stage.Name
}
