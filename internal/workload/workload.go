// Package workload is the contract between the Stage reconciler and each kind of work. The
// reconciler decides when to launch and stop; a workload knows how, and says what it sees.
package workload

import (
	"context"
	"path"
	"strconv"
	"time"

	"cel.dev/cel-go/common/types/ref"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/gateway/protocol"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/expr"
)

// Workload is one kind of work. An error is a failure to reach the API server; what goes wrong
// with the work itself is in the Observation.
type Workload interface {
	// Start makes the launch. If it was made before, Start finds it and makes nothing.
	Start(ctx context.Context, launch Launch) (Observation, error)
	// Observe says where the launch stands.
	Observe(ctx context.Context, launch Launch) (Observation, error)
	// Stop asks the launch to end. It may be called again and again.
	Stop(ctx context.Context, launch Launch) error
}

// Batcher is a Workload that makes the launches of a loop's items in batches.
type Batcher interface {
	// StartAll and StopAll are Start and Stop for launches whose records name the same batch.
	StartAll(ctx context.Context, launches []Launch) ([]Observation, error)
	StopAll(ctx context.Context, launches []Launch) error
}

// Batched reports whether the items of a loop over some work are launched in batches.
func Batched(work *v1alpha1.Work) bool { return work.HTTP != nil || work.Plugin != nil }

// Launch is one pod, call, wait or nested run of a Stage.
type Launch struct {
	// Stage owns the launch. Spec is that Stage's, or for a shard its loop's.
	Stage *v1alpha1.Stage
	Spec  *v1alpha1.StageSpec
	// Work has the workload and the outputs. It is a template's, if the stage uses one.
	Work *v1alpha1.Work
	// Pods holds the `pod` blocks that apply, each to be laid over those before it.
	Pods []PodLayer
	// Record is what has been written down about it.
	Record  v1alpha1.Launch
	History v1alpha1.AttemptHistory
	// Vars is the scope of the attempt, and Scope the same as it is stored, less the history.
	Vars  expr.Vars
	Scope *v1alpha1.ExpressionScope
	// Shelf is where its artifacts and large values go.
	Shelf v1alpha1.StorageScope
	// Timeout is the attempt's, or zero.
	Timeout time.Duration
	// Index and Item are set in a loop.
	Index *int32
	Item  ref.Val
	// Held is what the launch, and all around it, holds.
	Held []v1alpha1.HeldPermits
	// Daemon is true if the pod is to stay up, and be reached by its address.
	Daemon bool
	// TraceParent is the W3C trace context to hand to the work, if it is traced.
	TraceParent string
	// Cached, if not nil, holds the outputs of a cache hit. The pod then runs no command, and only sends the
	// artifacts among them to their `to` locations.
	Cached v1alpha1.Values
	// Images maps images to the digests that its pods must run, because those are in a cache key.
	Images map[string]string
	// Previous names the nested run that this launch reruns, if it does.
	Previous string
	Now      time.Time
}

// PodLayer is a `pod` block, with the scope that it was written in.
type PodLayer struct {
	*v1alpha1.PodSettings
	Vars expr.Vars
	// Defaults marks the workflow's `defaults.pod`, which comes first and lies under the container too.
	Defaults bool
}

// Shelf returns where the gateway keeps what a Stage makes, given the Stage that has the spec: with its
// outermost run, or else with itself.
func Shelf(definer *v1alpha1.Stage) v1alpha1.StorageScope {
	if origin := definer.Spec.Origin; origin.Root != "" {
		return RunShelf(origin.InheritedSettings)
	}
	return v1alpha1.StorageScope{Owner: path.Join(protocol.Stages, definer.Name, string(definer.UID))}
}

// RunShelf returns the shelf of an outermost run.
func RunShelf(lineage v1alpha1.InheritedSettings) v1alpha1.StorageScope {
	return v1alpha1.StorageScope{Repository: lineage.Repository, Owner: path.Join(protocol.Runs, lineage.Root, string(lineage.RootUID))}
}

// Meta is the metadata of the launch's object.
func (l Launch) Meta() metav1.ObjectMeta {
	meta := ChildMeta(l.Stage, names.Launch(l.Stage.Name, l.Stage.UID, l.Record.Number))
	meta.Annotations = map[string]string{v1alpha1.AnnotationAttempt: strconv.Itoa(int(l.History.Attempt))}
	if l.Index != nil {
		meta.Name = names.ItemLaunch(l.Stage.Name, l.Stage.UID, *l.Index, l.Record.Number)
		meta.Labels[v1alpha1.LabelItem] = strconv.Itoa(int(*l.Index))
	}
	return meta
}

// ChildMeta is the metadata of an object that a Stage makes. The finalizer holds the object, and so
// its name, until its outcome is recorded.
func ChildMeta(stage *v1alpha1.Stage, name string) metav1.ObjectMeta {
	labels := map[string]string{v1alpha1.LabelStage: names.Label(stage.Name)}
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

// Progress is how far a launch has come.
type Progress int

const (
	// Absent has not been made.
	Absent Progress = iota
	// Blocked could not be made yet.
	Blocked
	// Pending exists, but its work has not begun.
	Pending
	// Running is at work.
	Running
	// Waiting waits for a person, or for the time to pass.
	Waiting
	// Ended is over.
	Ended
)

// Observation is what a workload sees of a launch.
type Observation struct {
	Progress Progress
	// Name is that of the launch's object, if there is one.
	Name string
	// Since is when the attempt's timeout starts. It is zero until then.
	Since time.Time
	// Began is when the work began at the latest, if that is known. Otherwise it is when it is first seen Running.
	Began time.Time
	// RecheckAt is when the observation will change though nothing happens.
	RecheckAt time.Time

	// IP is the address of a daemon that is ready.
	IP string
	// Wait says why the launch is Blocked or Pending.
	Wait Wait
	// Doom is set on a launch that must be stopped, and will then end so.
	Doom *v1alpha1.State

	// Outcome and Outputs are set once it has Ended.
	Outcome v1alpha1.Outcome
	Outputs v1alpha1.Values
	// Queued is true of a nested run that is Running, while none of its stages is at work.
	Queued bool
	// LeftOut is true of a launch that is not in its batch, and needs another.
	LeftOut bool
	// Untouched is true if it Ended and is known to have done no work.
	Untouched bool
}

// Wait is the reason for a wait.
type Wait struct {
	Reason, Message string
	// Stuck marks an obstacle that is only waited for so long.
	Stuck bool
}

// Patience is how long an obstacle that is Stuck is waited for.
const Patience = 10 * time.Minute

// GiveUp is the end of a launch that has been stuck for that long.
func (w Wait) GiveUp() *v1alpha1.State {
	return &v1alpha1.State{Phase: v1alpha1.PhaseError, Reason: w.Reason, Message: "gave up after ten minutes of " + w.Message}
}

// Errored is the observation of a launch that the machinery has failed.
func Errored(reason, message string) Observation {
	return Observation{Progress: Ended, Outcome: v1alpha1.Outcome{
		State: v1alpha1.State{Phase: v1alpha1.PhaseError, Reason: reason, Message: message},
	}}
}
