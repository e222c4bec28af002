package compile

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
)

func TestInputsLocationsAndCache(t *testing.T) {
	expectOfStages(t, []errorCase{
		{
			`BOX, inputs: [{name: a, value: "${{ params.map }}", mode: 0600, path: /etc/a}, ` +
				`{name: b, git: {url: "git@h:r"}, subPath: docs}]`,
			"",
		},
		{
			`BOX, outputs: [{name: a, type: artifact, retain: true, ` +
				`to: {s3: {bucket: b, key: "${{ run.name }}"}, archive: Tar}}]`,
			"",
		},

		{`BOX, inputs: [{name: a}]`, "inputs[0]: give it a value"},
		{`BOX, inputs: [{name: a, value: 1}, {name: a, value: 1}]`, "inputs[1].name: rename one"},
		{`BOX, inputs: [{name: a, value: 1, http: {url: "http://h"}}]`, "inputs[0]: one source"},
		{`BOX, inputs: [{name: a, value: 1, path: here}]`, "inputs[0].path: give an absolute path"},
		{`BOX, inputs: [{name: a, value: 1, path: /.windlass/x}]`, "inputs[0].path: reserved"},
		{`BOX, inputs: [{name: a, value: 1, path: $WORKSPACE/x}]`, "inputs[0].path: only steps"},
		{`BOX, inputs: [{name: a, value: 1, mode: 755}]`, "inputs[0].mode: write one in octal"},
		{`BOX, inputs: [{name: a, value: text, subPath: x}]`, "inputs[0].subPath: only an artifact"},
		{`BOX, inputs: [{name: a, git: {url: "http://h"}, subPath: ../x}]`, "inputs[0].subPath: not within"},
		{`BOX, inputs: [{name: a, git: {url: /etc}}]`, "inputs[0].git.url: starts with https://"},
		{`BOX, inputs: [{name: a, s3: {bucket: b}, archive: tgz}]`, "s3.key: name the object\narchive: not supported"},
		{
			`BOX, inputs: [{name: a, s3: {bucket: b, key: k, ` +
				`secretRef: {name: s, keys: {accessKeyID: id, token: "a b"}}}}]`,
			"inputs[0]: did you mean \"accessKeyId\"\ninputs[0]: a Secret cannot have the key",
		},
		{`BOX, inputs: [{name: a, azure: {bucket: b, key: k}}]`, "azure.endpoint: the account's URL"},
		{`BOX, inputs: [{name: a, value: "${{ stages.build.outputs.x }}"}]`, `inputs[0].value: unknown output "x"`},
		{`sleep: 1s, inputs: [{name: a, value: 1}]`, "inputs: only a container"},

		{`plugin: {p: {}}, inputs: [{name: dry-run, value: "${{ params.map }}", optional: true}]`, ""},
		{`plugin: {p: {}}, inputs: [{name: a b, value: 1}]`, "inputs[0].name: the name that the plugin reads"},
		{`plugin: {p: {}}, inputs: [{name: a}]`, "inputs[0].value: give the value"},
		{`plugin: {p: {}}, inputs: [{name: a, value: 1, path: /a}]`, "inputs[0].path: no files"},
		{`plugin: {p: {}}, inputs: [{name: a, http: {url: "http://h"}}]`, "inputs[0]: replace the location"},

		{`BOX, outputs: [{name: a, retain: true}]`, "outputs[0].retain: of type artifact"},
		{`BOX, outputs: [{name: a, type: artifact, stdout: true}]`, "outputs[0].stdout: a file or a folder"},
		{`BOX, outputs: [{name: a, type: artifact, to: {git: {url: "http://h"}}}]`, "to.git: only be read"},

		{`BOX, outputs: [{name: a, path: $WORKSPACE/a}]`, "outputs[0].path: only steps"},
		{
			`BOX, inputs: [{name: a, value: 1}, {name: b, value: 1, path: $INPUTS/a}]`,
			"inputs[1].path: a path of its own",
		},
		{
			`BOX, inputs: [{name: a, value: 1, path: /p}, {name: b, value: 1, path: /p/}]`,
			"inputs[1].path: a path of its own",
		},

		{`BOX, cache: {}`, ""},
		{`BOX, cache: {maxAge: 1w}`, "cache.maxAge: not a length of time"},
		{`approval: {}, cache: {}`, "cache: for one run"},
		{`BOX, daemon: true, cache: {}`, "cache: has to be up"},
		{
			`BOX, cache: {}, inputs: [{name: a, git: {url: "http://h", revision: main}}]`,
			"cache.key: not known before it is fetched",
		},
		{
			`BOX, cache: {}, inputs: [{name: a, git: {url: "http://h", ` +
				`revision: a94a8fe5ccb19ba61c4c0873d391e987982fbbd3}}]`,
			"",
		},
	})
}

func TestAnArtifactIsNotText(t *testing.T) {
	const workflow = `
templates: [{name: take,
  params: [{name: files, type: artifact}], BOX, inputs: [{name: f, value: "${{ params.files }}"}]}]
stages:
  - {name: make, BOX, outputs: [{name: dist, type: artifact}, {name: text}]}
  - {name: parts, forEach: [1], BOX, outputs: [{name: part, type: artifact}]}
  - {name: it, `
	const dist, take = "stages.make.outputs.dist", "uses: {template: take}, with: {files: "
	for _, test := range []struct{ stage, want string }{
		{take + `"${{ ` + dist + ` }}"}`, ""},
		{take + `"${{ true ? ` + dist + ` : stages.parts.outputs.part[0] }}"}`, ""},
		{take + `"${{ item }}"}, forEach: stages.parts.outputs.part`, ""},
		{take + `{http: {url: "http://h/${{ urlEscape(stages.make.outputs.text) }}"}}}`, ""},
		{`BOX, inputs: [{name: a, value: ["${{ ` + dist + ` }}"]}]`, ""},

		{
			take + `{http: {url: "http://h/${{ stages.make.outputs.text }}"}}}`,
			"with.files.http.url: wrap it in urlEscape()",
		},
		{take + `"${{ stages.make.outputs.text }}"}`, "with.files: it is a string"},
		{take + `{s4: {}}}`, `with.files: unknown field "s4"`},
		{`ECHO<` + dist + `>`, "script: list it under inputs"},
		{`container: {image: i, args: ["${{ ` + dist + ` }}"]}`, "args[0]: list it under inputs"},
		{`BOX, inputs: [{name: a, value: "at ${{ ` + dist + ` }}"}]`, "value: list it under inputs"},
	} {
		spec := decode[v1alpha1.WorkflowSpec](t, workflow+test.stage+"}")
		_, errs := Workflow(Definitions{Workflow: spec}, field.NewPath("spec"))
		expect(t, test.stage, errs, test.want)
	}
}
