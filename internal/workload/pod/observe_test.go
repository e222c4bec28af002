package pod

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/runner"
)

const (
	mainRunning = "containerStatuses: [{name: main, state: {running: {}}}]"
	deletedAt20 = "name: p, deletionTimestamp: @30, deletionGracePeriodSeconds: 10"
)

func mainEnded(fields string) string {
	return "containerStatuses: [{name: proxy, state: {running: {}}}, " +
		"{name: main, state: {terminated: {" + fields + "}}}]"
}

func mainWaiting(reason string) string {
	return "containerStatuses: [{name: main, state: {waiting: {reason: " + reason + ", message: detail}}}]"
}

func disrupted(reason string) string {
	return "conditions: [{type: DisruptionTarget, status: 'True', reason: " + reason + "}], "
}

// newPod returns a pod with a service mesh's proxy, as the cache holds it. In the YAML, @NN stands for second NN of
// the minute before the launch's current time.
func newPod(t *testing.T, metadata, status string) *corev1.Pod {
	t.Helper()
	text := fmt.Sprintf(`{metadata: {%s}, status: {%s},
  spec: {nodeName: node, terminationGracePeriodSeconds: 10, containers: [{name: proxy}, {name: main}]}}`,
		metadata, status)
	var pod corev1.Pod
	decode(t, regexp.MustCompile(`@(\d\d)`).ReplaceAllString(text, "'2030-01-01T00:00:${1}Z'"), &pod)
	Strip(&pod)
	return &pod
}

// expectObservation compares the start of a one-line summary of an observation.
func expectObservation(t *testing.T, input string, observation attempt.Observation, want string) {
	t.Helper()
	got := []string{"Absent", "Blocked", "Pending", "Running", "Waiting", "Ended"}[observation.Progress]
	if observation.NeverStarted {
		got += " untouched"
	}
	if observation.Wait.Stuck {
		got += " stuck"
	}
	if observation.FatalState != nil {
		got += " doom:" + observation.FatalState.Reason
	}
	if !observation.RecheckAt.IsZero() {
		got += " recheck:" + observation.RecheckAt.Format("04:05")
	}
	got += fmt.Sprintf(" %s %s%s; %s%s",
		observation.Outcome.Phase, observation.Outcome.Reason, observation.Wait.Reason,
		observation.Outcome.Message, observation.Wait.Message)
	got = strings.ReplaceAll(strings.Join(strings.Fields(got), " "), " ;", ";")
	if !strings.HasPrefix(got, want) {
		t.Errorf("%s\n got: %s\nwant: %s", input, got, want)
	}
}

func TestObservePod(t *testing.T) {
	const evicted = "phase: Failed, reason: Evicted, message: low on disk, "
	for _, test := range []struct{ status, want string }{
		{"", "Pending;"},
		{mainWaiting("ContainerCreating"), "Pending;"},
		{
			mainWaiting("ImagePullBackOff"),
			"Pending stuck ImagePull; waiting to pull the image: ImagePullBackOff: detail",
		},
		{mainWaiting("InvalidImageName"), "Pending doom:ImagePull;"},
		{mainWaiting("CreateContainerConfigError"), "Pending stuck ContainerConfig;"},
		{"initContainerStatuses: [{state: {waiting: {reason: ErrImagePull}}}]", "Pending stuck ImagePull;"},
		{
			"conditions: [{type: PodScheduled, status: 'False', message: 0/3 nodes}]",
			"Pending Unschedulable; waiting to be scheduled: 0/3 nodes",
		},
		{mainRunning, "Running;"},

		{"phase: Running, " + mainEnded("exitCode: 0"), "Ended Succeeded;"},
		{mainEnded("exitCode: 3, message: bad input"), "Ended Failed ExitCode; exit code 3: bad input"},
		{mainEnded("exitCode: 137"), "Ended Failed ExitCode; exit code 137 (SIGKILL)"},
		{mainEnded("exitCode: 137, reason: OOMKilled"), "Ended Failed OOMKilled; the container ran out of memory"},
		{
			mainEnded("exitCode: 128, reason: StartError, message: no sh"),
			"Ended Failed StartError; the command could not be started: no sh",
		},

		{evicted + mainEnded("exitCode: 137"), "Ended Error PodLost; pod p was lost: low on disk"},
		{disrupted("TerminationByKubelet") + mainEnded("exitCode: 0"), "Ended Error PodLost;"},
		{
			"phase: Running, " + mainEnded("exitCode: 137, reason: ContainerStatusUnknown"),
			"Ended Error PodLost; pod p was lost: its node no longer knows",
		},
		{"phase: Failed, startTime: @01, reason: OutOfcpu", "Ended untouched Error PodLost; pod p was lost: OutOfcpu"},
		{"phase: Failed, startTime: @01, " + mainRunning, "Ended Error PodLost;"},
		{disrupted("DeletionByPodGC") + "phase: Failed, startTime: @01", "Ended Error PodLost;"},
		{
			"phase: Failed, initContainerStatuses: [" +
				"{name: windlass-init, state: {terminated: {exitCode: 125, message: disk full}}}]",
			"Ended Error RunnerFailed; init container windlass-init ended with exit code 125: disk full",
		},
		{
			"phase: Failed, initContainerStatuses: [" +
				"{name: side, state: {terminated: {exitCode: 143}}}, " +
				"{name: i, state: {terminated: {exitCode: 2}}}]",
			"Ended Failed ExitCode; init container i ended with exit code 2",
		},
	} {
		expectObservation(t, test.status, ObservePod(newPod(t, "name: p", test.status), newLaunch(t, "")), test.want)
	}
}

func TestObserveADeletedPod(t *testing.T) {
	for _, test := range []struct{ status, want string }{
		{mainRunning, "Running doom:PodLost;"},
		{mainEnded("exitCode: 0, finishedAt: @19"), "Ended Succeeded;"},
		{mainEnded("exitCode: 0, finishedAt: @20"), "Ended Error PodLost;"},
		{mainEnded("exitCode: 1, finishedAt: @19"), "Ended Failed ExitCode;"},
		{mainEnded("exitCode: 137, finishedAt: @20, reason: OOMKilled"), "Ended Failed OOMKilled;"},
		{mainEnded("exitCode: 143, finishedAt: @20"), "Ended Error PodLost; pod p was lost: it was deleted"},
		{mainEnded("exitCode: 0, finishedAt: @21"), "Ended Error PodLost;"},

		{
			disrupted("PreemptionByScheduler") + mainEnded("exitCode: 137, finishedAt: @30"),
			"Ended Error PodLost; pod p was lost: PreemptionByScheduler",
		},
		{
			"reason: Evicted, " + mainEnded("exitCode: 137, finishedAt: @10"),
			"Ended Error PodLost; pod p was lost: Evicted",
		},
		{"phase: Failed, startTime: @01, " + mainWaiting("ContainerCreating"), "Ended untouched Error PodLost;"},
	} {
		expectObservation(t, test.status, ObservePod(newPod(t, deletedAt20, test.status), newLaunch(t, "")), test.want)
	}
	unscheduled, launch := newPod(t, deletedAt20, ""), newLaunch(t, "")
	unscheduled.Spec.NodeName = ""
	expectObservation(t, "never scheduled", ObservePod(unscheduled, launch), "Ended untouched Error PodLost;")
	launch.Status.Started = true
	failed := newPod(t, deletedAt20, "phase: Failed, startTime: @01")
	expectObservation(t, "observation running", ObservePod(failed, launch), "Ended Error PodLost;")
}

func timeOut(launch *attempt.Launch, ago time.Duration) {
	launch.Status.Stop = &v1alpha1.StopRequest{
		State: v1alpha1.State{Phase: v1alpha1.PhaseFailed, Reason: v1alpha1.ReasonTimedOut, Message: "late"},
		At:    metav1.NewMicroTime(launch.Now.Add(-ago)),
	}
}

func TestObserveAStoppedPod(t *testing.T) {
	launch := newLaunch(t, "")
	timeOut(&launch, 30*time.Second)
	for status, want := range map[string]string{
		mainRunning: "Running recheck:01:10;",
		mainEnded("exitCode: 0, finishedAt: @28"): "Ended Succeeded;",
		mainEnded("exitCode: 0, finishedAt: @31"): "Ended Failed TimedOut;",
		"phase: Failed, reason: DeadlineExceeded": "Ended Failed TimedOut;",
	} {
		expectObservation(t, status, ObservePod(newPod(t, "", status), launch), want)
	}
	timeOut(&launch, 40*time.Second)
	expectObservation(t, "a silent node", ObservePod(newPod(t, "", mainRunning), launch),
		"Ended Failed TimedOut; late; its node has not confirmed")
}

func TestOutputsComeFromTheTerminationMessage(t *testing.T) {
	launch := newLaunch(t, "container: {image: i}\noutputs: [{name: id, type: integer}, {name: fixed, value: 1}]")
	report := func(result runner.Result) string { return string(result.Encode()) }
	whole := report(runner.Result{Texts: map[string]string{"id": "9007199254740993"}})
	for _, c := range []struct {
		code                   int32
		message, want, outputs string
	}{
		{0, whole, "Ended Succeeded;", `{"fixed":1,"id":9007199254740993}`},
		{2, whole, "Ended Failed ExitCode; exit code 2", `{"id":9007199254740993}`},
		{137, "", "Ended Failed ExitCode;", `null`},
		{0, whole[5:], "Ended Error RunnerFailed; the runner's report was cut", `{"fixed":1}`},
		{
			0,
			report(runner.Result{}),
			"Ended Failed OutputMissing; output id: the step did not write $OUTPUTS/id",
			`{"fixed":1}`,
		},
		{
			0,
			report(runner.Result{OutputProblem: &runner.OutputProblem{Output: "id", Size: 5000}}),
			"Ended Failed OutputTooLarge; output id: its 5000 bytes",
			`{"fixed":1}`,
		},
		{
			0,
			report(runner.Result{OutputProblem: &runner.OutputProblem{Output: "id", Detail: "a folder"}}),
			"Ended Failed OutputInvalid; output id: a folder",
			`{"fixed":1}`,
		},
		{
			127,
			report(runner.Result{StartError: "no ls"}),
			"Ended Failed StartError; the command could not be started: no ls",
			`null`,
		},
	} {
		status := mainEnded(fmt.Sprintf("exitCode: %d, message: %q", c.code, c.message))
		observation := ObservePod(newPod(t, "", status), launch)
		expectObservation(t, c.message, observation, c.want)
		outputs, _ := json.Marshal(observation.Outputs)
		if string(outputs) != c.outputs || *observation.Outcome.ExitCode != c.code {
			t.Errorf("%s: got %s with exit code %d, want %s",
				c.message, outputs, *observation.Outcome.ExitCode, c.outputs)
		}
	}
}
