package pod

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"
	"sigs.k8s.io/controller-runtime/pkg/client/interceptor"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/runner"
)

// These are the conditions that a kubelet 1.34 gives a pod whose container exits in second 20.
const (
	notReady  = "{type: ContainersReady, status: 'False', lastTransitionTime: @21}"
	sandboxUp = "{type: PodReadyToStartContainers, status: 'True'}, " + notReady
	// It exited by itself, and the kubelet took the sandbox down a second after it had reported that.
	tornDownLater = "{type: PodReadyToStartContainers, status: 'False', lastTransitionTime: @22}, " + notReady
	// The kubelet stopped it.
	tornDownAtOnce = "{type: PodReadyToStartContainers, status: 'False', lastTransitionTime: @21}, " + notReady
	byKubelet      = ", {type: DisruptionTarget, status: 'True', reason: TerminationByKubelet, message: node shutdown}"
)

const (
	// When the kubelet completes a deletion, the API server forgets when that was asked for.
	deletionCompleted = "deletionTimestamp: @40, deletionGracePeriodSeconds: 0"
	deletedIn20       = "deletionTimestamp: @30, deletionGracePeriodSeconds: 10"
	sizeLimit         = "volumes: [{name: scratch, emptyDir: {sizeLimit: 1Mi}}]"
	succeeded         = "Ended Succeeded;"
	podLost           = "Ended Error PodLost; pod p was lost: "
)

// exitedPod describes a pod whose main container has exited in second 20.
type exitedPod struct {
	metadata, spec, container, status, conditions, end string
	// events lists the reasons of the container's events.
	events []string
}

func (e exitedPod) build(t *testing.T) *corev1.Pod {
	t.Helper()
	text := fmt.Sprintf(`{
  metadata: {name: p, namespace: ns, uid: u, %s},
  spec: {nodeName: node, containers: [{name: main, %s}], %s},
  status: {startTime: @01, conditions: [%s],
    containerStatuses: [{name: main, state: {terminated: {finishedAt: @20, %s}}}], %s}}`,
		e.metadata, e.container, e.spec, e.conditions, e.end, e.status)
	var pod corev1.Pod
	decode(t, regexp.MustCompile(`@(\d\d)`).ReplaceAllString(text, "'2030-01-01T00:00:${1}Z'"), &pod)
	Strip(&pod)
	return &pod
}

// withEvents returns the pod as ObservePod gets it.
func (e exitedPod) withEvents(t *testing.T) *corev1.Pod {
	t.Helper()
	pod := e.build(t)
	if !NeedsEvents(pod) {
		return pod
	}
	byUID := func(event client.Object) []string { return []string{string(event.(*corev1.Event).InvolvedObject.UID)} }
	server := fake.NewClientBuilder().WithIndex(&corev1.Event{}, "involvedObject.uid", byUID)
	for _, reason := range e.events {
		event := &corev1.Event{Reason: reason, Message: reason + " event"}
		event.Namespace, event.Name = pod.Namespace, reason
		event.InvolvedObject = corev1.ObjectReference{UID: pod.UID, FieldPath: "spec.containers{main}"}
		server.WithObjects(event)
	}
	withEvents, err := WithEvents(t.Context(), server.Build(), pod)
	must(t, err)
	return withEvents
}

func runnerResult(end runner.EndCause) string {
	return fmt.Sprintf("message: %q", (&runner.Result{EndCause: end}).Encode())
}

func TestAStepThatWasToldToStopHasNotSucceeded(t *testing.T) {
	killed := []string{"Started", "Killing"}
	for name, c := range map[string]struct {
		pod exitedPod
		why string
	}{
		"deleted in the same second": {exitedPod{metadata: deletedIn20, conditions: tornDownAtOnce}, "it was deleted"},
		"deleted, seen late": {
			exitedPod{metadata: deletionCompleted, conditions: tornDownAtOnce}, "it was deleted",
		},
		"drained, seen late": {exitedPod{
			metadata: deletionCompleted, events: killed,
			conditions: tornDownAtOnce + ", {type: DisruptionTarget, status: 'True', reason: EvictionByEvictionAPI}",
		}, "EvictionByEvictionAPI"},
		"evicted for a volume": {
			exitedPod{spec: sizeLimit, conditions: tornDownAtOnce, events: append(killed, "Evicted")}, "Evicted event",
		},
		"evicted for a container's limit, and the events have expired": {
			exitedPod{container: "resources: {limits: {ephemeral-storage: 1Mi}}", conditions: tornDownAtOnce},
			"it seems",
		},
		"evicted after a readiness probe had failed": {
			exitedPod{spec: sizeLimit, container: "readinessProbe: {}", conditions: tornDownLater, events: killed},
			"the kubelet stopped it",
		},
		"the node shut down": {exitedPod{conditions: tornDownAtOnce + byKubelet}, "node shutdown"},
		"the node rebooted": {
			exitedPod{conditions: tornDownAtOnce, end: "exitCode: 255, reason: Unknown"}, "its node, or",
		},
		"someone else's deadline": {exitedPod{
			spec: "activeDeadlineSeconds: 1", status: "reason: DeadlineExceeded",
			conditions: "{type: ContainersReady, status: 'False', lastTransitionTime: @20}",
		}, "DeadlineExceeded"},
		"a failed liveness probe": {
			exitedPod{container: "livenessProbe: {}", conditions: sandboxUp, events: append(killed, "Unhealthy")},
			"Unhealthy event",
		},
		"the runner was signalled": {
			exitedPod{conditions: sandboxUp, end: "exitCode: 143, " + runnerResult(runner.EndedByStop)},
			"it was told to stop",
		},
		"a preStop hook ended the command": {exitedPod{
			metadata: deletedIn20, container: "lifecycle: {}", conditions: tornDownAtOnce,
			end: runnerResult(runner.EndedByItself),
		}, "it was deleted"},
	} {
		expectObservation(t, name, ObservePod(c.pod.withEvents(t), newLaunch(t, "")), podLost+c.why)
	}
}

func TestAStepThatHadFinishedStillSucceeds(t *testing.T) {
	for name, pod := range map[string]exitedPod{
		"deleted in the same second": {metadata: deletedIn20, conditions: sandboxUp},
		"deleted later, seen late":   {metadata: deletionCompleted, conditions: tornDownLater},
		"a storage limit, seen late": {spec: sizeLimit, conditions: tornDownLater},
		"a kubelet that reports the exit and the teardown together": {
			spec: sizeLimit, conditions: tornDownAtOnce, events: []string{"Started"},
		},
		"the node shut down later":        {conditions: tornDownLater + byKubelet},
		"a deadline a second later":       {spec: "activeDeadlineSeconds: 20", status: "reason: DeadlineExceeded"},
		"a liveness probe, and no events": {container: "livenessProbe: {}", conditions: sandboxUp},
		"drained while the runner uploaded": {
			metadata: "deletionTimestamp: @25, deletionGracePeriodSeconds: 10", conditions: tornDownAtOnce,
			end: runnerResult(runner.EndedByItself),
		},
	} {
		launch := newLaunch(t, "")
		if pod.metadata != "" { // The manager has seen the deletion before the exit.
			timeOut(&launch, 40*time.Second)
			launch.Status.Stop.State = v1alpha1.State{Phase: v1alpha1.PhaseError, Reason: v1alpha1.ReasonPodLost}
		}
		expectObservation(t, name, ObservePod(pod.withEvents(t), launch), succeeded)
	}
}

func TestATimeoutCountsThoughTheNodesClockIsBehind(t *testing.T) {
	launch := newLaunch(t, "")
	timeOut(&launch, 10*time.Second)
	pod := exitedPod{
		spec: "activeDeadlineSeconds: 1", status: "reason: DeadlineExceeded",
		conditions: "{type: ContainersReady, status: 'False', lastTransitionTime: @20}",
	}
	expectObservation(t, "stopped in second 50", ObservePod(pod.withEvents(t), launch), "Ended Failed TimedOut;")
}

func TestAnInitContainerIsLostWithItsNode(t *testing.T) {
	const status = `phase: Failed, startTime: @01, initContainerStatuses: [
  {name: side, state: {terminated: {exitCode: 143}}}, {name: i, state: {terminated: {exitCode: 255, reason: Unknown}}}]`
	observation := ObservePod(newPod(t, "name: p", status), newLaunch(t, ""))
	expectObservation(t, status, observation, "Ended untouched Error PodLost;")
}

func TestOrdinaryEndsNeedNoEvents(t *testing.T) {
	for _, pod := range []exitedPod{
		{conditions: sandboxUp},
		{conditions: tornDownAtOnce},
		{spec: sizeLimit, conditions: sandboxUp},
		{spec: sizeLimit, conditions: tornDownLater},
		{spec: sizeLimit, conditions: tornDownAtOnce, end: runnerResult(runner.EndedByItself)},
	} {
		if NeedsEvents(pod.build(t)) {
			t.Errorf("%+v needs events", pod)
		}
	}
}

func TestEventsThatMayNotBeReadDoNotHoldUpAStage(t *testing.T) {
	forbidden := fake.NewClientBuilder().WithInterceptorFuncs(interceptor.Funcs{
		List: func(context.Context, client.WithWatch, client.ObjectList, ...client.ListOption) error {
			return apierrors.NewForbidden(corev1.Resource("events"), "", errors.New("no role"))
		},
	}).Build()
	pod, err := WithEvents(t.Context(), forbidden, exitedPod{spec: sizeLimit, conditions: tornDownAtOnce}.build(t))
	must(t, err)
	expectObservation(t, "forbidden", ObservePod(pod, newLaunch(t, "")), podLost)
}
