package remotepod

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/workload"
	"windlass.dev/windlass/internal/workload/pod"
)

// brief is a wait for an API server that is not worth a word.
const brief = 2 * time.Second

// facts is what is known of a launch and its place.
type facts struct {
	place string
	// stopPatience is how long a stop waits for a place that cannot be reached.
	stopPatience time.Duration
	reach        WatchState
	// watched is the pod as the watch last had it, or nil.
	watched        *corev1.Pod
	create, lookup Reply
	// withEvents asks for the events of a pod that needs them. The reply has the pod to judge.
	withEvents func(*corev1.Pod) Reply
}

func (f facts) judge(launch attempt.Launch) attempt.Observation {
	switch {
	case f.create.InFlight: // were the pod recorded and deleted meanwhile, the request would make it again
		return f.await(launch, f.create)
	case f.watched != nil:
		return f.judgePod(f.watched, launch)
	case launch.Status.Name == "":
		return f.unmade(launch)
	case !f.reach.Synced:
		return f.await(launch, Reply{At: f.reach.Since, Err: f.reach.Err})
	case !f.lookup.Succeeded():
		return f.await(launch, f.lookup)
	case len(f.lookup.Pods) > 0:
		seen := f.judgePod(&f.lookup.Pods[0], launch)
		seen.RecheckAt = sooner(seen.RecheckAt, f.lookup.At.Add(brief))
		return seen
	case launch.Status.Stop != nil:
		return stopped(launch, "")
	}
	return attempt.EndedInError(v1alpha1.ReasonPodLost, fmt.Sprintf("pod %s was removed from %s before its outcome was known", launch.Status.Name, f.place))
}

// judgePod takes an end for a fact however old the news of it is, and anything else only from a live watch.
func (f facts) judgePod(seen *corev1.Pod, launch attempt.Launch) attempt.Observation {
	verdict := pod.ObservePod(seen, launch)
	await := func(reply Reply) attempt.Observation {
		wait := f.await(launch, reply)
		wait.Name, wait.TimeoutStart = verdict.Name, verdict.TimeoutStart
		return wait
	}
	if pod.NeedsEvents(seen) {
		reply := f.withEvents(seen)
		if !reply.Succeeded() {
			return await(reply)
		}
		verdict = pod.ObservePod(&reply.Pods[0], launch)
	}
	if verdict.Progress == attempt.Ended {
		return verdict
	}
	if f.reach.Err != nil {
		return await(Reply{Err: f.reach.Err})
	}
	if launch.Status.Stop != nil { // a request to stop it that has failed is sent again then
		verdict.RecheckAt = sooner(verdict.RecheckAt, launch.Now.Add(brief))
	}
	return verdict
}

// unmade judges a launch whose pod is not known to exist. If it does after all, and the launch is given
// up, the pod is stopped as soon as it is seen.
func (f facts) unmade(launch attempt.Launch) attempt.Observation {
	switch refusal := f.refusal(); {
	case f.create.Succeeded() && pod.IsRemotePodOf(&f.create.Pods[0], launch.Stage):
		return f.judgePod(&f.create.Pods[0], launch)
	case launch.Status.Stop != nil:
		return stopped(launch, "")
	case f.create.Succeeded():
		return attempt.EndedInError(v1alpha1.ReasonRefused, fmt.Sprintf("the name %s is taken by a pod of another owner in %s", f.create.Pods[0].Name, f.place))
	case refusal != nil:
		return *refusal
	case !f.create.IsDue(launch.Now):
		return f.await(launch, f.create)
	case !f.reach.Synced && f.reach.Err == nil: // the first list may bring it
		return f.await(launch, Reply{At: f.reach.Since})
	}
	return attempt.Observation{}
}

// refusal returns the end of a launch whose pod it is pointless to ask for again, or nil.
func (f facts) refusal() *attempt.Observation {
	if secret, ok := errors.AsType[*SecretError](f.create.Err); ok && secret.Refused {
		return new(attempt.EndedInError(v1alpha1.ReasonKubeconfig, secret.Message))
	}
	if f.create.Err != nil {
		if wait, final := workload.ClassifyRemoteCreateError(f.create.Err); final {
			return new(attempt.EndedInError(wait.Reason, f.place+": "+wait.Message))
		}
	}
	return nil
}

// await is the observation while an answer is lacking. It is Pending and not Blocked, so that a launch
// which may exist is stopped like one that does.
func (f facts) await(launch attempt.Launch, reply Reply) attempt.Observation {
	seen := attempt.Observation{Progress: attempt.Pending, RecheckAt: reply.RetryAt}
	switch slowAt := reply.At.Add(brief); {
	case reply.Err != nil:
		seen.Wait = f.explain(reply.Err)
	case launch.Now.Before(slowAt):
		seen.RecheckAt = slowAt
	default:
		seen.Wait = attempt.Wait{Reason: v1alpha1.ReasonCluster, Message: fmt.Sprintf("waiting for %s: it is slow to answer", f.place)}
	}
	// A pod that exists may be at work, so only its timeout or a cancellation gives it up.
	seen.Wait.Stuck = seen.Wait.Stuck && launch.Status.Name == ""
	if stop := launch.Status.Stop; stop != nil {
		deadline := stop.At.Add(f.stopPatience)
		if !launch.Now.Before(deadline) {
			return stopped(launch, fmt.Sprintf("; %s has not confirmed that it stopped", f.place))
		}
		seen.RecheckAt = sooner(seen.RecheckAt, deadline)
	}
	return seen
}

func (f facts) explain(err error) attempt.Wait {
	if errors.As(err, new(*SecretError)) {
		return attempt.Wait{Reason: v1alpha1.ReasonKubeconfig, Message: "waiting for a kubeconfig: " + err.Error(), Stuck: true}
	}
	if wait, final := workload.ClassifyRemoteCreateError(err); !final && apierrors.IsForbidden(err) {
		wait.Message += " (" + f.place + ")"
		return wait
	}
	return attempt.Wait{Reason: v1alpha1.ReasonCluster, Message: fmt.Sprintf("waiting for %s: %v", f.place, err), Stuck: apierrors.IsNotFound(err)}
}

func stopped(launch attempt.Launch, note string) attempt.Observation {
	state := launch.Status.Stop.State
	state.Message += note
	return attempt.Observation{Progress: attempt.Ended, Outcome: v1alpha1.Outcome{State: state}}
}

// sooner takes a zero time for never.
func sooner(a, b time.Time) time.Time {
	if !b.IsZero() && b.Before(a) {
		return b
	}
	return cmp.Or(a, b)
}
