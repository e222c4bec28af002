package workflow

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/trigger"
	"windlass.dev/windlass/internal/workload"
)

// This file has what schedules and queues share.

// newTriggerInput returns package trigger's input for one trigger, with the runs from the cache.
func (s *reconcileState) newTriggerInput(spec *v1alpha1.Trigger) trigger.Input {
	return trigger.Input{
		Workflow: s.workflow,
		Trigger:  spec,
		Runs:     s.selectRuns(s.cachedRuns, spec.Name),
		Now:      s.Clock.Now(),
		Limiter:  s.Limiter,
	}
}

// selectRuns returns those of some runs that one of the Workflow's triggers has created.
func (s *reconcileState) selectRuns(runs []v1alpha1.WorkflowRun, triggerName string) []*v1alpha1.WorkflowRun {
	var selected []*v1alpha1.WorkflowRun
	for i := range runs {
		run := &runs[i]
		if run.Labels[v1alpha1.LabelTrigger] == triggerName && metav1.IsControlledBy(run, s.workflow) {
			selected = append(selected, run)
		}
	}
	return selected
}

// listLiveRuns reads a trigger's runs from the API server. It returns requeue.ErrStale if the Workflow has changed.
func (s *reconcileState) listLiveRuns(ctx context.Context, triggerName string) ([]*v1alpha1.WorkflowRun, error) {
	if err := s.ensureLatest(ctx); err != nil {
		return nil, err
	}
	var runs v1alpha1.WorkflowRunList
	ofTrigger := client.MatchingLabels(trigger.RunLabels(s.workflow, triggerName))
	if err := s.apiReader.List(ctx, &runs, client.InNamespace(s.workflow.Namespace), ofTrigger); err != nil {
		return nil, fmt.Errorf("listing the trigger's runs: %w", err)
	}
	return s.selectRuns(runs.Items, triggerName), nil
}

// cancelReplacedRuns cancels the runs that must make way for a new one under `concurrency: Replace`.
func (s *reconcileState) cancelReplacedRuns(ctx context.Context, start trigger.Start) error {
	for _, old := range start.Replaces {
		// The test keeps this Stop from weakening a Terminate that someone has set in the meantime.
		operations := []jsonpatch.Operation{
			jsonpatch.NewOperation("test", "/metadata/generation", old.Generation),
			jsonpatch.NewOperation("add", "/spec/cancel", v1alpha1.CancelStop),
		}
		// The annotation lets the cancelled run say in its message what cancelled it.
		operations = append(operations,
			addAnnotation(old, v1alpha1.AnnotationReplacedBy, trigger.ReplacedByAnnotation(old, start.Run.Name))...)

		if err := s.client.Patch(ctx, old, workload.JSONPatch(operations...)); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("cancelling run %s: %w", old.Name, err)
		}
		log.FromContext(ctx).V(2).Info("Trigger cancelled a run to replace it",
			"run", old.Name, "trigger", old.Labels[v1alpha1.LabelTrigger], "replacedBy", start.Run.Name)
	}
	return nil
}

// addAnnotation returns the JSON patch operations that add an annotation to a run, and leave its other ones alone.
func addAnnotation(run *v1alpha1.WorkflowRun, key, value string) []jsonpatch.Operation {
	if len(run.Annotations) > 0 {
		return []jsonpatch.Operation{jsonpatch.NewOperation("add", annotationPath(key), value)}
	}
	// A patch cannot add to a map that is absent. The test fails if someone else has added the map in the meantime.
	return []jsonpatch.Operation{
		jsonpatch.NewOperation("test", "/metadata/annotations", json.RawMessage("null")),
		jsonpatch.NewOperation("add", "/metadata/annotations", map[string]string{key: value}),
	}
}

// annotationPath returns the JSON pointer to an annotation. In a pointer, "~1" stands for a slash.
func annotationPath(key string) string {
	return "/metadata/annotations/" + strings.ReplaceAll(key, "/", "~1")
}

// emitReplacementEvents is for a reconcile whose status could not be written. The next reconcile works out its other
// events again, but finds the replaced runs cancelled already, so the events about those would be lost.
func (s *reconcileState) emitReplacementEvents(ctx context.Context) {
	for _, decision := range s.decisions {
		replacements := slices.DeleteFunc(decision.Events, func(event trigger.Event) bool {
			return event.Reason != v1alpha1.ReasonRunReplaced
		})
		s.emitTriggerEvents(ctx, decision.Status.Name, replacements)
	}
}

// emitTriggerEvents records and logs what a trigger has done, such as starting a run or skipping a slot.
func (s *reconcileState) emitTriggerEvents(ctx context.Context, triggerName string, triggerEvents []trigger.Event) {
	for _, event := range triggerEvents {
		eventType := corev1.EventTypeNormal
		if event.Warning {
			eventType = corev1.EventTypeWarning
		}
		logger := log.FromContext(ctx).V(2)
		var related runtime.Object
		if event.Run != nil {
			related = event.Run
			logger = logger.WithValues("run", event.Run.Name)
		}
		// The recorder merges events that differ only in their message, so the action names the trigger.
		s.recorder.Eventf(s.workflow, related, eventType, event.Reason, "Trigger/"+triggerName, "%s", event.Message)
		logger.Info("Trigger event", "trigger", triggerName, "reason", event.Reason, "message", event.Message)
	}
}
