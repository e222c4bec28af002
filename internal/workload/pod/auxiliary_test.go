package pod

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"
)

func TestAuxiliaryContainersMergeByName(t *testing.T) {
	g := NewWithT(t)
	pod, err := layered{
		defaults: `sidecars: [{name: a, image: old, script: old}, {name: b, image: "${{ index }}"}, ` +
			`{name: gone, image: i, script: old}]`,
		template: `initContainers: [{name: c, image: i, script: "#!/bin/awk -f\n$1"}], ` +
			`patch: {initContainers: [{name: gone, $patch: delete}]}`,
		own: `sidecars: [{name: a, image: new, args: ["${{ params.v }}"]}], ` +
			`patch: {initContainers: [{name: b, workingDir: /w}]}`,
		container: "script: s", outputs: "{name: o}",
	}.build(t)
	g.Expect(err).NotTo(HaveOccurred())
	var want []corev1.Container
	decode(t, `[
  {name: c, image: i, command: [/bin/awk, -f, /.windlass/script/main],
  volumeMounts: [{name: windlass-script-init-0, mountPath: /.windlass/script, readOnly: true}]},
  {name: a, image: new, args: ["$$(A) '$$$$"], restartPolicy: Always},
  {name: b, image: "0", workingDir: /w, restartPolicy: Always}]`, &want)
	g.Expect(pod.Spec.InitContainers[:3]).To(Equal(want))
	g.Expect(pod.Annotations).To(HaveKeyWithValue(scriptAnnotation+"-init-0", "#!/bin/awk -f\n$1"))
	g.Expect(strings.Join(pod.Spec.Containers[0].Command, " ")).To(ContainSubstring("-containers 5"))
}

func TestAPatchMakesNoValueCodeInASidecar(t *testing.T) {
	for sidecar, command := range map[string]string{
		`args: ["${{ params.v }}"]`:             "[sh, -c]",
		`script: "echo ${{ quote(params.v) }}"`: "[python]",
	} {
		_, err := layered{
			defaults: "sidecars: [{name: a, image: i, " + sidecar + "}]",
			own:      "patch: {initContainers: [{name: a, command: " + command + "}]}",
		}.build(t)
		NewWithT(t).Expect(err).To(MatchError(MatchRegexp(`^defaults.pod.sidecars\[0\].*the patched pod runs this`)))
	}
}

func TestAPodGetsTheVolumesThatItMounts(t *testing.T) {
	g := NewWithT(t)
	const volumes = "origin: {volumes: [{name: a, emptyDir: {}}, {name: unused, emptyDir: {}}]}\n"
	pod := build(t,
		volumes+`container: {image: i, volumeMounts: [{name: a, mountPath: /a, subPathExpr: "${{ params.v }}"}]}`)
	g.Expect(volumeNames(pod.Spec.Volumes)).To(Equal([]string{"a"}))
	g.Expect(pod.Spec.Containers[0].VolumeMounts[0].SubPathExpr).To(Equal("$$(A) '$$$$"))

	misspelt := newLaunch(t, volumes+`container: {image: i, volumeMounts: [{name: "${{ 'unusde' }}", mountPath: /a}]}`)
	_, err := Build(misspelt, Image{})
	g.Expect(err).To(MatchError(ContainSubstring(`did you mean "unused"?`)))

	pod, err = layered{
		own: `patch: {volumes: [{name: a, emptyDir: {}}, {name: b, emptyDir: {}}]},
  sidecars: [{name: s, image: i, mirrorVolumeMounts: true, volumeMounts: [{name: b, mountPath: /x}]},
				{name: plain, image: i}]`,
		container: "script: s, volumeMounts: [{name: a, mountPath: /x}, {name: a, mountPath: /a}]",
		outputs:   "{name: o}",
	}.build(t)
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(pod.Spec.InitContainers[0].VolumeMounts).
		To(Equal([]corev1.VolumeMount{{Name: "b", MountPath: "/x"}, {Name: "a", MountPath: "/a"}}))
	g.Expect(pod.Spec.InitContainers[1].VolumeMounts).To(BeEmpty())
}

func TestAuxiliaryContainersAndVolumesSayWhatIsWrong(t *testing.T) {
	side := func(state string) string { return "initContainerStatuses: [{name: side, " + state + "}]" }
	unready := func(since string) string {
		return "conditions: [{type: PodReadyToStartContainers, status: 'False', lastTransitionTime: " + since + "}]"
	}
	const crashed = "state: {waiting: {reason: CrashLoopBackOff}}, lastState: {terminated: {exitCode: 3}}"
	for _, test := range []struct{ status, want string }{
		{side("state: {running: {}}"), "^Sidecar waiting for sidecar side to start up$"},
		{side("state: {running: {}}, started: true"), "^$"},
		{side(crashed), "^Sidecar .*sidecar side ended with exit code 3$"},
		{side(crashed) + ", " + mainRunning, "^Sidecar .*sidecar side ended with exit code 3$"},
		{
			side(crashed) + ", " + mainEnded("exitCode: 1"),
			"^ExitCode exit code 1; before that, sidecar side ended with exit code 3$",
		},
		{side(crashed) + ", " + mainEnded("exitCode: 0"), "^$"},
		{
			side("state: {terminated: {reason: StartError, message: no such file}}"),
			"^StartError sidecar side could not be started: no such file$",
		},
		{side("state: {waiting: {reason: ErrImagePull}}"), `^ImagePull .*\(container side\)$`},
		{unready("@55"), "^$"},
		{unready("@50"), "^Volume .*stuck on volume keys; `kubectl describe pod p`"},

		{
			"phase: Failed, initContainerStatuses: [" +
				"{name: seed, state: {terminated: {exitCode: 137, reason: OOMKilled}}}]",
			"^OOMKilled init container seed ran out",
		},
	} {
		pod := newPod(t, "name: p", test.status)
		decode(t, `{initContainers: [{name: seed}, {name: side, restartPolicy: Always}], `+
			`volumes: [{name: keys, secret: {}}, {name: tmp, emptyDir: {}}]}`, &pod.Spec)
		Strip(pod)
		observation := ObservePod(pod, newLaunch(t, "container: {image: i}"))
		got := observation.Outcome.State
		if observation.FatalState != nil {
			got = *observation.FatalState
		} else if got.Phase == "" {
			got.Reason, got.Message = observation.Wait.Reason, observation.Wait.Message
		}
		NewWithT(t).Expect(strings.TrimSpace(got.Reason+" "+got.Message)).To(MatchRegexp(test.want), test.status)
	}
}
