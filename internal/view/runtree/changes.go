package runtree

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/admission"
	"windlass.dev/windlass/internal/kube/definitions"
)

// DescribeWorkflowChanges returns a note for each Workflow that has been edited or deleted since a run froze it.
// Without the note, somebody who has fixed a Workflow would expect a rerun to use the fix.
//
// It returns nothing for a run that succeeded, and skips a Workflow that cannot be read.
func DescribeWorkflowChanges(ctx context.Context, reader client.Reader, snapshot *Snapshot) []string {
	run := snapshot.Run
	// After a fault the frozen definitions are incomplete, and a rerun does read the Workflows again.
	hasFault := run.Status.Frozen != nil && run.Status.Frozen.Fault != nil
	if snapshot.Program == nil || hasFault || snapshot.Root().Phase == v1alpha1.PhaseSucceeded {
		return nil
	}
	frozenSpecs := map[string]v1alpha1.WorkflowSpec{}
	maps.Copy(frozenSpecs, snapshot.Program.Used)
	if ref := run.Spec.WorkflowRef; ref != nil {
		frozenSpecs[ref.Name] = *snapshot.Program.Workflow
	}

	const runKeepsDefinition = "The run follows the definition that it began with, and so does a rerun."
	var notes []string
	findWorkflow := definitions.NewFinder(reader, run.Namespace)
	for _, name := range slices.Sorted(maps.Keys(frozenSpecs)) {
		if _, isInRunSpec := run.Spec.Definitions[name]; isInRunSpec {
			continue // The run never used the cluster's version.
		}
		current, err := findWorkflow(ctx, name)
		switch {
		case err != nil:
			continue
		case current == nil:
			notes = append(notes, fmt.Sprintf("Workflow %s has been deleted since the run began. %s",
				name, runKeepsDefinition))
		case !isSameExceptTriggers(frozenSpecs[name], *current):
			notes = append(notes, fmt.Sprintf("Workflow %s has changed since the run began. %s "+
				"To use the new one, resubmit the run.", name, runKeepsDefinition))
		}
	}
	return notes
}

// isSameExceptTriggers ignores the triggers, because they have no effect on a run that exists.
func isSameExceptTriggers(a, b v1alpha1.WorkflowSpec) bool {
	a.Triggers, b.Triggers = nil, nil
	return admission.IsSameWorkflow(&a, &b)
}
