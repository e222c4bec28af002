package compile

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
)

const claimSpec = "spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Gi}}}"

func stageThatMounts(volume string) string {
	return "container: {image: i, volumeMounts: [{name: " + volume + ", mountPath: /m}]}"
}

func withLibrary(t *testing.T, spec string) (*Program, field.ErrorList) {
	t.Helper()
	workflow := decode[v1alpha1.WorkflowSpec](t, "{params: [{name: p}], "+spec+"}")
	library := "templates: [{name: one, " + stageThatMounts("work") + "}, " +
		"{name: graph, stages: [{name: a, uses: {template: one}}]}]"
	withOwnVolume := "{volumes: [{name: work, emptyDir: {}}], stages: [{name: a, " + stageThatMounts("work") + "}]}"
	used := map[string]v1alpha1.WorkflowSpec{
		"lib": *decode[v1alpha1.WorkflowSpec](t, library),
		"own": *decode[v1alpha1.WorkflowSpec](t, withOwnVolume),
	}
	return Workflow(Definitions{Workflow: workflow, Used: used}, field.NewPath("spec"))
}

func TestVolumesAndClaims(t *testing.T) {
	for _, test := range []struct{ spec, want string }{
		{`volumes: [{name: a, secret: {secretName: "${{ params.p }}"}}]`, ""},
		{
			`volumeClaims: [{name: a, spec: {accessModes: [ReadWriteMany], ` +
				`resources: {requests: {storage: "${{ 1 }}Gi"}}}}]`,
			"",
		},

		{
			`volumes: [{name: a, secret: {secretName: "${{ attempt }}"}}]`,
			`volumes[0].secret.secretName: unknown name "attempt"`,
		},
		{`volumes: [{name: windlass-a}]`, "name: reserved\nvolumes[0]: exactly one source"},
		{
			`volumes: [{name: a, emptyDir: {}}], volumeClaims: [{name: a, ` + claimSpec + `}]`,
			"volumeClaims[0].name: has that name",
		},
		{
			`volumeClaims: [{name: a, retain: OnFailur, spec: {}}]`,
			"retain: did you mean \"OnFailure\"?\naccessModes: give one\nstorage: give a size",
		},
		{
			`volumeClaims: [{name: a, spec: {accessModes: [ReadWriteOne], resources: {requests: {storage: x}}}}]`,
			"accessModes[0]: did you mean\nrequests.storage: is not a size",
		},
	} {
		_, errs := withLibrary(t, test.spec+", stages: [{name: s, BOX}]")
		expect(t, test.spec, errs, test.want)
	}
}

func TestAMountNamesAVolumeOfTheRun(t *testing.T) {
	const sidecar = "{sidecars: [{name: s, image: i, volumeMounts: [{name: work, mountPath: /m}]}]}"
	for _, test := range []struct{ stage, want string }{
		{stageThatMounts("wrok"), ""},
		{stageThatMounts(`"${{ params.p }}"`), ""},
		{"uses: {workflow: own}", ""},
		{stageThatMounts("work") + ", pod: {patch: {volumes: [{name: work, emptyDir: {}}]}}", ""},
		{stageThatMounts("work") + `, pod: {patch: {volumes: "${{ fromJSON(params.p) }}"}}`, ""},
		{"uses: {workflow: lib, template: one}, pod: {patch: {volumes: [{name: work, emptyDir: {}}]}}", ""},

		{stageThatMounts("work"), `stages[0].container.volumeMounts[0].name: did you mean "wrok"?`},
		{"BOX, pod: " + sidecar, `pod.sidecars[0].volumeMounts[0].name: did you mean "wrok"?`},
		{
			"uses: {workflow: lib, template: graph}",
			`spec.stages[0].uses: templates[0].container.volumeMounts[0].name: did you mean "wrok"?`,
		},

		{
			"container: {image: i, volumeMounts: [{name: wrok, mountPath: /.windlass/x}, " +
				"{name: wrok, mountPath: /a}, {name: wrok, mountPath: /a/}]}",
			"[0].mountPath: reserved\n[2].mountPath: another volume",
		},
	} {
		_, errs := withLibrary(t, "volumes: [{name: wrok, emptyDir: {}}], stages: [{name: s, "+test.stage+"}]")
		expect(t, test.stage, errs, test.want)
	}
	standalone := decode[v1alpha1.StageSpec](t, stageThatMounts("work"))
	expect(t, "alone", CheckStage(standalone, nil, field.NewPath("spec")), "volumeMounts[0].name: pod.patch")
}

func TestWhichStagesMountAClaim(t *testing.T) {
	const byDefault = "defaults: {pod: {patch: " +
		"{containers: [{name: main, volumeMounts: [{name: work, mountPath: /w}]}]}}}, "
	for spec, want := range map[string]bool{
		"stages: [{name: s, BOX}]":                                          false,
		"stages: [{name: s, uses: {workflow: own}}]":                        false,
		byDefault + "stages: [{name: s, sleep: 1s}]":                        false,
		byDefault + "stages: [{name: s, BOX}]":                              true,
		"stages: [{name: s, uses: {workflow: lib, template: graph}}]":       true,
		"stages: [{name: s, " + stageThatMounts(`"${{ params.p }}"`) + "}]": true,
	} {
		program, errs := withLibrary(t, "volumeClaims: [{name: work, "+claimSpec+"}], "+spec)
		if errs != nil || program.Plan(v1alpha1.TemplateRef{}).Stage("s").MayMount("work") != want {
			t.Errorf("%s: want %t; %v", spec, want, errs)
		}
	}
}

func TestInitContainersAndSidecars(t *testing.T) {
	expectWithin(t, "pod: {", "}", []errorCase{
		{`sidecars: [{name: a, image: i, script: "echo ${{ quote(params.text) }} ${{ attempt }}"}]`, ""},

		{`sidecars: [{name: a, image: i, script: "echo ${{ params.text }}"}]`, "sidecars[0].script: would become code"},
		{
			`initContainers: [{name: a, image: i, env: [{name: V, value: "${{ params.text }}"}], ` +
				`command: [sh, -c, $(V)]}]`,
			"command[2]: would paste",
		},
		{
			`initContainers: [{name: a, image: i, startupProbe: {}}], sidecars: [{name: a}]`,
			"startupProbe: move the container\nsidecars[0].name: has that name\nimage: name the image",
		},
		{
			`sidecars: [{name: main, image: i}, {name: windlass-init, image: i}, {image: i}]`,
			"[0].name: the stage's container\n[1].name: reserved\n[2].name: give it a name",
		},
	})
}
