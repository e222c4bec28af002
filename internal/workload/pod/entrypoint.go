package pod

import (
	"context"
	"errors"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/workload/pod/entrypoint"
)

// LacksCommand reports whether a container has the runner, and no command for it to run.
func LacksCommand(container *corev1.Container) bool {
	words := container.Command
	return len(words) > 0 && words[0] == runnerPath && slices.Index(words, "--") == len(words)-1
}

// addEntrypoints gives each container that LacksCommand its image's. If it cannot, it returns the
// observation that says why, having asked for all of them.
func (w Executor) addEntrypoints(ctx context.Context, pod *corev1.Pod, launch attempt.Launch) (obstacle *attempt.Observation, err error) {
	for _, step := range stepContainers(pod) {
		if w.Entrypoints == nil || !LacksCommand(step) {
			continue
		}
		answer, err := w.findEntrypoint(ctx, pod, step, launch.Stage)
		if err != nil {
			return nil, err
		}
		if seen := useEntrypoint(step, answer); seen != nil && (obstacle == nil || seen.Progress == attempt.Ended || seen.Wait.Stuck && obstacle.Progress != attempt.Ended) {
			obstacle = seen
		}
	}
	if obstacle == nil {
		return nil, nil
	}
	// A manager before this one may have made the pod, and ended before it wrote that down.
	var made corev1.Pod
	if err := w.APIReader.Get(ctx, client.ObjectKeyFromObject(pod), &made); err != nil {
		return obstacle, client.IgnoreNotFound(err)
	}
	return nil, nil
}

// findEntrypoint first pins an image whose tag may move to the digest that the tag has now. Otherwise the
// container could be given the entrypoint of an older image than the one that the kubelet pulls.
func (w Executor) findEntrypoint(
	ctx context.Context, pod *corev1.Pod, step *corev1.Container, stage *v1alpha1.Stage,
) (entrypoint.Result, error) {
	if entrypoint.IsAlwaysPulled(step.Image, step.ImagePullPolicy) {
		resolved, err := w.Entrypoints.FindDigest(ctx, pod, step.Image, stage)
		if err != nil || resolved.Err != nil {
			return resolved, err
		}
		step.Image += "@" + resolved.Digest
	}
	return w.Entrypoints.FindEntrypoint(ctx, pod, step, client.ObjectKeyFromObject(stage))
}

// useEntrypoint completes a command as a container runtime would: `args` take the place of the image's own.
func useEntrypoint(container *corev1.Container, answer entrypoint.Result) *attempt.Observation {
	const advice = "give a command, which needs no lookup"
	wait := attempt.Wait{Reason: v1alpha1.ReasonEntrypointLookup, Message: "waiting for the entrypoint of image " + container.Image}
	switch {
	case errors.Is(answer.Err, entrypoint.ErrPending):
		return &attempt.Observation{Progress: attempt.Blocked, Wait: wait}
	case errors.Is(answer.Err, entrypoint.ErrPermanent):
		return new(attempt.EndedInError(wait.Reason, fmt.Sprintf("image %s: %v; %s", container.Image, answer.Err, advice)))
	case answer.Err != nil:
		wait.Message, wait.Stuck = fmt.Sprintf("%s: %v; %s", wait.Message, answer.Err, advice), true
		return &attempt.Observation{Progress: attempt.Blocked, Wait: wait}
	}
	if len(container.Args) == 0 {
		container.Args = literally(answer.Cmd)
	}
	if len(answer.Entrypoint)+len(container.Args) == 0 {
		state := startError("image " + container.Image + " has no entrypoint: give a command or a script")
		return &attempt.Observation{Progress: attempt.Ended, Outcome: v1alpha1.Outcome{State: state}}
	}
	container.Command = append(container.Command, literally(answer.Entrypoint)...)
	return nil
}
