package pod

import (
	"encoding/json"
	"slices"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	corev1 "k8s.io/api/core/v1"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/runner"
	"windlass.dev/windlass/internal/spec/expr/memorystore"
)

func planOf(g Gomega, pod *corev1.Pod) (plan runner.Plan) {
	g.Expect(json.Unmarshal([]byte(pod.Annotations[planAnnotation]), &plan)).To(Succeed())
	return plan
}

// inputFlags lists the inputs that a container writes, then a "|", and then the paths at which it mounts inputs.
func inputFlags(container corev1.Container) string {
	var words []string
	for i, word := range container.Command {
		if word == "-input" {
			words = append(words, container.Command[i+1])
		}
	}
	words = append(words, "|")
	for _, mount := range container.VolumeMounts {
		if mount.SubPath != "" {
			words = append(words, mount.MountPath)
		}
	}
	return strings.Join(words, " ")
}

const volumeA = "origin: {volumes: [{name: a, emptyDir: {}}]}\n"

func TestWhereAnInputLands(t *testing.T) {
	for inputs, want := range map[string]string{
		`{name: i, value: x}`:                  "i=$$INPUTS/i |",
		`{name: i, value: x, path: /etc/i}`:    "i=/etc/i | /etc/i",
		`{name: i, value: x, path: /data/i}`:   "i=/data/i |",
		`{name: i, value: x, path: /database}`: "i=/database | /database",
		`{name: j, value: x, path: /src/j}, {name: i, path: /src/, git: {url: "http://h"}}`: "i=/src j=/src/j | /src",
		`{name: i, value: "${{ params.gone }}", path: /i, optional: true}`:                  "|",
		`{name: i, value: "${{ null }}", path: /i, optional: true}`:                         "|",
		`{name: i, http: {url: "http://h"}, path: /i, optional: true}`:                      "i=/i |",
	} {
		pod := build(t, volumeA+"container: {image: i, script: s, volumeMounts: [{name: a, mountPath: /data/}]}\n"+
			"inputs: ["+inputs+"]")
		NewWithT(t).Expect(inputFlags(pod.Spec.Containers[0])).To(Equal(want), inputs)
	}
}

func TestTheFirstStepToSeeAnInputsPlaceWritesIt(t *testing.T) {
	g := NewWithT(t)
	pod := build(t, volumeA+`
steps:
  - {name: one, image: i, script: s}
  - {name: two, image: i, script: s, volumeMounts: [{name: a, mountPath: /data}]}
  - {name: three, image: i, script: s, volumeMounts: [{name: a, mountPath: /data}]}
inputs: [{name: i, value: x}, {name: j, value: x, path: /data/j}]`)
	g.Expect(inputFlags(pod.Spec.InitContainers[1])).To(Equal("j=/data/j i=$$INPUTS/i | /data/j"))
	g.Expect(inputFlags(pod.Spec.InitContainers[2])).To(Equal("j=/data/j |"))
	g.Expect(inputFlags(pod.Spec.Containers[0])).To(Equal("|"))
}

func TestOnlyTheContainerThatNeedsASecretOrTheCourierHasIt(t *testing.T) {
	g := NewWithT(t)
	has := func(container corev1.Container, secret string) bool {
		return slices.ContainsFunc(container.VolumeMounts, func(mount corev1.VolumeMount) bool {
			return mount.Name == secretVolumeName(secret)
		})
	}
	const input = "container: {image: i, script: s}\n" +
		"inputs: [{name: i, http: {url: \"http://h/${{ params.v }}\", secretRef: {name: read}}}]\n"
	pod := build(t, input)
	install := pod.Spec.InitContainers[0]
	g.Expect([]bool{has(install, "read"), has(pod.Spec.Containers[0], "read")}).To(Equal([]bool{true, false}))
	g.Expect(slices.Concat(install.Command, install.Args[len(install.Args)-1:])).
		To(Equal([]string{"/windlass-courier", "/windlass-runner"}))
	g.Expect(string(planOf(g, pod).Inputs[0].Parts[0].Location.Spec)).
		To(ContainSubstring("http://h/%24%28A%29%20%27%24%24"))
}

func TestTheRunnerMakesAWorkingFolderThatAnInputGoesThrough(t *testing.T) {
	for _, c := range []struct{ input, workingDir, startsIn string }{
		{"/src", "/src", "/src"},
		{"/src", "/src/sub/deeper", "/src"},
		{"/data/src", "/data/src", "/data"},
		{"/data/src/file", "/data/src", "/data"},
		{"/data/a/src", "/data/a/build", "/data"},
		{"/data", "/data/sub", "/data"},
		{"$INPUTS/i", "/.windlass/work/inputs/i", "/.windlass/work"},
		{"/data/src", "/data/other", "/data/other"},
		{"/work/src", "/work", "/work"},
	} {
		main := build(t, volumeA+`
container: {image: i, script: s, workingDir: `+c.workingDir+`, volumeMounts: [{name: a, mountPath: /data}]}
inputs: [{name: i, value: x, path: `+c.input+`}]`).Spec.Containers[0]
		deferred := strings.Contains(strings.Join(main.Command, " "), " -dir "+c.workingDir+" ")
		if main.WorkingDir != c.startsIn || deferred != (c.startsIn != c.workingDir) {
			t.Errorf("%+v: it starts in %s, with %q", c, main.WorkingDir, main.Command)
		}
	}
}

func TestAPodStaysSmallWhateverItsInputs(t *testing.T) {
	g, store := NewWithT(t), &memorystore.Store{}
	launch := newLaunch(t, `
container: {image: i, script: s}
inputs:
  - {name: text, value: "${{ range(100000) }}"}
  - {name: many, value: "${{ range(5000).map(i, params.file) }}"}`)
	launch.Spec.Scope.Params["file"] = v1alpha1.TypedValue{
		Value: v1alpha1.Artifact{Blob: &v1alpha1.Blob{Key: "k"}}.Value(),
	}
	launch.Vars = varsOf(t, launch).WithStore(store)
	pod, err := Build(launch, Image{})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(len(pod.Annotations[planAnnotation])).To(BeNumerically("<", 1000))
	var inputs []runner.Input
	g.Expect(json.Unmarshal(store.Saved[1], &inputs)).To(Succeed())
	g.Expect(inputs[0].Parts[0].Value.Size).To(BeEquivalentTo(len(store.Saved[0])))
	g.Expect(inputs[1].Parts[4999].Entry).To(Equal("4999"))
}

func TestAValueDoesNotClimbOutOfAPath(t *testing.T) {
	g := NewWithT(t)
	for _, fields := range []string{
		`inputs: [{name: i, value: x, path: "/data/${{ '../bin/sh' }}"}]`,
		`inputs: [{name: i, git: {url: "http://h"}, subPath: "docs/${{ '../keys' }}"}]`,
		`outputs: [{name: o, path: "$OUTPUTS/${{ 'a/../../../plan/token' }}"}]`,
	} {
		_, err := Build(newLaunch(t, "container: {image: i, script: s}\n"+fields), Image{})
		g.Expect(err).To(MatchError(ContainSubstring("climbs out of its folder")), fields)
	}
	pod := build(t, `container: {image: i, script: s}
inputs: [{name: i, value: x, path: "/data/${{ 'a..b/c' }}"}, {name: j, value: x, path: "/data/${{ raw('../j') }}"}]
outputs: [{name: o, path: "${{ '../o' }}"}]`)
	g.Expect(inputFlags(pod.Spec.Containers[0])).To(HavePrefix("j=/j i=/data/a..b/c |"))
}

func TestAMapOfArtifactsIsAFolder(t *testing.T) {
	g := NewWithT(t)
	buildWith := func(value string) (*corev1.Pod, error) {
		launch := newLaunch(t, `{container: {image: i, script: s}, inputs: [{name: i, value: "${{ `+value+` }}"}]}`)
		launch.Spec.Scope.Params = map[string]v1alpha1.TypedValue{
			"file": {Value: v1alpha1.Artifact{Blob: &v1alpha1.Blob{Key: "k"}}.Value()},
		}
		launch.Vars = varsOf(t, launch)
		return Build(launch, Image{})
	}
	pod, err := buildWith("{'a.txt': params.file, 'gap': null, 'all': [{'b': params.file}]}")
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(planOf(g, pod).Inputs).To(ConsistOf(And(
		HaveField("IsDir", true),
		HaveField("Parts", HaveExactElements(HaveField("Entry", "a.txt"), HaveField("Entry", "all/0/b"))))))

	for _, key := range []string{"", "..", "../x", "/etc"} {
		_, err := buildWith("{'" + key + "': params.file}")
		g.Expect(err).To(MatchError(ContainSubstring("cannot name a file")))
	}
}

func TestObjectsWithArtifactsAndOtherFieldsAreJSONAtAnySize(t *testing.T) {
	g, store := NewWithT(t), &memorystore.Store{}
	launch := newLaunch(t, "container: {image: i, script: s}\ninputs: [{name: i, value: '${{ params.items }}'}]")
	launch.Spec.Scope.Params["file"] = v1alpha1.TypedValue{
		Value: v1alpha1.Artifact{Blob: &v1alpha1.Blob{Key: "k"}}.Value(),
	}
	vars := varsOf(t, launch).WithStore(store)
	const objects = `"${{ range(50).map(i, {'file': params.file, 'number': i}) }}"`
	items, err := vars.RenderKeepingRef(v1alpha1.Value{Raw: []byte(objects)})
	g.Expect(err).NotTo(HaveOccurred())
	stored, err := vars.EncodeOrSave(items, 0)
	g.Expect(err).NotTo(HaveOccurred())
	launch.Spec.Scope.Params["items"] = v1alpha1.TypedValue{Value: stored}
	launch.Vars = varsOf(t, launch).WithStore(store)
	pod, err := Build(launch, Image{})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(planOf(g, pod).Inputs[0].Parts[0].Value.SHA256).To(Equal(stored.Ref().SHA256))
}
