package follow

import (
	"context"
	"encoding/json"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/kube/names"
	"windlass.dev/windlass/internal/spec/kinds"
	"windlass.dev/windlass/internal/view/runtree"
	"windlass.dev/windlass/internal/workload"
)

// seekPods catches up with the pods of a Stage's ended attempts that no event has told of. Their events may be behind
// the Stage's, or they came and went while nothing watched, and only the archive has their logs.
func (s *session) seekPods(ctx context.Context, stage *v1alpha1.Stage, at place) {
	if s.OpenLog == nil || !kinds.IsPod(runtree.WorkOf(at.stage.stage)) {
		return
	}
	if stage.Status.Loop == nil && stage.Spec.Origin.Shard == nil {
		s.seekAttempts(ctx, &stage.Status.ExecutionStatus, at, func(launch int32) string {
			return names.Launch(stage.Name, stage.UID, launch)
		})
	}
	for i := range stage.Status.Items {
		item := &stage.Status.Items[i]
		itemPlace := place{path: itemPath(at.path, int(item.Index)), stage: at.stage}
		s.seekAttempts(ctx, &item.ExecutionStatus, itemPlace, func(launch int32) string {
			return names.ItemLaunch(stage.Name, stage.UID, item.Index, launch)
		})
	}
}

func (s *session) seekAttempts(ctx context.Context, record *v1alpha1.ExecutionStatus, at place, podName func(int32) string) {
	last := record.Launch
	// An item that a rerun has kept has the pods of an earlier Stage.
	if last.Name != "" && last.Name != podName(last.Number) {
		return
	}
	for launch := range last.Number {
		s.seekPod(ctx, podName(launch), min(launch+1, record.Attempt), at)
	}
	if last.Name != "" && record.Phase.Ended() {
		s.seekPod(ctx, last.Name, record.Attempt, at)
	}
}

// seekPod shows a pod that has not been shown. If it cannot be read now, the next change of its Stage tries again.
func (s *session) seekPod(ctx context.Context, name string, attempt int32, at place) {
	v := at.stage
	if _, known := v.sought[name]; known {
		return
	}
	if place := s.elsewhere(); place != nil && place.KubeconfigSecretRef != nil {
		return
	}
	var pod corev1.Pod
	err := s.Client.Get(ctx, client.ObjectKey{Namespace: s.podNamespace(), Name: name}, &pod)
	if err != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) {
		return
	}
	v.sought[name] = false
	if err == nil {
		s.showPod(ctx, &pod, at, false)
	} else if apierrors.IsNotFound(err) && s.OpenArchive != nil && workload.ShouldArchiveLogs(&v.stage.Spec) {
		s.showPod(ctx, vanishedPod(v.stage, name, attempt), at, true)
	}
}

// vanishedPod returns as much of a Stage's pod as is needed to find its logs in the archive.
func vanishedPod(stage *v1alpha1.Stage, name string, attempt int32) *corev1.Pod {
	var steps []string
	for _, step := range runtree.WorkOf(stage).Steps {
		steps = append(steps, step.Name)
	}
	shelf, _ := json.Marshal(workload.StageStorageScope(stage)) // Strings always encode.
	annotations := map[string]string{
		v1alpha1.AnnotationAttempt: strconv.Itoa(int(attempt)),
		v1alpha1.AnnotationSteps:   strings.Join(steps, ","),
		v1alpha1.AnnotationLogs:    string(shelf),
	}
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: stage.Namespace, Name: name, Annotations: annotations}}
}
