package compile

import "testing"

func TestResource(t *testing.T) {
	const (
		object = "manifest: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}}"
		target = "target: {apiVersion: v1, kind: ConfigMap, name: a}"
		get    = "resource: {action: get, " + target + "}, "
	)
	cases := []errorCase{
		{get + `outputs: [{name: a, value: "${{ resource.data.a }}"}], pod: {serviceAccountName: b}`, ""},

		{
			get + "outputs: [{name: a}, {name: b, stdout: true}]",
			"outputs[0].value: say what to take\noutputs[1]: no files",
		},
		{get + "when: has(resource.data)", `when: unknown name "resource"`},
		{get + "BOX", "stages[0]: container and resource"},
		{
			"resource: {action: delete, " + target + `}, outputs: [{name: a, value: "${{ resource.data }}"}]`,
			"value: leaves no resource",
		},
	}
	for _, test := range []struct{ block, want string }{
		{"action: apply, owned: true, successCondition: resource.status.n > params.count, " + object, ""},
		{`action: "${{ params.text }}", owned: true, ` + object, ""},
		{`action: create, manifest: "${{ params.map }}"`, ""},
		{`action: create, manifest: {apiVersion: v1, kind: Pod, metadata: "${{ params.map }}"}`, ""},
		{`action: create, manifest: "apiVersion: v1\nkind: Pod\nmetadata: {generateName: a-}"`, ""},
		{`action: patch, patchType: json, manifest: [{op: remove, path: /a}], ` + target, ""},
		{`action: delete, target: {apiVersion: v1, kind: Pod, selector: "a=${{ params.text }},b!=c"}`, ""},

		{object, "action: say what to do"},
		{"action: aply, " + object, `action: did you mean "apply"?`},
		{"action: create, " + target, "manifest: give the object\ntarget: remove this"},
		{"action: get", "target: say what to get"},
		{"action: patch, " + target, "manifest: give the patch"},

		{"action: get, " + object + ", " + target, "resource: keep one"},
		{
			"action: get, owned: true, patchType: merge, " + target,
			"owned: remove this\npatchType: for the action patch",
		},
		{"action: delete, successCondition: true, " + target, "successCondition: once the object is gone"},
		{
			"action: get, failureCondition: resorce.a, successCondition: '1', " + target,
			"successCondition: not true or false\nfailureCondition: did you mean \"resource\"?",
		},
		{"action: patch, manifest: [{op: add, path: /a}], " + target, "manifest: set patchType to json"},
		{"action: patch, patchType: json, manifest: {a: b}, " + target, "manifest: is a list"},
		{
			"action: patch, patchType: json, manifest: [{op: replce}]",
			"target: does not name its object\nmanifest[0].op: did you mean \"replace\"?\n" +
				"manifest[0].path: give one",
		},
		{"action: get, target: {}", "apiVersion: give one\nkind: give one\nname: or a selector"},
		{
			"action: get, target: {apiVersion: a/b/c, kind: Pod, namespace: A, name: pod/a}",
			"apiVersion: not an API version\nnamespace: cannot name\nname: the name alone",
		},
		{
			"action: get, target: {apiVersion: v1, kind: Pod, name: a, selector: a b}",
			"target: only one of\nselector: not a label selector",
		},
		{"action: delete, target: {apiVersion: v1, kind: Pod, selector: ' '}", "selector: would select everything"},
		{
			"action: apply, manifest: {apiVersion: v1, kind: Pod, metadata: {generateName: a}}",
			"manifest.metadata.name: only create",
		},
		{"action: create, manifest: {apiVersion: v1, kind: Pod, metadata: {name: 1}}", "metadata.name: quote it"},
		{"action: create, manifest: {apiVersion: v1, kind: List, items: []}", "manifest: forEach"},
		{"action: create, manifest: job.yaml", "manifest: not one object"},
		{`action: create, manifest: "${{ params.count }}"`, "manifest: it is an integer"},
		{`action: create, manifest: "a: 1\n---\nb: 2"`, "manifest: several documents"},
		{`action: create, manifest: "# nothing"`, "manifest: it is empty"},
		{`action: create, manifest: "a: 1\na: 2"`, "manifest: already set"},
		{`action: create, manifest: "a: ${{ true ? 1 : 2 }}"`, "manifest: quote each value"},
		{
			`action: patch, manifest: "data:\n  a: ${{ params.txet }}", ` + target,
			`manifest.data.a: did you mean "text"?`,
		},
		{
			`action: patch, manifest: {data: {"${{ params.text }}": a}}, ` + target,
			"}}: a key cannot hold an expression",
		},
		{
			`action: patch, manifest: {data: {a: "${{ resource.metadata.name }}"}}, ` + target,
			`data.a: unknown name "resource"`,
		},
	} {
		cases = append(cases, errorCase{"resource: {" + test.block + "}", test.want})
	}
	expectOfStages(t, cases)
}
