package pod

import (
	"context"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/client/fake"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/workload"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheLifeOfAPod(t *testing.T) {
	server, ctx := fake.NewClientBuilder().Build(), t.Context()
	executor := Executor{Clients: workload.Clients{Client: server, APIReader: server}}
	launch := newLaunch(t, "container: {image: i}")
	step := func(name string, do func(context.Context, attempt.Launch) (attempt.Observation, error), want string) {
		t.Helper()
		observation, err := do(ctx, launch)
		must(t, err)
		expectObservation(t, name, observation, want)
	}
	step("before the start", executor.Observe, "Absent;")
	step("started", executor.Start, "Pending;")
	launch.Status.Name = launch.Name()

	var pod corev1.Pod
	key := client.ObjectKey{Namespace: "ns", Name: launch.Status.Name}
	must(t, server.Get(ctx, key, &pod))
	pod.Labels = nil
	must(t, server.Update(ctx, &pod))
	step("started again, with its labels edited", executor.Start, "Pending;")
	must(t, server.Get(ctx, key, &pod))
	if pod.Labels[v1alpha1.LabelComponent] != v1alpha1.ComponentStep {
		t.Errorf("the labels are %v", pod.Labels)
	}

	must(t, executor.Stop(ctx, launch))
	step("deleted, and held by its finalizer", executor.Observe, "Ended untouched Error PodLost;")
	must(t, server.Get(ctx, key, &pod))
	pod.Finalizers = nil
	must(t, server.Update(ctx, &pod))
	step("gone", executor.Observe, "Ended Error PodLost;")
	timeOut(&launch, 0)
	step("gone once stopped", executor.Observe, "Ended Failed TimedOut;")

	launch = newLaunch(t, `container: {image: "${{ params.gone }}"}`)
	step("unrenderable", executor.Start, "Ended Error ExpressionError;")
}

func TestStopKeepsTheLogsOfAPodThatRan(t *testing.T) {
	for status, want := range map[string]string{
		"":                               "deleted",
		"startTime: @01, " + mainRunning: "expired",
		// The proxy is still up.
		"startTime: @01, " + mainEnded("exitCode: 0"): "expired",

		// Its node has failed.
		"startTime: @01, conditions: [{type: Ready, status: 'False'}, {type: ContainersReady, status: 'True'}]": "deleted",

		"startTime: @01, phase: Failed": "left",
		"startTime: @01, containerStatuses: [{state: {terminated: {}}}, {state: {terminated: {}}}]": "left",
	} {
		pod := newPod(t, "name: p", status)
		server := fake.NewClientBuilder().WithObjects(pod).Build()
		must(t, Stop(t.Context(), server, pod))
		got := "left"
		if server.Get(t.Context(), client.ObjectKeyFromObject(pod), pod) != nil {
			got = "deleted"
		} else if pod.Spec.ActiveDeadlineSeconds != nil {
			got = "expired"
		}
		if got != want {
			t.Errorf("%s: got %s, want %s", status, got, want)
		}
	}
}

func TestStopKeepsTheLogsOfAPodThatIsOutdatedInTheCache(t *testing.T) {
	for latestStatus, wantKept := range map[string]bool{
		"startTime: @01, phase: Succeeded": true,
		"startTime: @01, " + mainRunning:   true,
		"phase: Pending":                   false,
	} {
		cached := newPod(t, "name: p, resourceVersion: '1'", "")
		cached.Spec.NodeName = ""
		latest := newPod(t, "name: p, resourceVersion: '2'", latestStatus)
		server := fake.NewClientBuilder().WithObjects(latest).Build()
		must(t, Stop(t.Context(), server, cached))
		if isKept := server.Get(t.Context(), client.ObjectKeyFromObject(latest), latest) == nil; isKept != wantKept {
			t.Errorf("%s: the pod was kept: %t, want %t", latestStatus, isKept, wantKept)
		}
	}
}
