package compile

import (
	"testing"

	"k8s.io/apimachinery/pkg/util/validation/field"

	"windlass.dev/windlass/api/v1alpha1"
)

func TestFinallyIsKeptWheneverItCompiles(t *testing.T) {
	library := decode[v1alpha1.WorkflowSpec](t, `
stages: [{name: own, uses: {workflow: gone}}]
templates:
  - {name: sound, uses: {template: helper}}
  - {name: helper, sleep: 1s}
  - {name: broken, uses: {template: removed}}`)
	const gone = `stages: [{name: s, uses: {workflow: gone}}]`
	for spec, want := range map[string]bool{
		gone + `, finally: [{name: f, sleep: 1s, when: "has(stages.s.outputs.id)"}]`: true,
		gone + `, finally: [{name: f, uses: {workflow: lib, template: sound}}]`:      true,
		`stages: [{name: s, uses: {template: t}}], templates: [{name: t, uses: {workflow: lib, template: removed}}],
 outputs: [{name: o, value: "${{ stages.s.outputs.o }}"}], finally: [{name: f, sleep: 1s}]`: true,
		`stages: [{name: s, uses: {workflow: gone}}, {name: count, BOX, outputs: [{name: total, type: integer}]}],
 finally: [{name: f, container: {image: i, script: "echo ${{ stages.count.outputs.total }}"}}]`: true,
		`stages: [{name: s, uses: {workflow: gone}},
			{name: t, container: {image: i, script: "echo ${{ stages.s.outputs.total }}"}}],
 finally: [{name: f, sleep: 1s}]`: true,

		gone: false,
		gone + `, finally: [{name: f, uses: {workflow: gone}}]`:                  false,
		gone + `, finally: [{name: f, uses: {workflow: lib}}]`:                   false,
		gone + `, finally: [{name: f, uses: {workflow: lib, template: broken}}]`: false,
	} {
		workflow := decode[v1alpha1.WorkflowSpec](t, "{"+spec+"}")
		cut, possible := ReduceToFinally(Definitions{
			Workflow: workflow,
			Used:     map[string]v1alpha1.WorkflowSpec{"lib": *library},
		})
		if possible != want {
			t.Errorf("%s: got %v, want %v", spec, possible, want)
		}
		if !possible {
			continue
		}
		program, errs := Workflow(cut, field.NewPath("spec"))
		if errs != nil || program.Plan(v1alpha1.TemplateRef{}).Stage("s") == nil {
			t.Errorf("%s: the cut definitions have the mistakes %v, or lack a stage", spec, errs)
		}
	}
}
