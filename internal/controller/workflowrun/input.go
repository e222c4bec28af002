package workflowrun

import (
	"cmp"
	"context"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/backup"
	"windlass.dev/windlass/internal/engine/dag"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/kube/ownerindex"
	"windlass.dev/windlass/internal/kube/summarycache"
	"windlass.dev/windlass/internal/spec/compile"
	"windlass.dev/windlass/internal/workload"
	"windlass.dev/windlass/internal/workload/nested"
)

// newInput returns the part of package dag's input that comes from the run's spec and its frozen definitions.
// addStagesToInput adds the rest.
func (s *reconcileState) newInput(ctx context.Context, program *compile.Program) (*dag.Input, error) {
	run, root := s.run, s.root
	s.plan = nested.Plan(program, run)
	if s.plan == nil {
		err := fmt.Errorf("the workflow has no template %q", run.Spec.Nesting.Graph.Template)
		return nil, permanent(v1alpha1.ReasonInvalidSpec, err)
	}

	input := &dag.Input{
		Plan:      s.plan,
		Run:       dag.RunVariablesOf(root),
		Inherited: s.inheritedSettings(),
		Lookups:   root.Status.Frozen.Lookups,
		Targets:   run.Spec.Targets,
		Controls:  run.Spec.RunControls,
		Now:       s.now,
	}
	if backup.IsOutermost(run) {
		input.Workflow = workflowName(run)
	}
	// Deleting the outermost run deletes its Stages, and a deleted Stage gives its nested run only a Stop. The nested
	// run must not go on to run its `finally`, so that becomes a Terminate here.
	if root.DeletionTimestamp != nil {
		input.Controls.Cancel = v1alpha1.CancelTerminate
	}
	if input.Controls.Cancel != "" {
		input.CancelCause = s.cancelCause(ctx)
	}

	s.session = s.valueStore.NewSession(run, workload.RunStorageScope(input.Inherited))
	s.session.FailOnOutage = s.isEnding()
	input.ValueStore = s.session

	if err := input.BindParams(run); err != nil {
		return nil, permanent(v1alpha1.ReasonInvalidSpec, err)
	}
	if err := input.ApplyPlanSettings(run.UID); err != nil {
		return nil, permanent(v1alpha1.ReasonInvalidSpec, err)
	}
	return input, nil
}

// inheritedSettings returns the settings that the run gets from its parent Stage, if it has one, and from its root.
func (s *reconcileState) inheritedSettings() v1alpha1.InheritedSettings {
	root, frozen := s.root, s.root.Status.Frozen
	settings := ptr.Deref(s.run.Spec.Nesting, v1alpha1.NestedRunOrigin{}).InheritedSettings
	settings.Root = root.Name
	settings.RootUID = root.UID
	settings.Priority = root.Spec.Priority
	settings.Execution = root.Spec.Execution.Resolve(root.Namespace)
	settings.PodGC = frozen.PodGC
	settings.Repository = frozen.Repository
	settings.Definitions = frozen.Hash
	if backup.IsOutermost(s.run) {
		settings.ArchiveLogs = frozen.ArchiveLogs
		settings.Defaults = s.frozenDefaults().ForStages(root.Spec.ServiceAccountName)
	}
	return settings
}

// isEnding reports whether the run has been cancelled, interrupted or has timed out. Such a run does not wait for a
// gateway that is down.
func (s *reconcileState) isEnding() bool {
	round := &s.run.Status.Round
	hasTimedOut := round.Deadline != nil && round.Deadline.Time.Before(s.now)
	return s.run.Spec.Cancel != "" || round.Interruption != nil || hasTimedOut
}

// addStagesToInput adds a run's Stages and its recorded progress to an input. It returns the Stages that the run owns,
// from all of its rounds. They share memory with the cache.
func (s *reconcileState) addStagesToInput(
	ctx context.Context, run *v1alpha1.WorkflowRun, input *dag.Input,
) ([]v1alpha1.Stage, error) {
	var owned v1alpha1.StageList
	err := ownerindex.ListChildren(ctx, s.clients, run, &owned, summarycache.WithEvictedStages(run.UID))
	if err != nil {
		return nil, fmt.Errorf("listing the Stages of run %s: %w", run.Name, err)
	}
	byName := make(map[string]*v1alpha1.Stage, len(owned.Items))
	for i := range owned.Items {
		byName[owned.Items[i].Name] = &owned.Items[i]
	}

	// A nested run that reruns an earlier one keeps some Stages of that run, and does not own them.
	for _, name := range run.Status.Round.Kept {
		if byName[name] != nil {
			continue
		}
		var kept v1alpha1.Stage
		err := s.clients.Get(ctx, s.keyOf(name), &kept, client.UnsafeDisableDeepCopy)
		if client.IgnoreNotFound(err) != nil {
			return nil, fmt.Errorf("reading Stage %s of an earlier round: %w", name, err)
		}
		if err == nil {
			byName[name] = &kept
		}
	}

	input.Round = run.Status.Round
	input.Recorded = dag.RecordedStages(input.Plan, &run.Status)
	input.StartedAt = cmp.Or(run.Status.Round.BeganAt, &metav1.MicroTime{}).Time
	input.Stage = func(name string) *v1alpha1.Stage { return byName[stageObjectName(run, name)] }
	return owned.Items, nil
}

// stageObjectName returns the name of the Stage for one of a run's stages in the current round.
func stageObjectName(run *v1alpha1.WorkflowRun, stage string) string {
	if kept := run.Status.Round.Kept[stage]; kept != "" {
		return kept
	}
	return names.Stage(run.Name, run.UID, stage, run.Status.Round.Number)
}

// workflowName returns the name of the Workflow that a run refers to. It is empty for an inline workflow.
func workflowName(run *v1alpha1.WorkflowRun) string {
	return ptr.Deref(run.Spec.WorkflowRef, v1alpha1.WorkflowRef{}).Name
}
