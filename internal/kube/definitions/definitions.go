// Package definitions reads workflow definitions from the cluster, for the compiler. They come either from the
// Workflows of a namespace, or from the copy that a run froze when it started. The reconcilers, the webhooks, the CLI
// and the UI call it.
package definitions

import (
	"context"
	"encoding/json"
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/compile"
)

// NewFinder returns a function that finds the Workflows of one namespace by name.
func NewFinder(reader client.Reader, namespace string) compile.WorkflowFinder {
	return func(ctx context.Context, name string) (*v1alpha1.WorkflowSpec, error) {
		var workflow v1alpha1.Workflow
		if err := reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &workflow); err != nil {
			return nil, client.IgnoreNotFound(err)
		}
		return &workflow.Spec, nil
	}
}

// ReadFrozen returns the definitions that a run has frozen. Small ones are in the run's status, and large ones are in
// a ControllerRevision, which it reads.
func ReadFrozen(ctx context.Context, reader client.Reader, run *v1alpha1.WorkflowRun) (compile.Definitions, error) {
	name := run.Status.Frozen.Revision
	if name == "" {
		return DecodeFrozen(run, nil)
	}
	var revision appsv1.ControllerRevision
	if err := reader.Get(ctx, client.ObjectKey{Namespace: run.Namespace, Name: name}, &revision); err != nil {
		// The error is not wrapped, because callers add their own context and may show it in the run's status.
		return compile.Definitions{}, err
	}
	return DecodeFrozen(run, &revision)
}

// DecodeFrozen is ReadFrozen for a caller that already has the run's ControllerRevision. Pass nil if the run has none.
func DecodeFrozen(run *v1alpha1.WorkflowRun, revision *appsv1.ControllerRevision) (compile.Definitions, error) {
	definitions := compile.Definitions{Workflow: run.Status.Frozen.Workflow, Used: run.Status.Frozen.Used}
	if revision != nil {
		if err := json.Unmarshal(revision.Data.Raw, &definitions); err != nil {
			return definitions, fmt.Errorf("decoding ControllerRevision %s: %w", revision.Name, err)
		}
	}
	// An inline workflow is immutable, so the run does not store a second copy of it.
	if definitions.Workflow == nil {
		definitions.Workflow = run.Spec.Workflow
	}
	return definitions, nil
}
