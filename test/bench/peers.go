package main

import (
	"context"
	"errors"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

const image = "busybox:1.35"

// podSpec is that of the pod which Windlass makes for a step.
func podSpec(v venue) corev1.PodSpec {
	return corev1.PodSpec{
		Containers:                    []corev1.Container{{Name: "main", Image: image, Command: []string{"true"}}},
		RestartPolicy:                 corev1.RestartPolicyNever,
		TerminationGracePeriodSeconds: new(int64(10)),
		SchedulerName:                 schedulers[v],
	}
}

func (b *bench) createPod(ctx context.Context, namespace string, v venue, index int) error {
	return b.Create(ctx, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: stepName(index)}, Spec: podSpec(v)})
}

// baseline creates the pods itself, and waits for their phase.
func (b *bench) baseline(ctx context.Context, namespace string, w work) (time.Duration, error) {
	pods, err := watchEnds(ctx, b, &corev1.PodList{}, namespace, func(pod *corev1.Pod) (bool, error) {
		if pod.Status.Phase == corev1.PodFailed {
			return true, errors.New("the pod failed")
		}
		return pod.Status.Phase == corev1.PodSucceeded, nil
	})
	if err != nil {
		return 0, err
	}
	defer pods.Stop()
	if w.form != chain {
		return pods.time(ctx, w.steps, func(index int) error { return b.createPod(ctx, namespace, w.venue, index) })
	}
	start := time.Now()
	for index := 0; index < w.steps && err == nil; index++ {
		if err = b.createPod(ctx, namespace, w.venue, index); err == nil {
			err = pods.await(index + 1)
		}
	}
	return time.Since(start), err
}

// job does the work as an Indexed Job, or as one for each run.
func (b *bench) job(ctx context.Context, namespace string, w work) (time.Duration, error) {
	count, completions, parallelism := 1, int32(w.steps), int32(w.steps)
	if w.form == chain {
		parallelism = 1
	}
	if w.form == runs {
		count, completions, parallelism = w.steps, 1, 1
	}
	jobs, err := watchEnds(ctx, b, &batchv1.JobList{}, namespace, func(job *batchv1.Job) (bool, error) {
		if job.Status.Failed > 0 {
			return true, errors.New("a pod failed")
		}
		return job.Status.CompletionTime != nil, nil
	})
	if err != nil {
		return 0, err
	}
	defer jobs.Stop()
	return jobs.time(ctx, count, func(index int) error {
		return b.Create(ctx, &batchv1.Job{ObjectMeta: metav1.ObjectMeta{Namespace: namespace, Name: stepName(index)}, Spec: batchv1.JobSpec{
			CompletionMode: new(batchv1.IndexedCompletion), Completions: &completions, Parallelism: &parallelism,
			Template: corev1.PodTemplateSpec{Spec: podSpec(w.venue)},
		}})
	})
}
