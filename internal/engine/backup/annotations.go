// Package backup recognises objects that were restored from a backup, so that their work does not run a second time.
// The reconcilers, the agent and the CLI call it.
//
// Before its work starts, an object is marked with the annotation windlass.dev/started-as, which holds its name and its
// UID. A backup keeps the annotation, but the restored object gets a new UID, so the two do not match.
//
// The manager marks a child when it creates it, before the child has a UID. If anyone else creates an object with such
// a mark, the webhook completes it with a UID that matches nothing.
package backup

import (
	"encoding/json"
	"maps"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"

	"windlass.dev/windlass/api/v1alpha1"
)

// StartAnnotationKeys are the annotations that record the start of work. Only the manager can change them.
var StartAnnotationKeys = []string{v1alpha1.AnnotationStartedAs, v1alpha1.AnnotationStartedWith}

// StartedWith is the content of v1alpha1.AnnotationStartedWith. It repeats what a restore would lose, because it is
// only in the run's status or its creation time.
type StartedWith struct {
	ScheduledAt *metav1.Time    `json:"scheduledAt,omitempty"`
	Params      v1alpha1.Values `json:"params,omitempty"`
	TTL         *v1alpha1.TTL   `json:"ttl,omitempty"`
}

// ReadStartedWith returns what a restored run had when it started. It is empty for any other run.
func ReadStartedWith(run *v1alpha1.WorkflowRun) StartedWith {
	if !v1alpha1.IsRestored(run) {
		return StartedWith{}
	}
	var startedWith StartedWith
	if err := json.Unmarshal([]byte(run.Annotations[v1alpha1.AnnotationStartedWith]), &startedWith); err != nil {
		return StartedWith{}
	}
	return startedWith
}

// RunAnnotations returns the annotations to put on an outermost run when it starts.
func RunAnnotations(run *v1alpha1.WorkflowRun) map[string]string {
	startedWith := StartedWith{Params: maps.Clone(run.Status.Params), TTL: run.Status.TTL}
	// What is in the spec is part of every backup, and is not repeated.
	for name := range run.Spec.Params {
		delete(startedWith.Params, name)
	}
	if run.Spec.ScheduledAt == nil {
		startedWith.ScheduledAt = &run.CreationTimestamp
	}
	if frozen := run.Status.Frozen; frozen != nil && frozen.TTL != nil {
		startedWith.TTL = frozen.TTL
	}
	encoded, _ := json.Marshal(startedWith) // This cannot fail, because the values were read from JSON.
	annotations := startedAs(run, run.UID)
	annotations[v1alpha1.AnnotationStartedWith] = string(encoded)
	return annotations
}

// RestoredChildAnnotations returns the annotations for a child that is known to have been created again.
func RestoredChildAnnotations(child metav1.Object) map[string]string {
	return startedAs(child, v1alpha1.UnknownUID)
}

func startedAs(object metav1.Object, uid types.UID) map[string]string {
	return map[string]string{v1alpha1.AnnotationStartedAs: object.GetName() + "/" + string(uid)}
}

// MissingAnnotations returns the annotations that a run, a Stage or a TaskSet should have by now and lacks, or nil.
func MissingAnnotations(object metav1.Object) map[string]string {
	uid, isMarked := v1alpha1.StartedAs(object)
	run, isRun := object.(*v1alpha1.WorkflowRun)
	switch {
	case uid != "":
		return nil
	case isRecreatedChild(object):
		return RestoredChildAnnotations(object)
	case !hasStarted(object):
		return nil
	case isRun && IsOutermost(run):
		return RunAnnotations(run)
	case isMarked:
		return nil // It is a child, whose mark needs no UID.
	}
	return startedAs(object, object.GetUID())
}

// IsRestored is like v1alpha1.IsRestored, but it also recognises a child that was restored while the webhooks were not
// installed.
func IsRestored(object metav1.Object) bool {
	return v1alpha1.IsRestored(object) || isRecreatedChild(object)
}

// MayStartWork reports whether work may be started for a Stage or a TaskSet. It is false for one that was restored,
// and for one that has yet to be marked, since a restored copy of that could not be recognised.
func MayStartWork(object metav1.Object) bool {
	return !v1alpha1.IsRestored(object) && MissingAnnotations(object) == nil
}

// IsOutermost reports whether a run is not nested in another run. Such a run freezes its own definitions, and owns its
// stored files. The run that a standalone Stage creates is an outermost one too.
func IsOutermost(run *v1alpha1.WorkflowRun) bool {
	return ptr.Deref(run.Spec.Nesting, v1alpha1.NestedRunOrigin{}).Root == ""
}

// isRecreatedChild reports whether an object is marked as a child, but has neither an owner nor a status. Only a
// restore leads to that: the manager creates no child without an owner, and an orphaned child keeps its status.
func isRecreatedChild(object metav1.Object) bool {
	uid, isMarked := v1alpha1.StartedAs(object)
	if !isMarked || uid != "" || metav1.GetControllerOfNoCopy(object) != nil {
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

// hasStarted reports whether an object's work has started, has ended, or may start at any moment. An outermost run that
// is about to start does not count, because the run reconciler marks it just before it does.
func hasStarted(object metav1.Object) bool {
	switch typed := object.(type) {
	case *v1alpha1.WorkflowRun:
		status := &typed.Status
		return !IsOutermost(typed) || status.StartedAt != nil || status.Phase.Ended() || status.Round.Number > 0
	case *v1alpha1.Stage:
		status := &typed.Status
		hasLaunched := status.Launch.Name != "" || status.Launch.Number > 0 || status.Launch.WaitingSince != nil
		hasItems := len(status.Items) > 0 || (status.Loop != nil && status.Loop.Shards > 0)
		return !typed.Spec.Suspend || status.Phase.Ended() || hasLaunched || hasItems
	}
	return true
}
