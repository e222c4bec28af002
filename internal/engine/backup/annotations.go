// Package backup says which annotations let Windlass recognise an object that was restored from a backup, and when
// each object gets them. The reconcilers, the agent and the command line call it.
package backup

import (
	"encoding/json"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"windlass.dev/windlass/api/v1alpha1"
)

// StartAnnotationKeys lists those that record the start of work. Only the manager can change them.
var StartAnnotationKeys = []string{v1alpha1.AnnotationStartedAs, v1alpha1.AnnotationStartedWith}

// StartedWith is the content of v1alpha1.AnnotationStartedWith.
type StartedWith struct {
	ScheduledAt *metav1.Time    `json:"scheduledAt,omitempty"`
	Params      v1alpha1.Values `json:"params,omitempty"`
	TTL         *v1alpha1.TTL   `json:"ttl,omitempty"`
}

// ReadStartedWith returns what a restored run had when it started. It is empty for any other run.
func ReadStartedWith(run *v1alpha1.WorkflowRun) StartedWith {
	var with StartedWith
	text := run.Annotations[v1alpha1.AnnotationStartedWith]
	if !v1alpha1.IsRestored(run) || json.Unmarshal([]byte(text), &with) != nil {
		return StartedWith{}
	}
	return with
}

// RunAnnotations returns the annotations of an outermost run that starts.
func RunAnnotations(run *v1alpha1.WorkflowRun) map[string]string {
	with := StartedWith{Params: maps.Clone(run.Status.Params), TTL: run.Status.TTL}
	for name := range run.Spec.Params {
		delete(with.Params, name)
	}
	if run.Spec.ScheduledAt == nil {
		with.ScheduledAt = &run.CreationTimestamp
	}
	if frozen := run.Status.Frozen; frozen != nil && frozen.TTL != nil {
		with.TTL = frozen.TTL
	}
	encoded, _ := json.Marshal(with) // The values were read from JSON.
	marks := startedAs(run, run.UID)
	marks[v1alpha1.AnnotationStartedWith] = string(encoded)
	return marks
}

// RestoredChildAnnotations returns the annotations of a part that is known to have been created again.
func RestoredChildAnnotations(part metav1.Object) map[string]string {
	return startedAs(part, v1alpha1.UnknownUID)
}

func startedAs(object metav1.Object, uid types.UID) map[string]string {
	return map[string]string{v1alpha1.AnnotationStartedAs: object.GetName() + "/" + string(uid)}
}

// MissingAnnotations returns the annotations that a run, a Stage or a TaskSet should have by now and lacks, or nil.
func MissingAnnotations(object metav1.Object) map[string]string {
	uid, marked := v1alpha1.StartedAs(object)
	run, isRun := object.(*v1alpha1.WorkflowRun)
	switch {
	case uid != "":
		return nil
	case detached(object):
		return RestoredChildAnnotations(object)
	case !begun(object):
		return nil
	case isRun && IsOutermost(run):
		return RunAnnotations(run)
	case marked:
		return nil
	}
	return startedAs(object, object.GetUID())
}

// IsRestored is v1alpha1.IsRestored, but it also recognises a part that came back while the webhooks were not installed.
func IsRestored(object metav1.Object) bool {
	return v1alpha1.IsRestored(object) || detached(object)
}

// MayStartWork reports whether work may be started for a Stage or a TaskSet. It is false for one that was restored,
// and for one that could not yet be recognised after a restore.
func MayStartWork(object metav1.Object) bool {
	return !v1alpha1.IsRestored(object) && MissingAnnotations(object) == nil
}

// IsOutermost reports whether a run freezes its own definitions and keeps its own files.
func IsOutermost(run *v1alpha1.WorkflowRun) bool {
	return ptr.Deref(run.Spec.Nesting, v1alpha1.NestedRunOrigin{}).Root == ""
}

// detached reports whether a part has neither an owner nor a status. The manager creates no part without an owner,
// and a part that was orphaned on purpose keeps its status.
func detached(object metav1.Object) bool {
	uid, marked := v1alpha1.StartedAs(object)
	if !marked || uid != "" || metav1.GetControllerOfNoCopy(object) != nil {
		return false
	}
	switch typed := object.(type) {
	case *v1alpha1.WorkflowRun:
		return typed.Status.Phase == ""
	case *v1alpha1.Stage:
		return typed.Status.Phase == ""
	case *v1alpha1.TaskSet:
		return len(typed.Status.Results)+len(typed.Status.Conditions) == 0
	}
	return false
}

// begun reports whether an object's work has started, has ended, or may start at any moment.
// The run reconciler marks an outermost run itself, just before it starts.
func begun(object metav1.Object) bool {
	switch typed := object.(type) {
	case *v1alpha1.WorkflowRun:
		status := &typed.Status
		return !IsOutermost(typed) || status.StartedAt != nil || status.Phase.Ended() || status.Round.Number > 0
	case *v1alpha1.Stage:
		status := &typed.Status
		launched := status.Launch.Name != "" || status.Launch.Number > 0 || status.Launch.WaitingSince != nil
		looping := len(status.Items) > 0 || status.Loop != nil && status.Loop.Shards > 0
		return !typed.Spec.Suspend || status.Phase.Ended() || launched || looping
	}
	return true
}
