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
	"windlass.dev/windlass/internal/workload"
	"windlass.dev/windlass/internal/workload/pod"
	"windlass.dev/windlass/internal/workload/remotepod/remote"
)

// Workload runs a pod elsewhere. None of its methods waits for the other API server.
type Workload struct {
	// Pods builds the pod.
	Pods  pod.Workload
	Sites *remote.Sites
}

func (w Workload) site(launch workload.Launch) *remote.Site {
	return w.Sites.For(launch.Stage, launch.Spec.Origin.Execution)
}

func createKey(name string) string { return "create/" + name }

// Start implements workload.Workload.
func (w Workload) Start(ctx context.Context, launch workload.Launch) (workload.Observation, error) {
	built, obstacle, err := w.Pods.BuildRemote(ctx, launch)
	if built == nil {
		return obstacle, err
	}
	w.site(launch).Ensure(launch.Stage, remote.Request{Key: createKey(built.Name), Starts: true, Do: func(ctx context.Context, pods client.Client) ([]corev1.Pod, error) {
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

// Observe implements workload.Workload.
func (w Workload) Observe(_ context.Context, launch workload.Launch) (workload.Observation, error) {
	site, name := w.site(launch), launch.Meta().Name
	known := facts{
		place: site.String(), stopPatience: w.Sites.Patience / 10,
		reach: site.Reach(), create: site.Reply(launch.Stage, createKey(name)), watched: site.Pod(launch.Stage, name),
		withEvents: func(seen *corev1.Pod) remote.Reply { return site.Ensure(launch.Stage, readEvents(seen)) },
	}
	if known.watched == nil && launch.Record.Name != "" && known.reach.Watched {
		known.lookup = lookUp(site, launch)
	}
	return known.judge(launch), nil
}

func readEvents(seen *corev1.Pod) remote.Request {
	do := func(ctx context.Context, reader client.Client) ([]corev1.Pod, error) {
		informed, err := pod.WithEvents(ctx, reader, seen)
		if err != nil {
			return nil, err
		}
		return []corev1.Pod{*informed}, nil
	}
	return remote.Request{Key: "events/" + seen.Name + "/" + seen.ResourceVersion, Do: do}
}

// lookUp asks the API server for a pod that the watch lacks. If someone has taken off the labels that
// it is watched by, they are put back.
func lookUp(site *remote.Site, launch workload.Launch) remote.Reply {
	key := client.ObjectKey{Namespace: pod.Namespace(launch), Name: launch.Record.Name}
	stage := &v1alpha1.Stage{ObjectMeta: *launch.Stage.ObjectMeta.DeepCopy()}
	request := remote.Request{Key: "get/" + key.Name, Do: func(ctx context.Context, pods client.Client) ([]corev1.Pod, error) {
		var found corev1.Pod
		err := pods.Get(ctx, key, &found)
		// A proxy's 404 says nothing of the pod.
		if apierrors.IsNotFound(err) && !apierrors.IsUnexpectedServerError(err) || err == nil && !pod.RemoteOf(&found, stage) {
			return nil, nil
		}
		if err == nil && found.Labels[v1alpha1.LabelStageNamespace] != stage.Namespace {
			labels, _ := json.Marshal(pod.RemoteLabels(stage)) // strings always encode
			err = pods.Patch(ctx, &found, client.RawPatch(types.MergePatchType, []byte(`{"metadata":{"labels":`+string(labels)+`}}`)))
		}
		pod.Strip(&found)
		return []corev1.Pod{found}, err
	}}
	reply := site.Ensure(stage, request)
	if reply.Done() && len(reply.Pods) > 0 && time.Since(reply.At) >= brief {
		return site.Send(stage, request)
	}
	return reply
}

// Stop implements workload.Workload. A pod that the watch has yet to bring is stopped when it has.
func (w Workload) Stop(_ context.Context, launch workload.Launch) error {
	site := w.site(launch)
	if seen := site.Pod(launch.Stage, launch.Meta().Name); seen != nil {
		site.Ensure(launch.Stage, remote.Request{Key: "halt/" + seen.Name + "/" + seen.ResourceVersion, Do: func(ctx context.Context, pods client.Client) ([]corev1.Pod, error) {
			return nil, pod.Halt(ctx, pods, seen.DeepCopy())
		}})
	}
	return nil
}
