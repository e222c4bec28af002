package pod

import (
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/attempt"
	"windlass.dev/windlass/internal/spec/expr"
)

func decode(t *testing.T, text string, into any) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(text), into); err != nil {
		t.Fatalf("%s: %v", text, err)
	}
}

// newLaunch returns a launch at 00:01:00, for a Stage in which params.v is `$(A) '$$`.
func newLaunch(t *testing.T, spec string) attempt.Launch {
	t.Helper()
	stage := &v1alpha1.Stage{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "s", UID: "u"}}
	decode(t, spec+"\nscope: {params: {v: {value: $(A) '$$}}}", &stage.Spec)
	launch := attempt.Launch{
		Stage: stage,
		Spec:  &stage.Spec,
		Work:  &stage.Spec.Work,
		Now:   time.Date(2030, 1, 1, 0, 1, 0, 0, time.UTC),
	}
	launch.Vars = varsOf(t, launch)
	return launch
}

func varsOf(t *testing.T, launch attempt.Launch) expr.Vars {
	t.Helper()
	vars, err := expr.NewVars(&launch.Spec.Scope)
	if err != nil {
		t.Fatal(err)
	}
	return vars
}

func build(t *testing.T, spec string) *corev1.Pod {
	t.Helper()
	pod, err := Build(newLaunch(t, spec), Image{Name: "windlass"})
	if err != nil {
		t.Fatal(err)
	}
	return pod
}

func TestAPlainStepIsOneContainerWithNothingAdded(t *testing.T) {
	for _, test := range []struct{ container, rendered string }{
		{
			`script: "echo $$ ${{ quote(params.v) }}", args: [x]`,
			`command: [sh, -e, -c, "echo $$$$ '$$(A) '\\''$$$$'", sh], args: [x]`,
		},
		{
			`args: ["$(A) ${{ params.v }}"], workingDir: "/${{ params.v }}"`,
			`args: ["$(A) $$(A) '$$$$"], workingDir: "/$(A) '$$"`,
		},
		{`env: [{name: V, value: "${{ params.v }} $${{"}]`, `env: [{name: V, value: "$$(A) '$$$$ ${{"}]`},
		{`command: [sh, -c, "x=$(echo ${{ quote('$') }})"]`, `command: [sh, -c, "x=$$(echo '$$')"]`},
		{
			`resources: {limits: {cpu: 0.5, memory: "${{ 2 * 32 }}Mi"}}`,
			`resources: {limits: {cpu: 500m, memory: 64Mi}}`,
		},
	} {
		var want corev1.PodSpec
		decode(t, "{restartPolicy: Never, serviceAccountName: sa, terminationGracePeriodSeconds: 10, "+
			"containers: [{name: main, image: i, "+test.rendered+"}]}", &want)
		pod := build(t, "serviceAccountName: sa\noutputs: [{name: o, value: 1}]\n"+
			"container: {image: i, "+test.container+"}")
		if !equality.Semantic.DeepEqual(pod.Spec, want) ||
			pod.Labels[v1alpha1.LabelComponent] != v1alpha1.ComponentStep {
			got, _ := yaml.Marshal(pod)
			t.Errorf("%s gives\n%s", test.container, got)
		}
	}
}

func TestAnotherInterpreterReadsTheScriptFromAFile(t *testing.T) {
	for _, test := range []struct {
		container string
		want      []string
	}{
		{
			`script: "#!/usr/bin/env perl\n$$ ${{ 1 }}", command: [ignored]`,
			[]string{"/usr/bin/env", "perl", "/.windlass/script/main"},
		},
		{`script: "$$ ${{ 1 }}", command: [perl, -w]`, []string{"perl", "-w", "/.windlass/script/main"}},
	} {
		pod := build(t, "container: {image: i, "+test.container+"}")
		main, file := pod.Spec.Containers[0], pod.Spec.Volumes[0].DownwardAPI.Items[0]
		if !slices.Equal(main.Command, test.want) || main.VolumeMounts[0].MountPath+"/"+file.Path != test.want[2] ||
			!strings.HasSuffix(pod.Annotations[scriptAnnotation], "$$ 1") || pod.Spec.InitContainers != nil {
			t.Errorf("%s gives %v", test.container, pod)
		}
	}
}

func TestOutputsBringTheRunner(t *testing.T) {
	pod := build(t, `
container: {image: i, command: [ls], env: [{name: F, value: $(OUTPUTS)/a}],
  resources: {limits: {memory: 1Gi, a.io/gpu: 1}}}
outputs: [{name: a}, {name: b, stdout: true}, {name: c, path: "/${{ params.v }}"}, {name: d, value: 1}]`)
	main, install := pod.Spec.Containers[0], pod.Spec.InitContainers[0]
	const want = "/.windlass/work/windlass-runner -plan /.windlass/plan -work /.windlass/work " +
		"-result /dev/termination-log -grace 10s -containers 2 -- ls"
	if got := strings.Join(main.Command, " "); got != want || main.TerminationMessagePath != "" {
		t.Errorf("the command is %s, and it reports in %s", got, main.TerminationMessagePath)
	}
	if first := main.Env[1]; first.Name != "OUTPUTS" || first.Value != "/.windlass/work/outputs" {
		t.Errorf("the first variable is %v", first)
	}
	const wantOutputs = `[{"name":"a","path":"$OUTPUTS/a"},{"name":"b"},{"name":"c","path":"/$(A) '$$"}]`
	if got := pod.Annotations[planAnnotation]; !strings.Contains(got, wantOutputs) {
		t.Errorf("the plan is %s", got)
	}
	if install.Image != "windlass" || !*install.SecurityContext.RunAsNonRoot ||
		len(install.Resources.Limits) != 1 || install.VolumeMounts[0].Name != main.VolumeMounts[0].Name {
		t.Errorf("the init container is %v", install)
	}
}

func TestWhatNoProcessCanBeGivenIsRefused(t *testing.T) {
	for _, test := range []struct{ spec, want string }{
		{
			`container: {env: [{name: V, value: "${{ range(30000) }}"}]}`,
			"container.env[0].value: 168891 bytes is over the limit of 128 KiB",
		},
		{`container: {args: ['${{ "\u0000" }}']}`, "container.args[0]: a process cannot be given a NUL byte"},
		{`container: {script: "echo ${{ params.v }}"}`, "which would become code"},
		{`container: {image: "${{ params.gone }}"}`, "container.image: params.gone is absent"},
		{`container: {resources: {limits: {cpu: "${{ 'x' }}"}}}`, "container.resources: "},
		{"container: {script: s}\noutputs: [{name: o, path: \"${{ '' }}\"}]", "output o: path: it is empty"},
	} {
		if _, err := Build(newLaunch(t, test.spec), Image{}); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%s: got %v, want %s", test.spec, err, test.want)
		}
	}
}
