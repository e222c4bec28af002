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

// Launch is one pod, call, wait or nested run of a Stage.
type Launch struct {
	// Stage owns the launch. Spec is that Stage's, or for a shard its loop's.
	Stage *v1alpha1.Stage
	Spec  *v1alpha1.StageSpec
	// Work has the workload and the outputs. It is a template's, if the stage uses one.
	Work *v1alpha1.Work
	// PodLayers holds the `pod` blocks that apply, each to be laid over those before it.
	PodLayers []effective.PodLayer
	// Status is what has been written down about it.
	Status  v1alpha1.Launch
	History v1alpha1.AttemptHistory
	// Vars is the scope of the attempt, and Scope the same as it is stored, less the history.
	Vars  expr.Vars
	Scope *v1alpha1.ExpressionScope
	// Storage is where its artifacts and large values go.
	Storage v1alpha1.StorageScope
	// Timeout is the attempt's, or zero.
	Timeout time.Duration
	// Index and Item are set in a loop.
	Index *int32
	Item  ref.Val
	// HeldPermits is what the launch, and all around it, holds.
	HeldPermits []v1alpha1.HeldPermits
	// Daemon is true if the pod is to stay up, and be reached by its address.
	Daemon bool
	// TraceParent is the W3C trace context to hand to the work, if it is traced.
	TraceParent string
	// Cached, if not nil, holds the outputs of a cache hit. The pod then runs no command, and only sends the
	// artifacts among them to their `to` locations.
	CachedOutputs v1alpha1.Values
	// ImageDigests maps images to the digests that its pods must run, because those are in a cache key.
	ImageDigests map[string]string
	// PreviousRun names the nested run that this launch reruns, if it does.
	PreviousRun string
	Now         time.Time
}

// ObjectMeta is the metadata of the launch's object.
func (l Launch) ObjectMeta() metav1.ObjectMeta {
	meta := ChildObjectMeta(l.Stage, names.Launch(l.Stage.Name, l.Stage.UID, l.Status.Number))
	meta.Annotations = map[string]string{v1alpha1.AnnotationAttempt: strconv.Itoa(int(l.History.Attempt))}
	if l.Index != nil {
		meta.Name = names.ItemLaunch(l.Stage.Name, l.Stage.UID, *l.Index, l.Status.Number)
		meta.Labels[v1alpha1.LabelItem] = strconv.Itoa(int(*l.Index))
	}
	return meta
}

// ChildObjectMeta is the metadata of an object that a Stage makes. The finalizer holds the object, and so
// its name, until its outcome is recorded.
func ChildObjectMeta(stage *v1alpha1.Stage, name string) metav1.ObjectMeta {
	labels := map[string]string{v1alpha1.LabelStage: names.LabelValue(stage.Name)}
	for _, key := range []string{v1alpha1.LabelRun, v1alpha1.LabelStage, v1alpha1.LabelInstance} {
		if value, found := stage.Labels[key]; found {
			labels[key] = value
		}
	}
	return metav1.ObjectMeta{
		Namespace: stage.Namespace, Name: name, Labels: labels, Finalizers: []string{v1alpha1.FinalizerOutcome},
		OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(stage, v1alpha1.GroupVersion.WithKind(v1alpha1.KindStage))},
	}
}
