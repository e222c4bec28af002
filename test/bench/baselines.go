package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const stepImage = "busybox:1.35"

// podSpec returns a spec like the one that Windlass makes for a step, so that the node does the same work for each
// implementation.
func podSpec(node backend) corev1.PodSpec {
	return corev1.PodSpec{
		Containers:                    []corev1.Container{{Name: "main", Image: stepImage, Command: []string{"true"}}},
		RestartPolicy:                 corev1.RestartPolicyNever,
		TerminationGracePeriodSeconds: new(int64(10)),
		SchedulerName:                 schedulerNames[node],
	}
}

func (b *bench) createPod(ctx context.Context, namespace string, node backend, index int) error {
	return b.Create(ctx, &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: stepName(index)},
		Spec:       podSpec(node),
	})
}

// runAsPlainPods is the baseline. It creates the pods directly, and waits until their phase is Succeeded.
func (b *bench) runAsPlainPods(ctx context.Context, namespace string, w work) (time.Duration, error) {
	pods, err := watchCompletions(ctx, b, &corev1.PodList{}, namespace, hasPodSucceeded)
	if err != nil {
		return 0, err
	}
	defer pods.Stop()
	createPod := func(index int) error { return b.createPod(ctx, namespace, w.backend, index) }
	if w.layout != chain {
		return pods.createAndTime(ctx, w.steps, createPod)
	}
	start := time.Now()
	for index := range w.steps {
		if err := createPod(index); err != nil {
			return time.Since(start), fmt.Errorf("creating a pod: %w", err)
		}
		if err := pods.waitFor(index + 1); err != nil {
			return time.Since(start), err
		}
	}
	return time.Since(start), nil
}

func hasPodSucceeded(pod *corev1.Pod) (bool, error) {
	if pod.Status.Phase == corev1.PodFailed {
		return false, errors.New("the pod failed")
	}
	return pod.Status.Phase == corev1.PodSucceeded, nil
}

// runAsJob does the work as one Indexed Job, or for separateRuns as one Job for each step.
func (b *bench) runAsJob(ctx context.Context, namespace string, w work) (time.Duration, error) {
	jobCount := 1
	completions, parallelism := int32(w.steps), int32(w.steps)
	if w.layout == chain {
		parallelism = 1
	}
	if w.layout == separateRuns {
		jobCount = w.steps
		completions, parallelism = 1, 1
	}
	jobs, err := watchCompletions(ctx, b, &batchv1.JobList{}, namespace, hasJobSucceeded)
	if err != nil {
		return 0, err
	}
	defer jobs.Stop()
	return jobs.createAndTime(ctx, jobCount, func(index int) error {
		return b.Create(ctx, &batchv1.Job{
			ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: stepName(index)},
			Spec: batchv1.JobSpec{
				CompletionMode: new(batchv1.IndexedCompletion),
				Completions:    &completions,
				Parallelism:    &parallelism,
				Template:       corev1.PodTemplateSpec{Spec: podSpec(w.backend)},
			},
		})
	})
}

func hasJobSucceeded(job *batchv1.Job) (bool, error) {
	if job.Status.Failed > 0 {
		return false, errors.New("a pod failed")
	}
	return job.Status.CompletionTime != nil, nil
}
