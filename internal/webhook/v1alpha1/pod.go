package v1alpha1

import (
	"context"
	"encoding/json"
	"net/http"

	corev1 "k8s.io/api/core/v1"
	ctrladmission "sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"windlass.dev/windlass/internal/engine/admission"
)

// +kubebuilder:webhook:path=/mutate-v1-pod,mutating=true,failurePolicy=fail,sideEffects=None,groups="",resources=pods,verbs=create,versions=v1,name=restored.pod.windlass.dev,admissionReviewVersions=v1,patch=`{"objectSelector":{"matchLabels":{"windlass.dev/component":"step"},"matchExpressions":[{"key":"windlass.dev/stage","operator":"Exists"}]}}`

const podPath = "/mutate-v1-pod"

// mutatePod keeps a restored or copied step pod from running. The webhook's configuration sends it only the pods that
// have a step's labels, and that someone other than the manager creates.
func mutatePod(_ context.Context, request ctrladmission.Request) ctrladmission.Response {
	var pod corev1.Pod
	if err := json.Unmarshal(request.Object.Raw, &pod); err != nil {
		return ctrladmission.Errored(http.StatusBadRequest, err)
	}
	patch := admission.PatchRestoredPod(&pod)
	if patch == nil {
		return ctrladmission.Allowed("")
	}
	return ctrladmission.Patched("", patch...).WithWarnings(
		"the pod of a step runs only once, so this one is deleted without running; " +
			"to run a copy, remove the label windlass.dev/component")
}
