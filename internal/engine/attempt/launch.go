package attempt

import (
	"strconv"
	"time"

	"cel.dev/cel-go/common/types/ref"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/effective"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/expr"
)

// Launch is one pod, call, wait or nested run of a Stage, with all that an executor needs to start, observe or stop it.
type Launch struct {
	// Stage owns the launch.
	Stage *v1alpha1.Stage
	// Spec is the Stage's spec. If the Stage is a shard, it is the spec of its loop.
	Spec *v1alpha1.StageSpec
	// Work has the workload and the outputs. If the stage uses a template with one workload, it is that template's.
	Work *v1alpha1.Work
	// PodLayers holds the `pod` blocks that apply. Each overrides those before it.
	PodLayers []effective.PodLayer
	// Status is what the Stage's status records about the launch.
	Status v1alpha1.Launch
	// History has the number of the launch's attempt, and the outcomes of the earlier ones.
	History v1alpha1.AttemptHistory
	// Vars renders the expressions in Work.
	Vars expr.Vars
	// Scope holds the values in Vars, except History, in the form in which they are stored.
	Scope *v1alpha1.ExpressionScope
	// Storage is where the gateway keeps the launch's artifacts and large values.
	Storage v1alpha1.StorageScope
	// Timeout is the attempt's timeout, or zero if it has none.
	Timeout time.Duration
	// Index and Item are set if the launch is for an item of a loop.
	Index *int32
	Item  ref.Val
	// HeldPermits lists the permits held by the launch, and by the loop and the runs that it is part of.
	HeldPermits []v1alpha1.HeldPermits
	// Daemon is true if the pod is to stay up, so that other stages can reach it at its address.
	Daemon bool
	// TraceParent is the W3C trace context to pass to the work. It is empty if the work is not traced.
	TraceParent string
	// CachedOutputs holds the outputs of a cache hit, or is nil. The pod of a cache hit runs no command. It only sends
	// the artifacts among these outputs to their `to` locations.
	CachedOutputs v1alpha1.Values
	// ImageDigests maps images to the digests in the stage's cache key. The pods must run exactly those.
	ImageDigests map[string]string
	// CheckpointName identifies the checkpoint of the launch's stage or item, if the work has one.
	CheckpointName string
	// PreviousRun names the nested run that this launch reruns, if any.
	PreviousRun string
	Now         time.Time
}

// NewLaunch returns the current launch of an execution, with the fields that do not depend on its Stage. The item is
// nil outside a loop.
func (in *Input) NewLaunch(status *v1alpha1.ExecutionStatus, item *effective.Item) Launch {
	layer := in.WorkloadLayer()
	launch := Launch{
		Work:      layer.Work,
		PodLayers: in.PodLayers(status.AttemptHistory),
		Scope:     &in.Scope,
		Vars:      layer.Vars.WithAttempts(status.AttemptHistory),
		Status:    status.Launch,
		History:   status.AttemptHistory,
		Now:       in.Now,
	}
	launch.Timeout, _ = Timeout(status, *in) // Advance starts no launch if this fails.
	if item != nil {
		launch.Index = &item.Index
		launch.Item = item.Value
	}
	return launch
}

// IsCreationRecorded reports whether the Stage's status says that the launch's pod, TaskSet or run was created.
// It tells an executor what a missing object means. Without the record, the launch has yet to be started, as after a
// retry, which gives the status a new launch. With the record, the object was deleted or the cache is behind.
func (l Launch) IsCreationRecorded() bool { return l.Status.Name != "" }

// Name returns the name of the launch's pod, TaskSet or nested run. It depends only on the Stage, the item and the
// launch's number, so a second try to create the object finds the first.
func (l Launch) Name() string {
	if l.Index != nil {
		return names.ItemLaunch(l.Stage.Name, l.Stage.UID, *l.Index, l.Status.Number)
	}
	return names.Launch(l.Stage.Name, l.Stage.UID, l.Status.Number)
}

// ObjectMeta returns the metadata of that object.
func (l Launch) ObjectMeta() metav1.ObjectMeta {
	objectMeta := ChildObjectMeta(l.Stage, l.Name())
	objectMeta.Annotations = map[string]string{v1alpha1.AnnotationAttempt: strconv.Itoa(int(l.History.Attempt))}
	if l.Index != nil {
		objectMeta.Labels[v1alpha1.LabelItem] = strconv.Itoa(int(*l.Index))
	}
	return objectMeta
}

// ChildObjectMeta returns the metadata of an object that a Stage creates. The finalizer keeps the object until its
// outcome is recorded. That also keeps its name taken, so the same work cannot be started twice.
func ChildObjectMeta(stage *v1alpha1.Stage, name string) metav1.ObjectMeta {
	labels := map[string]string{v1alpha1.LabelStage: names.LabelValue(stage.Name)}
	for _, key := range []string{v1alpha1.LabelRun, v1alpha1.LabelStage, v1alpha1.LabelInstance} {
		if value, found := stage.Labels[key]; found {
			labels[key] = value
		}
	}
	owner := metav1.NewControllerRef(stage, v1alpha1.GroupVersion.WithKind(v1alpha1.KindStage))
	return metav1.ObjectMeta{
		Namespace:       stage.Namespace,
		Name:            name,
		Labels:          labels,
		Finalizers:      []string{v1alpha1.FinalizerOutcome},
		OwnerReferences: []metav1.OwnerReference{*owner},
	}
}
