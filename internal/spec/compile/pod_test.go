package compile

import (
	"testing"
)

// expectWithin checks each case, wrapped in before and after, as part of a stage with a plain container.
func expectWithin(t *testing.T, before, after string, cases []errorCase) {
	t.Helper()
	var stages []errorCase
	for _, test := range cases {
		stages = append(stages, errorCase{"BOX, " + before + test.yaml + after, test.want})
	}
	expectOfStages(t, stages)
}

func TestPodBlock(t *testing.T) {
	const terms = "affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: "
	expectWithin(t, "pod: {", "}", []errorCase{
		{
			`labels: {a.io/b: "${{ params.text }}", c: ""}, annotations: {A.io/b: any text}, ` +
				`serviceAccountName: "sa-${{ attempt }}"`,
			"",
		},
		{`tolerations: [{operator: Exists}, {key: "${{ params.text }}", effect: "${{ params.text }}"}]`, ""},

		{`labels: {a: "${{ params.txet }}"}`, `pod.labels.a: did you mean "text"?`},
		{
			`securityContext: {seLinuxOptions: {user: "${{ item }}"}}`,
			`pod.securityContext.seLinuxOptions.user: unknown name "item"`,
		},
		{`labels: {a: two words, "b c": d}`, "labels.a: cannot be a label's value\nlabels.b c: cannot be a key"},
		{`nodeSelector: {"${{ params.text }}": a}`, "}}: a key cannot hold an expression"},
		{
			`labels: {windlass.dev/run: a}, annotations: {windlass.dev/script: a}`,
			"labels.windlass.dev/run: reserved\nannotations.windlass.dev/script: reserved",
		},
		{
			`serviceAccountName: A, priorityClassName: B, imagePullSecrets: [{name: C}]`,
			"serviceAccountName: cannot name\npriorityClassName: cannot name\nimagePullSecrets[0].name: cannot name",
		},
		{
			`tolerations: [{key: a, operator: Exist, effect: NoShedule}]`,
			"operator: did you mean \"Exists\"?\neffect: did you mean \"NoSchedule\"?",
		},
		{
			terms + `[{matchExpressions: [{key: a, operator: Gt}, {key: "a b", operator: in}]}]}}}`,
			"matchExpressions[1].key: cannot be a key\nmatchExpressions[1].operator: did you mean \"In\"?",
		},
		{
			`affinity: {podAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [` +
				`{topologyKey: a, labelSelector: {matchLabels: {a: "b c"}}}]}}`,
			"matchLabels.a: cannot be a label's value",
		},
	})
}

func TestPatch(t *testing.T) {
	expectWithin(t, "pod: {patch: ", "}", []errorCase{
		{`"${{ params.map }}"`, ""},
		{
			`{restartPolicy: Never, hostNetwork: "${{ attempt > 1 }}", priority: "${{ params.count }}", ` +
				`tolerations: "${{ params.map.list }}"}`,
			"",
		},
		{
			`{containers: [{name: main, resources: {limits: {memory: "${{ 64 * attempt }}Mi", cpu: 1}}, ` +
				`env: [{name: A, value: "${{ attempt }}"}]}]}`,
			"",
		},
		{
			`{nodeSelector: {$patch: replace, a: b}, ` +
				`containers: [{name: side, $patch: delete}, {name: main, env: [{$patch: replace}]}]}`,
			"",
		},
		{
			`{volumes: [{name: a, $retainKeys: [name, emptyDir], emptyDir: {}}], ` +
				`$setElementOrder/volumes: [{name: a}], affinity: "${{ null }}"}`,
			"",
		},

		{`"${{ params.text }}"`, "pod.patch: it is a string, but the field must be a map of fields"},
		{`[a]`, "pod.patch: must be a map of fields"},
		{
			`{hostNetwork: "${{ attempt }}", hostname: "${{ params.map }}"}`,
			"hostNetwork: must be true or false\nhostname: must be a string",
		},
		{`{priority: "${{ attempt }}0"}`, "priority: must be a whole number"},
		{`{hostname: "${{ params.txet }}"}`, `patch.hostname: did you mean "text"?`},
		{
			`{containers: [{name: main, resourses: {}, tty: "yes"}], restartPolicy: 1}`,
			"containers[0].resourses: did you mean \"resources\"?\ntty: without quotes\n" +
				"restartPolicy: must be a string",
		},
		{
			`{containers: [{name: main, resources: {limits: {cpu: lots, memroy: 1}}}]}`,
			"limits.cpu: must be a quantity\nlimits.memroy: did you mean \"memory\"?",
		},
		{`{nodeSelector: {a: b c}}`, "patch.nodeSelector.a: cannot be a label's value"},
		{`{affinity: {$patch: merge}}`, "affinity.$patch: must be replace or delete"},
		{
			`{containers: [{image: i, ports: [{name: a}]}]}`,
			"containers[0].name: merged by their name\nports[0].containerPort: merged by their containerPort",
		},
		{`{tolerations: [{key: a, $patch: delete}]}`, "tolerations[0].$patch: replaced as a whole"},

		{`{restartPolicy: OnFailure}`, "patch.restartPolicy: can only be Never"},
		{`{restartPolicy: null}`, "patch.restartPolicy: can only be Never"},
		{`{containers: [{name: main, restartPolicy: Always}]}`, "containers[0].restartPolicy: can only be Never"},
		{`{activeDeadlineSeconds: 5}`, "activeDeadlineSeconds: use the stage's timeout"},
		{`{$patch: replace}`, "patch.$patch: would remove the stage's container"},
		{`{containers: null}`, "patch.containers: would remove the stage's container"},
		{`{containers: [{name: main, $patch: delete}]}`, "containers[0].$patch: would remove the stage's container"},
		{
			`{containers: [{$patch: replace}, {name: other}]}`,
			"containers[0].$patch: would remove the stage's container",
		},
		{
			`{initContainers: [{name: main}, {name: windlass-init}]}`,
			"initContainers[0].name: the stage's container\ninitContainers[1].name: reserved",
		},
		{
			`{volumes: [{name: windlass-work}, {name: a}], ` +
				`containers: [{name: main, volumeMounts: [{name: a, mountPath: //.windlass}]}]}`,
			"mountPath: reserved\nvolumes[0].name: reserved",
		},
	})
}

func TestAValueInAPatchDoesNotBecomeCode(t *testing.T) {
	expectWithin(t, "pod: {patch: {containers: [{", "}]}}", []errorCase{
		{`name: main, command: [echo], args: ["${{ params.text }}"]`, ""},
		{`name: main, command: [sh, -c], args: ["echo ${{ quote(params.text) }}"]`, ""},
		{`name: main, args: ["${{ params.count }} ${{ raw(params.text) }}"]`, ""},
		{`name: side, args: ["${{ params.text }}"]`, ""},

		{`name: main, args: ["${{ params.text }}"]`, "args[0]: give the command in this patch too"},
		{`name: side, command: [sh, -c, "echo ${{ params.text }}"]`, "command[2]: would become code"},
		{
			`name: side, lifecycle: {preStop: {exec: {command: [sh, -c, "${{ params.text }}"]}}}`,
			"exec.command[2]: would become code",
		},
		{
			`name: side, env: [{name: V, value: "${{ params.text }}"}], command: [sh, -c, "echo $(V)"]`,
			"command[2]: would paste the value of $(V)",
		},
	})
	expectOfStages(t, []errorCase{
		{
			`container: {image: i, command: [sh, -c, "echo $(V)"]}, ` +
				`pod: {patch: {containers: [{name: main, env: [{name: V, value: "${{ params.text }}"}]}]}}`,
			"container.command[2]: would paste the value of $(V)",
		},
	})
}

func TestReadingAStageInAPodBlockIsANeed(t *testing.T) {
	plan := mustPlan(t, `
stages:
  - {name: a, BOX}
  - {name: b, BOX}
  - {name: c, BOX, pod: {labels: {a: "${{ stages.a.phase }}"}, patch: {priority: "${{ stages.b.exitCode }}"}}}`)
	if needs := plan.Stage("c").Dependencies; len(needs) != 2 {
		t.Errorf("got %v", needs)
	}
}
