// Package definitions finds definitions for the compiler: the Workflows of a namespace, and those that a run has frozen.
package definitions

import (
	"context"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/spec/compile"
)

// NewFinder returns a finder of one namespace's Workflows.
func NewFinder(reader client.Reader, namespace string) compile.WorkflowFinder {
	return func(ctx context.Context, name string) (*v1alpha1.WorkflowSpec, error) {
		var workflow v1alpha1.Workflow
		if err := reader.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, &workflow); err != nil {
			return nil, client.IgnoreNotFound(err)
		}
		return &workflow.Spec, nil
	}
}
