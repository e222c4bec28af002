// Package v1alpha1 serves the defaulting and validating webhooks. It only carries requests to
// package admit, and verdicts back.
package v1alpha1

import (
	"context"
	"fmt"
	"net/http"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	ctrladmission "sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	api "windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/admission"
	"windlass.dev/windlass/internal/kube/definitions"
	"windlass.dev/windlass/internal/kube/scope"
	"windlass.dev/windlass/internal/spec/compile"
)

// +kubebuilder:webhook:path=/mutate-windlass-dev-v1alpha1-workflow,mutating=true,failurePolicy=fail,sideEffects=None,groups=windlass.dev,resources=workflows,verbs=create;update,versions=v1alpha1,name=default.workflow.windlass.dev,admissionReviewVersions=v1
// +kubebuilder:webhook:path=/validate-windlass-dev-v1alpha1-workflow,mutating=false,failurePolicy=fail,sideEffects=None,groups=windlass.dev,resources=workflows,verbs=create;update,versions=v1alpha1,name=validate.workflow.windlass.dev,admissionReviewVersions=v1
// +kubebuilder:webhook:path=/mutate-windlass-dev-v1alpha1-workflowrun,mutating=true,failurePolicy=fail,sideEffects=None,groups=windlass.dev,resources=workflowruns,verbs=create;update,versions=v1alpha1,name=default.workflowrun.windlass.dev,admissionReviewVersions=v1
// +kubebuilder:webhook:path=/validate-windlass-dev-v1alpha1-workflowrun,mutating=false,failurePolicy=fail,sideEffects=None,groups=windlass.dev,resources=workflowruns,verbs=create;update,versions=v1alpha1,name=validate.workflowrun.windlass.dev,admissionReviewVersions=v1
// +kubebuilder:webhook:path=/mutate-windlass-dev-v1alpha1-stage,mutating=true,failurePolicy=fail,sideEffects=None,groups=windlass.dev,resources=stages,verbs=create;update,versions=v1alpha1,name=default.stage.windlass.dev,admissionReviewVersions=v1
// +kubebuilder:webhook:path=/validate-windlass-dev-v1alpha1-stage,mutating=false,failurePolicy=fail,sideEffects=None,groups=windlass.dev,resources=stages,verbs=create;update,versions=v1alpha1,name=validate.stage.windlass.dev,admissionReviewVersions=v1
// +kubebuilder:webhook:path=/mutate-windlass-dev-v1alpha1-taskset,mutating=true,failurePolicy=fail,sideEffects=None,groups=windlass.dev,resources=tasksets,verbs=create;update,versions=v1alpha1,name=default.taskset.windlass.dev,admissionReviewVersions=v1
// +kubebuilder:webhook:path=/validate-windlass-dev-v1alpha1-taskset,mutating=false,failurePolicy=fail,sideEffects=None,groups=windlass.dev,resources=tasksets,verbs=create;update,versions=v1alpha1,name=validate.taskset.windlass.dev,admissionReviewVersions=v1

// Setup registers the webhooks of the four kinds. They take the raw object: controller-runtime's
// typed ones would drop misspelt fields and round large integers.
func Setup(mgr manager.Manager, plans *compile.Cache, ours scope.Scope) {
	h := &handler{reviewer: admission.Reviewer{Programs: plans, OnlyNamespace: ours.Namespace}, live: mgr.GetAPIReader()}
	h.access = access{client: mgr.GetClient(), live: h.live, ours: ours}
	mgr.GetWebhookServer().Register(podPath, &ctrladmission.Webhook{Handler: ctrladmission.HandlerFunc(mutatePod)})
	mgr.GetWebhookServer().Register(deletionPath, &ctrladmission.Webhook{Handler: ctrladmission.HandlerFunc(h.warnOfDeletion)})
	for _, kind := range admission.Kinds {
		suffix := "-windlass-dev-v1alpha1-" + strings.ToLower(kind)
		mgr.GetWebhookServer().Register("/mutate"+suffix, &ctrladmission.Webhook{Handler: ctrladmission.HandlerFunc(h.mutate)})
		mgr.GetWebhookServer().Register("/validate"+suffix, &ctrladmission.Webhook{Handler: ctrladmission.HandlerFunc(h.validate)})
	}
}

type handler struct {
	reviewer admission.Reviewer
	// live is not the cache, which may lack a Workflow that was applied along with its run.
	live   client.Reader
	access admission.Cluster
}

// mutate adds defaults. It also refuses a bad spec, because the API server checks the CRD's schema
// next, and would stop at the few mistakes that the schema shows.
func (h *handler) mutate(ctx context.Context, request ctrladmission.Request) ctrladmission.Response {
	verdict, err := h.reviewer.Review(ctx, question(request))
	if err != nil || len(verdict.Errors) > 0 {
		return h.validate(ctx, request)
	}
	return ctrladmission.Patched("", verdict.Defaults...)
}

func (h *handler) validate(ctx context.Context, request ctrladmission.Request) ctrladmission.Response {
	ask := question(request)
	ask.FindWorkflow, ask.Cluster = definitions.NewFinder(h.live, request.Namespace), h.access
	ask.FindFrozen = func(ctx context.Context, run *api.WorkflowRun) (compile.Definitions, error) {
		return definitions.ReadFrozen(ctx, h.live, run)
	}
	verdict, err := h.reviewer.Review(ctx, ask)
	if err != nil {
		return ctrladmission.Errored(http.StatusInternalServerError, err)
	}
	response := ctrladmission.Allowed("")
	if len(verdict.Errors) > 0 {
		refusal := apierrors.NewInvalid(api.GroupVersion.WithKind(request.Kind.Kind).GroupKind(), request.Name, verdict.Errors)
		response.Allowed, response.Result = false, &refusal.ErrStatus
	}
	if response.Allowed {
		response = response.WithWarnings(verdict.Warnings...)
	}
	for _, missing := range verdict.Missing {
		response = response.WithWarnings(fmt.Sprintf("%s: Workflow %q was not found; a run will wait up to five minutes for it", missing.Path, missing.Name))
	}
	return response
}

func question(request ctrladmission.Request) admission.Request {
	return admission.Request{Kind: request.Kind.Kind, Namespace: request.Namespace, Name: request.Name, User: request.UserInfo, Object: request.Object.Raw, Old: request.OldObject.Raw}
}
