// Package remotepod is the workload of a pod that runs in another namespace or cluster. It decides where
// a launch stands from what is known of that place, which may be nothing for a while.
package remotepod

import (
	"context"
	"encoding/json"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/workload/pod"
)

// Executor runs a pod elsewhere. None of its methods waits for the other API server.
type Executor struct {
	// Pods builds the pod.
	Pods    pod.Executor
	Targets *Targets
}

func (w Executor) site(launch attempt.Launch) *Target {
	return w.Targets.For(launch.Stage, launch.Spec.Origin.Execution)
}

func createKey(name string) string { return "create/" + name }

// Start implements workload.Executor.
func (w Executor) Start(ctx context.Context, launch attempt.Launch) (attempt.Observation, error) {
	built, obstacle, err := w.Pods.BuildRemote(ctx, launch)
	if built == nil {
		return obstacle, err
	}
	w.site(launch).SendIfDue(launch.Stage, Request{Key: createKey(built.Name), StartsWork: true, Do: func(ctx context.Context, pods client.Client) ([]corev1.Pod, error) {
		err := pods.Create(ctx, built)
		if apierrors.IsAlreadyExists(err) {
			key := client.ObjectKeyFromObject(built)
			built = &corev1.Pod{}
			err = pods.Get(ctx, key, built)
		}
		pod.Strip(built)
		return []corev1.Pod{*built}, err
	}})
	return w.Observe(ctx, launch)
}

// Observe implements workload.Executor.
func (w Executor) Observe(_ context.Context, launch attempt.Launch) (attempt.Observation, error) {
	site, name := w.site(launch), launch.ObjectMeta().Name
	known := facts{
		place: site.String(), stopPatience: w.Targets.UnreachableTimeout / 10,
		reach: site.WatchState(), create: site.Reply(launch.Stage, createKey(name)), watched: site.Pod(launch.Stage, name),
		withEvents: func(seen *corev1.Pod) Reply { return site.SendIfDue(launch.Stage, readEvents(seen)) },
	}
	if known.watched == nil && launch.Status.Name != "" && known.reach.Synced {
		known.lookup = lookUp(site, launch)
	}
	return known.judge(launch), nil
}

func readEvents(seen *corev1.Pod) Request {
	do := func(ctx context.Context, reader client.Client) ([]corev1.Pod, error) {
		informed, err := pod.WithEvents(ctx, reader, seen)
		if err != nil {
			return nil, err
		}
		return []corev1.Pod{*informed}, nil
	}
	return Request{Key: "events/" + seen.Name + "/" + seen.ResourceVersion, Do: do}
}

// lookUp asks the API server for a pod that the watch lacks. If someone has taken off the labels that
// it is watched by, they are put back.
func lookUp(site *Target, launch attempt.Launch) Reply {
	key := client.ObjectKey{Namespace: pod.Namespace(launch), Name: launch.Status.Name}
	stage := &v1alpha1.Stage{ObjectMeta: *launch.Stage.ObjectMeta.DeepCopy()}
	request := Request{Key: "get/" + key.Name, Do: func(ctx context.Context, pods client.Client) ([]corev1.Pod, error) {
		var found corev1.Pod
		err := pods.Get(ctx, key, &found)
		// A proxy's 404 says nothing of the pod.
		if apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) || err == nil && !pod.IsRemotePodOf(&found, stage) {
			return nil, nil
		}
		if err == nil && found.Labels[v1alpha1.LabelStageNamespace] != stage.Namespace {
			labels, _ := json.Marshal(pod.RemoteLabels(stage)) // strings always encode
			err = pods.Patch(ctx, &found, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"labels":`+string(labels)+`}}`)))
		}
		pod.Strip(&found)
		return []corev1.Pod{found}, err
	}}
	reply := site.SendIfDue(stage, request)
	if reply.Succeeded() && len(reply.Pods) > 0 && time.Since(reply.At) >= brief {
		return site.Send(stage, request)
	}
	return reply
}

// Stop implements workload.Executor. A pod that the watch has yet to bring is stopped when it has.
func (w Executor) Stop(_ context.Context, launch attempt.Launch) error {
	site := w.site(launch)
	if seen := site.Pod(launch.Stage, launch.ObjectMeta().Name); seen != nil {
		site.SendIfDue(launch.Stage, Request{Key: "halt/" + seen.Name + "/" + seen.ResourceVersion, Do: func(ctx context.Context, pods client.Client) ([]corev1.Pod, error) {
			return nil, pod.Stop(ctx, pods, seen.DeepCopy())
		}})
	}
	return nil
}
