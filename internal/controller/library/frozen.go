package library

import (
	"context"
	"encoding/json"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/compile"
)

// Frozen returns the definitions that a run has frozen, wherever it keeps them.
func Frozen(ctx context.Context, live client.Reader, run *v1alpha1.WorkflowRun) (compile.Definitions, error) {
	frozen := run.Status.Frozen
	definitions := compile.Definitions{Workflow: frozen.Workflow, Used: frozen.Used}
	if frozen.Revision != "" {
		var revision appsv1.ControllerRevision
		if err := live.Get(ctx, client.ObjectKey{Namespace: run.Namespace, Name: frozen.Revision}, &revision); err != nil {
			return definitions, err
		}
		if err := json.Unmarshal(revision.Data.Raw, &definitions); err != nil {
			return definitions, err
		}
	}
	if definitions.Workflow == nil {
		definitions.Workflow = run.Spec.Workflow
	}
	return definitions, nil
}
