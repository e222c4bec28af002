package pod

import (
	"fmt"
	"strings"
	"testing"

	"cel.dev/cel-go/common/types"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/yaml"

	"windlass.dev/windlass/api/v1alpha1"
	"windlass.dev/windlass/internal/engine/effective"
	"windlass.dev/windlass/internal/spec/expr"
)

// layered is a stage with its pod blocks, each as YAML without the outer braces. An empty block is nil.
type layered struct{ defaults, template, own, container, outputs string }

// build gives each block a scope in which `index` is its position.
func (l layered) build(t *testing.T) (*corev1.Pod, error) {
	t.Helper()
	spec := fmt.Sprintf("serviceAccountName: run\ncontainer: {image: i, %s}\noutputs: [%s]", l.container, l.outputs)
	launch := newLaunch(t, spec)
	for i, text := range []string{l.defaults, l.template, l.own} {
		layer := effective.PodLayer{
			IsDefaults: i == 0,
			Vars:       expr.Vars{"params": launch.Vars["params"], "index": types.Int(i)},
		}
		if text != "" {
			layer.PodSettings = &v1alpha1.PodSettings{}
			decode(t, "{"+text+"}", layer.PodSettings)
		}
		launch.PodLayers = append(launch.PodLayers, layer)
	}
	return Build(launch, Image{Name: "windlass"})
}

func patchMain(fields string) string { return "patch: {containers: [{name: main, " + fields + "}]}" }

func expectSame[T any](t *testing.T, input layered, got T, want string) {
	t.Helper()
	var wanted T
	decode(t, want, &wanted)
	if !equality.Semantic.DeepEqual(got, wanted) {
		text, _ := yaml.Marshal(got)
		t.Errorf("%+v gives\n%s", input, text)
	}
}

func TestLaterBlocksWin(t *testing.T) {
	input := layered{
		defaults: `labels: {a: "${{ index }}", b: "${{ index }}"}, nodeSelector: {a: d, b: d},
			tolerations: [{key: d}], imagePullSecrets: [{name: d}],
			securityContext: {runAsUser: 1, fsGroup: 1},
			patch: {serviceAccountName: d, priorityClassName: d, hostname: d, subdomain: d}`,
		template: `labels: {b: "${{ index }}"}, serviceAccountName: t, affinity: {nodeAffinity: {}},
			patch: {hostname: t, subdomain: t}`,
		own: `annotations: {a: "${{ params.v }}"}, nodeSelector: {b: o}, tolerations: [{key: "o${{ index }}"}],
			serviceAccountName: "${{ '' }}",
			securityContext: {runAsUser: 2}, patch: {subdomain: null}`,
	}
	pod, err := input.build(t)
	must(t, err)
	expectSame(t, input, pod.Spec, `{restartPolicy: Never, terminationGracePeriodSeconds: 10,
		containers: [{name: main, image: i}],
		serviceAccountName: t, priorityClassName: d, hostname: t, nodeSelector: {a: d, b: o}, tolerations: [{key: o2}],
		imagePullSecrets: [{name: d}], securityContext: {runAsUser: 2}, affinity: {nodeAffinity: {}}}`)
	expectSame(t, input, pod.Labels, `{a: "0", b: "1", windlass.dev/stage: s, windlass.dev/component: step,
		velero.io/exclude-from-backup: "true"}`)
	expectSame(t, input, pod.Annotations, `{a: $(A) '$$, windlass.dev/attempt: "0", windlass.dev/logs: '{"owner":""}'}`)
}

func TestTheMainContainerOverridesTheDefaultsButNotOtherPatches(t *testing.T) {
	limits := patchMain("resources: {limits: {memory: 2Gi, cpu: 2}, requests: {cpu: 1}}")
	for _, test := range []struct {
		input layered
		want  string
	}{
		{
			layered{defaults: limits, container: "resources: {limits: {memory: 1Gi}}"},
			"resources: {limits: {memory: 1Gi, cpu: 2}, requests: {cpu: 1}}",
		},
		{
			layered{template: limits, container: "resources: {limits: {memory: 1Gi}}"},
			"resources: {limits: {memory: 2Gi, cpu: 2}, requests: {cpu: 1}}",
		},
		{
			layered{
				defaults:  limits,
				container: "resources: {requests: {memory: 3Gi}}",
				own:       patchMain("resources: {limits: {cpu: 0.5}}"),
			},
			"resources: {limits: {memory: 3Gi, cpu: 0.5}, requests: {memory: 3Gi, cpu: 0.5}}",
		},
		{
			layered{
				defaults: patchMain("image: d, " +
					"env: [{name: A, valueFrom: {fieldRef: {fieldPath: f}}}, {name: B, value: d}]"),
				container: "env: [{name: A, value: $(B)}]",
			},
			"env: [{name: B, value: d}, {name: A, value: $(B)}]",
		},
		{
			layered{
				defaults:  patchMain("command: [d], args: [d], livenessProbe: {exec: {}}"),
				container: "script: s, livenessProbe: {grpc: {port: 1}}",
			},
			"command: [sh, -e, -c, s, sh], livenessProbe: {grpc: {port: 1}}",
		},

		{
			layered{own: patchMain(`command: [echo, "$(A) ${{ params.v }}"], ` +
				`args: ["${{ params.v }}", "${{ index }}"], workingDir: "${{ params.v }}"`)},
			`command: [echo, "$(A) $$(A) '$$$$"], args: [$$(A) '$$$$, "2"], workingDir: $(A) '$$`,
		},
		{
			layered{own: `patch: "${{ {'containers': [{'name': 'main', ` +
				`'env': [{'name': 'V', 'value': params.v + '$' + '{{ 1 }}'}]}]} }}"`},
			`env: [{name: V, value: "$$(A) '$$$$$${{ 1 }}"}]`,
		},
		{
			layered{own: patchMain(`args: ["-c", "echo ${{ quote('$') }}"]`), container: "command: [sh]"},
			`command: [sh], args: [-c, "echo '$$'"]`,
		},
		{
			layered{own: patchMain(`tty: "${{ index == 2 }}", workingDir: "${{ null }}"`), container: "workingDir: /"},
			"tty: true",
		},
		{
			layered{
				own: patchMain(`env: [{name: A, $patch: delete}], ` +
					`securityContext: {$patch: replace, runAsUser: 9007199254740993}`),
				container: "env: [{name: A}]",
			},
			"securityContext: {runAsUser: 9007199254740993}",
		},
		{
			layered{
				own:       patchMain(`env: [{name: A, value: "${{ 'b' }}"}]`),
				container: `env: [{name: B, value: b}], command: [sh, -c, $(B)]`,
			},
			"env: [{name: A, value: b}, {name: B, value: b}], command: [sh, -c, $(B)]",
		},
	} {
		pod, err := test.input.build(t)
		if err != nil {
			t.Errorf("%+v: %v", test.input, err)
			continue
		}
		expectSame(t, test.input, pod.Spec.Containers, "[{name: main, image: i, "+test.want+"}]")
	}
}

func TestALibrarysDefaultsOverrideTheCallersButNotTheContainer(t *testing.T) {
	launch := newLaunch(t, "container: {image: i, env: [{name: C, value: own}]}")
	caller := patchMain(`command: [caller], args: [caller], securityContext: {runAsUser: 0, runAsGroup: 5},
		resources: {limits: {memory: 1Gi}},
		env: [{name: A, value: caller}, {name: B, valueFrom: {fieldRef: {fieldPath: f}}}]`)
	library := patchMain(`command: [library], securityContext: {runAsUser: 1000}, resources: {requests: {memory: 2Gi}},
		env: [{name: B, value: library}, {name: C, value: library}]`)
	for _, text := range []string{caller, library} {
		layer := effective.PodLayer{PodSettings: &v1alpha1.PodSettings{}, IsDefaults: true, Vars: launch.Vars}
		decode(t, "{"+text+"}", layer.PodSettings)
		launch.PodLayers = append(launch.PodLayers, layer)
	}
	pod, err := Build(launch, Image{Name: "windlass"})
	must(t, err)
	expectSame(t, layered{defaults: library}, pod.Spec.Containers, `[{name: main, image: i, command: [library],
		securityContext: {runAsUser: 1000, runAsGroup: 5}, resources: {limits: {memory: 2Gi}, requests: {memory: 2Gi}},
		env: [{name: A, value: caller}, {name: B, value: library}, {name: C, value: own}]}]`)
}

func TestTheRunnerWrapsThePatchedContainer(t *testing.T) {
	pod, err := layered{container: "script: s", outputs: "{name: o}", own: `patch: {
		initContainers: [{name: first}],
		containers: [{name: side},
		{name: main, command: [bash], resources: {limits: {memory: "${{ 32 * index }}Mi"}}}]}`}.build(t)
	must(t, err)
	main, install := pod.Spec.Containers[0], pod.Spec.InitContainers[1]
	command := strings.Join(main.Command, " ")
	if !strings.HasSuffix(command, " -- bash /.windlass/script/main") || pod.Spec.Containers[1].Command != nil {
		t.Errorf("the containers are %v", pod.Spec.Containers)
	}
	if install.Name != runnerInitContainer || install.Resources.Limits.Memory().String() != "64Mi" {
		t.Errorf("the init container is %v", install)
	}
}

func TestWhatOnlyTheBuiltPodShowsIsRefused(t *testing.T) {
	const (
		shell   = "command: [sh, -c]"
		value   = `args: ["${{ params.v }}"]`
		carrier = `env: [{name: V, value: "${{ params.v }}"}, {name: W, value: $(V)}]`
		pastes  = "command: [sh, -c, echo $(W)]"
	)
	for _, test := range []struct {
		input layered
		want  string
	}{
		{layered{defaults: `labels: {a: "${{ params.gone }}"}`}, "defaults.pod.labels.a: params.gone is absent"},
		{
			layered{own: `nodeSelector: {a: "${{ params.v }}"}`},
			`pod.nodeSelector.a: "$(A) '$$" cannot be a label's value`,
		},
		{layered{own: `patch: {priority: "${{ params.gone }}"}`}, "pod.patch.priority: params.gone is absent"},
		{
			layered{own: `patch: {priority: "${{ params.v }}"}`},
			"pod.patch.priority: Invalid value: must be a whole number",
		},
		{
			layered{own: `patch: "${{ {'hostnam': 'a'} }}"`},
			`pod.patch.hostnam: Forbidden: unknown field: did you mean "hostname"?`,
		},
		{
			layered{own: `patch: {restartPolicy: "${{ 'Always' }}"}`},
			"pod.patch.restartPolicy: Forbidden: it can only be Never",
		},
		{
			layered{own: `patch: {containers: [{name: "${{ 'main' }}", $patch: delete}]}`},
			"would remove the stage's container",
		},
		{
			layered{own: `patch: {volumes: "${{ [{'name': 'windlass-work'}] }}"}`},
			"pod.patch.volumes[0].name: Forbidden: names that start with windlass-",
		},
		{
			layered{own: `patch: {containers: ["${{ null }}"]}`},
			"pod.patch.containers[0]: Forbidden: an entry cannot be null",
		},
		{
			layered{own: patchMain(`resources: {limits: {cpu: "${{ index }}x"}}`)},
			"limits.cpu: Invalid value: must be a quantity",
		},
		{
			layered{own: patchMain(`args: ['${{ "\u0000" }}']`)},
			"pod.patch.containers[0].args[0]: a process cannot be given a NUL byte",
		},

		{
			layered{container: shell, own: patchMain(value)},
			"pod.patch.containers[0].args[0]: the patched pod runs this, so `params.v` would become code",
		},
		{layered{container: value, own: patchMain(shell)}, "container.args[0]: the patched pod runs this"},
		{layered{container: value, defaults: patchMain(shell)}, "container.args[0]: the patched pod runs this"},
		{
			layered{container: shell, own: patchMain(`args: "${{ [params.v] }}"`)},
			"pod.patch.containers[0].args[0]: the patched pod runs this",
		},
		{
			layered{container: pastes, defaults: patchMain(carrier)},
			"containers[main].command[2]: the kubelet would paste the value of $(W)",
		},
		{
			layered{container: carrier, template: patchMain(pastes)},
			"containers[main].command[2]: the kubelet would paste the value of $(W)",
		},
		{
			layered{
				template: "patch: {initContainers: [{name: a, " + value + "}]}",
				own:      "patch: {initContainers: [{name: b}, {name: a, " + shell + "}]}",
			},
			"pod.patch.initContainers[0].args[0]: the patched pod runs this",
		},
		{
			layered{container: `script: "echo ${{ quote(params.v) }}"`, own: patchMain("command: [python]")},
			"container.script: quote() quotes for a shell",
		},
		{
			layered{container: `args: ['echo "${{ quote(params.v) }}"']`, own: patchMain(shell)},
			"container.args[0]: the patched pod runs this, and the quotes",
		},
	} {
		if _, err := test.input.build(t); err == nil || !strings.Contains(err.Error(), test.want) {
			t.Errorf("%+v: got %v, want %s", test.input, err, test.want)
		}
	}
}
