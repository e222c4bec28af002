package convert_test

import (
	"fmt"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"sigs.k8s.io/yaml"

	"windlass.dev/windlass/internal/convert"
)

func argo(kind, name, spec string) string {
	return fmt.Sprintf("---\napiVersion: argoproj.io/v1alpha1\nkind: %s\nmetadata: {name: %s}\nspec: {%s}\n",
		kind, name, spec)
}

// alone returns a Workflow with a single template. fields go into its spec, and template into the template.
func alone(fields, template string) string {
	return argo("Workflow", "w", fields+"entrypoint: a, templates: [{name: a, "+template+"}]")
}

const box = "container: {image: i}"

// converted returns the objects as JSON without its quotes, and the findings.
func converted(t *testing.T, text string) (objects, findings string) {
	t.Helper()
	g := NewWithT(t)
	result, err := convert.Files(t.Context(), []convert.File{{Name: "f", Data: []byte(text)}}, nil)
	g.Expect(err).NotTo(HaveOccurred())
	for _, document := range result.Documents {
		data, err := yaml.YAMLToJSONStrict([]byte(document))
		g.Expect(err).NotTo(HaveOccurred())
		unquote := strings.NewReplacer(`"`, "", `\u003c`, "<", `\u003e`, ">", `\u0026`, "&")
		objects += unquote.Replace(string(data)) + "\n"
	}
	for _, finding := range result.Findings {
		findings += map[bool]string{true: "error: ", false: "warning: "}[finding.Fatal] + finding.String() + "\n"
	}
	return objects, findings
}

func TestWhatBecomesOfEachFeature(t *testing.T) {
	library := argo("WorkflowTemplate", "lib",
		"entrypoint: a, arguments: {parameters: [{name: x, value: one}]}, "+
			"templates: [{name: a, "+box+"}, {name: b, suspend: {}}]")
	const repository = "---\n{apiVersion: v1, kind: ConfigMap, metadata: {name: artifact-repositories, " +
		"annotations: {workflows.argoproj.io/default-artifact-repository: r}}," +
		" data: {r: 's3: {bucket: b, endpoint: \"store:9000\", insecure: true, keyFormat: k}'}}\n"
	for name, c := range map[string]struct{ input, holds, warns string }{
		"a run of a library": {
			library + argo("Workflow", "w", "workflowTemplateRef: {name: lib}, "+
				"arguments: {parameters: [{name: x, value: 2}]}"),
			"spec:{params:{x:2},workflowRef:{name:lib}}",
			"`windlass approve`",
		},
		"another entrypoint of a library": {
			library + argo("Workflow", "w", "workflowTemplateRef: {name: lib}, entrypoint: b"),
			"stages:[{approval:{prompt:b},name:b}]",
			"approval",
		},
		"an absent library": {
			argo("Workflow", "w", "workflowTemplateRef: {name: lib}, entrypoint: B"),
			"uses:{template:b,workflow:lib}",
			"f:5:30: lib is not among the files",
		},
		"a schedule": {
			library + argo("CronWorkflow", "lib",
				"schedule: '0 1 * * ?', timezone: Asia/Tokyo, concurrencyPolicy: Forbid, "+
					"workflowSpec: {priority: 3, workflowTemplateRef: {name: lib}}"),
			"{concurrency:Forbid,cron:{schedules:[0 1 * * *],startingDeadline:30s,timeZone:Asia/Tokyo}," +
				"history:{failed:1},name:schedule,run:{priority:3}}",
			"Workflow is lib-cron",
		},
		"a template whose logs are not archived": {
			alone("", "archiveLocation: {archiveLogs: false}, "+box),
			"name:w",
			"these logs are kept too",
		},
		"a cluster's template": {
			argo("ClusterWorkflowTemplate", "c", "serviceAccountName: sa, templates: [{name: a, "+box+"}]"),
			"defaults:{pod:{serviceAccountName:sa}}",
			"apply it in each",
		},
		"cleaning up": {
			alone("activeDeadlineSeconds: 60, podGC: {strategy: OnWorkflowSuccess}, "+
				"ttlStrategy: {secondsAfterCompletion: 9, secondsAfterFailure: 99}, ", box),
			"podGC:OnRunSuccess,stages:[{container:{image:i},name:a}],timeout:60s,ttl:{failed:99s,succeeded:9s}",
			"",
		},
		"a claim": {
			alone("volumeClaimTemplates: [{metadata: {name: v}, "+
				"spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}}], ", box),
			"{name:v,retain:OnFailure,",
			"",
		},
		"backoff": {
			alone("", box+", retryStrategy: {retryPolicy: OnError, backoff: {duration: '2', factor: 3}}"),
			"retry:{backoff:{factor:3,initial:2s,max:87600h},limit:-1,when:last.phase == 'Error'}",
			"",
		},
		"a semaphore": {
			alone("synchronization: {semaphores: [{configMapKeyRef: {name: m, key: k}, namespace: other}]}, ", box),
			"locks:[{limitFrom:{configMapKeyRef:{key:k,name:m}},name:m/k}]",
			"own namespace",
		},
		"a library without an entrypoint": {
			argo("WorkflowTemplate", "l",
				"parallelism: 2, arguments: {parameters: [{name: x}]}, templates: [{name: a, "+box+"}]"),
			"spec:{templates:[",
			"are left out",
		},
		"a date": {
			alone("", "container: {image: i, args: ['{{workflow.creationTimestamp.Y}}']}"),
			"strftime(run.createdAt, '%Y', 'UTC')",
			"",
		},
		"a daemon's pod": {
			alone("nodeSelector: {a: b}, ", box+", daemon: true"),
			"defaults:{pod:{nodeSelector:{a:b}}}",
			"",
		},
		"a patch": {
			alone("", box+`, schedulerName: s, inputs: {parameters: [{name: n, value: 1}]}, `+
				`podSpecPatch: "{terminationGracePeriodSeconds: {{inputs.parameters.n}}, containers: [{name: wait}]}"`),
			"patch:{schedulerName:s,terminationGracePeriodSeconds:${{ (params.n.matches(",
			"no container wait",
		},
		"a bucket": {
			alone("", box+", inputs: {artifacts: [{name: f, path: /f, s3: {bucket: b, key: k.tgz, "+
				"accessKeySecret: {name: s, key: id}, secretKeySecret: {name: s, key: secretAccessKey}}}]}"),
			"{archive:Tar,name:f,path:/f,s3:{bucket:b,key:k.tgz,secretRef:{keys:{accessKeyId:id},name:s}}}",
			"an archive's entries",
		},
		"only a key": {
			repository +
				alone("", box+", outputs: {artifacts: [{name: f, path: /f, archive: {none: {}}, s3: {key: k}}]}"),
			"to:{s3:{bucket:b,endpoint:http://store:9000,key:k}}",
			"",
		},
		"a checkout": {
			alone("", box+", inputs: {artifacts: [{name: f, path: /f, "+
				"git: {repo: 'https://example.com/r', branch: b, depth: 1}}]}"),
			"git:{depth:1,revision:b,",
			"submodules",
		},
		"kept for good": {
			alone("artifactGC: {strategy: Never}, ", box+", outputs: {artifacts: [{name: f, path: /f}]}"),
			"retain:true",
			"",
		},
		"kubectl's flags": {
			alone("", "resource: {action: delete, flags: [deploy, -l, 'app={{workflow.name}}', --ignore-not-found]}"),
			"target:{apiVersion:apps/v1,kind:Deployment,selector:app=${{ raw(run.name) }}}",
			"",
		},
		"a child workflow": {
			alone("", `resource: {action: create, manifest: "{apiVersion: argoproj.io/v1alpha1, kind: Workflow, `+
				`metadata: {name: c}, spec: {workflowTemplateRef: {name: '{{workflow.name}}'}}}"}`),
			"kind:WorkflowRun,metadata:{name:c},spec:{workflowRef:{name:${{ run.name }}}}",
			"becomes a WorkflowRun",
		},
		"a child's own templates": {
			alone("", `resource: {action: create, manifest: "{apiVersion: argoproj.io/v1alpha1, kind: Workflow, `+
				`metadata: {name: c}, spec: {entrypoint: b,`+
				` templates: [{name: b, container: {image: 'i:{{workflow.name}}'}}]}}"}`),
			"spec:{params:{from_parent_0:${{ run.name }}},workflow:{params:[{name:from_parent_0}]," +
				"stages:[{container:{image:i:$${{ params.from_parent_0 }}}",
			"becomes a WorkflowRun",
		},
		"a library in each namespace": {
			argo("WorkflowTemplate", "lib, namespace: prod", "templates: [{name: a, "+box+"}]") +
				argo("WorkflowTemplate", "lib, namespace: test", "templates: [{name: a, container: {image: j}}]") +
				argo("Workflow", "w, namespace: test", "workflowTemplateRef: {name: lib}, entrypoint: a"),
			"stages:[{container:{image:j},name:a}]",
			"lib is copied in",
		},
		"a default deadline": {
			alone("templateDefaults: {activeDeadlineSeconds: 6}, ",
				"steps: [[{name: s, inline: {"+box+"}}]]"),
			"workflow:{stages:[{name:s,uses:{template:a-s}}]," +
				"templates:[{container:{image:i},name:a-s,timeout:6s}]}",
			"",
		},
		"another's defaults": {
			library + alone("templateDefaults: {timeout: 1m}, ",
				"steps: [[{name: s, templateRef: {name: lib, template: a}}]]"),
			"workflow:lib",
			"has the templateDefaults of lib",
		},
		"a global in a loop": {
			alone("", "steps: [[{name: s, withItems: [1], inline: {"+box+", "+
				"outputs: {parameters: [{name: v, value: x, globalName: v}]}}}]]"),
			"forEach",
			"set no global",
		},
		"a global that may be unset": {
			alone("", "steps: [[{name: s, inline: {steps: [[{name: t, "+
				"when: '{{workflow.name}} == x', inline: {"+box+", "+
				"outputs: {parameters: [{name: v, value: x, globalName: v}]}}}]]}}]]"),
			"global_v",
			"does not keep an earlier value",
		},
		"a variable in a value": {
			alone("arguments: {parameters: [{name: x, value: $(TOKEN)}]}, ", box),
			"default:$(TOKEN)",
			"the kubelet does not expand it",
		},
		"a pod's name": {
			alone("", "resource: {action: get, flags: [pod, '{{pod.name}}']}"),
			"name:${{ pod.name }}",
			"",
		},
		"a step's times": {
			alone("", "steps: [[{name: s, inline: {"+box+"}}], "+
				"[{name: t, when: \"'{{steps.s.finishedAt}}' != ''\", inline: {"+box+"}}]]"),
			"finishedAt",
			"",
		},
		"a plugin": {
			alone("", "plugin: {chat: {text: '{{workflow.uid}}', loud: true}}"),
			"plugin:{chat:{loud:true,text:${{ run.uid }}}}",
			"",
		},
		"a supplied value": {
			alone("", "suspend: {}, outputs: {parameters: [{name: v, valueFrom: {supplied: {}, default: d}}]}"),
			"outputs:[{default:d,name:v}]",
			"approval",
		},
		"a missing param": {
			alone("", "container: {image: '{{workflow.parameters.image}}'}"),
			"params:[{name:image}]",
			"give it with -p",
		},
		"as a cluster returns it": {
			`{"apiVersion": "v1", "kind": "List", "items": [{
				"apiVersion": "argoproj.io/v1alpha1", "kind": "Workflow", "status": {"phase": "Failed"},
				"metadata": {"name": "w", "uid": "1",
					"labels": {"workflows.argoproj.io/controller-instanceid": "blue"}},
				"spec": {"arguments": {}, "entrypoint": "a", "templates": [{
					"name": "a", "inputs": {}, "outputs": {}, "metadata": {},
					"container": {"name": "", "image": "i", "resources": {}}}]}}]}`,
			"labels:{windlass.dev/instance:blue},name:w}",
			"",
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			objects, findings := converted(t, c.input)
			g.Expect(findings).To(And(ContainSubstring(c.warns), Not(ContainSubstring("error: "))))
			if c.warns == "" {
				g.Expect(findings).To(BeEmpty())
			}
			g.Expect(objects).To(ContainSubstring(c.holds))
		})
	}
}

func TestWhatCannotBeConvertedIsNamed(t *testing.T) {
	dag := func(tasks string) string {
		return argo("Workflow", "w",
			"entrypoint: a, templates: [{name: a, dag: {tasks: ["+tasks+"]}}, {name: b, "+box+"}]")
	}
	cronWorkflow := func(fields string) string {
		return argo("CronWorkflow", "c", fields+"workflowSpec: {entrypoint: a, templates: [{name: a, "+box+"}]}")
	}
	const nestedAliases = "a: &a [x, x, x, x, x, x, x, x, x, x, x]\n" +
		"b: &b [*a, *a, *a, *a, *a, *a, *a, *a, *a, *a]\n" +
		"c: &c [*b, *b, *b, *b, *b, *b, *b, *b, *b, *b]\n" +
		"d: &d [*c, *c, *c, *c, *c, *c, *c, *c, *c, *c]\n" +
		"e: &e [*d, *d, *d, *d, *d, *d, *d, *d, *d, *d]\n" +
		"f: [*e, *e, *e, *e, *e, *e, *e, *e, *e, *e]"
	for _, test := range []struct{ input, says string }{
		{
			alone("", box+", retryStratgy: {}"),
			`f:5:68: the field "retryStratgy" is unknown, or has no meaning here: did you mean "retryStrategy"?`,
		},
		{alone("", "container: {image: i, comand: [x]}"), `f:5:67: the field "comand" is unknown`},
		{alone("", "container: {image: i, args: x}"), "args cannot be a string"},
		{alone("", box+", inputs: [a]"), "inputs must be a map of fields, not a list"},
		{alone("", "container: {image: '{{inputs.parameters.x}}'}"), `"x" is not declared`},
		{alone("", "container: {image: '{{=sprig.uuidv4()}}'}"), "sprig.uuidv4() with 0 arguments has no counterpart"},
		{alone("", "container: {image: '{{= 1 + }}'}"), "not a valid expression"},
		{
			alone("", "container: {}"),
			"f:5:35: Windlass would refuse what this becomes: spec.workflow.stages[0].container.image",
		},
		{alone("", "resource: {action: get, flags: [widgets, w]}"), "the version of widgets is not known"},
		{alone("", box+", inputs: {artifacts: [{name: f, path: /f, s3: {key: k}}]}"), "only a key"},
		{alone("", box+", inputs: {artifacts: [{name: f, path: /f, hdfs: {path: p}}]}"), "in hdfs has no counterpart"},
		{
			alone("", box+", inputs: {parameters: [{name: a-b}, {name: a_b}]}"),
			"a-b and a_b would both be the param a_b",
		},
		{cronWorkflow("schedule: '@daily', when: '{{steps.name}} == a', "), "no such variable here"},
		{cronWorkflow("schedule: often, "), "f:5:8: Windlass would refuse"},
		{dag("{name: x, template: c}"), `there is no template "c"`},
		{dag("{name: x, template: b, depends: z}"), `there is no step or task "z"`},
		{dag("{name: x, template: b, depends: x.Faild}"), `did you mean "Failed"?`},
		{dag("{name: x, template: b, dependencies: [x]}"), "in a cycle"},
		{dag("{name: x, template: b, when: 'a =='}"), "not a valid condition"},
		{argo("Sensor", "s", "a: b"), "a Sensor has no counterpart"},
		{argo("CronWorkflow", "c", "schedule: '@daily'"), "has no workflow's spec"},
		{"a: [", "f:1: not valid YAML"},
		{"a: b", "not a Kubernetes object"},
		{"\xff\x00a", "not UTF-8"},
		{nestedAliases, "over the limit of 1,000,000 values"},
	} {
		objects, findings := converted(t, test.input)
		NewWithT(t).Expect(findings).To(And(ContainSubstring("error: "), ContainSubstring(test.says)))
		NewWithT(t).Expect(objects).To(BeEmpty())
	}
}

func TestEveryWayToSaveAFileConvertsAlike(t *testing.T) {
	const clean = "apiVersion: argoproj.io/v1alpha1\nkind: Workflow\nmetadata:\n  name: w\n" +
		"spec:\n  entrypoint: a\n  templates:\n" +
		"  - name: a\n    script:\n      image: i\n      command: [sh]\n      source: |\n        echo é\n        true\n"
	want, _ := converted(t, clean)
	for _, text := range []string{
		"\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"---\n# nothing\n---\n" + clean + "---\n",
		strings.Replace(clean, "image: i", "<<: &base {image: i}", 1),
	} {
		objects, findings := converted(t, text)
		NewWithT(t).Expect(objects + findings).To(And(Equal(want), ContainSubstring(`script:echo é\ntrue\n`)))
	}
}

func TestAnImageIsReplacedWhereverItStands(t *testing.T) {
	g := NewWithT(t)
	input := alone(
		"executorPlugins: [{metadata: {name: p}, spec: {sidecar: {container: {name: p, image: 'old:1'}}}}], ",
		`resource: {action: create, manifest: "{apiVersion: v1, kind: Pod, metadata: {name: old}, `+
			`spec: {containers: [{image: old}]}}"}`,
	)
	files := []convert.File{{Name: "f", Data: []byte(input)}}
	result, err := convert.Files(t.Context(), files, map[string]string{"old": "new"})
	g.Expect(err).NotTo(HaveOccurred())
	g.Expect(result.Documents).To(HaveExactElements(
		ContainSubstring("image: new"),
		And(ContainSubstring("image: new"), ContainSubstring("name: old")),
	))
}

func FuzzFiles(f *testing.F) {
	f.Add(alone("onExit: a, ", "steps: [[{name: s, withItems: [1], when: '{{item}} > 0', "+
		"hooks: {exit: {template: a}}, inline: {"+box+"}}]]"))
	f.Add(alone("", `dag: {tasks: [`+
		`{name: s, inline: {resource: {action: get, manifest: "a: {{=1+2}}", successCondition: a > 1}}}, `+
		`{name: t, depends: s.Failed, template: a}]}`))
	f.Fuzz(func(t *testing.T, text string) {
		result, err := convert.Files(t.Context(), []convert.File{{Name: "f", Data: []byte(text)}}, nil)
		if err == nil && result.Refused > 0 && len(result.Findings) == 0 {
			t.Error("an object was left out without a word")
		}
	})
}
