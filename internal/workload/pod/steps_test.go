package pod

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/engine/effective"
	"windlass.dev/windlass/internal/runner"
	"windlass.dev/windlass/internal/workload/pod/entrypoint"
)

const twoSteps = `
steps: [{name: a, image: i, script: "#!/bin/sh\none", resources: {limits: {memory: 1Gi}}},
  {name: b, image: i, script: "#!/bin/sh\ntwo"}]
outputs: [{name: o}, {name: s, stdout: true, optional: true}]`

func TestStepsFollowTheRunnerAndEachGetsTheDefaults(t *testing.T) {
	launch := newLaunch(t, twoSteps)
	var defaults v1alpha1.PodSettings
	decode(t, `patch: {initContainers: [{name: first, image: i}], `+
		`containers: [{name: main, lifecycle: {}, resources: {limits: {memory: 1Mi}}}]}`, &defaults)
	launch.PodLayers = []effective.PodLayer{{PodSettings: &defaults, Vars: launch.Vars, IsDefaults: true}}
	pod, err := Build(launch, Image{})
	must(t, err)
	var got []string
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		isEarly := slices.Contains(c.Command, "-early")
		memory := c.Resources.Limits.Memory()
		got = append(got, fmt.Sprintf("%s %s early:%t hooks:%t", c.Name, memory, isEarly, c.Lifecycle != nil))
	}
	want := []string{
		"first 0 early:false hooks:false",
		"windlass-init 1Mi early:false hooks:false",
		"a 1Gi early:true hooks:false",
		"b 1Mi early:false hooks:true",
	}
	if !slices.Equal(got, want) || !strings.HasSuffix(pod.Annotations[scriptAnnotation+"-0"], "one") ||
		len(pod.Spec.Volumes) != 5 {
		t.Errorf("got %q, with %v and %v", got, pod.Annotations, pod.Spec.Volumes)
	}

	launch.Work.Steps[1].Name = "first"
	_, err = Build(launch, Image{})
	if err == nil || !strings.Contains(err.Error(), "steps[1].name: the pod block has a container named first") {
		t.Errorf("a name taken twice: %v", err)
	}
}

func TestObserveSteps(t *testing.T) {
	ended := func(fields, output, note string) string {
		result := &runner.Result{Texts: map[string]string{"o": output}, CommandMessage: note}
		message, _ := json.Marshal(string(result.Encode()))
		return fmt.Sprintf("terminated: {finishedAt: @10, message: %s, %s}", message, fields)
	}
	const unknown = "terminated: {exitCode: 137, reason: ContainerStatusUnknown}"
	const pulling = "waiting: {reason: ErrImagePull}"
	passed := ended("exitCode: 0", "a", "")
	for _, c := range []struct {
		a, b, status string
		later        time.Duration
		want, output string
	}{
		{a: "waiting: {}", want: "Pending;"},
		{a: "running: {}", want: "Running;"},
		{a: "running: {}", b: unknown, want: "Running;"},
		{a: passed, b: "waiting: {}", want: "Running;"},
		{a: passed, b: pulling, want: "Running stuck recheck:10:10 ImagePull;"},
		{a: passed, b: pulling, later: 10 * time.Minute, want: "Running stuck doom:ImagePull"},
		{a: passed, b: ended("exitCode: 0", "b", ""), want: "Ended Succeeded;", output: `"b"`},
		{a: passed, b: "terminated: {exitCode: 0}", want: "Ended Error RunnerFailed;"},
		{
			a:      ended("exitCode: 3", "a", "no disk\n"),
			want:   "Ended Failed ExitCode; step a: exit code 3: no disk",
			output: `"a"`,
		},
		{a: ended("exitCode: 0, reason: OOMKilled", "a", ""), want: "Ended Failed OOMKilled; step a: ", output: `"a"`},
		{
			a:      passed,
			b:      "terminated: {exitCode: 137, reason: OOMKilled}",
			want:   "Ended Failed OOMKilled; step b: ",
			output: `"a"`,
		},
		{a: passed, b: unknown, status: "phase: Failed, startTime: @01", want: "Ended Error PodLost;", output: `"a"`},
	} {
		pod := newPod(t, "name: p, annotations: {windlass.dev/steps: 'a,b'}",
			fmt.Sprintf("initContainerStatuses: [{name: a, state: {%s}}], "+
				"containerStatuses: [{name: b, state: {%s}}], %s",
				c.a, c.b, c.status))
		launch := newLaunch(t, twoSteps)
		launch.Now = launch.Now.Add(c.later)
		observation := ObservePod(pod, launch)
		expectObservation(t, fmt.Sprint(c), observation, c.want)
		output, _ := json.Marshal(observation.Outputs["o"])
		if strings.TrimPrefix(string(output), "null") != c.output ||
			HasStopped(pod) != (observation.Progress == attempt.Ended) {
			t.Errorf("%v: the output is %s, and stopped is %t", c, output, HasStopped(pod))
		}
	}
}

func TestAnEntrypointCompletesTheCommand(t *testing.T) {
	both := entrypoint.Result{Entrypoint: []string{"e", "$(A)"}, Cmd: []string{"$$"}}
	for _, c := range []struct {
		args   string
		answer entrypoint.Result
		want   string
	}{
		{"", both, "e $$(A) $$$$"},
		{"own", both, "e $$(A) own"},
		{"own", entrypoint.Result{Cmd: []string{"sh"}}, "own"},
		{"", entrypoint.Result{}, "Ended Failed StartError;"},
		{
			"",
			entrypoint.Result{Err: entrypoint.ErrPending},
			"Blocked EntrypointLookup; waiting for the entrypoint of image i",
		},
		{
			"",
			entrypoint.Result{Err: errors.New("down")},
			"Blocked stuck EntrypointLookup; waiting for the entrypoint of image i: down; give a command",
		},
		{"", entrypoint.Result{Err: entrypoint.ErrPermanent}, "Ended Error EntrypointLookup;"},
	} {
		main := &build(t, "container: {image: i, args: ["+c.args+"]}\noutputs: [{name: o}]").Spec.Containers[0]
		if !LacksCommand(main) {
			t.Fatalf("the command is %q", main.Command)
		}
		if observation := useEntrypoint(main, c.answer); observation != nil {
			expectObservation(t, c.want, *observation, c.want)
		} else if got := commandLine(main); got != c.want {
			t.Errorf("got %s, want %s", got, c.want)
		}
	}
}

func commandLine(container *corev1.Container) string {
	_, line, _ := strings.Cut(strings.Join(slices.Concat(container.Command, container.Args), " "), " -- ")
	return line
}

func TestASidecarMirrorsTheMountsOfEveryStep(t *testing.T) {
	launch := newLaunch(t, `
origin: {volumes: [{name: a, emptyDir: {}}, {name: b, emptyDir: {}}]}
steps:
  - {name: one, image: i, volumeMounts: [{name: a, mountPath: /first}, {name: a, mountPath: /both}]}
  - {name: two, image: i, volumeMounts: [{name: b, mountPath: /both}]}
  - {name: three, image: i}
pod: {sidecars: [{name: mirror, image: i, mirrorVolumeMounts: true}, {name: plain, image: i}]}`)
	launch.PodLayers = []effective.PodLayer{{PodSettings: launch.Work.Pod, Vars: launch.Vars}}
	pod, err := Build(launch, Image{})
	must(t, err)
	want := []corev1.VolumeMount{{Name: "b", MountPath: "/both"}, {Name: "a", MountPath: "/first"}}
	if got := pod.Spec.InitContainers; !reflect.DeepEqual(got[0].VolumeMounts, want) || got[1].VolumeMounts != nil {
		t.Errorf("the sidecars mount %v and %v", got[0].VolumeMounts, got[1].VolumeMounts)
	}
}
