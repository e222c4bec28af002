package telemetry

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"windlass.dev/windlass/api/v1alpha1"
)

// decisionLogLevel is the verbosity at which the reconcilers log their decisions.
const decisionLogLevel = 2

// WithRunLogger returns a context whose logger has the key "run", with the name of the outermost run that an object
// belongs to. Filtering the output of `-v=2` by that key follows one run through every controller.
//
// It returns ctx unchanged if the object belongs to no run. It also does so below that verbosity, since adding a key
// to a logger is too costly to do for nothing in every reconcile.
func WithRunLogger(ctx context.Context, object metav1.Object) context.Context {
	logger := log.FromContext(ctx)
	if !logger.V(decisionLogLevel).Enabled() {
		return ctx
	}
	runName := object.GetLabels()[v1alpha1.LabelRun]
	if _, isRun := object.(*v1alpha1.WorkflowRun); isRun && runName == "" {
		runName = object.GetName()
	}
	if runName == "" {
		return ctx
	}
	return log.IntoContext(ctx, logger.WithValues("run", runName))
}
