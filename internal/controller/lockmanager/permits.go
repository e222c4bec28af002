package lockmanager

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
)

// +kubebuilder:rbac:groups="",resources=configmaps,verbs=get

// RunPermits returns a holding of a run's current round.
func RunPermits(run *v1alpha1.WorkflowRun, holds []v1alpha1.Permit) v1alpha1.HeldPermits {
	return v1alpha1.HeldPermits{Holder: fmt.Sprintf("%s/%d", run.UID, run.Status.Round.Number), Holds: holds}
}

// HeldByRun returns what a run holds.
func HeldByRun(run *v1alpha1.WorkflowRun) []v1alpha1.HeldPermits {
	if run.Status.Phase.Ended() || run.DeletionTimestamp != nil || run.Status.Round.Holds == nil {
		return nil
	}
	return []v1alpha1.HeldPermits{RunPermits(run, run.Status.Round.Holds)}
}

// LaunchPermits returns a holding of one launch. The index is 0 outside a loop.
func LaunchPermits(stage *v1alpha1.Stage, index, number int32, holds []v1alpha1.Permit) v1alpha1.HeldPermits {
	return v1alpha1.HeldPermits{Holder: fmt.Sprintf("%s/%d/%d", stage.UID, index, number), Holds: holds}
}

// ItemPermits returns an item's slot in its loop, or nothing if the loop has no limit. An item keeps the
// slot between its attempts, so that a loop with one slot runs in order.
func ItemPermits(stage *v1alpha1.Stage, index int32) []v1alpha1.HeldPermits {
	if stage.Status.Loop == nil || stage.Status.Loop.Parallelism == 0 {
		return nil
	}
	loop := stage.UID
	if owner := metav1.GetControllerOfNoCopy(stage); owner != nil && stage.Spec.Origin.Shard != nil {
		loop = owner.UID
	}
	return []v1alpha1.HeldPermits{{
		Holder: fmt.Sprintf("%s/%d", loop, index),
		Holds:  []v1alpha1.Permit{{Name: string(loop), Slot: true, Limit: stage.Status.Loop.Parallelism}},
	}}
}

// HeldByStage returns what a Stage and its items hold.
func HeldByStage(stage *v1alpha1.Stage) (held []v1alpha1.HeldPermits) {
	if stage.Status.Phase.Ended() {
		return nil
	}
	add := func(index int32, launch *v1alpha1.Launch) {
		if launch.Holds != nil {
			held = append(held, LaunchPermits(stage, index, launch.Number, launch.Holds))
		}
	}
	if slices.Contains(stage.Finalizers, v1alpha1.FinalizerRemotePods) { // it stands in for its pods, which may outlast the run
		held = slices.Clone(stage.Spec.Origin.Held)
	}
	add(0, &stage.Status.Launch)
	for i := range stage.Status.Items {
		if item := &stage.Status.Items[i]; !item.Phase.Ended() {
			held = append(held, ItemPermits(stage, item.Index)...)
			add(item.Index, &item.Launch)
		}
	}
	return held
}

// ConfigMapReader reads ConfigMapReader for one reconcile, each once.
type ConfigMapReader struct {
	// Err is the first failure to read one. The answers are void if it is set.
	Err  error
	get  func(name string, into *corev1.ConfigMap) error
	read map[string]map[string]string
}

// NewConfigMapReader returns a reader of one namespace's ConfigMapReader.
func NewConfigMapReader(ctx context.Context, live client.Reader, namespace string) *ConfigMapReader {
	return &ConfigMapReader{read: map[string]map[string]string{}, get: func(name string, into *corev1.ConfigMap) error {
		return client.IgnoreNotFound(live.Get(ctx, client.ObjectKey{Namespace: namespace, Name: name}, into))
	}}
}

// Lookup is a locks.ConfigMapLookup.
func (c *ConfigMapReader) Lookup(key v1alpha1.KeyRef) (string, bool) {
	if _, asked := c.read[key.Name]; !asked && c.Err == nil {
		var configMap corev1.ConfigMap
		c.Err = c.get(key.Name, &configMap)
		c.read[key.Name] = configMap.Data
	}
	text, found := c.read[key.Name][key.Key]
	return text, found
}

// WasUsed reports whether any ConfigMap was asked for.
func (c *ConfigMapReader) WasUsed() bool { return len(c.read) > 0 }
