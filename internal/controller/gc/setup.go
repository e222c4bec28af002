// Package gc decides when finished work is deleted: runs by their `ttl`, pods by `podGC`, and
// volume claims by their `retain`. It also lets a run go once history has it.
package gc

import (
	"context"
	"errors"

	"sigs.k8s.io/controller-runtime/pkg/manager"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/controller/podlogs"
	gatewayclient "windlass.dev/windlass/internal/gateway/client"
	"windlass.dev/windlass/internal/kube/throttle"
)

// +kubebuilder:rbac:groups=windlass.dev,resources=workflowruns,verbs=get;list;watch;delete
// +kubebuilder:rbac:groups=windlass.dev,resources=workflows;stages,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=pods,verbs=get;list;watch;delete

// Setup adds the controllers that delete runs, pods and claims.
func Setup(
	ctx context.Context, mgr manager.Manager, lanes *throttle.Scheduler, gateway gatewayclient.Endpoint, logs *podlogs.Archiver,
) error {
	return errors.Join(setupTTL(mgr, gateway), setupPodGC(ctx, mgr, lanes), setupClaims(mgr),
		setupRecords(mgr, lanes, gateway, logs))
}

// isFinished reports whether a run is an outermost one that has ended, and so has policies to apply.
func isFinished(run *v1alpha1.WorkflowRun) bool {
	return run.IsFinished() && run.Status.Frozen != nil && (run.Spec.Nesting == nil || run.Spec.Nesting.Root == "")
}
