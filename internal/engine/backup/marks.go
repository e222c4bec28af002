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

// Annotations lists those that record the start of work. Only the manager can change them.
var Annotations = []string{v1alpha1.AnnotationStartedAs, v1alpha1.AnnotationStartedWith}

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

// RunMarks returns the annotations of an outermost run that starts.
func RunMarks(run *v1alpha1.WorkflowRun) map[string]string {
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

// RestoredPartMarks returns the annotations of a part that is known to have been created again.
func RestoredPartMarks(part metav1.Object) map[string]string {
	return startedAs(part, v1alpha1.UnknownUID)
}

func startedAs(object metav1.Object, uid types.UID) map[string]string {
	return map[string]string{v1alpha1.AnnotationStartedAs: object.GetName() + "/" + string(uid)}
}

// MissingMarks returns the annotations that a run, a Stage or a TaskSet should have by now and lacks, or nil.
func MissingMarks(object metav1.Object) map[string]string {
	uid, marked := v1alpha1.StartedAs(object)
	run, isRun := object.(*v1alpha1.WorkflowRun)
	switch {
	case uid != "":
		return nil
	case detached(object):
		return RestoredPartMarks(object)
	case !begun(object):
		return nil
	case isRun && Outermost(run):
		return RunMarks(run)
	case marked:
		return nil
	}
	return startedAs(object, object.GetUID())
}

// Restored is v1alpha1.IsRestored, but it also recognises a part that came back while the webhooks were not installed.
func Restored(object metav1.Object) bool {
	return v1alpha1.IsRestored(object) || detached(object)
}

// MayWork reports whether work may be started for a Stage or a TaskSet. It is false for one that was restored,
// and for one that could not yet be recognised after a restore.
func MayWork(object metav1.Object) bool {
	return !v1alpha1.IsRestored(object) && MissingMarks(object) == nil
}

// Outermost reports whether a run freezes its own definitions and keeps its own files.
func Outermost(run *v1alpha1.WorkflowRun) bool {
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
		return !Outermost(typed) || status.StartedAt != nil || status.Phase.Ended() || status.Round.Number > 0
	case *v1alpha1.Stage:
		status := &typed.Status
		launched := status.Launch.Name != "" || status.Launch.Number > 0 || status.Launch.WaitingSince != nil
		looping := len(status.Items) > 0 || status.Loop != nil && status.Loop.Shards > 0
		return !typed.Spec.Suspend || status.Phase.Ended() || launched || looping
	}
	return true
}
