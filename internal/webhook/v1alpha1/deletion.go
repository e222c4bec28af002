package v1alpha1

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/log"
	ctrladmission "sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"windlass.dev/windlass/internal/engine/admission"
)

// This webhook only warns. Its failures are ignored, so a Workflow can be deleted while the manager is down.
// +kubebuilder:webhook:path=/warn-windlass-dev-v1alpha1-workflow,mutating=false,failurePolicy=ignore,timeoutSeconds=2,sideEffects=None,groups=windlass.dev,resources=workflows,verbs=delete,versions=v1alpha1,name=warn.workflow.windlass.dev,admissionReviewVersions=v1

const deletionPath = "/warn-windlass-dev-v1alpha1-workflow"

// warnOfDeletion allows the deletion of a Workflow, with a warning that names the Workflows which use it.
func (h *handler) warnOfDeletion(ctx context.Context, request ctrladmission.Request) ctrladmission.Response {
	reviewRequest := toReviewRequest(request)
	reviewRequest.Cluster = h.cluster
	warnings, err := admission.DeletionWarnings(ctx, reviewRequest)
	if err != nil {
		log.FromContext(ctx).Error(err, "Could not find the callers of a Workflow that is being deleted")
	}
	return ctrladmission.Allowed("").WithWarnings(warnings...)
}
