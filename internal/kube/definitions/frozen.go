package definitions

import (
	"context"
	"encoding/json"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/compile"
)

// ReadFrozen returns the definitions that a run has frozen, wherever it keeps them.
func ReadFrozen(ctx context.Context, live client.Reader, run *v1alpha1.WorkflowRun) (compile.Definitions, error) {
	name := run.Status.Frozen.Revision
	if name == "" {
		return DecodeFrozen(run, nil)
	}
	var revision appsv1.ControllerRevision
	if err := live.Get(ctx, client.ObjectKey{Namespace: run.Namespace, Name: name}, &revision); err != nil {
		return compile.Definitions{}, err
	}
	return DecodeFrozen(run, &revision)
}

// DecodeFrozen is Frozen, given the run's revision if it has one.
func DecodeFrozen(run *v1alpha1.WorkflowRun, revision *appsv1.ControllerRevision) (compile.Definitions, error) {
	definitions := compile.Definitions{Workflow: run.Status.Frozen.Workflow, Used: run.Status.Frozen.Used}
	if revision != nil {
		if err := json.Unmarshal(revision.Data.Raw, &definitions); err != nil {
			return definitions, err
		}
	}
	if definitions.Workflow == nil {
		definitions.Workflow = run.Spec.Workflow
	}
	return definitions, nil
}
